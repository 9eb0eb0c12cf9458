"""t-SNE's input: the joint probabilities of neighbouring rows."""

from dataclasses import dataclass

import numpy as np
from openTSNE.affinity import joint_probabilities_nn
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from mapledger.science import threads
from mapledger.science.neighbors import Neighbors
from mapledger.science.space import Floats, Ints

NEGLIGIBLE = 1e-12
"""A conditional probability below this moves nothing, and its products would be subnormal in float32."""
BLOCK_EDGES = 2**15
ORDERING_NEIGHBORS = 5


@dataclass(frozen=True)
class Affinities:
    """Symmetric float32 `P` that sums to 1. Its row i is row `rows[i]` of the space."""

    P: sparse.csr_matrix
    rows: Ints


def joint(neighbors: Neighbors, perplexities: list[float]) -> Affinities:
    """Averaged over the perplexities, as in Kobak & Berens (2019)."""
    n, k = neighbors.indices.shape
    rows = _local_order(neighbors.indices)
    position = np.argsort(rows).astype(np.int32)
    columns = np.empty((n, k), np.int32)
    weights = np.empty((n, k), np.float32)
    size = max(1, BLOCK_EDGES // k)

    def calibrate(first: int) -> None:
        block = slice(first, first + size)
        columns[block] = position[neighbors.indices[rows[block]]]
        weights[block] = conditional(neighbors.distances[rows[block]], perplexities) / (2 * n)

    threads.each(calibrate, range(0, n, size))
    directed = _graph(weights, columns)
    return Affinities(directed + directed.T, rows)


def conditional(distances: Floats, perplexities: list[float]) -> Floats:
    """Each row's probabilities over its neighbours, shape (n, k), by openTSNE's calibration.

    A shift or a scaling of a row's squared distances leaves them as they are. Doing both keeps the search
    for the bandwidth in range for data of any scale, and for a row far from all others.
    """
    excess = np.square(distances, dtype=np.float64)
    excess -= excess.min(axis=1, keepdims=True)
    excess /= np.maximum(excess.mean(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    n, k = excess.shape
    slots = np.broadcast_to(np.arange(k, dtype=np.int32), (n, k))
    total = np.zeros((n, k))
    for perplexity in perplexities:
        total += joint_probabilities_nn(
            slots, np.sqrt(excess), [perplexity], symmetrize=False, n_reference_samples=k
        ).toarray()
    total /= total.sum(axis=1, keepdims=True)
    total[total < NEGLIGIBLE] = 0
    return total


def _local_order(indices: Ints) -> Ints:
    """An order of the rows that keeps neighbours close in memory, which attraction reads at random."""
    nearest = indices[:, :ORDERING_NEIGHBORS]
    order: Ints = reverse_cuthill_mckee(_graph(np.ones(nearest.shape, np.float32), nearest))
    return order


def _graph(weights: Floats, columns: Ints) -> sparse.csr_matrix:
    n, k = columns.shape
    return sparse.csr_matrix((weights.ravel(), columns.ravel(), np.arange(0, n * k + 1, k)), (n, n))
