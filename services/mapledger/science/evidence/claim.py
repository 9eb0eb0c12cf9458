"""The audit of a partition that the user brings, on the mapped rows or on new ones."""

from collections.abc import Set

import numpy as np

from mapledger.schemas.evidence import Audit, Group, Pair
from mapledger.science.evidence import cloud as clouds
from mapledger.science.evidence import partitions, proposals, wording
from mapledger.science.evidence.communities import communities
from mapledger.science.evidence.confirmation import followed
from mapledger.science.evidence.describe import brief
from mapledger.science.evidence.explain import Roles
from mapledger.science.evidence.merge import merge
from mapledger.science.evidence.record import (
    MAX_DISSOLVED,
    MAX_PARTS,
    Audited,
    Offer,
    confidence,
    record,
    untested,
)
from mapledger.science.evidence.valleys import ENOUGH_ROWS, SMALLEST_GROUP
from mapledger.science.space import Ints, Labels, Prepared, Progress, Source, no_progress

MAX_CLASSES = 500
REST = "the rest"


def audit_claim(
    source: Source,
    prepared: Prepared,
    labels: Labels,
    expected: Set[str],
    *,
    trained_on: Set[str] = frozenset(),
    column: str | None = None,
    confirm: Source | None = None,
    confirm_labels: Labels | None = None,
    progress: Progress = no_progress,
) -> Audited[Audit]:
    """With `confirm`, the test sees its rows alone, with `confirm_labels` or those of their nearest mapped rows.

    `column` is the annotation that `labels` are, if any. The groups and confidence that come back are always
    those of `source`'s rows.
    """
    labels, roles = _against_the_rest(labels), Roles(expected, trained_on, column)
    if reason := clouds.obstacle(prepared.space):
        audit, group_of, names = untested(reason), dict[str, int](), list[str]()
    elif confirm is None:
        audit, group_of, names = _tested(source, prepared, labels, roles, progress)
    elif (new := followed(prepared, confirm)) is None:
        audit, group_of, names = untested("no new rows are left to confirm it on"), {}, []
    else:
        theirs = _against_the_rest(confirm_labels) if confirm_labels else _inherited(prepared, labels, new)
        audit, group_of, names = _tested(confirm, new, theirs, roles, progress)
    words = {
        "summary": wording.claim_summary(audit, confirm is not None),
        "next_steps": wording.next_steps(audit, None, confirm is not None),
    }
    lookup = np.array([*(group_of.get(name, -1) for name in labels.names), -1])
    groups = np.where(prepared.row_index >= 0, lookup[labels.codes], -1)
    sure = prepared.expand(confidence(prepared.space, _distinct(prepared, groups)))
    return Audited(
        audit.model_copy(update=words), Labels(groups, tuple(names)), sure, wording.findings(audit)
    )


def _against_the_rest(labels: Labels) -> Labels:
    """A selection names one class and leaves the other rows without a label."""
    if len(np.unique(labels.codes[labels.codes >= 0])) != 1:
        return labels
    return Labels(np.where(labels.codes < 0, len(labels.names), labels.codes), (*labels.names, REST))


def _distinct(prepared: Prepared, codes: Ints) -> Ints:
    """Each distinct row's label. Where its copies disagree it is a random one's, since order may follow label."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero((prepared.row_index >= 0) & (codes >= 0)))
    distinct = np.full(prepared.space.n, -1)
    found, first = np.unique(prepared.row_index[rows], return_index=True)
    distinct[found] = codes[rows[first]]
    return distinct


def _inherited(prepared: Prepared, labels: Labels, new: Prepared) -> Labels:
    codes = _distinct(prepared, labels.codes)[clouds.nearest(prepared.space, new.space.values)]
    return Labels(new.expand(codes, -1), labels.names)


def _without_strangers(cloud: clouds.Cloud, distinct: Ints) -> clouds.Cloud:
    """Leaves out separate groups of unlabelled rows: shared out among the classes, they would join them."""
    classes = distinct[cloud.rows]
    if np.count_nonzero(classes < 0) < SMALLEST_GROUP:
        return cloud
    found = communities(cloud.neighbors)
    merged = merge(cloud, proposals.testable(cloud, found)).labels
    strange = (np.bincount(merged, classes >= 0) == 0)[merged]
    if not strange.any() or np.count_nonzero(~strange) < 2 * SMALLEST_GROUP:
        return cloud
    return cloud.without(strange, "unlabelled rows that lie apart from every class")


def _tested(
    source: Source, prepared: Prepared, labels: Labels, roles: Roles, progress: Progress
) -> tuple[Audit, dict[str, int], list[str]]:
    """The audit, the supported group of each class by its name, and the groups' names."""
    rows = np.bincount(
        labels.codes[(prepared.row_index >= 0) & (labels.codes >= 0)], minlength=len(labels.names)
    )
    offered = {"groups_offered": int(np.count_nonzero(rows))}
    if offered["groups_offered"] < 2:
        return untested("the labels name fewer than two classes").model_copy(update=offered), {}, []
    if prepared.space.n < 2 * SMALLEST_GROUP:
        return untested(None).model_copy(update=offered), {}, []
    distinct = _distinct(prepared, labels.codes)
    cloud = _without_strangers(clouds.of_job(source, prepared), distinct)
    progress(0.3)
    classes = distinct[cloud.rows]
    sizes = np.bincount(classes[classes >= 0], minlength=len(rows))
    large = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= SMALLEST_GROUP)]
    if len(large) > MAX_CLASSES:
        reason = f"it has {len(large):,} classes, and at most {MAX_CLASSES} can be tested"
        return untested(reason).model_copy(update=offered), {}, []
    if not len(large):
        return untested(None).model_copy(update=offered), {}, []
    parts = proposals.testable(cloud, classes)
    offer = Offer(parts, [brief(labels.names[code]) for code in large], merge(cloud, parts))
    progress(0.7)

    host = np.full(len(rows), -1)
    host[: partitions.count(classes)] = partitions.contingency(classes, parts).argmax(1)
    group_of = np.where(sizes > 0, offer.merged.group_of[host], -1)
    # A class of one row may be that row's id, which the record must not hold.
    named = np.argsort(-rows, kind="stable")[: np.count_nonzero(rows > 1)]
    groups = []
    for group in range(offer.merged.count):
        own = [brief(labels.names[code]) for code in named[group_of[named] == group]]
        groups.append(
            Group(name=wording.joined(own), rows=int(rows[group_of == group].sum()), parts=own[:MAX_PARTS])
        )
    small = [
        Pair(a=offer.names[host[code]], b=brief(labels.names[code]), verdict="too_few_points")
        for code in named[(sizes[named] > 0) & (sizes[named] < SMALLEST_GROUP)][:MAX_DISSOLVED]
    ]
    audit = record(
        source, prepared, cloud, offer, offer.merged, groups, communities(cloud.neighbors), roles, small
    )
    if offer.merged.count == 1 and np.count_nonzero(sizes >= ENOUGH_ROWS) < 2:
        audit = audit.model_copy(update={"verdict": "too_few_points"})
    lookup = dict(zip(labels.names, group_of.tolist(), strict=True))
    return audit.model_copy(update=offered), lookup, [group.name for group in groups]
