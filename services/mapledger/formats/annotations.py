"""The three kinds that an annotation is stored as: dictionary-encoded text, float64 or a timestamp."""

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from mapledger.formats import roles

MAX_CODES = 50
"""Whole numbers with more different values than this are a quantity, unless the name marks a class or an id."""


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def is_vector(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and (is_numeric(kind.value_type) or pa.types.is_boolean(kind.value_type))


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A whole number is spelled the same whatever type held it."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        numbers = column.cast(pa.float64()).to_numpy()
        missing = np.isnan(numbers)
        if roles.is_whole(numbers) and np.all(missing | (np.abs(numbers) < 2**63)):
            numbers = np.where(missing, 0, numbers).astype(np.int64)
        column = pa.chunked_array([pa.array(numbers, mask=missing)])
    return column.cast(pa.string())


def stored_form(name: str, column: pa.ChunkedArray) -> pa.Array:
    """Equal values give equal arrays, whichever format they came in."""
    kind = column.type
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp("us"), safe=False).combine_chunks()
    if is_numeric(kind):
        numbers = column.cast(pa.float64(), safe=False).to_numpy() + 0.0
        if not _are_codes(name, numbers):
            return pa.array(numbers, mask=~np.isfinite(numbers))
    # macOS spells an accented letter as two characters, which must not make a second class.
    return pc.utf8_normalize(as_text(column), "NFC").combine_chunks().dictionary_encode()


def _are_codes(name: str, numbers: np.ndarray[tuple[int], np.dtype[np.float64]]) -> bool:
    if not roles.is_whole(numbers):
        return False
    if roles.is_class_name(name) or roles.is_id_name(name):
        return True
    levels = len(np.unique(numbers))
    return levels <= MAX_CODES and levels < len(numbers)
