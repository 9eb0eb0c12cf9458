"""What a map's measures oblige its reader to know."""

from collections.abc import Iterator

from mapledger.schemas.base import Finding
from mapledger.schemas.measures import Measure
from mapledger.science.space import Labels
from mapledger.wording import count

MISPLACED_SHARE = 0.05
MADE_UP_AGREEMENT = 0.05
LISTED_ROWS = 20


def findings(metrics: dict[str, Measure], labels: Labels | None) -> Iterator[Finding]:
    if labels and labels.overruled.size:
        yield Finding(
            code="equal_rows_differ_in_label",
            message=f"{count(labels.overruled.size, 'row')} of the data, such as row {labels.overruled[0]:,} "
            "(counted from 0), "
            "would be the same as another but for the label. No map can tell such rows apart, and the measures "
            "give each point its commonest label.",
            details={"rows": labels.overruled.size, "first_rows": labels.overruled[:LISTED_ROWS].tolist()},
        )

    misplaced = metrics.get("misplaced")
    if misplaced and misplaced.value is not None and misplaced.value >= MISPLACED_SHARE:
        yield Finding(
            code="misplaced_rows",
            message=f"{misplaced.value:.0%} of the rows are placed no better than chance: their neighbours on "
            "the map are strangers in the data. Colour the map by `misplaced` to see which.",
            details={"share": misplaced.value},
        )

    agreement = metrics.get("label_agreement")
    if agreement and agreement.value is not None and agreement.data:
        original = agreement.data["original"]
        if isinstance(original, float) and agreement.value - original >= MADE_UP_AGREEMENT:
            yield Finding(
                code="separation_overstated",
                message=f"The labels look better separated than they are: {agreement.value:.0%} of a row's "
                f"neighbours share its label on the map, and {original:.0%} in the data.",
                details={"map": agreement.value, "original": original},
            )

    conflicts = metrics.get("label_conflicts")
    if conflicts and conflicts.value and conflicts.data:
        yield Finding(
            code="label_conflicts",
            message=f"For {conflicts.data['rows']:,} of the labelled rows ({conflicts.value:.1%}), most neighbours "
            "in the data carry one other label. Colour the map by `label_conflicts` to see which.",
            severity="note",
            details=conflicts.data,
        )
