"""CSV, TSV and other text tables."""

import _csv
import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import IO

import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from mapledger.errors import Invalid
from mapledger.formats import cells
from mapledger.formats.layout import HEAD_ROWS, Layout, find_layout, is_blank, usual_width
from mapledger.formats.parsed import Mark, Table
from mapledger.formats.roles import needs_text
from mapledger.formats.trimming import MAX_NOTES, empty_in, trimmed
from mapledger.formats.upload import Upload
from mapledger.schemas.base import Finding
from mapledger.schemas.datasets import ReadOptions
from mapledger.wording import count, listing, quoted

DELIMITERS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}
MAX_LINE = 2**27
MAX_COMMENTS = 100_000

csv.field_size_limit(MAX_LINE)


def read(upload: Upload) -> Table:
    try:
        return _read(upload)
    except UnicodeError as error:
        raise Invalid(
            f"{upload.name} is not {upload.options.encoding} text; save it as UTF-8, or set encoding "
            "(Excel on Windows writes CSV in cp1252 and Unicode text in utf-16); "
            "if it is compressed or a workbook, give it that ending",
            "wrong_encoding",
            "encoding",
        ) from error


def _read(upload: Upload) -> Table:
    lines = _first_lines(upload)
    delimiter = DELIMITERS[upload.options.delimiter] if upload.options.delimiter else _find_delimiter(lines)
    reader = _reader(iter(lines), delimiter)
    head, ends = [], [0]
    for row in reader:
        head.append(row)
        ends.append(reader.line_num)
    layout = find_layout(head, upload.options)
    skip = ends[layout.start]
    rows = [row for row in head[layout.start :] if len(row) == len(layout.names)]
    mark, findings = _find_mark(rows, layout, delimiter, upload.options)
    columns = None
    # Arrow takes a quote after a space for text, and a run of spaces for empty fields.
    if not any(f'{delimiter} "' in line for line in lines):
        with suppress(pa.ArrowInvalid):
            read = partial(_read_regular, upload, delimiter, skip, mark, max(map(len, lines)))
            columns = read(layout)
            # As numbers, a row of NA looks like an empty one, but it has to keep its place.
            if columns and empty_in(columns).any():
                columns = read(replace(layout, numeric=[]))
    if columns is None:
        columns = _read_any(upload, delimiter, len(layout.names), skip)
    return trimmed(Table(layout.names, columns, typed=False, mark=mark, findings=layout.findings + findings))


def _open(upload: Upload) -> IO[str]:
    try:
        name = codecs.lookup(upload.options.encoding).name
        return upload.path.open(encoding="utf-8-sig" if name == "utf-8" else name, newline="")
    except LookupError as error:
        message = f"{quoted(upload.options.encoding)} is no encoding; use one such as utf-8, cp1252 or utf-16"
        raise Invalid(message, field="encoding") from error


def _first_lines(upload: Upload) -> list[str]:
    """Those that `skip_rows` names, and all but the last few of a leading comment, are made empty."""
    lines: list[str] = []
    with _open(upload) as file:
        skip, size = upload.options.skip_rows or 0, 0
        while len(lines) < skip + HEAD_ROWS and (size < 2**19 or len(lines) < skip + 12):
            if not (line := file.readline(MAX_LINE)):
                break
            if len(line) == MAX_LINE:
                raise Invalid(
                    f"line {len(lines) + 1} has over {MAX_LINE:,} characters, so this is no text table"
                )
            lines.append(line)
            size += len(line)
            in_comment = len(lines) == skip + 6 and all(
                text.startswith(("# ", "##")) for text in lines[skip:]
            )
            skip += in_comment and skip < MAX_COMMENTS
            if len(lines) <= skip or in_comment:
                place = min(skip, len(lines)) - 1
                size, lines[place] = size - len(lines[place]), "\n"
    return lines


