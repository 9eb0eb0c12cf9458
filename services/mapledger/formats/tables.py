"""From a table's columns to a matrix, row ids and annotations, with the reason for each column's fate."""

from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from mapledger.errors import Invalid
from mapledger.formats import doubts, roles
from mapledger.formats.annotations import is_numeric, is_vector
from mapledger.formats.columns import Fate, TableColumn, interpret
from mapledger.formats.parsed import Parsed, Table, numbered, select
from mapledger.formats.upload import Upload
from mapledger.schemas.datasets import Column, ReadOptions, Role
from mapledger.wording import count, listing, quoted


def split(table: Table, upload: Upload, *, labels_only: bool = False) -> Parsed:
    """With `labels_only`, what would be a feature is an annotation."""
    options, findings = upload.options, list(table.findings)
    rows = len(table.columns[0]) if table.columns else 0
    if not rows:
        raise Invalid(f"{upload.name} has no rows of data; export it again", "empty_file")
    upload.budget.shape(rows, len(table.columns))
    columns = interpret(table, options)
    fates = _fates(columns, options, labels_only)
    by_role = {
        role: [c for c in columns if fates[c.name][0] == role] for role in ("feature", "annotation", "id")
    }
    features, key = by_role["feature"], next(iter(by_role["id"]), None)
    matrix, names = _matrix(features, rows, upload)
    if not labels_only:
        findings += doubts.voice(columns, fates)
    return Parsed(
        matrix,
        names,
        key.spelled.fill_null("") if key else None,
        keyed=bool(key and not _only_counts(key)),
        annotations={column.name: column.label for column in by_role["annotation"]},
        columns=[Column(name=c.name, role=fates[c.name][0], reason=fates[c.name][1]) for c in columns],
        findings=findings,
        one_unit=any(is_vector(column.values.type) for column in features),
    )


def _fates(columns: list[TableColumn], options: ReadOptions, labels_only: bool) -> dict[str, Fate]:
    names = [column.name for column in columns]
    fates: dict[str, Fate] = {}
    asked: tuple[tuple[str, Role, list[str]], ...] = (
        ("features", "feature", select(options.features, names, "features")),
        ("annotations", "annotation", select(options.annotations, names)),
        ("ignore", "ignored", select(options.ignore, names, "ignore")),
        ("id_column", "id", select(list(filter(None, [options.id_column])), names, "id_column")[:1]),
    )
    for option, role, chosen in asked:
        fates |= dict.fromkeys(chosen, (role, f"named in {option}"))
    free = [column for column in columns if column.name not in fates]
    if not options.id_column and (key := _find_id(free, columns[0])):
        fates[key.name] = (
            "id",
            "the file's row names" if key.is_index else "it gives each row a name of its own",
        )
    vectors = [column.name for column in free if column.holds_vectors]
    if len(vectors) > 1 and not options.features and not labels_only:
        message = f"the table has several columns of vectors; set features to one of {listing(vectors)}"
        raise Invalid(message, "ambiguous_file", "features")
    flags = sum(pa.types.is_boolean(column.values.type) for column in free)
    outer = set(roles.edges(columns))
    for column in columns:
        if column.name in fates:
            continue
        inner = column not in outer
        role, reason = _by_kind(column, 2 * flags > len(free))
        if role == "feature" and not inner and options.representation != "distances":
            role, reason = _by_meaning(column, names) or (role, reason)
        if role == "feature" and (
            options.features or labels_only or (vectors and column.name not in vectors)
        ):
            role = "ignored" if is_vector(column.values.type) or inner else "annotation"
            reason = "not named in features" if options.features else "a number beside the vectors"
        fates[column.name] = role, reason
    return fates


def _find_id(columns: list[TableColumn], first: TableColumn) -> TableColumn | None:
    indexes = (
        column for column in columns if column.is_index and column.values.null_count < len(column.values)
    )
    index = next((column for column in indexes if not column.repeats_labels()), None)
    if index and not _only_counts(index):
        return index
    outer = roles.edges(columns)
    leading = next((column for column in outer if not column.is_index), None) if first in outer[:1] else None
    for column in outer:
        is_text = not is_numeric(column.values.type)
        if (roles.is_id_name(column.name) or (column is leading and is_text)) and column.names_rows():
            return column
    return index


def _only_counts(column: TableColumn) -> bool:
    """An index such as pandas and R make up for a table that has none."""
    if not column.is_index:
        return False
    numbers = np.arange(len(column.values) + 1)
    return any(
        column.spelled.equals(pa.chunked_array([part]).cast(pa.string()))
        for part in (numbers[:-1], numbers[1:])
    )


