"""Other explanations for a boundary: annotations, missing values, total counts, duplicates and stuck values."""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import chdtrc, xlogy

from mapledger.matrices import dense
from mapledger.schemas.evidence import MAX_ASSOCIATIONS, MAX_GROUPS, Association, Cause
from mapledger.science.evidence import partitions
from mapledger.science.evidence.cloud import BLOCK_VALUES, Cloud
from mapledger.science.evidence.describe import brief, short
from mapledger.science.evidence.dither import has_floors
from mapledger.science.space import Floats, Ints, Labels, Matrix, Prepared, Source

STRONG = 0.7
"""Knowing a cause's value must put 85% of each side's rows on the right side."""
CHANCE = 1e-3
"""How often a shuffled column may reach that on any boundary."""
OUTDONE = 0.15
"""An annotation is not the cause of a boundary that another follows this much more closely."""
NEAR_COPIES, SPECK = 75, 2000
"""A group is one observation with a trace of noise if it is so much tighter than another, or than any gap."""
CLUSTERINGS = re.compile("louvain|leiden|k_?means|dbscan|phenograph|flowsom|seurat_clusters|snn_res", re.I)
"""Names under which tools store a clustering of the same data, which follows its groups and cannot cause them."""
FAR_CODE = 5
"""A value is a code if it lies this many times the range of all others away from them."""
ROWS = 4000
MAX_STUCK = 3


@dataclass(frozen=True)
class Roles:
    """Annotations by name."""

    expected: Set[str]
    """Those that groups should follow, and that are therefore no confounders."""
    trained_on: Set[str]
    """Those that shaped the features, so that separating them proves nothing."""
    claimed: str | None = None
    """The one that the groups were made from. It follows them whatever their cause, so it clears no other."""


@dataclass(frozen=True)
class Explained:
    explanations: list[Association]
    agreements: list[Association]
    annotations_tested: int


