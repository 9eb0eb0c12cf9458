"""Seeded t-SNE and UMAP with fidelity metrics, tested cluster claims and an auditable record."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mapledger.client import Client

__all__ = ["Client"]
__version__ = "0.1.0"


def __getattr__(name: str) -> type[Client]:
    """Every process imports this package, and few of them need the client."""
    if name != "Client":
        raise AttributeError(f"module 'mapledger' has no attribute {name!r}")
    from mapledger.client import Client

    return Client
