"""What reading and preprocessing both ask of a dense or CSR matrix, a block of rows at a time."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapledger.schemas.base import Finding
from mapledger.schemas.datasets import Cells, Rows
from mapledger.wording import count, listing

Array = NDArray[Any]
BLOCK_VALUES = 2**18
DISTANCE_TOLERANCE = 1e-5
"""The share of the largest distance up to which a fault in a distance matrix is taken for rounding."""


def is_sparse(matrix: Any) -> bool:
    return not isinstance(matrix, np.ndarray)


def dense(matrix: Any) -> Array:
    array: Array = matrix.toarray() if is_sparse(matrix) else matrix
    return array


def stored(matrix: Any) -> Array:
    """The values that a matrix holds in memory."""
    values: Array = matrix.data if is_sparse(matrix) else matrix
    return values


def stored_in(matrix: Any, rows: slice) -> Array:
    """The values that some rows hold, without the copy that a slice of a sparse matrix is."""
    values: Array = (
        matrix.data[matrix.indptr[rows.start] : matrix.indptr[rows.stop]]
        if is_sparse(matrix)
        else matrix[rows]
    )
    return values


def with_values(matrix: Any, values: Array) -> Any:
    """A matrix of the same pattern that holds other values."""
    if not is_sparse(matrix):
        return values
    return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def blocks(matrix: Any) -> Iterator[slice]:
    """Runs of rows that fit the CPU's cache. `matrix_hash` is defined on them, so they depend on the shape alone."""
    n, d = matrix.shape
    step = max(64, BLOCK_VALUES // max(d, 1))
    return (slice(start, min(start + step, n)) for start in range(0, n, step))


def sample(matrix: Any, rows: int) -> Any:
    """At most so many rows: the same ones each time, and at random, since files often have a period."""
    n = matrix.shape[0]
    if n <= rows:
        return matrix
    return matrix[np.sort(np.random.default_rng(0).choice(n, rows, replace=False))]


def canonical(block: Any, dtype: Any = None) -> Any:
    """A copy in which equal values have equal bits: no −0, and one kind of NaN."""
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.add(stored(block), 0, dtype=dtype or block.dtype, order="C")
    if values.size and np.isnan(values.min()):
        values[np.isnan(values)] = np.nan
    return with_values(block, values)


def block_digest(block: Any) -> bytes:
    """Of a canonical block, whether it is held dense or sparse. One that is mostly zeros is hashed as CSR."""
    values = stored(block)
    filled = np.count_nonzero(values.view(f"u{values.itemsize}"))
    if 8 * filled >= block.shape[0] * block.shape[1]:
        kind, parts = b"dense", [dense(block)]
    else:
        if is_sparse(block) and filled == values.size:
            starts, columns = block.indptr, block.indices
        else:
            held = values != 0
            starts, values = np.r_[0, np.cumsum(per_row(block, held))], values[held]
            columns = block.indices[held] if is_sparse(block) else np.flatnonzero(held) % block.shape[1]
        kind, parts = b"sparse", [np.asarray(starts, "<i8"), np.asarray(columns, "<i4"), values]
    hasher = hashlib.sha256(kind)
    for part in parts:
        hasher.update(part.data)
    return hasher.digest()


def join_digests(shape: tuple[int, int], dtype: Any, digests: Iterable[bytes]) -> str:
    return hashlib.sha256(
        f"{shape[0]} {shape[1]} {np.dtype(dtype).name}".encode() + b"".join(digests)
    ).hexdigest()


def matrix_hash(matrix: Any) -> str:
    digests = (block_digest(canonical(matrix[rows])) for rows in blocks(matrix))
    return join_digests(matrix.shape, matrix.dtype, digests)


def row_keys(block: Any) -> Array:
    """A 64-bit hash of each row of a canonical block."""
    values = stored(block)
    mixed = values.view(f"u{values.itemsize}")
    # Round numbers end in zero bits, which a product would pass on, so the high bits are folded in.
    for shift in (32, 16) if values.itemsize == 8 else (16,):
        mixed = mixed ^ (mixed >> shift)
    weights = _weights(block.shape[1])
    keys: Array = (
        with_values(block, mixed.astype(np.uint64)) @ weights
        if is_sparse(block)
        else np.einsum("ij,j->i", mixed, weights)
    )
    return keys


@lru_cache(maxsize=2)
def _weights(length: int) -> Array:
    return np.random.default_rng(0).integers(2**64, size=length, dtype=np.uint64) | np.uint64(1)


def column_range(block: Any) -> tuple[Array, Array]:
    """Each column's least and greatest value. NaN is passed over; sparse blocks may return it."""
    if is_sparse(block):
        filled = per_column(block) == block.shape[0]
        low = np.where(filled, np.inf, 0).astype(block.dtype)
        high = -low
        np.fmin.at(low, block.indices, block.data)
        np.fmax.at(high, block.indices, block.data)
        return low, high
    # NumPy reduces long rows much faster than short ones, so many short rows are folded into one.
    n, d = block.shape
    fold = max(1, min(n, 2048 // d))
    whole = n - n % fold
    folded = block[:whole].reshape(-1, fold * d)
    low, high = (
        pick.reduce(np.vstack([pick.reduce(folded).reshape(fold, d), block[whole:]]))
        for pick in (np.fmin, np.fmax)
    )
    return low, high


def constant_columns(low: Array, high: Array) -> NDArray[np.bool_]:
    """Which columns hold one value, give or take rounding. Data with a large offset is not constant."""
    eps = np.finfo(low.dtype).eps
    with np.errstate(invalid="ignore", over="ignore"):
        width, size = high.astype(np.float64) - low, np.maximum(np.abs(low), np.abs(high)).astype(np.float64)
    constant: NDArray[np.bool_] = np.isfinite(width) & (width <= 4 * np.finfo(np.float64).eps * size)
    others = np.sort(width[~constant & np.isfinite(width)])
    if len(others):
        usual = others[len(others) // 2]
        constant |= (width <= 4 * eps * size) & (width < 0.1 * usual)
        constant |= (width <= 1e-6 * size) & (width <= 1e-6 * usual)
        constant |= size < min(1e-14, 1e-11 * usual)
    return constant


def constant_finding(constant: NDArray[np.bool_], names: Sequence[str]) -> list[Finding]:
    if not constant.any():
        return []
    found = np.flatnonzero(constant)
    listed = [names[j] for j in found[:100]]
    message = (
        f"One value, give or take rounding, fills {count(len(found), 'column')}: "
        f"{listing(listed, len(found))}. Such a column tells no rows apart."
    )
    details: dict[str, Any] = {"count": len(found), "columns": listed}
    return [Finding(code="constant_columns", message=message, severity="note", details=details)]


def duplicates_finding(rows: int, distinct: int) -> list[Finding]:
    if distinct == rows:
        return []
    message = (
        f"Duplicates make up {rows - distinct:,} of {rows:,} rows, which leaves {distinct:,} distinct. "
        "Equal rows are embedded once and share a position, so a point may stand for many rows."
    )
    return [
        Finding(
            code="duplicate_rows",
            message=message,
            severity="warning" if distinct < 0.95 * rows else "note",
            details={"duplicates": rows - distinct, "distinct": distinct, "rows": rows},
        )
    ]


def per_row(block: Any, flags: NDArray[np.bool_]) -> Array:
    """How many of each row's stored values are flagged."""
    counts: Array = (
        np.diff(np.concatenate([[0], np.cumsum(flags)])[block.indptr])
        if is_sparse(block)
        else flags.sum(axis=1)
    )
    return counts


def per_column(matrix: Any) -> Array:
    """How many values a sparse matrix stores in each column. `bincount` would copy all the indices."""
    counts = np.zeros(matrix.shape[1], np.int64)
    np.add.at(counts, matrix.indices, 1)
    return counts


def constant_rows(block: Any) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which rows hold one value throughout, and which hold only zeros."""
    if is_sparse(block):
        filled = per_row(block, block.data != 0)
        zero = filled == 0
        constant, suspects = zero.copy(), np.flatnonzero(filled == block.shape[1])
    else:
        first = block[:, 0]
        constant = (first == block[:, -1]) & (first == block[:, block.shape[1] // 2])
        zero, suspects = first == 0, np.flatnonzero(constant)
    if len(suspects):
        rows = dense(block[suspects])
        constant[suspects] = (rows == rows[:, :1]).all(axis=1)
    return constant, zero & constant


def find_rows(flags: NDArray[np.bool_], numbers: Array | None = None) -> Rows | None:
    """`numbers` gives each row's place in the upload, if rows were dropped."""
    found = np.flatnonzero(flags) if numbers is None else numbers[flags]
    return Rows(count=len(found), first=found[:10].tolist()) if len(found) else None


def find_cells(matrix: Any, test: Any, names: Sequence[str], numbers: Array | None = None) -> Cells | None:
    """The cells for which `test(values)` holds. It must not hold for zero."""
    cells = rows = 0
    first = None
    for part in blocks(matrix):
        flags = test(stored_in(matrix, part))
        if not flags.any():
            continue
        block = matrix[part]
        counts = per_row(block, flags)
        cells, rows = cells + int(counts.sum()), rows + int(np.count_nonzero(counts))
        if first is None:
            place = int(flags.argmax())
            column = block.indices[place] if is_sparse(block) else place % block.shape[1]
            first = part.start + int((counts > 0).argmax()), names[column]
    if first is None:
        return None
    row = first[0] if numbers is None else int(numbers[first[0]])
    return Cells(count=cells, rows=rows, row=row, column=first[1])


def not_finite(values: Array) -> NDArray[np.bool_]:
    return ~np.isfinite(values)


def why_not_distances(matrix: Any) -> str | None:
    """What keeps a matrix from being distances, rounding apart."""
    n, d = matrix.shape
    if n != d:
        return f"it has {count(n, 'row')} and {count(d, 'column')}, so it is not square"
    if is_sparse(matrix):
        return "it is sparse, and an absent entry would count as a distance of zero"
    if not np.isfinite(largest := abs(float(matrix.max()))):
        return "it has empty, NaN or infinite cells"
    # One row far from all others must not pass real faults among the rest off as rounding.
    some = abs(matrix[:: n // 100 + 1])
    tolerance = DISTANCE_TOLERANCE * min(
        largest, 100 * float(np.median(some[some > 0])) if some.any() else largest
    )
    for rows in blocks(matrix):
        for fault, flags in (
            ("is negative", matrix[rows] < -tolerance),
            (
                "differs from its mirror image, so it is not symmetric",
                abs(matrix[rows] - matrix[:, rows].T) > tolerance + DISTANCE_TOLERANCE * matrix[rows],
            ),
        ):
            if flags.any():
                row, column = divmod(int(flags.argmax()), n)
                return f"the entry at row {rows.start + row}, column {column} (counted from 0) {fault}"
    # A distance taken as the root of a rounded square is off by the root of the rounding error.
    if (diagonal := matrix.diagonal() > 100 * tolerance).any():
        return f"row {diagonal.argmax()} (counted from 0) is not at distance 0 from itself; are these similarities?"
    return None
