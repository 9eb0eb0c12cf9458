"""The result in words. They never say that there are no groups, only that none was shown."""

from mapledger.schemas.base import Finding
from mapledger.schemas.evidence import Association, Audit, Evidence, Stability
from mapledger.science.evidence.stability import Comparison
from mapledger.science.evidence.valleys import ENOUGH_ROWS
from mapledger.wording import count

CAUSES = {
    "annotation": "“{}”",
    "training": "the features' training on “{}”",
    "missingness": "missing values",
    "total_counts": "total counts",
    "duplicates": "duplicate rows",
    "stuck_value": "a stuck value in “{}”",
}
REMEDIES = {
    "annotation": "If the groups should follow {}, say so in the job's label or outcomes. "
    "Otherwise correct for it, or map one of its values at a time.",
    "training": "Test rows that the model was not trained on, or features that never saw {}.",
    "missingness": "Drop the incomplete rows or features in place of imputing, and see whether the groups remain.",
    "total_counts": "Normalise each row's total, or drop the shallow rows, and see whether the groups remain.",
    "duplicates": "Find out why some rows are nearly identical, and remove the copies.",
    "stuck_value": "Drop {}, or treat its stuck value as missing, and see whether the groups remain.",
}
LISTED = 3


def confounders(audit: Audit) -> list[Association]:
    return [found for found in audit.explanations if found.boundaries]


def is_consistent(audit: Audit, stability: Stability) -> bool:
    """The one rule for saying "consistent evidence"."""
    return audit.verdict == "separated" and stability == "stable" and not confounders(audit)


def statement(audit: Audit, stability: Stability) -> str:
    if audit.verdict == "not_examined":
        return f"Whether the islands are groups was not tested: {audit.reason}."
    if audit.verdict == "too_few_points":
        return "There are too few distinct rows to tell whether the data holds separate groups."
    if audit.verdict == "not_shown":
        return "Separate groups were not shown in the original data, so do not read any islands as groups."
    valleys = f"; {_valleys(audit)}" if audit.valleys else ""
    if is_consistent(audit, stability):
        return f"There is consistent evidence of {audit.groups_supported} groups{valleys}."
    if confounders(audit):
        doubt = f"the separation is {_explained(audit)}"
    elif stability == "parameter_sensitive":
        doubt = "the maps' islands change with the settings"
    else:
        doubt = "the maps were not compared across settings"
    return f"{audit.groups_supported} groups are separated in the original data, but {doubt}{valleys}."


def job_summary(audit: Audit, stability: Stability, label: str | None) -> str:
    """`label` is the annotation whose classes are the groups' `parts`."""
    sentences = [statement(audit, stability)]
    islands, groups = audit.groups_offered, audit.groups_supported or 1
    unexamined = sum(group.maps is None for group in audit.groups)
    shape = f"The typical map shows {count(islands or 1, 'island')}"
    if audit.verdict == "not_shown":
        found = "o dip in the density of the rows was deep enough to rule out chance."
        sentences.append(f"{shape}, but n{found}" if islands and islands > 1 else f"N{found}")
        sentences.append("Groups that overlap, or are very small, cannot be ruled out.")
    elif audit.verdict == "separated" and islands and islands > groups:
        sentences.append(f"{shape}; its other breaks were not shown in the data.")
    elif audit.verdict == "separated" and islands and islands < groups - unexamined:
        sentences.append(f"{shape}, so it hides some of the groups.")
    if shared := [f"“{joined(group.parts)}”" for group in audit.groups if len(group.parts) > 1]:
        sentences.append(f"Classes of “{label}” that share a group: {_listing(shared)}.")
    return " ".join(sentences + _asides(audit))


def claim_summary(audit: Audit, confirmed: bool) -> str:
    offered, groups = audit.groups_offered, audit.groups_supported
    where = f"among {audit.rows_tested or 0:,} new rows" if confirmed else "in the original data"
    if audit.verdict == "not_examined":
        return f"The claim was not tested: {audit.reason}."
    if audit.verdict == "too_few_points":
        sentences = [
            f"Too few rows to tell: fewer than two of the {offered} classes have {ENOUGH_ROWS} distinct rows."
        ]
    elif audit.verdict == "not_shown":
        sentences = [
            f"The {offered} classes were not shown to be separate groups {where}.",
            "They may still differ, but no dip in density between them was deep enough to rule out chance.",
        ]
    else:
        explained = f", but the separation is {_explained(audit)}" if confounders(audit) else ""
        verb = "are" if groups == offered else f"form {groups} groups that are"
        sentences = [f"The {offered} classes {verb} separated {where}{explained}."]
        if merged := [f"“{group.name}”" for group in audit.groups if len(group.parts) > 1]:
            sentences.append(f"Not shown to be apart: {_listing(merged)}.")
        if audit.valleys:
            valleys = _valleys(audit, "“{}”")
            sentences.append(f"{valleys[0].upper()}{valleys[1:]}.")
    return " ".join(sentences + _asides(audit))


