"""The rows that a `select_rows` step keeps."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from mapledger.errors import Invalid
from mapledger.planning import data_faults as faults
from mapledger.schemas.preprocess import SelectRows
from mapledger.wording import listing, quoted


def kept(step: SelectRows, annotations: pa.Table) -> NDArray[np.bool_]:
    """For each uploaded row."""
    faults.check_names([step.column], annotations.column_names, step.op, "annotation")
    matches = _in_range if step.values is None else _among_values
    return np.asarray(matches(step, annotations[step.column]) != step.exclude)


def _among_values(step: SelectRows, column: pa.ChunkedArray) -> NDArray[np.bool_]:
    is_date = pa.types.is_timestamp(column.type)
    texts = (column.cast(pa.date32(), safe=False) if is_date else column).cast(pa.string())
    wanted = pa.array([pa.scalar(value).cast(pa.string()) for value in step.values or ()])
    if unknown := wanted.filter(compute.invert(compute.is_in(wanted, texts.unique()))).to_pylist():
        raise Invalid(
            f"select_rows asks for {listing(unknown)}, which no row has in {quoted(step.column)}; "
            "check the spelling",
            "unknown_value",
            "preprocess",
        )
    return np.asarray(compute.is_in(texts, wanted))


def _in_range(step: SelectRows, column: pa.ChunkedArray) -> NDArray[np.bool_]:
    try:
        numbers = column.cast(pa.string()).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid as error:
        message = (
            f"select_rows has a range, but {quoted(step.column)} does not hold numbers; give values instead"
        )
        raise Invalid(message, field="preprocess") from error
    low = -np.inf if step.minimum is None else step.minimum
    high = np.inf if step.maximum is None else step.maximum
    return np.asarray((numbers >= low) & (numbers <= high))
