"""The shape of the weighted neighbour graph that a method lays out."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mapledger.schemas.base import Finding
from mapledger.science.space import Ints

LISTED_COMPONENTS = 20


def component_sizes(graph: sparse.csr_matrix) -> Ints:
    """Rows in each connected component of a symmetric graph, largest first."""
    # Weights that take no memory, and strong connection, spare SciPy a float64 copy and a transpose.
    edges = sparse.csr_matrix((np.broadcast_to(1.0, graph.nnz), graph.indices, graph.indptr), graph.shape)
    _, component = connected_components(edges, connection="strong")
    return np.sort(np.bincount(component))[::-1]


def disconnection(sizes: Ints) -> list[Finding]:
    if len(sizes) == 1:
        return []
    return [
        Finding(
            code="disconnected_graph",
            message=f"The neighbour graph has {len(sizes):,} separate components; the largest holds "
            f"{sizes[0]:,} of {sizes.sum():,} distinct rows. No edge joins them, so the gaps between them "
            "and their arrangement on the map carry no meaning.",
            details={"components": len(sizes), "sizes": sizes[:LISTED_COMPONENTS].tolist()},
        )
    ]
