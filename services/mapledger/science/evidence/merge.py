"""Merges a partition's groups until every boundary that is left is shown to be one."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mapledger.science.evidence import partitions
from mapledger.science.evidence.cloud import Cloud, squared_distances
from mapledger.science.evidence.valleys import ENOUGH_ROWS, Boundary, examine
from mapledger.science.space import Ints

NEAREST = 3
"""Besides those that it touches, a group is tested against this many of the closest."""
ALL_PAIRS_UP_TO = 10

Parts = tuple[int, ...]


@dataclass(frozen=True)
class Merged:
    labels: Ints
    """Each row's supported group, numbered from the largest down."""
    group_of: Ints
    """Each offered part's supported group."""
    boundaries: dict[tuple[int, int], Boundary]
    """Between supported groups."""
    dissolved: list[tuple[Parts, Parts, Boundary]]
    """The boundaries that were not shown, in the order of merging."""

    @property
    def count(self) -> int:
        return partitions.count(self.group_of)


def merge(cloud: Cloud, parts: Ints) -> Merged:
    """`parts` labels every row. The most tightly joined pairs go first, so that sides grow before they matter."""
    merger = _Merger(cloud, parts)
    while pair := merger.next_pair():
        merger.settle(*pair)
    return merger.result()


def with_far_pairs(cloud: Cloud, merged: Merged) -> dict[tuple[int, int], Boundary]:
    """Adds the boundaries between groups that are not neighbours, where there are few enough to list."""
    pairs = combinations(range(merged.count), 2) if merged.count <= ALL_PAIRS_UP_TO else ()
    known = {frozenset(pair) for pair in merged.boundaries}
    far = {pair: examine(cloud, merged.labels, *pair) for pair in pairs if frozenset(pair) not in known}
    return merged.boundaries | {pair: boundary for pair, boundary in far.items() if boundary.separated}


class _Merger:
    def __init__(self, cloud: Cloud, parts: Ints) -> None:
        self.cloud, self.parts, self.labels = cloud, parts, parts.copy()
        rows = partitions.members(parts)
        self.made_of: dict[int, Parts] = {part: (part,) for part in range(len(rows))}
        self.part_sizes, self.sizes = np.bincount(parts), np.bincount(parts)
        self.part_edges = partitions.edges_between(parts, cloud.neighbors)
        centres = np.array([np.median(cloud.values[own[:: len(own) // 50 + 1]], axis=0) for own in rows])
        self.part_apart = squared_distances(centres.astype(float), centres.astype(float))
        self.edges, self.apart = self.part_edges.copy(), self.part_apart.copy()
        np.fill_diagonal(self.apart, np.inf)
        self.open = ~np.eye(len(rows), dtype=bool)
        self.shown: dict[tuple[int, int], Boundary] = {}
        self.between_parts: dict[tuple[int, int], Boundary] = {}
        self.dissolved: list[tuple[Parts, Parts, Boundary]] = []

    def next_pair(self) -> tuple[int, int] | None:
        joined = np.where(self.open, self.edges, 0) / np.minimum.outer(self.sizes, self.sizes)
        if not joined.any():
            reach = np.sort(self.apart)[:, :NEAREST][:, -1:]
            joined = (self.open & (self.apart <= reach)) / (1e-30 + self.apart)
        a, b = sorted(divmod(int(joined.argmax()), len(joined)))
        return (a, b) if joined.any() else None

    def settle(self, a: int, b: int) -> None:
        boundary = examine(self.cloud, self.labels, a, b)
        if len(self.made_of[a] + self.made_of[b]) == 2:
            self.between_parts[a, b] = boundary
        elif not boundary.separated:
            boundary = self._part_by_part(a, b) or boundary
        if boundary.separated:
            self.shown[a, b] = boundary
            self.open[a, b] = self.open[b, a] = False
        else:
            self.dissolved.append((self.made_of[a], self.made_of[b], boundary))
            self._join(a, b)

    def _part_by_part(self, a: int, b: int) -> Boundary | None:
        """A merged group can wind round another, so that only its parts have a boundary that a test can see."""
        pairs = [(p, q) for p in self.made_of[a] for q in self.made_of[b]]
        touching = sorted(
            (pair for pair in pairs if self.part_edges[pair]), key=lambda pair: -self.part_edges[pair]
        )
        found, doubted, firm = [], False, False
        for p, q in touching or sorted(pairs, key=lambda pair: self.part_apart[pair])[:NEAREST]:
            if (p, q) not in self.between_parts:
                self.between_parts[p, q] = examine(self.cloud, self.parts, p, q)
            boundary = self.between_parts[p, q]
            if boundary.separated:
                found.append(boundary)
                firm |= min(self.part_sizes[p], self.part_sizes[q]) >= 2 * ENOUGH_ROWS
            elif (self._is_minor(p, a) or self._is_minor(q, b)) and _undecided(boundary):
                doubted = True
            else:
                return None
        # Else a gap between the thin tips of a bent cloud would outweigh the place where its arms join.
        if doubted and not firm:
            return None
        return max(found, key=lambda one: (one.verdict == "valley", one.ratio or 0), default=None)

    def _is_minor(self, part: int, group: int) -> bool:
        return bool(4 * self.part_sizes[part] < self.sizes[group])

    def _join(self, a: int, b: int) -> None:
        self.made_of[a] += self.made_of.pop(b)
        self.labels[self.labels == b] = a
        self.sizes[a] += self.sizes[b]
        self.shown = {pair: found for pair, found in self.shown.items() if a not in pair and b not in pair}
        self.edges[a] = self.edges[:, a] = self.edges[a] + self.edges[b]
        self.apart[a] = self.apart[:, a] = np.minimum(self.apart[a], self.apart[b])
        self.apart[b] = self.apart[:, b] = self.apart[a, a] = np.inf
        self.open[a] = self.open[:, a] = np.isfinite(self.apart[a])
        self.open[b] = self.open[:, b] = False

    def result(self) -> Merged:
        labels = partitions.by_size(self.labels)
        group_of = np.empty(len(self.sizes), int)
        group_of[self.parts] = labels
        boundaries = {(int(group_of[a]), int(group_of[b])): found for (a, b), found in self.shown.items()}
        return Merged(labels, group_of, boundaries, self.dissolved)


def _undecided(boundary: Boundary) -> bool:
    """A deep dip with too few rows to prove it. A small outlying part must not tie two large groups together."""
    return boundary.blob and (boundary.ratio or 0) <= 0.25