def _reader(lines: Iterator[str], delimiter: str, *, strict: bool = False) -> _csv.Reader:
    if delimiter == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _find_delimiter(lines: list[str]) -> str:
    """The one that gives rows of equal length, and leaves the most digits in numbers."""
    if lines and (told := re.fullmatch(r"sep=(.)\s*", lines[0])):
        return told[1]

    def merit(delimiter: str) -> float:
        if not any(delimiter in line for line in lines[len(lines) // 2 :]):
            return 0
        rows = [row for row in _reader(iter(lines), delimiter) if not is_blank(row)]
        if not rows or (width := usual_width(rows)) == 1:
            return 0
        later = rows[len(rows) // 2 :][-20:]
        fields = [cell.strip() for row in later for cell in row[:50] if cell.strip()]
        numbers = list(filter(cells.is_quantity, fields))
        regular = sum(len(row) == width for row in later) / len(later)
        merit = regular**4 * (_digits(numbers) / max(_digits(fields), 1) + 0.01)
        if delimiter != " ":
            return merit
        # Labels have spaces in them too, and so has `1, 2, 3`.
        return 0.7 * merit if 2 * len(numbers) > len(fields) or '" ' in lines[-1] else 0

    merits = {delimiter: merit(delimiter) for delimiter in DELIMITERS.values()}
    best = max(merits, key=merits.__getitem__)
    if best == "," and "," not in lines[0] and all(cells.is_number(line.strip()) for line in lines[1:]):
        raise Invalid(
            f"{quoted(lines[-1].strip())} could be two fields or one number; set delimiter to comma or semicolon",
            "ambiguous_file",
            "delimiter",
        )
    return best if merits[best] else ","


def _digits(fields: list[str]) -> int:
    return sum(map("".join(fields).count, "0123456789"))


def _find_mark(
    rows: list[list[str]], layout: Layout, delimiter: str, options: ReadOptions
) -> tuple[Mark | None, list[Finding]]:
    """If no cell shows it, 1.234 is a fraction; but not below 987, which no program would write beside it."""
    columns = {layout.names[j]: [row[j].strip() for row in rows] for j in layout.numeric[:200]}
    for stop in (5, None):
        if mark := cells.decimal_mark(
            (cell for column in columns.values() for cell in column[:stop]), options
        ):
            return mark, []
    unclear = []
    for name, column in columns.items():
        if delimiter != "," and (
            pointed := [cell for cell in column if "." in cell and cells.is_number(cell)]
        ):
            if any(map(str.isdigit, column)):
                raise cells.ambiguous_mark(name, pointed[0])
            unclear.append(name)
    message = (
        f"The points in {listing(unclear)} were read as decimal. If they group thousands, set decimal=comma."
    )
    return None, [Finding(code="decimal_assumed", message=message)] if unclear and delimiter == ";" else []


def _read_regular(
    upload: Upload, delimiter: str, skip: int, mark: Mark | None, line_length: int, layout: Layout
) -> list[pa.ChunkedArray] | None:
    """Fast, for a file whose rows are all like its first. None or ArrowInvalid means that they are not."""
    types = dict.fromkeys(map(str, range(len(layout.names))), pa.string())
    as_text = needs_text(layout.names, upload.options)
    types.update((str(column), pa.float64()) for column in layout.numeric if column not in as_text)
    columns: list[pa.ChunkedArray] = arrow_csv.read_csv(
        pa.memory_map(str(upload.path)),
        arrow_csv.ReadOptions(
            column_names=list(types),
            skip_rows=skip,
            encoding=upload.options.encoding,
            block_size=min(max(2**22, 1000 * line_length), 2**28),
        ),
        arrow_csv.ParseOptions(delimiter=delimiter),
        arrow_csv.ConvertOptions(
            column_types=types,
            null_values=list(cells.missing_texts(upload.options)),
            decimal_point=mark or ".",
        ),
    ).columns
    texts = [column for column in columns if column.type == pa.string()]
    # A line break in a cell may be a quote that was never closed, which swallows rows.
    if any(pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py() for column in texts):
        return None
    return columns


def _read_any(upload: Upload, delimiter: str, width: int, skip: int) -> list[pa.ChunkedArray]:
    """Every cell as text, row by row, so that a fault has a line number."""
    parts: list[list[pa.Array]] = [[] for _ in range(width)]
    with _open(upload) as file:
        rows, total = _rows(islice(file, skip, None), delimiter, width, skip), 0
        while batch := list(islice(rows, max(100, 2**19 // width))):
            total += len(batch)
            upload.budget.shape(total, width)
            for part, values in zip(parts, zip(*batch, strict=True), strict=True):
                part.append(pa.array(values, pa.string()))
    return [pa.chunked_array(part, pa.string()) for part in parts]


def _rows(lines: Iterator[str], delimiter: str, width: int, skip: int) -> Iterator[list[str]]:
    """Lines of one field that end the file, below an empty one, are padded as a spreadsheet would pad them."""
    reader = _reader(lines, delimiter, strict=True)
    line, below_blank = skip + 1, False
    notes: dict[int, str] = {}
    try:
        for row in reader:
            if len(row) == width or (len(row) > width and is_blank(row[width:])):
                if notes:
                    raise _ragged(min(notes), 1, width, delimiter)
                below_blank = False
                yield row[:width]
            elif is_blank(row):
                below_blank = True
            elif len(row) == 1 and width > 2 and below_blank and len(notes) < MAX_NOTES:
                notes[line] = row[0]
            elif not (len(row) < width and row[0].startswith(("# ", "```"))):
                raise _ragged(line, len(row), width, delimiter)
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise Invalid(f"line {line} has a quote that is not closed where its field ends; mend it") from error
    if notes:
        yield from ([note, *[""] * (width - 1)] for note in ["", *notes.values()])


def _ragged(line: int, fields: int, width: int, delimiter: str) -> Invalid:
    return Invalid(
        f"line {line} has {count(fields, 'field')} where the table has {width}; mend or remove that line, "
        f"set skip_rows if the table starts there, or set delimiter if the fields are not separated by {delimiter!r}",
        "ragged_rows",
        details={"line": line},
    )
