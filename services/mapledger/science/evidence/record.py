"""Turns the tests' results into the record that is kept."""

from dataclasses import dataclass

import numpy as np

from mapledger.schemas.base import Finding
from mapledger.schemas.evidence import MAX_GROUPS, MAX_PAIRS, MAX_PROFILES, Audit, Group, Pair
from mapledger.science import neighbors
from mapledger.science.evidence import partitions, wording
from mapledger.science.evidence.cloud import Cloud, K
from mapledger.science.evidence.describe import CROSSING_K, describe, short
from mapledger.science.evidence.explain import Roles, explain
from mapledger.science.evidence.merge import Merged, Parts, with_far_pairs
from mapledger.science.evidence.valleys import Boundary
from mapledger.science.space import Floats, Ints, Labels, Prepared, Source, Space

MAX_DISSOLVED = 30
MAX_PARTS = 10


@dataclass(frozen=True)
class Audited[A: Audit]:
    """`groups` and `confidence` have an entry for each uploaded row: −1 and NaN where it is in no group."""

    audit: A
    groups: Labels
    confidence: Floats
    findings: list[Finding]


@dataclass(frozen=True)
class Offer:
    """A partition of a cloud, largest part first, and what merging left of it."""

    parts: Ints
    names: list[str]
    merged: Merged


def record(
    source: Source,
    prepared: Prepared,
    cloud: Cloud,
    offer: Offer,
    supported: Merged,
    groups: list[Group],
    communities: Ints,
    roles: Roles,
    small: list[Pair],
) -> Audit:
    """All but the words. `groups` names and sizes those of `supported`; `small` lists classes that were too small."""
    shown, names = supported.count > 1, [group.name for group in groups]
    labels = supported.labels if shown else offer.parts
    description, groups = None, groups[:MAX_GROUPS]
    if labels.any():
        portrait = describe(source, prepared, cloud, labels, communities, "supported" if shown else "offered")
        description = portrait.description
        for i in range(len(groups) if shown else 0):
            details = {name: getattr(portrait, name)[i] for name in ("confidence", "resampling", "features")}
            groups[i] = groups[i].model_copy(update=details)
    explained = explain(source, prepared, cloud, labels, names if shown else offer.names, shown, roles)
    boundaries = with_far_pairs(cloud, supported)
    return Audit(
        verdict="separated" if shown else "not_shown",
        groups_supported=supported.count,
        summary="",
        rows_tested=len(cloud.rows),
        space="; ".join(["The space that was embedded", *cloud.changes]) + ".",
        groups=groups,
        pairs=_pairs(cloud, supported, names, boundaries, offer, small),
        valleys=sum(boundary.verdict == "valley" for boundary in boundaries.values()),
        description=description,
        explanations=explained.explanations,
        agreements=explained.agreements,
        annotations_tested=explained.annotations_tested,
    )


def untested(reason: str | None) -> Audit:
    """Without a reason, there were too few rows."""
    if reason:
        return Audit(verdict="not_examined", groups_supported=1, reason=reason, summary="")
    return Audit(verdict="too_few_points", groups_supported=1, summary="")


def confidence(space: Space, labels: Ints) -> Floats:
    """For each row of the space, the share of its nearest neighbours with a group that have its own."""
    around = labels.astype(np.int32)[neighbors.graph(space, min(K, space.n - 1)).indices]
    shares = (around == labels[:, None]).sum(1) / np.maximum((around >= 0).sum(1), 1)
    return np.where(labels >= 0, shares, np.nan).astype(np.float32)


def _pairs(
    cloud: Cloud,
    supported: Merged,
    names: list[str],
    boundaries: dict[tuple[int, int], Boundary],
    offer: Offer,
    small: list[Pair],
) -> list[Pair]:
    # Another partition may have shown a boundary that these parts did not, and it is listed once, as shown.
    table = partitions.contingency(offer.parts, supported.labels)
    dissolved = [
        (a, b, boundary)
        for a, b, boundary in reversed(offer.merged.dissolved)
        if table[list(a)].sum(0).argmax() == table[list(b)].sum(0).argmax()
    ][:MAX_DISSOLVED]
    small = small[: MAX_DISSOLVED - len(dissolved)]
    between_groups, between_parts = _crossings(cloud, supported.labels), _crossings(cloud, offer.parts)
    order = sorted(
        boundaries,
        key=lambda pair: (
            boundaries[pair].verdict == "gap",
            -between_groups[-1][pair],
            pair not in supported.boundaries,
        ),
    )[: MAX_PAIRS - len(dissolved) - len(small)]
    # Some of the pictures go to boundaries that were not shown, which are the ones that people doubt.
    drawn = MAX_PROFILES - min(len(dissolved), MAX_PROFILES // 4)
    pairs = [
        _pair(names, (a,), (b,), boundaries[a, b], between_groups, rank < drawn)
        for rank, (a, b) in enumerate(order)
    ]
    drawn = MAX_PROFILES - min(len(pairs), drawn)
    pairs += [_pair(offer.names, *sides, between_parts, rank < drawn) for rank, sides in enumerate(dissolved)]
    return pairs + small


def _pair(names: list[str], a: Parts, b: Parts, boundary: Boundary, edges: list[Ints], drawn: bool) -> Pair:
    return Pair(
        a=wording.joined([names[part] for part in sorted(a)]),
        b=wording.joined([names[part] for part in sorted(b)]),
        verdict=boundary.verdict,
        test=boundary.test,
        density_ratio=None if boundary.ratio is None else short(boundary.ratio),
        crossing_edges={
            k: int(table[np.ix_(a, b)].sum()) for k, table in zip(CROSSING_K, edges, strict=True)
        },
        profile=boundary.profile() if drawn else None,
    )


def _crossings(cloud: Cloud, labels: Ints) -> list[Ints]:
    return [partitions.edges_between(labels, cloud.neighbors[:, :k]) for k in CROSSING_K]
