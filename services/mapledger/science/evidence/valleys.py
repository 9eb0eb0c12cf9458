"""Tests for a valley in the density between two groups.

Each compares a count v between the groups with a count p on the sparser side. The groups were chosen by
looking at these rows, so no textbook distribution applies: the margins and the threshold are set by simulation
(benchmarks/calibration.py), and must be checked by it again after any change here.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from mapledger.schemas.evidence import PairVerdict, Profile, Test
from mapledger.science.evidence.cloud import Cloud, squared_distances
from mapledger.science.space import Floats, Ints

THRESHOLD = 4.3
SMALLEST_GROUP = 10
"""A group with fewer rows is never tested."""
ENOUGH_ROWS = 20
"""With fewer on one side, a boundary that is not shown says little."""

# Margins: the valley must be shown to hold less than this share of the peak.
FLAT, CURVED, GAP = 0.9, 0.25, 0.15
EMPTY = 0.05
JUNCTION = 0.45
"""A ball on a branch holds two thirds of one on a fork, and half of one on a crossing. Neither is a dip."""
SMOOTH, ROUGH = 0.25, 0.55
"""Between these roughnesses the margin goes from CURVED to FLAT."""
NARROW = 0.4
"""The handicap of the narrowest windows, of which there are most, so that one is often empty by chance."""

BINS = 32
"""Between the two medians; as many again lie on each side."""
WIDTHS = np.array([4, 8, 12, 16, 24])
BALL_COUNTS = np.array([3, 6, 12, 25, 50, 100, 200])
FOLDS = 5
LINKS = 40
SIDE_ROWS = 1000

AXES: dict[Test, str] = {
    "projection": "Position across the boundary (the two medians are at 0 and 1)",
    "ball": "Position across the narrowest crossing (the two medians are at 0 and 1)",
    "radial": "Log distance from the tighter group's centre (the two medians are at 0 and 1)",
}


@dataclass(frozen=True)
class Boundary:
    verdict: PairVerdict
    test: Test | None = None
    ratio: float | None = None
    counts: Ints | None = None
    """Rows of the first group, of the second and of others in each bin, shape (3, 3 × BINS)."""
    window: tuple[int, int] | None = None
    blob: bool = False
    """At least one side shows no sign of running up to it along a curve or sheet."""

    @property
    def separated(self) -> bool:
        return self.verdict in ("gap", "valley")

    def profile(self) -> Profile | None:
        if self.counts is None:
            return None
        a, b, others = self.counts.reshape(3, -1, 2).sum(2).tolist()
        valley = self.window and (self.window[0] / BINS - 1, self.window[1] / BINS - 1)
        axis = AXES[self.test or "projection"]
        return Profile(axis=axis, start=-1, stop=2, a=a, b=b, others=others, valley=valley)


def examine(cloud: Cloud, labels: Ints, a: int, b: int) -> Boundary:
    """The boundary between groups `a` and `b`. Rows of other groups count too, lest they leave a hole."""
    border = _Border(cloud, labels, a, b)
    projected = border.by_projection()
    if projected.verdict == "gap":
        return projected
    radial = border.by_radius()
    if radial and radial.separated:
        return radial
    ball = border.by_balls()
    if ball and projected.ratio is not None and projected.ratio <= EMPTY:
        return replace(projected, verdict="gap", test="projection")
    if projected.separated and not (ball and ball.verdict == "gap"):
        return projected
    few = min(map(len, border.sides)) < ENOUGH_ROWS
    return ball or replace(projected, verdict="too_few_points" if few else "not_shown", window=None)


def depth(valley: Ints | Floats, peak: Ints | Floats, margin: float | Floats) -> Floats:
    """Signed root of the binomial likelihood ratio of `valley` out of both; positive below margin × peak."""
    total = np.maximum(valley + peak, 1) / (1 + margin)
    ratio = xlogy(valley, valley / (total * margin)) + xlogy(peak, peak / total)
    signed: Floats = np.sign(margin * peak - valley) * np.sqrt(2 * np.maximum(ratio, 0))
    return signed


class _Border:
    """The rows near where two groups meet, or come closest."""

    def __init__(self, cloud: Cloud, labels: Ints, a: int, b: int) -> None:
        self.values, self.neighbors, self.labels = cloud.values, cloud.neighbors, labels
        self.random = np.random.default_rng(0)
        self.side = np.where(labels == a, 0, np.where(labels == b, 1, 2)).astype(np.int8)
        self.sides = [np.flatnonzero(self.side == side) for side in (0, 1)]
        self.links, self.lengths = self._cross_edges(cloud.distances)
        near = np.zeros(len(labels), bool)
        near[self.links] = True
        if len(self.links) < LINKS or min(np.count_nonzero(near[rows]) for rows in self.sides) < 10:
            near[self._link_closest()] = True
        for _ in range(2):
            near[self.neighbors[near]] = True
        self.region = np.flatnonzero(near)

    def _some(self, rows: Ints, size: int) -> Ints:
        return rows if len(rows) <= size else self.random.choice(rows, size, replace=False)

    def _cross_edges(self, distances: Floats) -> tuple[Ints, Floats]:
        ends, lengths = [], []
        for side, rows in enumerate(self.sides):
            row, rank = np.nonzero(self.side[self.neighbors[rows]] == 1 - side)
            ends.append(np.column_stack([rows[row], self.neighbors[rows[row], rank]]))
            lengths.append(distances[rows[row], rank])
        return np.concatenate(ends), np.concatenate(lengths)

    def _link_closest(self) -> Ints:
        """Links the rows that are each other's nearest across the border. Returns each side's ten closest."""
        a, b = (self._some(rows, SIDE_ROWS // 2) for rows in self.sides)
        squares = squared_distances(self.values[a], self.values[b])
        to_b, to_a = squares.argmin(1), squares.argmin(0)
        mutual = np.flatnonzero(to_a[to_b] == np.arange(len(a)))
        self.links = np.concatenate([self.links, np.column_stack([a[mutual], b[to_b[mutual]]])])
        self.lengths = np.concatenate([self.lengths, np.zeros(len(mutual))])
        return np.concatenate([a[np.argsort(squares.min(1))[:10]], b[np.argsort(squares.min(0))[:10]]])

    def by_projection(self) -> Boundary:
        """For blobs: the counts along the discriminant axis."""
        side = self.side[self.region]
        points = self.values[self.region].astype(np.float64)
        points -= np.median(points[:: len(points) // 25 + 1], axis=0)
        tame = _tame(points, side)
        positions, axis = _cross_fit(points, np.where(tame, side, 2))
        along = np.full(len(self.side), np.nan)
        along[self.region[tame]] = points[tame] @ axis
        # A curve that bends piles up in any projection. It shows by neighbours that lie close along the axis.
        roughness = [self._roughness(along, self.region[tame & (side == s)]) for s in (0, 1)]
        margin = float(np.interp(min(roughness), (SMOOTH, ROUGH), (CURVED, FLAT)))
        kept = _convex(points[tame], side[tame], self.labels[self.region[tame]], axis)
        found = _scan(positions[tame][kept], side[tame][kept], margin, "projection")
        return replace(found, blob=max(roughness) >= ROUGH)

    def _roughness(self, along: Floats, rows: Ints) -> float:
        """RMS step along the axis from a row to a neighbour, ÷ that to any other row of its side."""
        # Among few rows, all of a row's neighbours would span most of its side, whatever the shape.
        others = self.neighbors[rows, : max(4, len(rows) // 10)]
        steps = (along[others] - along[rows, None])[self.side[others] == self.side[rows[0]]]
        steps, spread = steps[~np.isnan(steps)], along[rows].var()
        return float(np.sqrt(np.mean(steps**2) / (2 * spread))) if len(steps) and spread else 0.0

    def by_radius(self) -> Boundary | None:
        """For a tight group inside a wide one: the counts by distance from its centre."""
        inward = np.bincount(self.side[self.links[:, 0]], minlength=2)
        shares = inward / [self.neighbors.shape[1] * len(rows) for rows in self.sides]
        samples = [self.values[rows[:: len(rows) // 200 + 1]] for rows in self.sides]
        centres = [np.median(own, axis=0) for own in samples]
        # The median distance of each side's rows from each side's centre.
        reach = np.array([[np.median(np.linalg.norm(own - c, axis=1)) for c in centres] for own in samples])
        # A wide group shows by neighbours in the tight one or, if it is hollow, by lying all round it.
        wide = int(shares.argmax() if shares.max() >= 0.25 else reach.diagonal().argmax())
        around = np.linalg.norm(centres[0] - centres[1]) < 0.5 * reach[wide, wide]
        tight = 1 - wide
        if not (around or shares.max() >= 0.25) or reach[wide, tight] < 3 * reach[tight, tight]:
            return None
        radii = np.linalg.norm(self.values - centres[tight], axis=1)
        return _scan(np.log(radii + 1e-30), self.side, GAP, "radial")

    def by_balls(self) -> Boundary | None:
        """For curves and sheets: the fullest ball on the border, against balls as large inside each group."""
        smaller = min(map(len, self.sides))
        rate = min(1, SIDE_ROWS / smaller)
        counts = BALL_COUNTS[np.searchsorted(BALL_COUNTS, smaller * rate / 2, "right") > np.arange(7)]
        rows: Ints = np.flatnonzero(np.isin(self.labels, self.labels[self.region], kind="table"))
        rows = self._some(rows, round(len(rows) * rate))
        shortest = np.argsort(self.lengths, kind="stable")[:LINKS]
        links = self.links[np.union1d(shortest, self._some(np.arange(len(self.links)), 60))]
        sites = self.values[links].mean(1)
        squares = squared_distances(sites, self.values[rows])
        nearest = np.sort(np.partition(squares, counts[-1])[:, : counts[-1] + 1])[:, counts]
        radii, valley, peak = nearest.min(0), counts + 1, np.full(len(counts), np.inf)
        for side in np.argsort([len(own) for own in self.sides]):
            peak = np.minimum(peak, self._peaks(rows[self.side[rows] == side], radii))
            depths = np.where(valley <= JUNCTION * peak, depth(valley, peak, FLAT), 0)
            if depths.max() < THRESHOLD:
                return None
        best = int(depths.argmax())
        around = rows[np.argsort(squares[nearest[:, best].argmin()])[: int(valley[best] + 4 * peak[best])]]
        return Boundary(
            "gap" if depth(valley, peak, GAP).max() >= THRESHOLD else "valley",
            "ball",
            float(valley[best] / peak[best]),
            _across(self.values[around], self.side[around]),
        )

    def _peaks(self, own: Ints, squared_radii: Floats) -> Floats:
        """A group's rows in its fuller balls. They too are centred on midpoints, which lie closer to all."""
        starts = self.random.choice(own, 100)
        ends = self.neighbors[starts, self.random.integers(self.neighbors.shape[1], size=100)]
        ends = np.where(self.side[ends] == self.side[starts], ends, starts)
        squares = squared_distances((self.values[starts] + self.values[ends]) / 2, self.values[own])
        within = np.array([(squares <= radius).sum(1) for radius in squared_radii])
        return np.sort(within)[:, 89].astype(float)


