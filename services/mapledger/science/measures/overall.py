"""Measures of all distances, the long ones included."""

import math
from dataclasses import replace

import numpy as np
from numba import njit
from scipy.spatial.distance import squareform

from mapledger.science import neighbors, threads
from mapledger.science.blocks import Table
from mapledger.science.distances import subset
from mapledger.science.measures.scores import Sample, Score, Undefined, mean_of
from mapledger.science.measures.subject import Side, Subject, stacked
from mapledger.science.ranking import average_ranks
from mapledger.science.space import Arrays, Floats, Ints, Space

PAIR_ROWS = 1000
SHEPARD_BINS = 24
JL_TOLERANCE = 0.2
FAR_ROWS, FAR_HOPS = 16, 3


def distances_among(space: Space, rows: Ints) -> Floats:
    """Of each pair once, in the order of SciPy's `pdist`."""
    table = Table.of(subset(space, rows))
    pairs: Floats = squareform(table.distances_from(table), checks=False)
    return pairs


def _pairs(side: Side, rows: int) -> Floats:
    side.require(3)
    return distances_among(side.space, Sample.of(side.space.n, rows).rows)


def _pair_values(side: Side, rows: int, ranked: bool) -> Floats:
    distances = side.once(_pairs, rows)
    return average_ranks(distances) if ranked else distances


def _pair_correlation(subject: Subject, rows: int, ranked: bool) -> Score:
    sample = Sample.of(subject.n, rows)
    threads.each(lambda side: side.once(_pair_values, rows, ranked), (subject.original, *subject.maps))
    a, b = (side.once(_pair_values, rows, ranked) for side in (subject.original, subject.embedded))
    ab, aa, bb = np.zeros((3, len(sample.rows)))
    _add_products(
        a, mean_of(a, "the distances in the data"), b, mean_of(b, "the distances on the map"), ab, aa, bb
    )
    return sample.correlation(ab, aa, bb, roles=2)


