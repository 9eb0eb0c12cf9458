"""The PCA map of a space: the linear baseline beside every measure, and a start for the other methods."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, eigsh

from mapledger.science import pca
from mapledger.science.preprocess.statistics import without_wild
from mapledger.science.space import Arrays, Floats, Matrix, Space

DENSE_SCALING_ROWS = 300
BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class Principal:
    coordinates: Floats
    """Shape (n, dimensions), float32. Axes beyond those that the data has are zero."""
    explained_variance: Floats
    """Each axis's share of the total variance."""
    loadings: Floats
    """Shape (dimensions, features); distances that came precomputed have no features."""
    method: str
    """How it was computed, for the record."""


def pca_map(space: Space, dimensions: int) -> Principal:
    """Principal components of the space's values, or classical scaling of precomputed distances."""
    compute = _classical_scaling if space.metric == "precomputed" else _principal_components

    def padded() -> Arrays:
        found = compute(space, dimensions)
        missing = (0, dimensions - len(found.explained_variance))
        return {
            "coordinates": np.pad(found.coordinates, ((0, 0), missing)).astype(np.float32),
            "explained_variance": np.pad(found.explained_variance, missing),
            "loadings": np.pad(found.loadings, (missing, (0, 0))),
            "method": np.frombuffer(found.method.encode(), np.uint8),
        }

    kept = space.shared(f"pca-map-{dimensions}", padded)
    return Principal(
        kept["coordinates"], kept["explained_variance"], kept["loadings"], kept["method"].tobytes().decode()
    )


def _principal_components(space: Space, dimensions: int) -> Principal:
    fitted, aside = without_wild(space.values, per_spread=False)
    components = pca.fit(fitted, min(dimensions, fitted.shape[0] - 1, fitted.shape[1]))
    shares = components.explained_variance / _total_variance(fitted, components.mean)
    method = f"{components.solver} principal components{aside}"
    return Principal(components.project(space.values), shares.clip(max=1), components.axes, method)


def _total_variance(values: Matrix, mean: Floats) -> float:
    n, d = values.shape
    if isinstance(values, np.ndarray):
        step = max(1, BLOCK_VALUES // d)
        squares = sum(np.square(values[start : start + step] - mean).sum() for start in range(0, n, step))
    else:
        zeros = n - np.bincount(values.indices, minlength=d)
        squares = np.square(values.data - mean[values.indices]).sum() + zeros @ np.square(mean)
    return float(squares / (n - 1))


def _classical_scaling(space: Space, dimensions: int) -> Principal:
    """Torgerson's method. The squared distances are formed by blocks, so there is no second n × n matrix."""
    n, wanted = space.n, min(dimensions, space.n - 1)
    unit = float(space.values.max())
    step = max(1, BLOCK_VALUES // n)

    def squares_times(vectors: Floats) -> Floats:
        blocks = (space.values[start : start + step].astype(np.float64) / unit for start in range(0, n, step))
        return np.concatenate([np.square(block) @ vectors for block in blocks])

    def gram_times(vectors: Floats) -> Floats:
        product = squares_times(vectors - vectors.mean(axis=0))
        centred: Floats = (product.mean(axis=0) - product) / 2
        return centred

    if n <= DENSE_SCALING_ROWS:
        variances, axes = linalg.eigh(gram_times(np.eye(n)), subset_by_index=(n - wanted, n - 1))
    else:
        gram = LinearOperator((n, n), matvec=gram_times, dtype=np.float64)
        start = np.random.default_rng(0).normal(size=n)
        variances, axes = eigsh(gram, wanted, which="LA", v0=start, tol=1e-7, rng=0)
    variances, axes = variances[::-1].clip(0), axes[:, ::-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(wanted)])
    # Distances that no Euclidean space holds have negative eigenvalues, which shrink the trace.
    total = max(squares_times(np.ones(n)).sum() / (2 * n), variances.sum())
    return Principal(
        axes * np.sqrt(variances) * unit,
        variances / total,
        np.empty((wanted, 0)),
        "classical scaling, on SciPy",
    )
