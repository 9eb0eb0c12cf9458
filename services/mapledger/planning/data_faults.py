"""Refusals of data that a step or a metric cannot take. The planner raises those it foresees, the worker the rest."""

import json
from collections.abc import Sequence
from typing import Any

from mapledger.errors import Invalid
from mapledger.schemas.base import Metric
from mapledger.schemas.datasets import Cell, Rows
from mapledger.schemas.preprocess import Impute, Step
from mapledger.wording import count, listing, quoted, these_cells, these_rows

MIN_ROWS = 5


def not_finite(cell: Cell, steps: Sequence[Step], place: int, *, made_by: str | None = None) -> Invalid:
    """`place` is where in `steps` a mending step belongs."""
    mended = [step.model_dump(exclude_none=True) for step in (*steps[:place], Impute(), *steps[place:])]
    what = (
        f"{made_by} makes an infinite or NaN value" if made_by else "there is an empty, NaN or infinite value"
    )
    return Invalid(
        f"{what} at {these_cells(cell)}; add an impute step to fill such cells, or drop_incomplete "
        f"to leave their rows out, as in preprocess={json.dumps(mended, separators=(',', ':'))}",
        "missing_values",
        "preprocess",
        {**cell.model_dump(), "preprocess": mended},
    )


def negative(cell: Cell) -> Invalid:
    message = f"normalize_total is for counts, and there is a negative value at {these_cells(cell)}; leave the step out"
    return Invalid(message, "negative_values", "preprocess", cell.model_dump())


def zero_rows(rows: Rows, needed_by: str) -> Invalid:
    return Invalid(
        f"{needed_by} is undefined for a row of zeros, as in {these_rows(rows)}; "
        'add the step {"op": "drop_empty"}, or use another metric or step',
        "zero_rows",
        "preprocess",
        _details(rows),
    )


def check_metric(metric: Metric, constant: Rows | None, zero: Rows | None) -> None:
    if zero and metric in ("cosine", "jaccard"):
        raise zero_rows(zero, f"the {metric} distance")
    if constant and metric == "correlation":
        raise Invalid(
            f"the correlation distance is undefined for a row that holds one value throughout, as in "
            f"{these_rows(constant)}; leave such rows out, or use another metric",
            "constant_rows",
            "metric",
            _details(constant),
        )


def check_columns(metric: Metric, columns: int) -> None:
    least = {"cosine": 2, "correlation": 3}.get(metric, 0)
    if columns < least:
        raise Invalid(
            f"over {count(columns, 'column')}, every {metric} distance is 0 or 2; give it {least} or more,"
            " or use another metric",
            "too_few_columns",
            "metric",
        )


def check_rows(rows: int, distinct: int) -> None:
    if distinct == 1 and rows > 1:
        raise Invalid(
            f"all {rows:,} rows are equal, so there is nothing to map; check the features",
            "all_rows_equal",
            "dataset",
        )
    if distinct < MIN_ROWS:
        left = count(rows, "row") if rows == distinct else count(distinct, "distinct row")
        raise Invalid(
            f"a map needs at least {MIN_ROWS} rows that differ, and the job has {left}; bring more",
            "too_few_rows",
            "dataset",
        )


def not_distances(reason: str) -> Invalid:
    message = (
        f"the precomputed metric needs a matrix of distances, but {reason}; mend it, or use another metric"
    )
    return Invalid(message, "not_distances", "metric")


def check_names(wanted: Sequence[str], known: Sequence[str], op: str, noun: str) -> None:
    if unknown := set(wanted) - set(known):
        message = (
            f"{op} names {quoted(min(unknown))}, and there is no such {noun}; there are {listing(known)}"
        )
        raise Invalid(message, "unknown_column", "preprocess")


def no_columns() -> Invalid:
    return Invalid("select_columns leaves no column; exclude fewer", "no_features", "preprocess")


def _details(rows: Rows) -> dict[str, Any]:
    return {"count": rows.count, "rows": rows.first}