def _by_kind(column: TableColumn, mostly_flags: bool) -> Fate:
    kind = column.values.type
    if column.values.null_count == len(column.values):
        return "ignored", "empty"
    if column.is_index and (is_numeric(kind) or _only_counts(column)):
        return "ignored", "a row number"
    if is_numeric(kind):
        return "feature", "numbers"
    if is_vector(kind):
        return ("feature", "vectors") if column.holds_vectors else ("ignored", "lists of unequal length")
    if pa.types.is_boolean(kind):
        return "feature" if mostly_flags else "annotation", "true or false"
    if pa.types.is_nested(kind) or "binary" in str(kind) or isinstance(kind, pa.BaseExtensionType):
        return "ignored", "neither numbers nor text"
    return "annotation", "dates or times" if pa.types.is_temporal(kind) else "text"


def _by_meaning(column: TableColumn, names: list[str]) -> Fate | None:
    """The fate of numbers that measure nothing."""
    if not is_numeric(column.values.type):
        return None
    if roles.is_time_name(column.name):
        return "annotation", "its name marks a time"
    if not column.is_whole:
        return None
    if roles.is_id_name(column.name):
        return "annotation", "whole numbers, and its name marks an id"
    if roles.is_class_name(column.name) or (column.name in ("y", "Y") and not {"x", "X"} & set(names)):
        return "annotation", "whole numbers, and its name marks a class"
    if roles.are_dates(column.numbers):
        return "annotation", "whole numbers that spell dates"
    if len(names) > 2 and roles.counts_rows(column.numbers):
        return "annotation", "it numbers the rows"
    return None


def _matrix(features: list[TableColumn], rows: int, upload: Upload) -> tuple[np.ndarray[Any, Any], list[str]]:
    for column in features:
        _check_numbers(column)
    parts, names = [], []
    for vectors, group in groupby(features, lambda column: is_vector(column.values.type)):
        columns = list(group)
        if vectors:
            for column in columns:
                parts.append(_vectors(column, upload))
                names += [f"{column.name}[{j}]" for j in range(parts[-1].shape[1])]
        else:
            parts.append(_scalars(columns, rows))
            names += [column.name for column in columns]
    return parts[0] if len(parts) == 1 else np.hstack([np.empty((rows, 0)), *parts]), names


def _check_numbers(column: TableColumn) -> None:
    kind = column.values.type
    if column.stray is not None:
        raise Invalid(
            f"column {quoted(column.name)} holds numbers, but row {column.stray} (counted from 0) has "
            f"{quoted(column.spelled[column.stray].as_py())}; mend the cell, add its text to missing, "
            + ("set header=true if that row names the columns, " if column.stray == 0 else "")
            + "or name the column in annotations",
            "text_in_numbers",
            details={"row": column.stray, "column": column.name},
        )
    if not (is_numeric(kind) or is_vector(kind) or pa.types.is_boolean(kind)):
        raise Invalid(
            f"features names {quoted(column.name)}, which does not hold numbers; leave it out",
            field="features",
        )


def _scalars(columns: list[TableColumn], rows: int) -> np.ndarray[Any, Any]:
    narrow = all(column.values.type == pa.float32() for column in columns)
    kind = pa.float32() if narrow else pa.float64()
    values = [c.values if c.values.type == kind else c.values.cast(kind, safe=False) for c in columns]
    matrix = np.empty((rows, len(columns)), np.float32 if narrow else np.float64)
    batches = pa.table(values, numbered(len(values))).to_batches(max(256, 2**17 // len(values)))

    def fill(batch: pa.RecordBatch, stop: int) -> None:
        if batch.num_rows:
            matrix[stop - batch.num_rows : stop] = batch.to_tensor(null_to_nan=True).to_numpy()

    with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as pool:
        list(pool.map(fill, batches, accumulate(map(len, batches))))
    return matrix


def _vectors(column: TableColumn, upload: Upload) -> np.ndarray[Any, Any]:
    """A row without a vector is all NaN."""
    lists = column.values
    if isinstance(lists.type, pa.BaseExtensionType):
        lists = pa.chunked_array([chunk.storage for chunk in lists.chunks])
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    present = lengths > 0
    width = int(lengths[present.argmax()])
    if (odd := present & (lengths != width)).any():
        raise Invalid(
            f"in column {quoted(column.name)}, row {odd.argmax()} (counted from 0) has "
            f"{count(lengths[odd.argmax()], 'value')} and the rows before it have {width}; make them equally long",
            "ragged_rows",
        )
    upload.budget.shape(len(lists), width)
    values: np.ndarray[Any, Any] = pc.list_flatten(lists).to_numpy().reshape(int(present.sum()), width)
    if present.all():
        return values
    matrix = np.full((len(lists), width), np.nan)
    matrix[present] = values
    return matrix
