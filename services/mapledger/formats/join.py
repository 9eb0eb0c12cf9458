"""Annotations from a second file, matched to the rows by id or by order."""

from dataclasses import replace

import pyarrow as pa
from pyarrow import compute as pc

from mapledger.errors import Invalid
from mapledger.formats import readers, tables
from mapledger.formats.annotations import as_text, is_numeric
from mapledger.formats.parsed import Parsed, Table, clean_names
from mapledger.formats.upload import Upload
from mapledger.schemas.base import Finding
from mapledger.schemas.datasets import Column, ReadOptions
from mapledger.wording import count, quoted


def join(parsed: Parsed, second: Upload, options: ReadOptions) -> Parsed:
    rows = parsed.matrix.shape[0]
    labels = _read(second)
    columns = {entry.name: labels.ids for entry in labels.columns if entry.role == "id" and labels.keyed}
    columns |= labels.annotations
    key = None if options.match == "order" else _find_key(parsed, labels, columns)
    if key is not None:
        columns, finding = _by_id(parsed.ids, key, columns)
    elif options.match == "id" or (
        options.match is None and parsed.keyed and parsed.ids is not None and labels.keyed
    ):
        raise Invalid(
            f"no column of {second.name} holds the ids of the data's rows; "
            "give both files the same ids, or set match to order",
            "annotations_mismatch",
            "match",
        )
    else:
        columns = _by_order(columns, labels, second, rows)
        finding = Finding(
            code="annotations_matched",
            message="The annotations were matched to the rows by their order.",
            severity="note",
        )
    names = clean_names([*parsed.annotations, *columns])[len(parsed.annotations) :]
    return replace(
        parsed,
        annotations=parsed.annotations | dict(zip(names, columns.values(), strict=True)),
        columns=parsed.columns
        + [Column(name=name, role="annotation", reason="from the second file") for name in names],
        findings=[*parsed.findings, finding],
    )


def _read(second: Upload, header: bool | None = None) -> Parsed:
    second = replace(second, options=second.options.model_copy(update={"header": header}))
    try:
        _, table = readers.read(second)
        if not isinstance(table, Table):
            raise Invalid("it is a matrix; send a table or a 1-D array", "annotations_mismatch")
        if table.names[-1:] == ["0"] and len(table.names) <= 2:
            table = replace(table, names=[*table.names[:-1], "label"])
        return tables.split(table, second, labels_only=True)
    except Invalid as error:
        raise Invalid(
            f"in the annotations, {second.name}: {error.message}", error.code, "annotations"
        ) from error


def _find_key(parsed: Parsed, labels: Parsed, columns: dict[str, pa.ChunkedArray]) -> str | None:
    """The column that holds most of the data's ids. Numbers match by chance, so they must be ids by name."""
    if parsed.ids is None or not parsed.keyed:
        return None
    named = {entry.name for entry in [*parsed.columns, *labels.columns] if entry.role == "id"}
    found = {
        name: pc.sum(pc.is_in(parsed.ids, as_text(column).combine_chunks())).as_py()
        for name, column in columns.items()
        if name in named or not is_numeric(column.type)
    }
    best = max(found, key=found.__getitem__, default=None)
    return best if best is not None and found[best] else None


def _by_id(
    ids: pa.ChunkedArray, key: str, columns: dict[str, pa.ChunkedArray]
) -> tuple[dict[str, pa.ChunkedArray], Finding]:
    keys = as_text(columns[key]).combine_chunks()
    if pc.count_distinct(keys).as_py() < len(keys) - keys.null_count:
        raise Invalid(
            f"column {quoted(key)} of the annotations has the same id twice; keep one row an id, or set match to order",
            "annotations_mismatch",
        )
    places = pc.index_in(ids, keys)
    message = f"The annotations were matched to the rows by the ids in {quoted(key)}."
    if places.null_count:
        message += f" They lack {count(places.null_count, 'row')}, whose labels are empty."
    finding = Finding(
        code="annotations_matched",
        message=message,
        severity="warning" if places.null_count else "note",
        details={"unmatched": places.null_count},
    )
    return {name: column.take(places) for name, column in columns.items() if name != key}, finding


def _by_order(
    columns: dict[str, pa.ChunkedArray], labels: Parsed, second: Upload, rows: int
) -> dict[str, pa.ChunkedArray]:
    found = len(labels.matrix)
    # Among text, only the number of rows can show that the first line is a label and not a name.
    if found == rows - 1:
        bare = _read(second, header=False)
        if len(bare.matrix) == rows and _repeats_first(bare):
            return bare.annotations
    # pandas heads a series that has no name with a 0.
    if found == rows + 1 and list(columns) == ["label"] and columns["label"][0].as_py() == 0:
        columns, found = _read(second, header=True).annotations, rows
    if found != rows or any(len(column) != rows for column in columns.values()):
        raise Invalid(
            f"{second.name} has {count(len(labels.matrix), 'row')} and the data has {rows:,}; "
            "give it one row for each, or give both files an id column",
            "annotations_mismatch",
        )
    return columns


def _repeats_first(labels: Parsed) -> bool:
    """A label recurs below, and a column's name does not."""
    texts = map(as_text, labels.annotations.values())
    return any(pc.any(pc.equal(column[1:], column[0])).as_py() for column in texts)