def _tame(points: Floats, side: Ints) -> NDArray[np.bool_]:
    """Leaves out a side's wild rows, one of which would set the axis."""
    tame = np.ones(len(points), bool)
    lengths = np.einsum("ij,ij->i", points, points)
    for rows in (side == 0, side == 1):
        tame[rows] = lengths[rows] <= 400 * np.median(lengths[rows])
    return tame


def _cross_fit(points: Floats, side: Ints) -> tuple[Floats, Floats]:
    """Each row's position on a discriminant fitted without it, with the sides' means at 0 and 1; the axis."""
    d = points.shape[1]
    fold = np.empty(len(points), int)
    sums, sizes, scatter = np.zeros((2, FOLDS, d)), np.zeros((2, FOLDS, 1)), np.zeros((FOLDS, d, d))
    for s in range(3):
        rows = np.flatnonzero(side == s)
        fold[rows] = np.arange(len(rows)) % FOLDS
        for f in range(FOLDS if s < 2 else 0):
            held = points[rows[f::FOLDS]]
            sums[s, f], sizes[s, f] = held.sum(0), len(held)
            scatter[f] += held.T @ held
    sizes = np.maximum(sizes.sum(1, keepdims=True) - sizes, 1)
    means = (sums.sum(1, keepdims=True) - sums) / sizes
    scatter = scatter.sum(0) - scatter - np.einsum("sfi,sfj->fij", means * sizes, means)
    shrink = min(1, 0.3 + 2 * d / sizes.sum(0).mean())
    axes = means[1] - means[0]
    if shrink < 1:
        ridge = max(np.trace(scatter[0]) / d, 1e-30) * np.eye(d)
        axes = np.linalg.solve((1 - shrink) * scatter + shrink * ridge, axes[..., None])[..., 0]
    axes /= np.maximum(np.sum(axes * (means[1] - means[0]), axis=1, keepdims=True), 1e-300)
    positions = points @ axes.T - np.sum(means[0] * axes, axis=1)
    return positions[np.arange(len(points)), fold], axes.mean(0)


