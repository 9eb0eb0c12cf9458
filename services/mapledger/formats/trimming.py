"""The rows of a text table or a sheet that are no data: empty ones, notes below the table, and a total."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from mapledger.formats import cells
from mapledger.formats.parsed import Table
from mapledger.schemas.base import Finding
from mapledger.wording import count

MAX_NOTES = 30
_TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum|mean|average|summe|gesamt")


def trimmed(table: Table) -> Table:
    return _without_total(_without_blank_rows(table))


def _without_blank_rows(table: Table) -> Table:
    blank = empty_in(table.columns)
    if not blank.any():
        return table
    end = int(np.flatnonzero(blank)[-1])
    if 0 < (notes := len(blank) - 1 - end) <= MAX_NOTES and _are_notes([c[end + 1 :] for c in table.columns]):
        blank[end:] = True
        table = _noted(table, "skipped_lines", f"Left out as notes: the last {count(notes, 'line')}.")
    if inner := int(np.trim_zeros(~blank).size - np.count_nonzero(~blank)):
        message = f"Left out, and not counted among the rows: {count(inner, 'empty row')} inside the table."
        table = _noted(table, "empty_rows", message)
    return replace(table, columns=[column.filter(~blank) for column in table.columns])


def empty_in(columns: list[pa.ChunkedArray]) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
    """Which rows have nothing in any of these columns."""
    blank = np.ones(len(columns[0]), bool)
    for column in sorted(columns, key=lambda column: column.type == pa.string()):
        blank &= pc.is_null(cells.without(column, [""]) if column.type == pa.string() else column).to_numpy()
        if not blank.any():
            break
    return blank


def _are_notes(columns: list[pa.ChunkedArray]) -> bool:
    """Text in the first column, and nothing beside it."""
    first, *others = columns
    return len(others) > 1 and first.type == pa.string() and bool(empty_in(others).all())


def _without_total(table: Table) -> Table:
    for column in table.columns[:20]:
        last = column[-1].as_py() if column.type == pa.string() and len(column) > 2 else None
        if not (last and _TOTAL.fullmatch(last.strip()) and pc.sum(pc.equal(column, last)).as_py() == 1):
            continue
        # In a table of word vectors, `sum` is one more word.
        if not last.islower() or all(map(_ends_in_summary, table.columns[:20])):
            table = _noted(
                table, "total_row", "The last row is labelled as a total or a mean, and was left out."
            )
            return replace(table, columns=[column[:-1] for column in table.columns])
    return table


def _ends_in_summary(column: pa.ChunkedArray) -> bool:
    if column.type != pa.float64() or (last := column[-1].as_py()) is None:
        return True
    summaries = [summary(column[:-1]).as_py() or 0 for summary in (pc.sum, pc.mean)]
    return bool(np.isclose(last, summaries, rtol=0.02, atol=0.005).any())


def _noted(table: Table, code: str, message: str) -> Table:
    return replace(table, findings=[*table.findings, Finding(code=code, message=message, severity="note")])
