"""Tables for download."""

from typing import Any, Literal

import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv, parquet
from pydantic_core import to_json

# What a spreadsheet would run as a formula. A signed number is harmless, and is left as it is.
_FORMULA = r"^(?:[\t\r]|\s*[-=+@])"
_NUMBER = r"^[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)?$"


def write_table(table: pa.Table, format: Literal["csv", "parquet", "json"]) -> bytes:
    """JSON is an object of columns. NaN is null there, and an empty cell in CSV."""
    if format == "json":
        columns = zip(table.column_names, table.columns, strict=True)
        return to_json({name: column.to_pylist() for name, column in columns}, inf_nan_mode="null")
    sink = pa.BufferOutputStream()
    if format == "parquet":
        parquet.write_table(table, sink)
    else:
        names = _inert(pa.array(table.column_names)).to_pylist()
        # Arrow quotes every name, and a reader that splits at commas would keep the quotes.
        plain = not any(set(name) & set('",\r\n') for name in names)
        options = csv.WriteOptions(quoting_header="none" if plain else "needed")
        csv.write_csv(pa.table(list(map(_for_csv, table.columns)), names), sink, options)
    return bytes(sink.getvalue().to_pybytes())


def _for_csv(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    return _inert(column) if column.type in (pa.string(), pa.large_string()) else column


def _inert(text: Any) -> Any:
    """A leading apostrophe makes a spreadsheet show a formula as text."""
    risky = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text) if pc.any(risky).as_py() else text
