"""From the text in a table's cells to numbers, flags, dates, vectors and missing values."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

import pyarrow as pa
from pyarrow import compute as pc

from mapledger.errors import Invalid
from mapledger.formats.parsed import Mark
from mapledger.schemas.datasets import ReadOptions
from mapledger.wording import quoted

_NO_NUMBER = (
    "NA N/A n/a na NaN nan NAN -nan <NA> NULL null None none - – — . ? #N/A #DIV/0! #VALUE! #NUM! #REF!"
)
_NO_LABEL = ("NA", "#N/A", "NaN", "nan", "<NA>")
"""Fewer than for numbers, since `None` and `-` are fine names for a group."""
_SPACES = " '’\u00a0\u202f"


def _pattern(mark: str, groups: str) -> str:
    plain = rf"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[-+]?[0-9]+)?"
    thousands = "|".join(f"(?:[{group}][0-9]{{3}})+" for group in (groups, _SPACES))
    digits = rf"(?:{plain}|[1-9][0-9]{{0,2}}(?:{thousands})(?:[{mark}][0-9]+)?)"
    # Accountants write −5 as (5) or 5-.
    return rf"(?i)^(?:[-+−]?(?:{digits}|inf|infinity|nan)|\({digits}\)|{digits}-)$"


_PATTERNS: dict[Mark, str] = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_WITH_POINT, _WITH_COMMA = (re.compile(pattern).match for pattern in _PATTERNS.values())
_SIGN = "[$€£¥%]"
_UNIT = re.compile(
    rf"[-(]?({_SIGN})\s?[-(]?[\d.,\s]*\d\)?|[-+−(]?[\d.,\s]*\d(\s?{_SIGN}|\s[^\d\s,.)]{{1,8}}?)\)?"
)
_NEARLY = re.compile(
    rf"(?:[<>≤≥~]|{_SIGN}) ?-?[\d.,]+|-?[\d.,]*\d ?{_SIGN}|-?\d+[.,]\d+(?: ?[^\W\d]{{1,4}}|D[-+]\d+)?"
)
MAX_DOSES = 12
"""A column with a unit and no more different values than this holds labels, such as `5 mM` and `24 h`."""


def is_number(cell: str) -> bool:
    return bool(_WITH_POINT(cell) or _WITH_COMMA(cell))


def is_quantity(cell: str) -> bool:
    return is_number(cell) or bool(_UNIT.fullmatch(cell))


def missing_texts(options: ReadOptions) -> frozenset[str]:
    return frozenset(["", *_NO_NUMBER.split(), *(options.missing or ())])


def decimal_mark(cells: Iterable[str], options: ReadOptions) -> Mark | None:
    """None if no cell shows it."""
    if options.decimal:
        return "." if options.decimal == "point" else ","
    votes = 0
    for cell in cells:
        if "," in cell or "." in cell:
            votes += bool(_WITH_POINT(cell)) - bool(_WITH_COMMA(cell))
    return None if not votes else "." if votes > 0 else ","


def _comma_numbers(column: pa.ChunkedArray) -> list[str]:
    """The first cells that are numbers with a comma in them."""
    cells = column.filter(pc.match_substring(column, ","))[:200].to_pylist()
    return list(filter(is_number, map(str.strip, cells)))


def settle_mark(columns: dict[str, pa.ChunkedArray], known: Mark | None, options: ReadOptions) -> Mark:
    """The mark of a table's text columns. Refuses a table in which 1,234 could be either."""
    with_comma = {name: found for name, column in columns.items() if (found := _comma_numbers(column))}
    if not with_comma:
        return decimal_mark([], options) or known or "."
    heads = (cell.strip() for column in columns.values() for cell in column[:200].drop_null().to_pylist())
    if mark := decimal_mark(chain(heads, *with_comma.values()), options) or known:
        return mark
    name, (cell, *_) = next(iter(with_comma.items()))
    raise ambiguous_mark(name, cell)


def ambiguous_mark(column: str, cell: str) -> Invalid:
    return Invalid(
        f"in column {quoted(column)}, {quoted(cell)} could have a decimal mark or a thousands separator; "
        "set decimal to comma or point",
        "ambiguous_file",
        "decimal",
    )


def without(column: pa.ChunkedArray, texts: Iterable[str]) -> pa.ChunkedArray:
    """Trimmed, and null where the cell is one of `texts`."""
    trimmed = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(trimmed, pa.array(list(texts), pa.string())), None, trimmed)


def without_unit(column: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    """Without the unit, currency or percent sign that follows or leads the number in every cell; else as it is."""
    missing = missing_texts(options)
    first = next(
        (cell.strip() for cell in column[:200].to_pylist() if cell and cell.strip() not in missing), ""
    )
    if not (found := _UNIT.fullmatch(first)):
        return column
    unit, cells = found[1] or found[2], without(column, missing)
    bare = pc.utf8_trim_whitespace(pc.replace_substring(cells, unit, ""))
    fits = pc.and_(
        pc.match_substring(cells, unit), pc.match_substring_regex(bare, "|".join(_PATTERNS.values()))
    )
    varied = pc.count_distinct(bare).as_py() > min(MAX_DOSES, len(column) // 2)
    return bare if varied and pc.all(fits).as_py() else column


def resembles_numbers(column: pa.ChunkedArray) -> bool:
    """Text such as `<0.5`, `1.5 mM` or `1.5D+00`, or numbers that a typed file stores as text."""
    head = column.drop_null()[:20].to_pylist() if column.type == pa.string() else []
    return (
        bool(head)
        and all(_NEARLY.fullmatch(cell) or is_number(cell) for cell in head)
        and any(map(_NEARLY.fullmatch, head))
    )


def labels(column: pa.ChunkedArray, options: ReadOptions) -> pa.ChunkedArray:
    return without(column, ["", *(options.missing or _NO_LABEL)])


def numbers(
    column: pa.ChunkedArray, mark: Mark, options: ReadOptions
) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """The cells as float64, and which of them are text: neither a number nor missing."""
    cells = without(column, missing_texts(options))
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()), pa.chunked_array([pa.repeat(False, len(cells))])
    is_text = pc.invert(pc.match_substring_regex(cells, _PATTERNS[mark])).fill_null(False)
    digits = pc.replace_substring_regex(
        pc.if_else(is_text, None, cells), f"[{_SPACES}{'.,'.replace(mark, '')}]", ""
    )
    if pc.any(pc.match_substring_regex(digits, "[-)]$")).as_py():
        digits = pc.replace_substring_regex(digits, r"^\(?(.*)[-)]$", r"-\1")
    return pc.replace_substring(pc.replace_substring(digits, mark, "."), "−", "-").cast(pa.float64()), is_text


def other_kind(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of text that is no numbers: as flags, ISO dates or vectors if every cell is one, else as it is."""
    first = text.drop_null()[0].as_py() if text.null_count < len(text) else ""
    with suppress(pa.ArrowInvalid):
        if first.lower() in ("true", "false"):
            return text.cast(pa.bool_())
        if re.match(r"\d{4}-\d\d-\d\d", first):
            zone = "UTC" if re.search(r":\d\d(\.\d+)?(Z|[-+][\d:]+)$", first) else None
            return text.cast(pa.timestamp("us", zone))
        if re.match(r"\[\s*[-+]?[\d.]", first):
            entries = pc.utf8_split_whitespace(pc.utf8_trim(pc.replace_substring(text, ",", " "), "[] \r\n"))
            return entries.cast(pa.list_(pa.float64()))
    return text