def _convex(points: Floats, side: Ints, labels: Ints, axis: Floats) -> NDArray[np.bool_]:
    """Cuts third groups that lie off the axis away by planes, which cannot make a valley as their outline can."""
    own = side < 2
    thirds = np.unique(labels[~own])
    if not len(thirds):
        return own
    a, b = points[side == 0].mean(0), points[side == 1].mean(0)
    inside = labels == thirds[:, None]
    offsets = inside @ points / inside.sum(1, keepdims=True) - (a + b) / 2
    offsets -= np.outer(offsets @ (b - a), b - a) / max((b - a) @ (b - a), 1e-300)
    lengths = np.linalg.norm(offsets, axis=1)
    along = (points - (a + b) / 2) @ (offsets.T / np.maximum(lengths, 1e-300))
    kept: NDArray[np.bool_] = (along <= np.maximum(lengths / 2, along[own].std(0)) + 1e-9).all(1)
    return kept


def _binned(positions: Floats, side: Ints) -> Ints | None:
    """Counts by side in 3 × BINS bins, and one more at each end for what lies beyond."""
    if not ((side == 0).any() and (side == 1).any()):
        return None
    a, b = np.median(positions[side == 0]), np.median(positions[side == 1])
    if a == b:
        return None
    bins = np.clip(np.floor(((positions - a) / (b - a) + 1) * BINS), -1, 3 * BINS).astype(int) + 1
    return np.bincount(side.astype(int) * (3 * BINS + 2) + bins, minlength=9 * BINS + 6).reshape(3, -1)


