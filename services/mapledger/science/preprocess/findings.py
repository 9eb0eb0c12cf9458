"""What a reader must know about the values that were embedded."""

import numpy as np

from mapledger.matrices import find_rows, sample
from mapledger.schemas.base import Finding
from mapledger.science.preprocess import statistics
from mapledger.science.preprocess.frame import Frame
from mapledger.wording import count, quoted, these_rows

EXTREME = 5
DOMINANT_SHARE, DOMINANT_RATIO = 0.5, 25


def of_features(frame: Frame) -> list[Finding]:
    """Asked of the last matrix whose columns have names: before PCA, if there is one."""
    extreme = statistics.beyond(statistics.radii(frame.matrix), EXTREME)
    findings = []
    if rows := find_rows(extreme, frame.rows):
        message = (
            f"Extreme outliers lie more than {EXTREME} times as far from the centre as any other row: "
            f"{these_rows(rows)}. t-SNE and UMAP draw such a row beside its nearest neighbours, so the map hides this."
        )
        findings.append(
            Finding(
                code="extreme_outliers", message=message, details={"count": rows.count, "rows": [*rows.first]}
            )
        )
    usual = sample(np.flatnonzero(~extreme), statistics.sample_size(frame.matrix))
    variance = statistics.moments(frame.matrix[usual])[1]
    top = int(variance.argmax())
    others = np.delete(variance, top)
    others = others[others > 0]
    if len(others) and variance[top] > max(
        DOMINANT_SHARE * variance.sum(), DOMINANT_RATIO * np.median(others)
    ):
        share = float(variance[top] / variance.sum())
        message = (
            f"Column {quoted(frame.names[top])} holds {share:.1%} of the variance, so it dominates the distance and "
            "the map shows little else. If the columns are in different units, add a standardize step."
        )
        findings.append(
            Finding(
                code="dominant_column",
                message=message,
                details={"column": frame.names[top], "share": round(share, 4)},
            )
        )
    return findings


def of_dropped(dropped: dict[str, int], rows: int) -> list[Finding]:
    """`dropped` counts the rows that each kind of step took out."""
    causes = {op: number for op, number in dropped.items() if number}
    if not causes:
        return []
    unasked = causes.get("drop_incomplete", 0) + causes.get("drop_empty", 0)
    by_step = ", ".join(f"{number:,} by {op}" for op, number in causes.items())
    return [
        Finding(
            code="dropped_rows",
            message=f"The map leaves out {sum(causes.values()):,} of {count(rows, 'row')}: {by_step}.",
            severity="warning" if unasked >= 0.01 * rows else "note",
            details={"dropped": sum(causes.values()), **causes},
        )
    ]


def of_scale(scale: float) -> list[Finding]:
    message = (
        f"The values were multiplied by {scale:.3g}, a power of two, to keep their squares within float32. "
        "That changes no neighbour, but distances are given in the new unit."
    )
    return (
        []
        if scale == 1
        else [Finding(code="rescaled", message=message, severity="note", details={"scale": scale})]
    )
