"""JSON and JSON Lines: a list of rows, or an object of columns, in the shapes that pandas writes too."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyarrow import json as arrow_json

from mapledger.errors import Invalid
from mapledger.formats.annotations import is_numeric
from mapledger.formats.columnar import from_arrow
from mapledger.formats.parsed import Table, numbered, text_column
from mapledger.formats.upload import Upload
from mapledger.schemas.base import Finding
from mapledger.wording import listing


def read_json(upload: Upload) -> Table:
    try:
        document = json.loads(upload.path.read_bytes())
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # Spark and Hugging Face give JSON Lines this ending.
            return read_lines(upload)
        raise _not_json(upload, error.lineno, error) from error
    if isinstance(document, list):
        return _from_rows(document)
    if not isinstance(document, dict):
        raise Invalid("the JSON must be a list of rows or an object of columns")
    if {"columns", "data"} <= set(document):
        table = _from_rows(document["data"], list(map(str, document["columns"])))
        return _with_index(table, document["index"]) if "index" in document else table
    if document and all(isinstance(column, dict) for column in document.values()):
        return _maybe_rows(_from_nested(document), upload)
    columns = {name: value for name, value in document.items() if isinstance(value, list)}
    records = [value for value in columns.values() if value and isinstance(value[0], dict)]
    if len(records) == 1 and len(columns) == 1:
        return _from_rows(records[0])
    return _maybe_rows(_from_columns(columns), upload)


def read_lines(upload: Upload) -> Table:
    with upload.path.open(encoding="utf-8-sig") as file:
        first = next((line for line in file if line.strip()), "")
        # Arrow is fast, but knows neither Python's NaN, nor a column of mixed types, nor the line of a fault.
        with suppress(pa.ArrowInvalid):
            options = arrow_json.ReadOptions(block_size=max(2**22, 16 * len(first)))
            return replace(from_arrow(arrow_json.read_json(upload.path, options)), typed=False)
        file.seek(0)
        return _from_rows(
            [_parse(upload, number, line) for number, line in enumerate(file, 1) if line.strip()]
        )


def _parse(upload: Upload, number: int, line: str) -> Any:
    try:
        return json.loads(line.rstrip())
    except json.JSONDecodeError as error:
        raise _not_json(upload, number, error) from error


def _not_json(upload: Upload, line: int, error: json.JSONDecodeError) -> Invalid:
    return Invalid(
        f"{upload.name} is not valid JSON at line {line}, column {error.colno} ({error.msg}); mend it. "
        "A .json file holds one value, and a .jsonl file one on each line",
        "unreadable_file",
        details={"line": line},
    )


def _from_rows(rows: list[Any], names: list[str] | None = None) -> Table:
    if all(isinstance(row, dict) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return _from_columns({key: [row.get(key) for row in rows] for key in keys})
    if not any(isinstance(row, list) for row in rows):
        return _from_columns({"0": rows})
    for number, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(names or rows[0]):
            raise Invalid(f"row {number} (counted from 0) is not a list as long as the others", "ragged_rows")
    return _from_columns(dict(zip(names or numbered(len(rows[0])), zip(*rows, strict=True), strict=True)))


def _from_nested(document: dict[str, dict[str, Any]]) -> Table:
    """Columns of rows, which pandas writes by default; or rows of columns, if only that gives each column one type."""
    inner = list(dict.fromkeys(key for part in document.values() for key in part))
    first = next(iter(document.values()))
    if len({isinstance(value, str) for value in first.values() if value is not None}) > 1:
        return _with_index(_from_rows(list(document.values())), list(document))
    return _with_index(
        _from_columns({name: list(map(part.get, inner)) for name, part in document.items()}), inner
    )


def _from_columns(columns: dict[str, Any]) -> Table:
    if len({len(values) for values in columns.values()}) > 1:
        lengths = [f"{name}: {len(values)}" for name, values in columns.items()]
        raise Invalid(
            f"the columns differ in length ({listing(lengths)}); give one value a row", "ragged_rows"
        )
    table = from_arrow(pa.table({name: _column(values) for name, values in columns.items()}))
    return replace(table, typed=False)


def _column(values: Any) -> pa.ChunkedArray:
    """A mix of numbers and text is read as in a CSV."""
    try:
        return pa.chunked_array([pa.array(values)])
    except pa.ArrowInvalid, pa.ArrowTypeError, OverflowError:
        return text_column([None if value is None or value != value else str(value) for value in values])


def _maybe_rows(table: Table, upload: Upload) -> Table:
    """An object of numbers alone does not show whether its keys name columns or, as with word vectors, rows."""
    numeric = all(is_numeric(column.type) for column in table.columns[table.index is not None :])
    if upload.options.transpose is not None or not numeric:
        return table
    message = (
        "Each key of the JSON object was taken for a column. If the keys name the rows, set transpose=true."
    )
    return replace(table, findings=[Finding(code="keys_as_columns", message=message)])


def _with_index(table: Table, index: list[Any]) -> Table:
    columns = [text_column(list(map(str, index))), *table.columns]
    return replace(table, names=["", *table.names], columns=columns, index=0)
