"""Principal components of a dense or sparse matrix, which is never copied or made dense as a whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mapledger.matrices import dense, per_column
from mapledger.science.space import Floats, Ints, Matrix

EXACT_UP_TO = 1200
"""With no more rows or no more columns than this, the exact solution costs less than iterating."""
KRYLOV_STEPS = 6
BLOCK_VALUES = 2**21
# BLAS adds up in an order that depends on the shapes. Every tile has this many rows, a multiple of each
# kernel's unrolling, so that a row's result does not depend on the rows around it.
TILE_ROWS, TILE_COLUMNS = 192, 4096


@dataclass(frozen=True)
class Components:
    """`mean` (d,), orthonormal `axes` (k, d) and the sample variance along each (k,), largest first."""

    mean: Floats
    axes: Floats
    explained_variance: Floats
    solver: str = "exact"

    def project(self, values: Matrix) -> Floats:
        """Scores in float64, shape (n, k). A row gets the same bytes alone as in any batch."""
        axes = np.ascontiguousarray(self.axes.T)
        scores = np.zeros((values.shape[0], axes.shape[1]))
        if not isinstance(values, np.ndarray):
            for rows in _slices(values.shape[0], 2**14):
                scores[rows] = values[rows] @ axes
            scores -= self.mean @ axes
            return scores
        for columns in _slices(values.shape[1], TILE_COLUMNS):
            tile = np.zeros((TILE_ROWS, columns.stop - columns.start))
            for rows in _slices(len(values), TILE_ROWS):
                filled = rows.stop - rows.start
                np.subtract(values[rows, columns], self.mean[columns], out=tile[:filled])
                scores[rows] += (tile @ axes[columns])[:filled]
        return scores


def fit(values: Matrix, n_components: int) -> Components:
    """The leading min(n_components, n, d) axes of finite values. Each axis's largest loading is positive."""
    n, d = values.shape
    k = min(n_components, n, d)
    if isinstance(values, np.ndarray):
        mean = values.mean(axis=0, dtype=np.float64)
    else:
        if k <= len(used := np.flatnonzero(per_column(values))) <= d // 2:
            return _on_columns(values, used, k)
        mean = np.bincount(values.indices, weights=values.data, minlength=d) / n
    solver = "exact"
    if min(n, d) > max(EXACT_UP_TO, (k + 10) * (KRYLOV_STEPS + 1)):
        (squares, axes), solver = _by_krylov(values, mean, k), "randomised block Krylov"
    elif d <= n:
        squares, axes = _by_covariance(values, mean, k)
    else:
        squares, axes = _by_gram(values, mean, k)
    axes = np.ascontiguousarray(axes.T)
    axes *= np.sign(axes[np.arange(k), np.abs(axes).argmax(axis=1)])[:, None]
    return Components(mean, axes, squares / max(n - 1, 1), solver)


def _on_columns(values: Matrix, used: Ints, k: int) -> Components:
    """Hashed features leave most columns empty, and the cost of a fit grows with the columns."""
    part = fit(values[:, used], k)
    mean, axes = np.zeros(values.shape[1]), np.zeros((k, values.shape[1]))
    mean[used], axes[:, used] = part.mean, part.axes
    return Components(mean, axes, part.explained_variance, part.solver)


def _by_covariance(values: Matrix, mean: Floats, k: int) -> tuple[Floats, Floats]:
    scatter = np.zeros((len(mean), len(mean)))
    for rows in _slices(values.shape[0], BLOCK_VALUES // len(mean)):
        block = dense(values[rows]) - mean
        scatter += block.T @ block
    return _leading(scatter, k)


def _by_gram(values: Matrix, mean: Floats, k: int) -> tuple[Floats, Floats]:
    n, d = values.shape
    if isinstance(values, np.ndarray):
        gram = np.zeros((n, n))
        for columns in _slices(d, BLOCK_VALUES // n):
            block = values[:, columns] - mean[columns]
            gram += block @ block.T
        squares, left = _leading(gram, k)
        parts = [(values[:, c] - mean[c]).T @ left for c in _slices(d, BLOCK_VALUES // n)]
        axes = np.vstack(parts)
    else:
        wide = values.astype(np.float64)
        gram = (wide @ wide.T).toarray()
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        squares, left = _leading(gram, k)
        axes = wide.T @ (left - left.mean(axis=0))
    # QR, not a division by the singular values, since those are zero past the matrix's rank.
    return squares, np.linalg.qr(axes)[0]


def _by_krylov(values: Matrix, mean: Floats, k: int) -> tuple[Floats, Floats]:
    """Randomised block Krylov iteration (Musco & Musco 2015), from a fixed start."""
    width = k + 10
    basis = np.empty((len(mean), width * (KRYLOV_STEPS + 1)), order="F")
    reduced = np.zeros((basis.shape[1], basis.shape[1]))
    block: Floats = np.random.default_rng(0).standard_normal((len(mean), width))
    for part in _slices(basis.shape[1], width):
        known = basis[:, : part.start]
        # Once the rank is used up the block is rounding noise, which takes several passes to clean.
        for _ in range(8):
            block = np.linalg.qr(block - known @ (known.T @ block))[0]
            if np.abs(known.T @ block).max(initial=0) < 1e-13:
                break
        basis[:, part] = block
        block = _scatter_times(values, mean, block)
        reduced[part, : part.stop] = block.T @ basis[:, : part.stop]
    squares, vectors = _leading(reduced, k)
    return squares, basis @ vectors


def _scatter_times(values: Matrix, mean: Floats, vectors: Floats) -> Floats:
    vectors = np.ascontiguousarray(vectors)
    product = np.zeros_like(vectors)
    if isinstance(values, np.ndarray):
        for rows in _slices(len(values), max(BLOCK_VALUES // len(mean), 64)):
            block = values[rows] - mean
            product += block.T @ (block @ vectors)
        return product
    offset = mean @ vectors
    for rows in _slices(values.shape[0], 2**14):
        block = values[rows].astype(np.float64)
        scores = block @ vectors - offset
        product += block.T @ scores - np.outer(mean, scores.sum(axis=0))
    return product


def _leading(lower: Floats, k: int) -> tuple[Floats, Floats]:
    """The k largest eigenvalues and their vectors, of a symmetric matrix given by its lower triangle."""
    eigenvalues, vectors = np.linalg.eigh(lower)
    return np.maximum(eigenvalues[::-1][:k], 0), np.ascontiguousarray(vectors[:, ::-1][:, :k])


def _slices(length: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, min(start + step, length)) for start in range(0, length, step))
