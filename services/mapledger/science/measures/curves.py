"""Measures over all neighbourhood sizes at once. They put all of a row's distances in order."""

import numpy as np
from numba import njit

from mapledger.science.measures.local import from_excess
from mapledger.science.measures.scores import Sample, Score, Undefined
from mapledger.science.measures.subject import Side, Subject, stacked
from mapledger.science.ranking import Block
from mapledger.science.space import Arrays, Floats, Ints

EXACT_UP_TO, GLANCE_PAIRS, LEAST_ROWS = 10_000, 250_000, 128


def glance(n: int) -> int:
    """The rows for a curve that nobody asked for."""
    return max(GLANCE_PAIRS // n, LEAST_ROWS)


def rnx(subject: Subject, rows: int | None) -> Score:
    """The area under R_NX(k) on a logarithmic axis (Lee, Peluffo-Ordóñez & Verleysen 2015), and the curves."""
    subject.original.require(3)
    sample, found = subject.part_of(_co_ranking, rows)
    n, count, ks = subject.n, len(sample.rows), _curve_sizes(subject.n)
    kept = found["kept"].sum(axis=0) / (count * ks)
    trusted, continuous = np.where(
        2 * ks < n, from_excess(found["excess"].sum(axis=0) / count, n, np.minimum(ks, (n - 1) // 2)), np.nan
    )
    curves = {
        "rnx": ((n - 1) * kept - ks) / (n - 1 - ks),
        "knn": kept,
        "trustworthiness": trusted,
        "continuity": continuous,
    }
    area, data = min(float(found["area"].mean()), 1), {"k": ks.tolist(), "rows": count}
    return Score(area, 0, sample.exact, sample.stderr(found["area"]), data, curves)


def _curve_sizes(n: int) -> Ints:
    ks = np.unique(np.outer(10 ** np.arange(9), (1, 1.5, 2, 3, 5, 7)).astype(np.int64))
    return ks[ks <= n - 2]


def _co_ranking(original: Side, maps: tuple[Side, ...], rows: int | None) -> tuple[Sample, Arrays]:
    n = original.space.n
    every, ks = np.arange(1.0, n - 1), _curve_sizes(n)
    weights = 1 / every / (1 / every).sum()
    # A pair is kept from the larger of its two ranks upwards, so it adds a fixed amount to the area.
    worth = np.append(np.cumsum((weights * (n - 1) / (every * (n - 1 - every)))[::-1])[::-1], 0)
    by_chance = (weights * every / (n - 1 - every)).sum()
    step_of = np.searchsorted(ks, np.arange(n - 1), side="right").astype(np.uint8)
    # Whether a rank in each step lies within each k.
    within = np.arange(len(ks) + 1) <= np.arange(len(ks))[:, None]

    def against(true: Ints, shown: Ints) -> Arrays:
        area, (pairs, later) = np.zeros(len(true)), np.zeros((2, len(ks) + 1, len(ks) + 1), np.int64)
        _add_co_ranks(true, shown, step_of, worth, area, pairs, later)
        excess = [
            (inside @ later * outside).sum(axis=1) - ks * (inside @ pairs * outside).sum(axis=1)
            for inside, outside in ((within, ~within), (~within, within))
        ]
        kept = (within @ pairs * within).sum(axis=1)
        return {"area": area - by_chance, "kept": kept[None], "excess": np.array([excess])}

    def look(selves: Ints) -> Arrays:
        true = Block(original.table, selves).all_ranks()
        return stacked([against(true, Block(side.table, selves).order()) for side in maps])

    sample = original.sample(rows, EXACT_UP_TO, LEAST_ROWS)
    return sample, original.by_blocks(sample, look)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _add_co_ranks(
    true: Ints, shown: Ints, step_of: Ints, worth: Floats, area: Floats, pairs: Ints, later: Ints
) -> None:
    """A coarse co-ranking matrix, by steps of the rank on the map and in the data.

    `pairs` counts its pairs, and `later` sums the larger of their two ranks.
    """
    others = np.uint32(shown.shape[1])
    in_data = np.empty(others, np.uint32)
    for i in range(len(true)):
        # In one loop, each scattered read would wait for the one before it.
        for on_map in range(others):
            in_data[on_map] = true[i, np.uint32(shown[i, on_map])]
        total = 0.0
        for on_map in range(others):
            total += worth[max(on_map, in_data[on_map])]
        area[i] = total
        for on_map in range(others):
            cell = step_of[on_map], step_of[in_data[on_map]]
            pairs[cell] += 1
            later[cell] += np.int64(max(on_map, in_data[on_map])) + 1


def triplets(subject: Subject, rows: int | None) -> Score:
    """Of the triplets that begin with a row and whose distances differ in the data, those in the right order."""
    subject.original.require(3)
    sample, found = subject.part_of(_triplets, rows)
    if np.isnan(found["right"]).all():
        raise Undefined("the distances in the data are all equal")
    return sample.mean(found["right"], 0.5)


def _triplets(original: Side, maps: tuple[Side, ...], rows: int | None) -> tuple[Sample, Arrays]:
    def look(selves: Ints) -> Arrays:
        data, right = Block(original.table, selves), np.empty((len(maps), len(selves)))
        for side, shares in zip(maps, right, strict=True):
            _share_in_order(data.sorted_with(Block(side.table, selves).all_ranks()), shares)
        return {"right": right.T}

    sample = original.sample(rows, EXACT_UP_TO, LEAST_ROWS)
    return sample, original.by_blocks(sample, look)


@njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _share_in_order(entries: Ints, shares: Floats) -> None:
    """Entries are sorted keys above ranks on the map, so each inversion of those ranks is a wrong triplet."""
    levels = int(np.log2(entries.shape[1])) + 1
    for i in range(len(entries)):
        seen = np.zeros(2 << levels, np.int32)  # A binary tree of counts, with a leaf for each rank.
        wrong, decided, tied_from = 0, 0, 0
        for j in range(entries.shape[1]):
            if entries[i, j] >> 32 != entries[i, np.uint64(tied_from)] >> 32:
                tied_from = j
            decided += tied_from
            node = (entries[i, j] & 0xFFFFFFFF) + (1 << levels)
            for _ in range(levels):
                wrong += seen[np.uint64(node ^ 1)] * (~node & 1)
                seen[np.uint64(node)] += 1
                node >>= 1
        shares[i] = 1 - wrong / decided