def stability_summary(compared: Comparison | None) -> str:
    if not compared:
        return "Every map was made with labels, so its islands are those labels and were not compared."
    sweep, fewest, most = compared.sweep, min(compared.counts), max(compared.counts)
    islands = count(most, "island") if fewest == most else f"{fewest} to {most} islands"
    if compared.stability == "not_examined":
        return f"Only one setting was examined, so stability is unknown. It shows {islands}."
    sentences = [f"The {sweep.maps} maps, of {sweep.settings} settings, show {islands}."]
    if compared.dissenting:
        sentences.append(f"They differ from the typical map under {_listing(compared.dissenting)}.")
    else:
        sentences.append("They broadly agree on which rows belong together.")
    if compared.splitting:
        sentences.append(f"Groups break into pieces that stay together under {_listing(compared.splitting)}.")
    if compared.typical > 1:
        sentences.append(f"Islands that appear on every map: {sweep.surviving}.")
    return " ".join(sentences)


def next_steps(audit: Audit, stability: Stability | None, confirmed: bool = False) -> list[str]:
    """`stability` is None for a claim."""
    names: dict[str, list[str]] = {}
    for found in confounders(audit):
        names.setdefault(found.kind, []).append(f"“{found.name}”")
    steps = [REMEDIES[kind].format(_listing(own, last="or")) for kind, own in names.items()]
    if audit.verdict == "not_examined":
        steps.append(
            "Test two or more classes on the rows' features, under the Euclidean or cosine distance."
        )
    elif audit.verdict == "too_few_points":
        steps.append(f"Collect at least {ENOUGH_ROWS} distinct rows for each group, or join small classes.")
    elif audit.verdict == "not_shown":
        steps.append("Describe the data by the features that vary across it, not as a list of groups.")
        steps.append("If you expect groups, try more rows, or only the features that should tell them apart.")
    else:
        if audit.valleys:
            steps.append("Look at the rows inside each valley: they may be a thinly sampled transition.")
        variants = audit.description.variants if audit.description else []
        if fragile := [variant.change for variant in variants if not variant.survives]:
            steps.append(f"Check the scaling and the features: a boundary is lost {_listing(fragile)}.")
        if stability == "not_examined":
            steps.append(
                "Sweep perplexity or n_neighbors, or leave out embeddings to run the standard study."
            )
        if stability == "parameter_sensitive":
            steps.append("Colour the map by group, and do not read its other breaks as boundaries.")
        if not confirmed:
            steps.append(
                "Confirm the groups on a second dataset or on held-out rows, with a claim's confirm_on."
            )
    return steps


def findings(audit: Audit) -> list[Finding]:
    found = [
        Finding(code="confounded_groups", message=one.summary, details={"kind": one.kind, "name": one.name})
        for one in confounders(audit)
    ]
    found += [
        Finding(code="stuck_value", message=one.summary, severity="note", details={"name": one.name})
        for one in audit.explanations
        if one.kind == "stuck_value" and not one.boundaries
    ]
    if isinstance(audit, Evidence) and (hidden := [group.name for group in audit.groups if group.maps == 0]):
        subject = (
            f"group {hidden[0]} as an island" if len(hidden) == 1 else f"groups {_listing(hidden)} as islands"
        )
        message = f"No map shows {subject}. Colour by group to see where the rows lie."
        found.append(
            Finding(code="hidden_groups", message=message, severity="note", details={"groups": [*hidden]})
        )
    return found


def joined(names: list[str]) -> str:
    """The name of a group that is made of several."""
    return " + ".join(names) if len(names) <= LISTED else f"{names[0]} + {names[1]} (+{len(names) - 2} more)"


def _asides(audit: Audit) -> list[str]:
    return [found.summary for found in audit.explanations if not found.boundaries][:LISTED]


def _explained(audit: Audit) -> str:
    found, groups = confounders(audit), len(audit.groups)
    whole = found[0].boundaries == groups * (groups - 1) // 2
    causes = _listing([CAUSES[one.kind].format(one.name) for one in found])
    return f"{'' if whole else 'partly '}explained by {causes}"


def _valleys(audit: Audit, style: str = "{}") -> str:
    """Names the least clear. `pairs` lists them all."""
    pairs = [sorted((pair.a, pair.b)) for pair in audit.pairs if pair.verdict == "valley"]
    sides = [" and ".join(map(style.format, names)) for names in pairs]
    if audit.valleys == 1:
        return f"the boundary between {sides[0]} is only a valley (a dip, not an empty gap)"
    named = " and between ".join(sides[:2])
    if audit.valleys == 2:
        return f"the boundaries between {named} are only valleys (dips, not empty gaps)"
    return (
        f"{audit.valleys} boundaries are only valleys (dips, not empty gaps), such as those between {named}"
    )


def _listing(items: list[str], last: str = "and") -> str:
    """As in “a, b and c” or “a, b, c and 4 more”."""
    shown = [*items[:LISTED], f"{len(items) - LISTED} more"] if len(items) > LISTED else items
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
