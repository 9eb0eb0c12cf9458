"""Distances from a few rows to many, a block at a time.

They are sums of differences, not a matrix product: as fast, but nothing cancels between rows that lie far
from the origin, and a pair gets the same bytes in any block, on any thread and in either direction.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

from mapledger.matrices import dense
from mapledger.schemas.base import Metric
from mapledger.science.distances import finished, jaccard_of, less_offsets, standard
from mapledger.science.lanes import ABSOLUTE, LANES, QUERIES, SQUARED, UNEQUAL, fill_tile
from mapledger.science.space import Floats, Ints, Matrix, Space

type Keys = NDArray[np.int32]
"""The bits of float32 numbers ≥ 0 that grow with the distance; as integers they have the same order."""

type Parts = tuple[Ints, Ints, Floats]
"""A compressed sparse matrix: where each line starts, and the position and value of each entry."""

ABSENT = 0x7FFFFFFF
"""The key of padding, and of a row's distance to itself."""

SPARSE_BELOW, SPARSE_FROM_FEATURES = 0.1, 128
"""With a smaller share of values that are not zero, in rows at least this wide, the sparse kernel is faster."""


@dataclass(frozen=True)
class Table:
    """Rows in standard form, scaled by 2 ** `shift` so that float32 holds their squares."""

    values: Matrix
    offsets: Floats
    metric: Metric
    shift: int

    @classmethod
    def of(cls, space: Space) -> Table:
        values, shift = space.values, 0
        if space.metric in ("euclidean", "manhattan"):
            shift = min(32 - int(np.frexp(max(values.max(), -values.min()))[1]), 126)
        wide = space.metric != "precomputed" and values.shape[1] >= SPARSE_FROM_FEATURES
        thin = wide and _filled(values) < SPARSE_BELOW * space.n * values.shape[1]
        return cls._prepare(values, space.metric, shift, thin)

    def like(self, values: Matrix) -> Table:
        """New rows in this table's form. Under `precomputed` they are distances to its rows."""
        return self._prepare(values, self.metric, self.shift, not isinstance(self.values, np.ndarray))

    @classmethod
    def _prepare(cls, values: Matrix, metric: Metric, shift: int, thin: bool) -> Table:
        # In float64, sparse rows that share no feature are at exactly the same angle, and so tie.
        values = (
            sparse.csr_array(values).astype(np.float64)
            if thin
            else dense(values).astype(np.float32, copy=False)
        )
        values, offsets = standard(values, metric)
        if not isinstance(values, np.ndarray):
            values = values * 2.0**shift
            values.sum_duplicates()
        elif metric != "precomputed":
            values = np.multiply(values, np.float32(2.0**shift), order="C")
        return cls(values, offsets, metric, shift)

    @property
    def n(self) -> int:
        return len(self.offsets)

    @cached_property
    def rows(self) -> Ints:
        return np.arange(self.n)

    def take(self, rows: Ints | slice) -> Table:
        return Table(self.values[rows], self.offsets[rows], self.metric, self.shift)

    def spans(self, count: int) -> list[slice]:
        """`count` queries in blocks that stay in cache, or at least share the cost of reading the table."""
        step = max(2**18 // self.n, min(2**23 // self.n, 32), 1)
        step = min(-(-step // QUERIES) * QUERIES, 256)
        return [slice(start, min(start + step, count)) for start in range(0, count, step)]

    def keys(self, queries: Table) -> Keys:
        """One row for each query and one column for each row of the table, padded to a multiple of LANES."""
        keys = np.empty((queries.n, -(-self.n // LANES) * LANES), np.int32)
        padded = keys.view(np.float32)
        if self.metric == "precomputed":
            np.abs(np.maximum(queries.values, 0), out=padded[:, : self.n])  # The bits of −0 would sort first.
        elif isinstance(self.values, np.ndarray):
            _dense_sums(self._term, self._panels, queries.values, padded)
            if self.metric == "jaccard":
                _dense_jaccard(queries.offsets, self.offsets, padded)
        else:
            asking = _parts(queries.values), queries._sums_to_zero, queries.offsets
            held = self._columns, self._sums_to_zero, self.offsets
            _sparse_sums(self._term, self.metric == "jaccard", *asking, *held, padded)
        keys[:, self.n :] = ABSENT
        return keys

    def distances(self, keys: Keys) -> NDArray[np.float32]:
        scaled = finished(keys.view(np.float32), self.metric, self.values.shape[1])
        distances: NDArray[np.float32] = scaled * np.float32(2.0**-self.shift)
        return distances

    def distances_from(self, queries: Table) -> NDArray[np.float32]:
        return self.distances(self.keys(queries)[:, : self.n])

    @property
    def _term(self) -> int:
        return {"manhattan": ABSOLUTE, "hamming": UNEQUAL}.get(self.metric, SQUARED)

    @cached_property
    def _panels(self) -> Floats:
        """Shape (panels, features, LANES): each feature of LANES rows side by side."""
        whole, rest = divmod(self.n, LANES)
        features = self.values.shape[1]
        panels = np.zeros((whole + bool(rest), features, LANES), np.float32)
        panels[:whole] = self.values[: whole * LANES].reshape(whole, LANES, features).transpose(0, 2, 1)
        panels[whole:, :, :rest] = self.values[whole * LANES :].T
        return panels

    @cached_property
    def _columns(self) -> Parts:
        return _parts(sparse.csc_array(self.values))

    @cached_property
    def _sums_to_zero(self) -> Floats:
        sums = np.zeros(self.n)
        _add_terms(self._term, _parts(self.values), sums)
        return sums


def _filled(values: Matrix) -> int:
    return int(np.count_nonzero(values) if isinstance(values, np.ndarray) else values.nnz)


def _parts(matrix: Any) -> Parts:
    """In one type whatever the size, so that the kernels compile once."""
    return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data


_jaccard_of = njit(cache=True, error_model="numpy")(jaccard_of)
_less_offsets = njit(cache=True)(less_offsets)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _dense_sums(term: int, panels: Floats, queries: Floats, out: Floats) -> None:
    last = len(queries) - 1
    for p in range(len(panels)):
        at = p * LANES
        for a in range(0, len(queries), QUERIES):
            # Past the end, the last query is simply done again.
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            asking = queries[a], queries[b], queries[c], queries[d]
            fill_tile(term, panels[p], asking, (out[a, at:], out[b, at:], out[c, at:], out[d, at:]))


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _dense_jaccard(asking: Floats, held: Floats, out: Floats) -> None:
    for i in range(len(asking)):
        row, own = out[i], asking[i]
        for j in range(len(held)):
            row[j] = _jaccard_of(row[j], own, held[j])


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _term_of(term: int, gap: float) -> float:
    return gap * gap if term == SQUARED else abs(gap) if term == ABSOLUTE else (gap != 0) * 1.0


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _add_terms(term: int, rows: Parts, sums: Floats) -> None:
    starts, _, values = rows
    for i in range(len(sums)):
        for entry in range(starts[i], starts[i + 1]):
            sums[i] += _term_of(term, values[entry])


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _sparse_sums(
    term: int,
    jaccard: bool,
    rows: Parts,
    row_sums: Floats,
    row_offsets: Floats,
    columns: Parts,
    sums_to_zero: Floats,
    offsets: Floats,
    out: Floats,
) -> None:
    """As if two rows had no feature in common, less the excess for each that they have."""
    (row_starts, features, row_values), (column_starts, others, column_values) = rows, columns
    excess = np.zeros(len(offsets))
    for i in range(len(out)):
        for entry in range(row_starts[i], row_starts[i + 1]):
            a, feature = row_values[entry], features[entry]
            alone = _term_of(term, a)
            for shared in range(column_starts[feature], column_starts[feature + 1]):
                b = column_values[shared]
                excess[others[shared]] += alone + _term_of(term, b) - _term_of(term, a - b)
        row, own_sum, own = out[i], row_sums[i], row_offsets[i]
        for j in range(len(offsets)):
            total, excess[j] = own_sum + sums_to_zero[j] - excess[j], 0
            row[j] = _jaccard_of(total, own, offsets[j]) if jaccard else _less_offsets(total, own, offsets[j])