def _across(points: Floats, side: Ints) -> Ints | None:
    """Counts along the line from one side's mean to the other's."""
    weights = (side == 1) / max(np.sum(side == 1), 1) - (side == 0) / max(np.sum(side == 0), 1)
    counts = _binned(points @ (weights @ points), side)
    return None if counts is None else counts[:, 1:-1]


_WIDTH, _START = np.array(
    [(w, start) for w, width in enumerate(WIDTHS) for start in range(BINS, 2 * BINS - width + 1)]
).T
_STOP = _START + WIDTHS[_WIDTH]


def _scan(positions: Floats, side: Ints, margin: float, test: Test) -> Boundary:
    """The deepest window between the medians, against the fullest windows as wide to its left and right."""
    counts = _binned(positions, side)
    if counts is None:
        return Boundary("not_shown")
    below = counts.cumsum(1)[:, :-1]
    total = below.sum(0)
    edges = np.arange(len(total))
    windows = total[np.minimum(edges + WIDTHS[:, None], edges[-1])] - total
    left = np.maximum.accumulate(windows, axis=1)
    right = np.maximum.accumulate(windows[:, ::-1], axis=1)[:, ::-1]
    strays = counts[0].sum() - below[0, _STOP] + below[1, _START]
    valley = windows[_WIDTH, _START] + strays
    peak = np.minimum(left[_WIDTH, _START - WIDTHS[_WIDTH]], right[_WIDTH, _STOP])
    depths = depth(valley, peak, margin)
    # Small groups far apart fill a narrow window beside a wide empty one, which equal windows undersell.
    narrow = np.minimum(left[0, _START - WIDTHS[0]], right[0, _STOP])
    lopsided = depth(valley, narrow, min(margin, CURVED) * WIDTHS[_WIDTH] / WIDTHS[0])
    depths = np.where(valley <= EMPTY * narrow, np.maximum(depths, lopsided), depths)
    depths -= NARROW * (_WIDTH == 0)
    best = int(depths.argmax())
    ratios = valley / np.maximum(peak, 0.5)
    empty = (ratios <= EMPTY) & (peak >= SMALLEST_GROUP)
    clear = (depth(valley, peak, GAP) >= THRESHOLD) | empty
    if clear.any():
        best = int(np.where(clear, depths, -np.inf).argmax())
    shown = depths.max() >= THRESHOLD
    return Boundary(
        "not_shown" if not shown else "gap" if clear.any() else "valley",
        test if shown else None,
        float(ratios[best]) if peak[best] >= SMALLEST_GROUP // 2 else None,
        counts[:, 1:-1],
        (int(_START[best]), int(_STOP[best])),
    )
