"""Noise that fills the holes which counting and rounding leave between values, and which are no valleys."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mapledger.matrices import dense
from mapledger.science.space import Floats, Ints, Matrix

MAX_LEVELS = 100
MAX_COLUMNS = 256


@dataclass(frozen=True)
class Grain:
    """A value at `levels[i]` of the column stands for any from `below[i]` less to `above[i]` more."""

    column: int
    levels: Floats
    below: Floats
    above: Floats
    by_row: bool = False
    """The reach is half of what one count became in each row. `above` is then only its typical size."""


def variances(matrix: Matrix) -> Floats:
    if isinstance(matrix, np.ndarray):
        return np.asarray(matrix.var(0, dtype=np.float64))
    wide = matrix.astype(np.float64)
    return np.asarray(np.maximum((wide * wide).mean(axis=0) - wide.mean(axis=0) ** 2, 0))


def has_floors(values: Floats) -> bool:
    """Whether most columns pile up at their least value, as counts and clipped intensities do."""
    lowest = np.where(np.isnan(values), np.inf, values).min(0)
    return bool(np.median((values == lowest).mean(0)) >= 0.05 and len(values) > 40)


def grains(whole: Matrix, columns: Ints) -> list[Grain]:
    """Those of the columns that are coarse, in a sample of whole rows."""
    sample = dense(whole[:, columns])
    if _are_scaled_counts(whole):
        steps = _units(whole) @ (sample > 0) / np.maximum(np.count_nonzero(sample, axis=0), 1)
        halves = zip(columns.tolist(), steps[:, None] / 2, strict=True)
        return [Grain(column, np.zeros(1), half, half, by_row=True) for column, half in halves if half[0]]
    floors = has_floors(sample)
    ordered = np.sort(sample.T.astype(np.float64))
    found = []
    for column, values in zip(columns.tolist(), ordered, strict=True):
        raised = values[values > values[0]] - values[0]
        levels = np.unique(values)
        gaps = np.diff(levels)
        perched = floors and len(gaps) > 1 and gaps[0] > 2 * gaps[1]
        if 1 < len(levels) <= min(MAX_LEVELS, len(values) / 4, 1 + len(raised) / 2) and not perched:
            # One wide gap among narrow ones is real. A lone gap is the column's unit.
            beside = np.pad(gaps, 1, mode="reflect")
            half = np.pad(np.minimum(gaps / 2, np.maximum(beside[:-2], beside[2:])), 1, mode="edge")
            found.append(Grain(column, levels, half[:-1], half[1:]))
        elif floors and 0 < len(raised) < len(values) - 1:
            # Counts that were then standardised take any value, but none just above their floor.
            half = raised[[len(raised) // 4]] / 2
            found.append(Grain(column, values[:1], half, half))
    return found


def _units(matrix: Matrix) -> Floats:
    """Each row's least value above zero, or 0."""
    rows = sparse.csr_array(matrix)
    least, filled = np.zeros(matrix.shape[0]), np.diff(rows.indptr) > 0
    least[filled] = np.minimum.reduceat(np.where(rows.data > 0, rows.data, np.inf), rows.indptr[:-1][filled])
    return np.where(np.isfinite(least), least, 0)


def _are_scaled_counts(sample: Matrix) -> bool:
    """Counts that were scaled row by row: each row repeats its least value, which differs from row to row."""
    if sample.min() != 0:
        return False
    rows, units = sparse.csr_array(sample), _units(sample)
    filled = np.diff(rows.indptr)
    owner = np.repeat(np.arange(len(units)), filled)
    ties = np.bincount(owner, rows.data == units[owner], len(units))
    whole = np.array_equal(rows.data, np.round(rows.data))
    return (
        not whole
        and np.mean(ties >= np.minimum(filled, 2)) > 0.7
        and np.mean(units == np.median(units)) < 0.7
    )


def telling_grains(sample: Matrix, scores: Floats) -> list[Grain]:
    """The coarse columns whose steps still show in the sample's principal component `scores`.

    The others blur one another, and dithering them all would make sparse data dense and drown real groups.
    """
    n = len(scores)
    basis = np.linalg.qr(scores - scores.mean(0, dtype=np.float64))[0]
    squares = np.maximum(n * variances(sample), 1e-200)
    # Among few rows, the components hold a share of any column by chance.
    chance = min(basis.shape[1] / n, 0.9)
    kept = np.clip((((sample.T @ basis) ** 2).sum(1) / squares - chance) / (1 - chance), 0, 1 - 1e-9)
    # A unit step in the column, in standard deviations of what the other columns add to its best read-out.
    contrast = np.sqrt(kept / (1 - kept) * n / squares)
    extent = dense(sample.max(axis=0)).ravel() - dense(sample.min(axis=0)).ravel()
    columns = np.sort(np.argsort(-contrast * extent, kind="stable")[:MAX_COLUMNS])
    coarse = grains(sample, columns)
    return [grain for grain in coarse if 2 * grain.above[0] * contrast[grain.column] > 1.5]


def dithered(matrix: Matrix, coarse: list[Grain], random: np.random.Generator) -> Matrix:
    columns = np.array([grain.column for grain in coarse], int)
    noise = dense(matrix[:, columns]).astype(np.float64)
    units = _units(matrix) if coarse[0].by_row else np.zeros(0)
    for values, grain in zip(noise.T, coarse, strict=True):
        level = np.searchsorted((grain.levels[1:] + grain.levels[:-1]) / 2, values)
        reach = (units / 2,) * 2 if grain.by_row else (grain.below[level], grain.above[level])
        values[:] = random.uniform(-reach[0], reach[1])
    if isinstance(matrix, np.ndarray):
        matrix = matrix.astype(np.float64)
        matrix[:, columns] += noise
        return matrix
    starts = np.arange(len(noise) + 1) * len(columns)
    return matrix + sparse.csr_array((noise.ravel(), np.tile(columns, len(noise)), starts), matrix.shape)
