"""From preprocessed values to distinct float32 rows, without losing what the metric sees."""

import numpy as np
from scipy import sparse

from mapledger import matrices
from mapledger.planning import data_faults as faults
from mapledger.schemas.base import Finding, Metric
from mapledger.science.preprocess import statistics
from mapledger.science.preprocess.frame import Frame
from mapledger.science.preprocess.transform import each_value
from mapledger.science.space import Arrays, Floats, Ints, Matrix

OFFSET = 16
"""A column is centred if its median is this many spreads from zero. Others stay bit for bit as they are."""
USUAL_SIZES = 2.0**-6, 2.0**14
LARGEST = 2.0**48
"""Values are cut off here, so that the sum of their squares is finite in float32."""


def learn(matrix: Matrix, metric: Metric) -> Arrays:
    """A shift that the metric cannot see, and a power of two that brings distances near 1."""
    state: Arrays = {"scale": np.array(1.0), "sparse": np.array(matrices.is_sparse(matrix))}
    if metric == "jaccard":
        return state
    if isinstance(matrix, np.ndarray) and metric in ("euclidean", "manhattan", "hamming"):
        centre, _ = _offsets(matrix, OFFSET)
        if centre.any():
            state["centre"] = centre
    sample = statistics.sampled(matrix).astype(np.float64)
    if metric == "precomputed":
        sizes = matrices.stored(sample).ravel()
    else:
        sample = _centred(sample, state, metric)
        sizes = np.sqrt(statistics.row_sums(sample, 2))
    size = np.median(sizes[sizes > 0]) if (sizes > 0).any() else 1
    if not USUAL_SIZES[0] <= size <= USUAL_SIZES[1]:
        state["scale"] = np.array(np.ldexp(1.0, -np.frexp(size)[1]))
    return state


def _offsets(matrix: Floats, ratio: float) -> tuple[Floats, Floats]:
    """The medians that lie `ratio` spreads from zero or further, else 0; and each column's spread."""
    median, spread = statistics.quartiles(matrix)
    if not (spread > 0).all():
        low, high = matrices.column_range(matrix)
        spread = np.where(spread > 0, spread, high.astype(np.float64) - low)
    return np.where(np.abs(median) > ratio * spread, median, 0), spread


def _centred(matrix: Matrix, state: Arrays, metric: Metric) -> Matrix:
    if "centre" in state:
        return matrix - state["centre"]
    if metric == "correlation" and isinstance(matrix, np.ndarray):
        return matrix - matrix.mean(axis=1, keepdims=True)
    return matrix


def narrowed(frame: Frame, state: Arrays, metric: Metric) -> Matrix:
    matrix = sparse.csr_array(frame.matrix) if state["sparse"] else matrices.dense(frame.matrix)
    if metric in ("cosine", "correlation", "jaccard"):
        found = [matrices.constant_rows(matrix[rows]) for rows in matrices.blocks(matrix)]
        constant, zero = (
            matrices.find_rows(np.concatenate(flags), frame.rows) for flags in zip(*found, strict=True)
        )
        faults.check_metric(metric, constant, zero)

    def change(values: Floats, *_: object) -> Floats:
        if metric == "jaccard":
            return np.not_equal(values, 0, out=np.empty_like(values))
        if not state["sparse"]:
            values = _centred(values, state, metric)
        scaled: Floats = values * state["scale"]
        np.clip(scaled, 0 if metric == "precomputed" else -LARGEST, LARGEST, out=scaled)
        scaled += 0.0  # No −0.
        return scaled

    result = each_value(matrix, change, np.float32)
    if not isinstance(result, np.ndarray):
        result = result.copy()  # Its indices are the source's.
        result.eliminate_zeros()
        result.sort_indices()
    return result


def symmetric(distances: Floats) -> tuple[Floats, list[Finding]]:
    """Mends the rounding errors of a matrix of distances, and refuses anything worse."""
    mended = np.empty(distances.shape, distances.dtype)
    for rows in matrices.blocks(distances):
        mended[rows] = np.maximum(distances[rows] / 2 + distances[:, rows].T / 2, 0)
    np.fill_diagonal(mended, 0)
    changed = sum(int(np.count_nonzero(mended[rows] != distances[rows])) for rows in matrices.blocks(mended))
    message = (
        f"Rounding errors in {changed:,} of the distances were mended: "
        "slightly negative entries and the diagonal were set to 0, and mirror entries to their mean."
    )
    finding = Finding(
        code="distances_rounded", message=message, severity="note", details={"entries": changed}
    )
    return mended, [finding] if changed else []


def first_equal(matrix: Matrix) -> Ints:
    """For each row, the first row that equals it."""
    keys = [matrices.row_keys(matrices.canonical(matrix[rows])) for rows in matrices.blocks(matrix)]
    _, firsts, groups = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    first: Ints = firsts[groups]
    later = np.flatnonzero(first != np.arange(len(first)))
    step = next(matrices.blocks(matrix)).stop
    for rows in (later[start : start + step] for start in range(0, len(later), step)):
        ours, theirs = matrix[rows], matrix[first[rows]]
        unequal = (ours != theirs) & (ours == ours) if isinstance(ours, np.ndarray) else ours != theirs
        collided = rows[unequal.sum(axis=1) > 0]
        first[collided] = collided
    return first


def first_twin(matrix: Matrix) -> Ints:
    """For each row of a float64 matrix, the first that equals it in float32.

    Centring and PCA would bring out the digits in which such rows differ. A column whose offset leaves float32
    too few digits for its spread is centred first.
    """
    if not isinstance(matrix, np.ndarray):
        exponent = np.frexp(np.median(np.abs(matrix.data[:10_000])) if matrix.nnz else 1)[1]
        return first_equal(each_value(matrix, lambda x, *_: np.ldexp(x, -exponent), np.float32))
    centre, spread = _offsets(matrix, 2**10)
    factor = np.ldexp(1.0, -np.frexp(spread)[1]) * ~statistics.constant(matrix)
    return first_equal(each_value(matrix, lambda x, *_: (x - centre) * factor, np.float32))
