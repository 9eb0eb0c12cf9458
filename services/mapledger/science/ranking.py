"""The nearest rows in a block of distances, and the ranks of chosen rows, both without sorting the block.

A key and a place among ties make one 64-bit number, so no two rows are ever equally near.
"""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from mapledger.planning.measures import COUNT_UP_TO
from mapledger.science.blocks import ABSENT, Keys, Table
from mapledger.science.distances import SCRAMBLE, places, rows_at, salts
from mapledger.science.lanes import LANES, at_most
from mapledger.science.space import Floats, Ints

STRETCH = 4096
"""Keys that stay in the first-level cache while every target is counted against them."""


class Shortlist:
    """The k nearest of the rows offered so far, to each of the rows `selves`; −1 stands for a new row."""

    def __init__(self, selves: Ints, k: int) -> None:
        self._k, self._selves, self._salts = k, selves.astype(np.int64), salts(selves)
        self._entries = np.full((len(selves), 2 * k + LANES), np.iinfo(np.int64).max)
        self._counts = np.zeros(len(selves), np.int64)
        self._limits = np.full(len(selves), ABSENT - 1, np.int32)

    def offer(self, keys: Keys, askers: Ints, others: Ints) -> None:
        """`keys[i, j]` is for `selves[askers[i]]` and row `others[j]`. Offer each pair once."""
        _offer(
            keys,
            askers,
            others,
            self._selves,
            self._salts,
            self._entries,
            self._counts,
            self._limits,
            self._k,
        )

    def nearest(self) -> tuple[NDArray[np.int32], Keys]:
        self._entries.sort()
        best = self._entries[:, : self._k]
        return rows_at(best, self._salts[:, None]), (best >> 32).astype(np.int32)


class Block:
    """The distances from the rows `selves` of a table to all its other rows."""

    def __init__(self, table: Table, selves: Ints) -> None:
        self._table, self._selves, self._salts = table, selves, salts(selves)[:, None]
        self._keys = table.keys(table.take(selves))
        self._keys[np.arange(len(selves)), selves] = ABSENT

    def nearest(self, k: int) -> tuple[NDArray[np.int32], Keys]:
        shortlist = Shortlist(self._selves, k)
        shortlist.offer(self._keys, np.arange(len(self._selves)), self._table.rows)
        return shortlist.nearest()

    def order(self) -> NDArray[np.int32]:
        """All the other rows, nearest first."""
        return rows_at(self.sorted_with(places(self._table.rows, self._salts)), self._salts)

    def sorted_with(self, low_bits: Ints) -> NDArray[np.int64]:
        """The keys of all the other rows in ascending order, each above its 32 `low_bits`."""
        return _sorted_entries(self._keys[:, : self._table.n], low_bits)[:, :-1]

    def all_ranks(self) -> NDArray[np.uint32]:
        """The rank of each row among the neighbours of each of `selves`, from 0; its own is the last."""
        ranks = np.full((len(self._selves), self._table.n), self._table.n - 1, np.uint32)
        _invert(self.order(), ranks)
        return ranks

    def ranks(self, targets: NDArray[np.int32]) -> NDArray[np.int32]:
        """The rank of row `targets[i, j]` among the neighbours of row i, from 1."""
        if targets.shape[1] > COUNT_UP_TO:
            return np.take_along_axis(self.all_ranks(), targets, axis=1).astype(np.int32) + 1
        ranks = np.ones_like(targets)
        _count_ranks(self._keys, targets, self._salts.ravel(), ranks)
        return ranks


def average_ranks(values: Floats) -> Floats:
    """Ranks of float32 values ≥ 0, ties sharing their mean, many times faster than SciPy's `rankdata`."""
    ranks = np.empty(len(values), np.float32)
    _share_ranks(_sorted_entries(values.view(np.int32), np.arange(len(values), dtype=np.uint32)), ranks)
    return ranks


def _sorted_entries(keys: Keys, low_bits: Ints) -> NDArray[np.int64]:
    entries: NDArray[np.int64] = np.left_shift(keys, 32, dtype=np.int64)
    entries |= low_bits
    entries.sort()
    return entries


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _place(other: int, salt: int) -> int:
    return ((other ^ salt) * SCRAMBLE) & 0xFFFFFFFF


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _offer(
    keys: Keys,
    askers: Ints,
    others: Ints,
    selves: Ints,
    salts: Ints,
    entries: Ints,
    counts: Ints,
    limits: Keys,
    k: int,
) -> None:
    for i in range(len(keys)):
        asker, row = askers[i], keys[i]
        kept, count, limit = entries[asker], counts[asker], limits[asker]
        own, salt = selves[asker], np.int64(salts[asker])
        for start in range(0, len(row), LANES):
            mask = at_most(row, start, limit)
            while mask:
                j = np.uint64(start + trailing_zeros(mask))
                mask &= mask - 1
                if others[j] != own:
                    kept[np.uint64(count)] = np.int64(row[j]) << 32 | _place(others[j], salt)
                    count += 1
            if count >= 2 * k:
                count, limit = k, np.int32(_select(kept, count, k - 1) >> 32)
        counts[asker], limits[asker] = count, limit


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _select(entries: Ints, stop: int, wanted: int) -> int:
    """Quickselect among distinct entries, free of branches that the processor cannot predict."""
    start = 0
    while True:
        middle, last = (start + stop) >> 1, stop - 1
        pivot = entries[middle]
        entries[middle] = entries[last]
        split = start
        for i in range(start, last):
            entry = entries[np.uint64(i)]
            entries[np.uint64(i)] = entries[np.uint64(split)]
            entries[np.uint64(split)] = entry
            split += entry < pivot
        entries[last] = entries[split]
        entries[split] = pivot
        if split == wanted:
            return pivot  # type: ignore[no-any-return]
        start, stop = (split + 1, stop) if split < wanted else (start, split)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _count_ranks(keys: Keys, targets: Ints, salts: Ints, ranks: Ints) -> None:
    for i in range(len(keys)):
        salt = np.int64(salts[i])
        for first in range(0, keys.shape[1], STRETCH):
            row = keys[i, first : first + STRETCH]
            for t in range(targets.shape[1]):
                target = np.int64(targets[i, t])
                key, nearer, no_further = keys[i, target], np.int32(0), np.int32(0)
                for j in range(len(row)):
                    # numba would widen these sums to 64 bits, and so halve the lanes.
                    nearer, no_further = (
                        np.int32(nearer + (row[j] < key)),
                        np.int32(no_further + (row[j] <= key)),
                    )
                ranks[i, t] += nearer
                if no_further - nearer > (first <= target < first + STRETCH):
                    place = _place(target, salt)
                    for j in range(len(row)):
                        ranks[i, t] += (row[j] == key) & (_place(first + j, salt) < place)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _invert(orders: Ints, ranks: Ints) -> None:
    for i in range(len(orders)):
        for rank in range(orders.shape[1]):
            ranks[i, np.uint32(orders[i, rank])] = rank


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _share_ranks(entries: Ints, ranks: Floats) -> None:
    start = 0
    for stop in range(1, len(entries) + 1):
        if stop == len(entries) or entries[stop] >> 32 != entries[start] >> 32:
            for tied in range(start, stop):
                ranks[np.uint32(entries[np.uint64(tied)])] = (start + stop + 1) / 2
            start = stop
