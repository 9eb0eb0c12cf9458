"""The measures as their sources define them, on whole matrices of distances from SciPy."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from mapledger.schemas.measures import MeasureSpec
from mapledger.science.measures import measure
from mapledger.science.space import Labels, Space

METRICS = ["euclidean", "cosine", "correlation", "manhattan", "jaccard", "hamming", "precomputed"]


def distances(values, metric="euclidean", others=None):
    if metric == "precomputed":
        return values.astype(np.float64)
    a, b = (m.toarray() if sparse.issparse(m) else m for m in (values, values if others is None else others))
    if metric == "jaccard":
        a, b = a != 0, b != 0
    return cdist(a, b, "cityblock" if metric == "manhattan" else metric)


def space_in(metric, form="dense", rows=120, seed=0):
    """Rows with low-dimensional structure, and a map that shows part of it. `thin` rows are mostly zeros."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(rows, 4))
    values = latent @ rng.normal(size=(4, 12 if form == "dense" else 300))
    values += rng.normal(size=values.shape)
    if form != "dense":
        values *= values > np.quantile(values, 0.93, axis=1, keepdims=True)
    if metric == "hamming":
        values = np.round(values / 2)
    elif metric == "jaccard" and form == "dense":
        values = values >= np.median(values, axis=1, keepdims=True) + rng.uniform(-1, 0, (rows, 1))
    elif metric == "precomputed":
        values = cdist(values, values, "chebyshev")
    values = values.astype(np.float32)
    coordinates = np.sinh(latent[:, :2] + 0.3 * latent[:, 2:]).astype(np.float32)
    return Space(sparse.csr_array(values) if form == "sparse" else values, metric), coordinates


CASES = [(metric, "dense") for metric in METRICS] + [
    (metric, form) for metric in METRICS[:-1] for form in ("sparse", "thin")
]


def ranks(matrix, ties=0):
    """`ranks[i, j]` is row j's place among row i's neighbours, from 1. The lower of `ties` wins a tie."""
    matrix = matrix.copy()
    np.fill_diagonal(matrix, -1)
    return np.lexsort((np.broadcast_to(ties, matrix.shape), matrix)).argsort(axis=1)


def near(rank, k):
    return (rank > 0) & (rank <= k)


def trustworthiness(true, shown, k):
    """Of each row. With the arguments swapped it is continuity."""
    n = len(true)
    return 1 - 2 / (k * (2 * n - 3 * k - 1)) * ((true - k) * (near(shown, k) & ~near(true, k))).sum(axis=1)


def knn(true, shown, k):
    return (near(true, k) & near(shown, k)).sum(axis=1) / k


def jaccard(true, shown, k):
    return 1 - (near(true, k) & near(shown, k)).sum(axis=1) / (near(true, k) | near(shown, k)).sum(axis=1)


def mrre(true, shown, k):
    worst = sum(abs(len(true) - 2 * j + 1) / j for j in range(1, k + 1))
    return (near(shown, k) * abs(true - shown) / np.maximum(shown, 1)).sum(axis=1) / worst


BY_ROW = {
    "trustworthiness": trustworthiness,
    "continuity": lambda true, shown, k: trustworthiness(shown, true, k),
    "knn": knn,
    "jaccard": jaccard,
    "mrre_false": mrre,
    "mrre_missing": lambda true, shown, k: mrre(shown, true, k),
}


def labelled(codes):
    return Labels(np.asarray(codes), tuple(f"class {code}" for code in range(max(codes) + 1)))


def measured(space, coordinates, name, codes=None, **spec):
    """One measure, and its value for each row if it has that."""
    space = space if isinstance(space, Space) else Space(space)
    labels = None if codes is None else labelled(codes)
    found = measure(space, coordinates, [MeasureSpec(name=name, **spec)], labels, defaults=False)
    [(key, metric)] = found.metrics.items()
    return metric, found.points.get(key)
