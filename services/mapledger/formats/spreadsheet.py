"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from mapledger.formats.cells import is_number
from mapledger.formats.layout import HEAD_ROWS, find_layout
from mapledger.formats.parsed import Table, choose, text_column
from mapledger.formats.trimming import trimmed
from mapledger.formats.upload import Upload


def read(upload: Upload) -> Table:
    if zipfile.is_zipfile(upload.path):
        with zipfile.ZipFile(upload.path) as archive:
            upload.budget.expand(sum(member.file_size for member in archive.infolist()))
    with upload.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        names, get_sheet = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=False)
        if upload.options.sheet is None and len(names) > 1:
            shown = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            ]
            names = [name for name in shown if _holds_data(get_sheet(name))] or shown
        sheet = get_sheet(choose(upload.options.sheet, names, "sheet", "sheet"))
        upload.budget.shape(sheet.height, sheet.width)
        rows = sheet.to_python(skip_empty_area=False)
    left = sheet.start[1] if sheet.start else 0
    head = rows[: (upload.options.skip_rows or 0) + HEAD_ROWS]
    layout = find_layout([list(map(_text, row[left:])) for row in head], upload.options)
    body = rows[layout.start :]
    columns = [_column([row[left + j] for row in body]) for j in range(len(layout.names))]
    return trimmed(Table(layout.names, columns, typed=False, findings=layout.findings))


def _holds_data(sheet: Any) -> bool:
    """Rather than notes."""
    return sum(any(is_number(_text(cell)) for cell in row) for row in sheet.to_python(nrows=HEAD_ROWS)) >= 5


def _column(cells: Sequence[Any]) -> pa.ChunkedArray:
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return pa.chunked_array(
            [pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())]
        )
    return text_column(list(map(_text, cells)))


def _text(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
