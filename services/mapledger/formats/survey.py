"""One pass over a matrix for its hashes and its traits, and the findings that follow from them."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from mapledger import matrices
from mapledger.formats.parsed import Parsed, are_counts
from mapledger.matrices import Array
from mapledger.schemas.base import Finding
from mapledger.schemas.datasets import Cell, Traits
from mapledger.wording import count, listing, these_cells

NAMED_RATIO, NUMBERED_RATIO = 10, 100
"""How far apart columns' spreads must be to show different units. Numbered columns, such as PCs, rarely have any."""


@dataclass(frozen=True)
class Survey:
    matrix_hash: str
    lineage: str
    distinct_rows: int
    traits: Traits
    findings: list[Finding]


def survey(parsed: Parsed) -> Survey:
    matrix, names = parsed.matrix, parsed.feature_names
    scan = _Scan(matrix)
    parts = list(matrices.blocks(matrix))
    shares = np.array_split(np.arange(len(parts)), min(len(parts), pa.cpu_count(), 8))
    with ThreadPoolExecutor(len(shares)) as pool:
        list(pool.map(lambda share: scan.run([parts[index] for index in share]), shares))
    low, high = scan.column_range()
    scan.keys.sort()
    distinct = 1 + int(np.count_nonzero(scan.keys[1:] != scan.keys[:-1]))
    constant = matrices.constant_columns(low, high)
    columns = [] if matrices.is_sparse(matrix) else _sorted_columns(matrix, constant)
    traits = Traits(
        missing=matrices.find_cells(matrix, matrices.not_finite, names) if scan.incomplete else None,
        negative=_first_cell(matrix, low, 0, names),
        without_log=_first_cell(matrix, low, np.nextafter(matrix.dtype.type(-1), 0), names),
        zero_rows=matrices.find_rows(scan.zero),
        constant_rows=matrices.find_rows(scan.constant),
        mixed_units=not parsed.one_unit and _mixed_units(matrix, columns, names),
        not_distances=matrices.why_not_distances(matrix),
        preset=parsed.preset,
        cofactor=parsed.cofactor,
    )
    findings = [
        *_missing(traits, matrix.shape[0]),
        *matrices.duplicates_finding(matrix.shape[0], distinct),
        *matrices.constant_finding(constant & (matrix.shape[0] > 1), names),
        *_stuck(columns, names),
    ]
    exact, narrow = zip(*(scan.digests[part.start] for part in parts), strict=True)
    return Survey(
        matrices.join_digests(matrix.shape, matrix.dtype, exact),
        matrices.join_digests(matrix.shape, np.float32, narrow),
        distinct,
        traits,
        findings,
    )


class _Scan:
    """Everything is asked of a block while it is in the CPU's cache. Threads fill in different rows."""

    def __init__(self, matrix: Any) -> None:
        n = matrix.shape[0]
        self.matrix, self.incomplete = matrix, False
        self.keys, self.constant, self.zero = np.empty(n, np.uint64), np.empty(n, bool), np.empty(n, bool)
        self.digests: dict[int, tuple[bytes, bytes]] = {}
        self.lows: list[Array] = []
        self.highs: list[Array] = []

    def run(self, parts: list[slice]) -> None:
        low = high = np.full(self.matrix.shape[1], np.nan, self.matrix.dtype)
        for rows in parts:
            block = matrices.canonical(self.matrix[rows])
            exact = narrow = matrices.block_digest(block)
            if block.dtype != np.float32:
                narrow = matrices.block_digest(matrices.canonical(block, np.float32))
            self.digests[rows.start] = exact, narrow
            self.keys[rows] = matrices.row_keys(block)
            self.constant[rows], self.zero[rows] = matrices.constant_rows(block)
            if not matrices.is_sparse(block):
                least, greatest = matrices.column_range(block)
                low, high = np.fmin(low, least), np.fmax(high, greatest)
            if not np.isfinite(matrices.stored(block)).all():
                self.incomplete = True
        self.lows.append(low)
        self.highs.append(high)

    def column_range(self) -> tuple[Array, Array]:
        """A sparse block may have far more columns than values, so its range is not taken block by block."""
        if matrices.is_sparse(self.matrix):
            return matrices.column_range(self.matrix)
        return np.fmin.reduce(self.lows), np.fmax.reduce(self.highs)


