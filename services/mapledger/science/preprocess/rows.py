"""The steps that drop rows."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapledger.errors import Invalid
from mapledger.matrices import blocks, not_finite, per_row, stored
from mapledger.planning import data_faults as faults
from mapledger.schemas import preprocess as ops
from mapledger.science.preprocess.frame import Frame
from mapledger.science.space import Labels
from mapledger.wording import count, listing, quoted

Mask = NDArray[np.bool_]


def keep(step: ops.RowStep, frame: Frame, annotations: pa.Table) -> tuple[Mask, str]:
    """The rows that stay, and what was done as a clause."""
    matrix, n = frame.matrix, len(frame.rows)
    if isinstance(step, ops.Subsample):
        kept = np.zeros(n, bool)
        # NumPy keeps a bit generator's stream from release to release, but not what `choice` makes of it.
        kept[np.argsort(np.random.PCG64(step.seed).random_raw(n), kind="stable")[: step.n]] = True
        return kept, f"kept a random {kept.sum():,} of {count(n, 'row')} (seed {step.seed})"
    if isinstance(step, ops.SelectRows):
        kept = _matches(step, annotations)[frame.rows] != step.exclude
        return kept, f"kept {kept.sum():,} of {count(n, 'row')}, chosen by {quoted(step.column)}"
    incomplete = isinstance(step, ops.DropIncomplete)
    counts = np.empty(n, np.int64)
    for rows in blocks(matrix):
        block = matrix[rows]
        counts[rows] = per_row(block, not_finite(stored(block)) if incomplete else stored(block) != 0)
    if isinstance(step, ops.DropIncomplete):
        kept, kind = counts == 0, "missing values"
    else:
        kept = counts >= step.min_features
        kind = "only zeros" if step.min_features == 1 else f"fewer than {step.min_features} non-zero values"
    done = "found no row" if kept.all() else f"dropped {count(n - int(kept.sum()), 'row')}"
    return kept, f"{done} with {kind}"


def _matches(step: ops.SelectRows, annotations: pa.Table) -> Mask:
    faults.check_names([step.column], annotations.column_names, step.op, "annotation")
    column = annotations[step.column]
    if step.values is not None:
        is_date = pa.types.is_timestamp(column.type)
        labels = Labels.of(column.cast(pa.date32(), safe=False) if is_date else column)
        wanted = [_spelled(value) for value in step.values]
        if unknown := [value for value in wanted if value not in labels.names]:
            raise Invalid(
                f"select_rows asks for {listing(unknown)}, which no row has in {quoted(step.column)}; "
                "check the spelling",
                "unknown_value",
                "preprocess",
            )
        return np.isin(labels.codes, [labels.names.index(value) for value in wanted])
    try:
        numbers = column.cast(pa.string()).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid as error:
        message = (
            f"select_rows has a range, but {quoted(step.column)} does not hold numbers; give values instead"
        )
        raise Invalid(message, field="preprocess") from error
    low = -np.inf if step.minimum is None else step.minimum
    high = np.inf if step.maximum is None else step.maximum
    inside: Mask = (numbers >= low) & (numbers <= high)
    return inside


def _spelled(value: str | bool | float) -> str:
    """As `Labels` spells it."""
    return str(pa.scalar(value).cast(pa.string()))
