"""A job's evidence: its maps' islands, and the groups that they hide."""

from collections.abc import Set
from string import ascii_uppercase

import numpy as np
import pyarrow as pa

from mapledger.schemas.evidence import Audit, Evidence, Group
from mapledger.science import neighbors
from mapledger.science.evidence import cloud as clouds
from mapledger.science.evidence import partitions, proposals, wording
from mapledger.science.evidence.cloud import Cloud
from mapledger.science.evidence.communities import communities
from mapledger.science.evidence.describe import brief
from mapledger.science.evidence.explain import Roles
from mapledger.science.evidence.merge import merge
from mapledger.science.evidence.record import MAX_PARTS, Audited, Offer, confidence, record, untested
from mapledger.science.evidence.stability import Map, Survey
from mapledger.science.evidence.valleys import ENOUGH_ROWS, SMALLEST_GROUP
from mapledger.science.space import Ints, Labels, Prepared, Progress, Source, Space, no_progress


def audit_job(
    source: Source,
    prepared: Prepared,
    maps: list[Map],
    expected: Set[str],
    progress: Progress = no_progress,
    *,
    trained_on: Set[str] = frozenset(),
) -> Audited[Evidence]:
    """`expected` names the annotations that groups should follow, and `trained_on` those that shaped the features."""
    space, seen = prepared.space, Survey(maps) if maps else None
    progress(0.15)
    if reason := clouds.obstacle(space):
        audit, labels = untested(reason), np.full(space.n, -1)
    elif space.n < 2 * SMALLEST_GROUP:
        audit, labels = untested(None), np.zeros(space.n, int)
    else:
        audit, labels = _tested(source, prepared, seen, Roles(expected, trained_on), progress)
    compared = seen.compare(labels) if seen else None
    stability = compared.stability if compared else "not_examined"
    if seen and compared:
        update: dict[str, object] = {"groups_offered": partitions.count(seen.islands[seen.typical])}
        if audit.verdict == "separated":
            shown = zip(audit.groups, compared.showing, strict=False)
            update["groups"] = [group.model_copy(update={"maps": maps}) for group, maps in shown]
        audit = audit.model_copy(update=update)
    uploaded = prepared.expand(labels, -1)
    label, audit = _with_classes(audit, source.annotations, expected, uploaded)
    words = {
        "summary": wording.job_summary(audit, stability, label),
        "next_steps": wording.next_steps(audit, stability),
    }
    evidence = Evidence(
        **dict(audit.model_copy(update=words)),
        stability=stability,
        stability_summary=wording.stability_summary(compared),
        sweep=compared.sweep if compared else None,
        consistent=wording.is_consistent(audit, stability),
        statement=wording.statement(audit, stability),
    )
    groups = Labels(uploaded, tuple(map(_lettered, range(partitions.count(labels)))))
    return Audited(evidence, groups, prepared.expand(confidence(space, labels)), wording.findings(evidence))


def _tested(
    source: Source, prepared: Prepared, seen: Survey | None, roles: Roles, progress: Progress
) -> tuple[Audit, Ints]:
    cloud = clouds.of_job(source, prepared)
    progress(0.3)
    found = communities(cloud.neighbors)
    islands = proposals.testable(cloud, seen.typical_islands(cloud.rows) if seen else found)
    part = "island" if seen else "community"
    offer = Offer(
        islands, [f"{part} {i + 1}" for i in range(partitions.count(islands))], merge(cloud, islands)
    )
    progress(0.45)
    others = [proposals.refined(cloud, islands, found), proposals.by_spread(cloud)]
    tried = [offer.merged, *(merge(cloud, parts) for parts in others if parts is not None)]
    supported = max(tried, key=lambda merged: merged.count)
    progress(0.75)
    labels = _for_all_rows(prepared.space, cloud, supported.labels)
    uploaded = prepared.expand(labels, -1)
    groups = [
        Group(name=_lettered(group), rows=rows)
        for group, rows in enumerate(np.bincount(uploaded[uploaded >= 0]).tolist())
    ]
    audit = record(source, prepared, cloud, offer, supported, groups, found, roles, [])
    if supported.count == 1 and len(cloud.rows) < 2 * ENOUGH_ROWS:
        audit = audit.model_copy(update={"verdict": "too_few_points"})
    return audit, labels


def _for_all_rows(space: Space, cloud: Cloud, labels: Ints) -> Ints:
    """The rows that the tests did not see take the group of the nearest that they did."""
    tested = np.full(space.n, -1)
    tested[cloud.rows] = labels
    return clouds.spread(tested, space, neighbors.graph(space, min(clouds.K, space.n - 1)).indices, rounds=3)


def _with_classes(
    audit: Audit, annotations: pa.Table, expected: Set[str], groups: Ints
) -> tuple[str | None, Audit]:
    """Gives each group the classes that lie mostly in it, of the expected annotation that agrees best."""
    agreeing = {found.name: found.boundaries for found in audit.agreements if found.boundaries}
    names = [
        name
        for name in sorted(expected)
        if brief(name) in agreeing and pa.types.is_dictionary(annotations[name].type)
    ]
    if not names:
        return None, audit
    name = max(names, key=lambda name: agreeing[brief(name)])
    classes = Labels.of(annotations[name])
    table = partitions.contingency(classes.codes, groups)
    parts: list[list[str]] = [[] for _ in table.T]
    for code in np.argsort(-table.max(1), kind="stable"):
        # A rare class may name a row, which the record must not hold.
        if table[code].max() >= max(SMALLEST_GROUP // 2, 2 / 3 * table[code].sum()):
            parts[table[code].argmax()].append(brief(classes.names[code]))
    named = [
        one.model_copy(update={"parts": own[:MAX_PARTS]})
        for one, own in zip(audit.groups, parts, strict=False)
    ]
    return brief(name), audit.model_copy(update={"groups": named})


def _lettered(number: int) -> str:
    """A to Z, then AA: a numbered group would be taken for a numbered class."""
    turns, place = divmod(number, len(ascii_uppercase))
    return (_lettered(turns - 1) if turns else "") + ascii_uppercase[place]