def _first_cell(matrix: Any, low: Array, bound: Any, names: Sequence[str]) -> Cell | None:
    """The first finite cell below a bound. It seldom takes more than the first block to find one."""
    if not (low < bound).any():
        return None
    for rows in matrices.blocks(matrix):
        found = matrices.find_cells(
            matrix[rows], lambda values: (values < bound) & np.isfinite(values), names
        )
        if found:
            return Cell(row=rows.start + found.row, column=found.column)
    return None


def _missing(traits: Traits, rows: int) -> list[Finding]:
    if not (cells := traits.missing):
        return []
    message = (
        f"An empty, NaN or infinite value is at {these_cells(cells)}: {cells.rows:,} of {count(rows, 'row')} "
        "are incomplete. They are mapped only after an impute step, or left out by drop_incomplete."
    )
    return [Finding(code="missing_values", message=message, details=cells.model_dump())]


def _sorted_columns(matrix: Array, constant: Array) -> list[tuple[int, Array]]:
    """The finite values of a sample of rows, for up to 500 columns that vary."""
    varying = matrices.sample(np.flatnonzero(~constant), 500)
    rows = matrices.sample(np.arange(len(matrix)), 1000)
    sample = np.sort(matrix[np.ix_(rows, varying)].T.astype(np.float64, order="C"))
    return [(int(j), values[np.isfinite(values)]) for j, values in zip(varying, sample, strict=True)]


def _mixed_units(matrix: Any, columns: list[tuple[int, Array]], names: Sequence[str]) -> bool:
    """The columns must differ both in their whole spread and where their distinct values lie densest.

    A gap between groups widens only the first, and a peak of background noise narrows only the second.
    """
    if not columns or (len(names) > 50 and are_counts(matrix)):
        return False
    numbered = len({re.sub(r"\d+", "", name) for name in names[:1000]}) == 1
    spreads = []
    for _, values in columns:
        distinct = np.unique(values)
        if len(distinct) >= max(4, min(20, len(values) // 2)):
            gaps = min(max(10, len(distinct) // 10), len(distinct) // 2)
            densest = (distinct[gaps:] - distinct[:-gaps]).min() * len(distinct) / gaps
            trim = max(1, len(distinct) // 50)
            spreads.append((densest, distinct[-1 - trim] - distinct[trim]))
        elif len(distinct) > 1 and len(names) <= 50 and not numbered:
            spreads.append((np.ptp(distinct), np.ptp(distinct)))  # A score from 1 to 5, beside an income.
    if not spreads:
        return False
    ratio = NUMBERED_RATIO if numbered else NAMED_RATIO
    both = np.array(spreads)
    return bool((both[:, None] > ratio * both).all(axis=2).any())


def _stuck(columns: list[tuple[int, Array]], names: Sequence[str]) -> list[Finding]:
    """Columns that vary freely, but for one value other than zero: a saturated sensor, or a code such as −999."""
    stuck = []
    for column, values in columns:
        distinct, repeats = np.unique(values, return_counts=True)
        if len(distinct) > 20 and distinct[repeats.argmax()] != 0:
            second, first = np.sort(repeats)[-2:]
            if first >= 0.1 * len(values) and first >= 10 * second:
                stuck.append(names[column])
    # Where most columns are so, it is the nature of the data, as with scaled counts.
    if not stuck or len(stuck) > max(3, len(columns) // 2):
        return []
    message = (
        f"A tenth or more of the rows are stuck at one value in {listing(stuck)}. "
        "A detector's limit or a code for missing data can make an island of those rows."
    )
    return [Finding(code="stuck_columns", message=message, details={"columns": [*stuck[:100]]})]
