"""Communities of a neighbour graph, by the Louvain method (Blondel et al. 2008)."""

import numba
import numpy as np
from scipy import sparse

from mapledger.science.space import Floats, Ints


def communities(neighbors: Ints, copies: Floats | None = None) -> Ints:
    """`neighbors` is (n, k). `copies` says how often a bootstrap sample holds each row."""
    n, k = neighbors.shape
    weights = np.ones(n * k) if copies is None else (copies[:, None] * copies[neighbors]).ravel()
    graph = sparse.csr_array((weights, neighbors.ravel(), np.arange(n + 1) * k), shape=(n, n))
    graph = graph + graph.T
    labels = np.arange(n)
    random = np.random.default_rng(0)
    while True:
        size = graph.shape[0]
        found = np.arange(size)
        degrees = graph.sum(axis=1)
        starts, others = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
        room = np.zeros(size), np.zeros(size, np.int64)
        _move(
            starts,
            others,
            graph.data,
            degrees,
            degrees.sum(),
            random.permutation(size),
            found,
            degrees.copy(),
            *room,
        )
        distinct, found = np.unique(found, return_inverse=True)
        labels = found[labels]
        if len(distinct) == size:
            return labels
        ends = np.repeat(found, np.diff(starts)), found[others]
        graph = sparse.csr_array((graph.data, ends), shape=(len(distinct), len(distinct)))


@numba.njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _move(
    starts: Ints,
    others: Ints,
    weights: Floats,
    degrees: Floats,
    total: float,
    order: Ints,
    labels: Ints,
    volumes: Floats,
    pull: Floats,
    seen: Ints,
) -> None:
    """Moves each node to the neighbouring community that most raises modularity, until few move."""
    for _ in range(20):
        moved = 0
        for node in order:
            found = 0
            for edge in range(starts[node], starts[node + 1]):
                label = labels[others[edge]]
                if others[edge] != node and weights[edge] > 0:
                    if pull[label] == 0:
                        seen[found] = label
                        found += 1
                    pull[label] += weights[edge]
            own = best = labels[node]
            share = degrees[node] / total
            volumes[own] -= degrees[node]
            gain = pull[own] - share * volumes[own]
            for position in range(found):
                label = seen[position]
                if pull[label] - share * volumes[label] > gain:
                    best, gain = label, pull[label] - share * volumes[label]
                pull[label] = 0
            volumes[best] += degrees[node]
            labels[node] = best
            moved += best != own
        if moved * 500 <= len(order):
            return