def explain(
    source: Source,
    prepared: Prepared,
    cloud: Cloud,
    labels: Ints,
    names: list[str],
    shown: bool,
    roles: Roles,
) -> Explained:
    """`labels` is the supported groups if they are `shown`, and otherwise those that were offered."""
    labels = np.where(labels < MAX_GROUPS, labels, -1)
    rows = prepared.first_rows[cloud.rows]
    sides = _Sides(labels, names, shown)
    columns = source.annotations.column_names if sides.pairs else []
    levels = ((name, _levels(source.annotations[name].take(rows))) for name in columns)
    strengths = {name: sides.follows(found) for name, found in levels if found is not None}
    explanations, agreements = _annotations(sides, strengths, roles)

    room = max(BLOCK_VALUES // 2 // source.matrix.shape[1], 100)
    some = partitions.sample_groups(labels, min(ROWS, room), 20)
    values = source.matrix[rows[some]]
    sampled = _Sides(labels[some], names, shown)
    if sides.pairs:
        explanations += [*_missingness(sampled, values), *_total_counts(sampled, values)]
    explanations += [*_duplicates(sides, prepared, cloud), *_stuck(sampled, values, source.feature_names)]
    explanations.sort(key=lambda found: (-found.boundaries, -found.strength))
    return Explained(explanations[:MAX_ASSOCIATIONS], agreements[:MAX_ASSOCIATIONS], len(strengths))


class _Sides:
    """Every pair of groups, as the two sides of a boundary."""

    def __init__(self, labels: Ints, names: list[str], shown: bool) -> None:
        self.labels, self.names, self.shown = labels, names, shown
        self.a, self.b = np.triu_indices(partitions.count(labels), 1)
        self.pairs = len(self.a)

    def follows(self, levels: Ints) -> Floats:
        """For each pair, 2 × the leave-one-out balanced accuracy of guessing a row's side from its level − 1.

        It is 0 where chance could give as much.
        """
        table = partitions.contingency(self.labels, levels).astype(float)
        strength = np.zeros(self.pairs)
        for group in range(len(table) - 1):
            own, others = table[group : group + 1], table[group + 1 :]
            both, n, m = own + others, own.sum(), others.sum(1, keepdims=True)
            right = (own * np.sign((own - 1) / (n - 1) - others / m)).sum(1) / n
            right += (others * np.sign((others - 1) / (m - 1) - own / n)).sum(1) / m[:, 0]
            even = np.maximum(both, 1) / (n + m)
            g = 2 * (xlogy(own, own / (even * n)) + xlogy(others, others / (even * m))).sum(1)
            chance = chdtrc(np.maximum(np.count_nonzero(both, axis=1) - 1, 1), np.maximum(g, 0))
            strength[self.a == group] = np.where(chance < CHANCE / self.pairs, right / 2, 0).clip(0)
        return strength

    def association(
        self, kind: Cause, name: str | None, subject: str, strength: Floats, verb: str = "accounts for"
    ) -> Association:
        count, best = int(np.sum(strength >= STRONG)), int(strength.argmax()) if self.pairs else 0
        groups = [self.names[self.a[best]], self.names[self.b[best]]] if count else []
        if not count:
            text = f"{verb} no boundary"
        elif not self.shown:
            text = f"tells “{groups[0]}” from “{groups[1]}”, though they were not shown to be separate"
        elif count == 1:
            text = f"{verb} the boundary between groups “{groups[0]}” and “{groups[1]}”"
        elif count == self.pairs:
            text = f"{verb} every boundary"
        else:
            text = f"{verb} {count} of {self.pairs} boundaries, such as that between “{groups[0]}” and “{groups[1]}”"
        return Association(
            kind=kind,
            name=name,
            strength=short(strength.max(initial=0)),
            groups=groups,
            boundaries=count if self.shown else 0,
            summary=f"{subject} {text}.",
        )


def _annotations(
    sides: _Sides, strengths: dict[str, Floats], roles: Roles
) -> tuple[list[Association], list[Association]]:
    """The explanations and the agreements."""
    rivals = {
        name: own for name, own in strengths.items() if not CLUSTERINGS.search(name) and name != roles.claimed
    }
    best = np.max([np.zeros(sides.pairs), *rivals.values()], axis=0)
    explanations, agreements = [], []
    for name, strength in strengths.items():
        shown, strong = brief(name), strength.max() >= STRONG
        if name in roles.trained_on and strong:
            subject = f"The features were trained on “{shown}”, which"
            explanations.append(sides.association("training", shown, subject, strength))
        elif name in roles.expected or name not in rivals:
            subject = f"“{shown}”" if name in roles.expected else f"The stored clustering “{shown}”"
            agreements.append(sides.association("annotation", shown, subject, strength, "agrees with"))
        elif (leading := strength * (strength >= best - OUTDONE)).max() >= STRONG:
            explanations.append(sides.association("annotation", shown, f"“{shown}”", leading))
        elif strong:
            better = max(rivals, key=lambda rival: rivals[rival][strength.argmax()])
            summary = (
                f"“{shown}” also differs between the groups, but much less sharply than “{brief(better)}”."
            )
            explanations.append(
                Association(kind="annotation", name=shown, strength=short(strength.max()), summary=summary)
            )
    return explanations, agreements


def _levels(column: pa.ChunkedArray) -> Ints | None:
    """A column's classes or ranges, where having no value is one more. None if it is an id."""
    if pa.types.is_timestamp(column.type):
        return _ranges(column.cast(pa.int64()).to_numpy().astype(float))
    if pa.types.is_floating(column.type):
        values = column.to_numpy()
        steps = np.diff(np.sort(values[~np.isnan(values)]))
        serial = (
            len(steps) and steps.min() >= 1 and not (steps % 1).any() and np.mean(steps == steps.min()) > 0.02
        )
        return None if serial else _ranges(values)
    labels = Labels.of(column)
    return labels.codes + 1 if len(labels.names) <= len(column) / 3 else None


def _ranges(values: Floats) -> Ints:
    known = values[np.isfinite(values)]
    bins = int(np.clip(len(values) // 12, 4, 32))
    cuts = np.unique(known)
    if len(cuts) > 2 * bins:
        cuts = np.quantile(known, np.arange(bins) / bins, method="lower")
    return np.where(np.isfinite(values), np.searchsorted(cuts, values, "right"), 0)


def _filled_columns(values: Matrix) -> tuple[Ints, Floats]:
    """The columns that hold anything, and their values. Most of a wide sparse sample's hold only zeros."""
    if isinstance(values, np.ndarray):
        return np.arange(values.shape[1]), values
    columns = np.unique(values.indices)
    return columns, dense(values[:, columns])


def _missingness(sides: _Sides, values: Matrix) -> Iterator[Association]:
    if np.isfinite(values if isinstance(values, np.ndarray) else values.data).all():
        return
    missing = ~np.isfinite(_filled_columns(values)[1])
    columns = np.argsort(-missing.var(0), kind="stable")[:20]
    patterns = [_ranges(missing.sum(1).astype(float)), *missing[:, columns].T.astype(int)]
    strength = np.array([sides.follows(pattern) for pattern in patterns], float).max(axis=0)
    if strength.max() >= STRONG:
        yield sides.association("missingness", None, "The pattern of missing values", strength)


def _total_counts(sides: _Sides, values: Matrix) -> Iterator[Association]:
    """Only where the sides have much the same composition: cell types too can differ in their totals."""
    stored = values if isinstance(values, np.ndarray) else values.data
    if values.shape[1] < 3 or not np.all((stored >= 0) & (stored == np.round(stored))):
        return
    strength = sides.follows(_ranges(values.sum(axis=1)))
    strong = strength >= STRONG
    means = np.array([values[rows].mean(axis=0) for rows in partitions.members(sides.labels)])
    for pair in np.flatnonzero(strong):
        a, b = means[sides.a[pair]], means[sides.b[pair]]
        parallel = ((b - a) @ (a + b)) ** 2 >= 0.8 * ((b - a) @ (b - a)) * ((a + b) @ (a + b))
        # One large column, such as an income, sets both the total and that angle. Depth moves them all.
        change = (b - a)[a + b > 0] / (a + b)[a + b > 0]
        overall = (b - a).sum() / (a + b).sum()
        strong[pair] = parallel and np.median(change) * overall >= overall**2 / 2
    if strong.any():
        yield sides.association("total_counts", None, "A row's total count", strength * strong)


def _duplicates(sides: _Sides, prepared: Prepared, cloud: Cloud) -> Iterator[Association]:
    """Exact copies count once and so make no boundary. Copies with a trace of noise make a very tight group."""
    groups = [cloud.values[rows[:: len(rows) // 100 + 1]] for rows in partitions.members(sides.labels)]
    centres = np.array([np.median(own, axis=0) for own in groups])
    radii = np.array(
        [np.median(np.linalg.norm(own - c, axis=1)) for own, c in zip(groups, centres, strict=True)]
    )
    strong = NEAR_COPIES * np.minimum(radii[sides.a], radii[sides.b]) < np.maximum(
        radii[sides.a], radii[sides.b]
    )
    apart = np.linalg.norm(centres[sides.a] - centres[sides.b], axis=1)
    strong |= SPECK * np.maximum(radii[sides.a], radii[sides.b]) < apart.min(initial=np.inf)
    if strong.any():
        yield sides.association("duplicates", None, "A block of near-duplicate rows", 1.0 * strong)
    elif (block := _clumped(cloud)) >= 10:
        summary = f"{block:,} rows are near-duplicates of one another, and may show as an island."
        yield Association(kind="duplicates", strength=0, summary=summary)
    copies = np.bincount(prepared.row_index[prepared.row_index >= 0])
    if copies.max() >= 10 or copies.mean() >= 1.05 or cloud.near_copies:
        summary = (
            f"{copies.sum() - len(copies) + cloud.near_copies:,} rows are duplicates"
            f"{' or near-duplicates' * bool(cloud.near_copies)} of others. "
            "They were counted once, so they cannot pass for a group."
        )
        yield Association(kind="duplicates", strength=0, summary=summary)


def _clumped(cloud: Cloud) -> int:
    """Rows whose neighbours are all far closer than is usual. Inside a group, they make no boundary."""
    reach = cloud.distances[:, -1]
    return int(np.count_nonzero(NEAR_COPIES * reach < np.quantile(reach, 0.75)))


def _stuck(sides: _Sides, matrix: Matrix, names: list[str]) -> list[Association]:
    """Columns that vary freely but for one value, which many rows have."""
    columns, values = _filled_columns(matrix)
    ordered = np.sort(values.T)
    repeats, steps = (ordered[:, 1:] == ordered[:, :-1]).sum(1), (ordered[:, 1:] > ordered[:, :-1]).sum(1)
    floors, found = not len(columns) or has_floors(values), []
    for column in np.flatnonzero((repeats >= 9) & (steps >= 3)):
        levels, counts = np.unique(values[np.isfinite(values[:, column]), column], return_counts=True)
        level = _far_code(levels, counts)
        if level is None:
            level = int(counts.argmax())
            piled = len(levels) > 10 and counts[level] >= max(10, 0.02 * len(values), 5 * np.sort(counts)[-2])
            if not piled or (floors and level == 0):
                continue
        stuck = values[:, column] == levels[level]
        name = brief(names[columns[column]])
        share = f"{stuck.mean():.0%}" if stuck.mean() >= 0.01 else "under 1%"
        subject = f"“{name}” is stuck at one value in {share} of rows, which"
        found.append(sides.association("stuck_value", name, subject, sides.follows(stuck.astype(int))))
        if len(found) == 100:
            break
    return sorted(found, key=lambda one: -one.strength)[:MAX_STUCK]


def _far_code(levels: Floats, counts: Ints) -> int | None:
    """The place of a value such as −999 or 99, which a minority of rows have and no other comes near."""
    for end, rest in ((0, levels[1:]), (-1, levels[:-1])):
        repeated = len(rest) >= 3 and 10 <= counts[end] <= 0.6 * counts.sum()
        if repeated and np.abs(rest - levels[end]).min() > FAR_CODE * np.ptp(rest):
            return end
    return None
