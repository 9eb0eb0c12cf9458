"""The Python client. It loads no engine, and numpy, pandas or Arrow only to send or return their objects."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Claim", "Client", "Dataset", "Embedding", "Figure", "Job", "Run"]

if TYPE_CHECKING:
    from mapledger.client.api import Client
    from mapledger.client.embedding import Embedding
    from mapledger.client.records import Claim, Dataset, Figure, Job, Run
else:

    def __getattr__(name: str) -> type:
        """A command's `--help` needs one small module of this package, and should not wait for the rest."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = {"Client": "api", "Embedding": "embedding"}.get(name, "records")
        return getattr(import_module(f"{__name__}.{module}"), name)