@njit(cache=True, nogil=True, fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def _add_products(
    a: Floats, mean_a: float, b: Floats, mean_b: float, ab: Floats, aa: Floats, bb: Floats
) -> None:
    """Credit each pair's centred products to both of its rows."""
    first = 0
    for i in range(len(ab)):
        own_ab, own_aa, own_bb = 0.0, 0.0, 0.0
        for step in range(len(ab) - i - 1):
            pair, j = np.uint64(first + step), np.uint64(i + 1 + step)
            x, y = a[pair] - mean_a, b[pair] - mean_b
            ab[j], aa[j], bb[j] = ab[j] + x * y, aa[j] + x * x, bb[j] + y * y
            own_ab, own_aa, own_bb = own_ab + x * y, own_aa + x * x, own_bb + y * y
        ab[i], aa[i], bb[i] = ab[i] + own_ab, aa[i] + own_aa, bb[i] + own_bb
        first += len(ab) - i - 1


def cpd(subject: Subject, rows: int | None) -> Score:
    """Spearman correlation of pairwise distances (Kobak & Berens 2019)."""
    return _pair_correlation(subject, rows or PAIR_ROWS, ranked=True)


def shepard(subject: Subject, rows: int | None) -> Score:
    """Pearson correlation of pairwise distances, and their joint histogram."""
    rows = rows or PAIR_ROWS
    score = _pair_correlation(subject, rows, ranked=False)
    (across, original_edges), (up, map_edges) = (
        side.once(_binned, rows) for side in (subject.original, subject.embedded)
    )
    counts = np.bincount(across * SHEPARD_BINS + up, minlength=SHEPARD_BINS**2).reshape(SHEPARD_BINS, -1)
    data = {
        "original_edges": original_edges,
        "map_edges": map_edges,
        "counts": counts.tolist(),
        "pairs": len(up),
    }
    return replace(score, data=data)


def _binned(side: Side, rows: int) -> tuple[Ints, list[float]]:
    distances = side.once(_pairs, rows)
    # One wild row must not squeeze all the others into the first bin; its pairs go into the last.
    usual = np.quantile(distances[:: len(distances) // 5000 + 1], 0.9)
    top = float(min(distances.max(), 3 * usual) or distances.max())
    bins = np.minimum(distances / top * SHEPARD_BINS, SHEPARD_BINS - 1).astype(np.int16)
    return bins, [float(f"{edge:.5g}") for edge in np.linspace(0, top, SHEPARD_BINS + 1)]


def _moments(original: Side, maps: tuple[Side, ...], rows: int | None) -> tuple[Sample, Arrays]:
    """Sums and extremes of each sampled row's distances, `a` in the data and `b` on a map."""

    def summary(side: Side, selves: Ints, name: str) -> tuple[Floats, Arrays]:
        block, found = side.table.distances_from(side.table.take(selves)), np.empty((4, len(selves)))
        block[np.arange(len(selves)), selves] = 0
        _summarise(block, found)
        return block, dict(zip((name, name * 2, f"largest_{name}", f"smallest_{name}"), found, strict=True))

    def look(selves: Ints) -> Arrays:
        a, of_data = summary(original, selves, "a")
        of_maps = (summary(side, selves, "b") for side in maps)
        return stacked([of_data | of_map | {"ab": _dot_rows(a, b)} for b, of_map in of_maps])

    sample = original.sample(rows)
    return sample, original.by_blocks(sample, look)


@njit(cache=True, nogil=True, fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def _summarise(block: Floats, found: Floats) -> None:
    """Each row's sum, sum of squares, largest value and smallest above zero."""
    for i in range(len(block)):
        # As integers the bits have the same order, and their extremes vectorise; less 1, zero's come last.
        row, bits = block[i], block[i].view(np.uint32)
        total, squares, largest, smallest = 0.0, 0.0, np.uint32(0), np.uint32(0x7F800000 - 1)
        for j in range(len(row)):
            value = np.float64(row[j])
            total, squares = total + value, squares + value * value
            largest, smallest = max(largest, bits[j]), min(smallest, np.uint32(bits[j] - 1))
        found[0, i], found[1, i] = total, squares
        found[2, i], found[3, i] = (
            np.uint32(largest).view(np.float32),
            np.uint32(smallest + 1).view(np.float32),
        )


@njit(cache=True, nogil=True, fastmath={"reassoc"})  # type: ignore[untyped-decorator]
def _dot_rows(a: Floats, b: Floats) -> Floats:
    sums = np.empty(len(a))
    for i in range(len(a)):
        total = 0.0
        for j in range(a.shape[1]):
            total += np.float64(a[i, j]) * np.float64(b[i, j])
        sums[i] = total
    return sums


def _moments_of(subject: Subject, rows: int | None) -> tuple[Sample, Arrays]:
    sample, found = subject.part_of(_moments, rows)
    for name, side in (("a", subject.original), ("b", subject.embedded)):
        if not found[name].any():
            raise Undefined(f"the distances {side.place} are all zero")
    return sample, found


def stress(subject: Subject, rows: int | None) -> Score:
    """√(Σ(a − αb)² / Σa²) at the best scale α: the sine of the angle between the two sets of distances."""
    sample, found = _moments_of(subject, rows)
    cosine = sample.correlation(found["ab"], found["aa"], found["bb"])
    a, b = (found[name].mean() / math.sqrt(found[name * 2].mean()) for name in "ab")
    shuffled = a * b / (subject.n - 1)
    value, chance = (math.sqrt(max(1 - c * c, 0)) for c in (cosine.value, shuffled))
    stderr = cosine.stderr * cosine.value / value if cosine.stderr and value else cosine.stderr
    return Score(value, chance, sample.exact, stderr)


def distance_ratio(subject: Subject, rows: int | None) -> Score:
    sample, found = _moments_of(subject, rows)
    original, embedded = (
        _ratio(side, sample, found[f"largest_{name}"], found[f"smallest_{name}"])
        for name, side in (("a", subject.original), ("b", subject.embedded))
    )
    return Score(embedded / original, exact=sample.exact, data={"original": original, "map": embedded})


def _ratio(side: Side, sample: Sample, largest: Floats, smallest: Floats) -> float:
    """From the extremes of each sampled row. A sample misses the extreme pairs, so those are searched for."""
    top, bottom = largest.max(), smallest.min()
    if not sample.exact:
        near = neighbors.graph(side.space, 10).distances
        bottom = min(bottom, near.min(where=near > 0, initial=np.inf))
        ends = sample.rows[np.argsort(-largest, kind="stable")[:FAR_ROWS]]
        for _ in range(FAR_HOPS):
            distances = side.table.distances_from(side.table.take(ends))
            top, ends = max(top, distances.max()), np.unique(distances.argmax(axis=1))
    return float(top / bottom)


def jl_dimension(subject: Subject, rows: int | None) -> Score:
    """8 ln n / ε², which gives the 1,842 dimensions that Chari & Pachter (2023) quote for 10,000 rows."""
    log, eps = math.log(subject.n), JL_TOLERANCE
    data = {"tolerance": eps, "dasgupta_gupta": int(4 * log / (eps**2 / 2 - eps**3 / 3))}
    return Score(int(8 * log / eps**2), data=data)
