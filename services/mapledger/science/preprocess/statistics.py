"""Statistics of a dense or sparse matrix, in float64 and in bounded memory."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mapledger.matrices import blocks, column_range, constant_columns, dense, sample, stored, stored_in
from mapledger.science.space import Floats, Ints, Matrix
from mapledger.wording import count

SAMPLE_VALUES = 2**21

WILD = 1000
"""A row this many times further out than the rest would decide a mean and a variance alone, so it is not fitted on."""


def sample_size(matrix: Matrix) -> int:
    """Enough rows for a median or a rough spread."""
    per_row = max(1, stored(matrix).size // matrix.shape[0])
    return min(5000, max(200, SAMPLE_VALUES // per_row))


def sampled(matrix: Matrix) -> Matrix:
    return sample(matrix, sample_size(matrix))


def moments(matrix: Matrix) -> tuple[Floats, Floats]:
    """Each column's mean and population variance. Two passes, so that an offset costs no precision."""
    n, d = matrix.shape
    squares = np.zeros(d)
    if not isinstance(matrix, np.ndarray):
        parts = [slice(start, start + 2**22) for start in range(0, matrix.nnz, 2**22)]
        mean = sum((np.bincount(matrix.indices[p], matrix.data[p], d) for p in parts), np.zeros(d)) / n
        zeros = np.full(d, n)
        for part in parts:
            columns = matrix.indices[part]
            squares += np.bincount(columns, (matrix.data[part] - mean[columns]) ** 2, d)
            zeros -= np.bincount(columns, minlength=d)
        return mean, (squares + zeros * mean**2) / n
    origin = matrix[0].astype(np.float64)
    mean = origin + sum((matrix[rows] - origin).sum(axis=0) for rows in blocks(matrix)) / n
    for rows in blocks(matrix):
        block = matrix[rows] - mean
        squares += np.einsum("ij,ij->j", block, block)
    return mean, squares / n


def column_values(matrix: Matrix, columns: Ints) -> Iterator[Floats]:
    """Each column in turn, dense and in float64."""
    source = matrix if isinstance(matrix, np.ndarray) else matrix.tocsc()
    step = max(1, 2**23 // matrix.shape[0])
    for start in range(0, len(columns), step):
        yield from np.ascontiguousarray(dense(source[:, columns[start : start + step]]).T, dtype=np.float64)


def constant(matrix: Matrix) -> NDArray[np.bool_]:
    return constant_columns(*column_range(matrix))


def quartiles(matrix: Floats) -> tuple[Floats, Floats]:
    """Each column's median, which is one of its values, and its interquartile range, from a sample."""
    ordered = np.sort(dense(sampled(matrix)), axis=0).astype(np.float64)
    last = len(ordered) - 1
    with np.errstate(invalid="ignore"):
        return ordered[last // 2], ordered[last - last // 4] - ordered[last // 4]


def row_sums(matrix: Matrix, power: int = 1) -> Floats:
    sums = np.zeros(matrix.shape[0])
    for rows in blocks(matrix):
        terms = stored_in(matrix, rows).astype(np.float64, order="C") ** power
        if isinstance(matrix, np.ndarray):
            sums[rows] = terms.sum(axis=1)
        else:
            starts = matrix.indptr[rows.start : rows.stop + 1]
            filled = np.flatnonzero(np.diff(starts))
            sums[rows.start + filled] = np.add.reduceat(terms, starts[filled] - starts[0])
    return sums


def radii(matrix: Matrix, *, per_spread: bool = False) -> Floats:
    """Each row's distance from the columns' medians; from the origin if the matrix is sparse."""
    if not isinstance(matrix, np.ndarray):
        return np.sqrt(row_sums(matrix, 2))
    median, spread = quartiles(matrix)
    weight = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0) if per_spread else None
    squares = np.empty(len(matrix))
    for rows in blocks(matrix):
        block = matrix[rows] - median
        if weight is not None:
            block *= weight
        squares[rows] = np.einsum("ij,ij->i", block, block)
    return np.sqrt(squares)


def beyond(distances: Floats, factor: float) -> NDArray[np.bool_]:
    """The rows that lie `factor` times further out than any of the nearest 99%, or of all but one."""
    place = max(0, len(distances) - 1 - max(1, len(distances) // 100))
    edge = np.partition(distances, place)[place]
    far: NDArray[np.bool_] = (distances > factor * edge) & (edge > 0)
    return far


def without_wild(matrix: Matrix, *, per_spread: bool) -> tuple[Matrix, str]:
    """The rows to fit on, and a clause for the record if any were left out."""
    wild = beyond(radii(matrix, per_spread=per_spread), WILD)
    if not wild.any():
        return matrix, ""
    return matrix[~wild], f", fitted without {count(int(wild.sum()), 'extreme row')}"
