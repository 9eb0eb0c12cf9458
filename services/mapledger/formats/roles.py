"""What a column is for, as far as its name and its values tell."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from mapledger.formats.parsed import clean_names, select
from mapledger.schemas.datasets import ReadOptions

WIDE, EDGE = 300, 20

_INDEX = re.compile(r"|unnamed: ?0(\.\d+)?|\.\.\.1|row\.?names?|_index", re.IGNORECASE)
_ID_ENDINGS = {"id", "ids", "idx", "uid", "uuid", "barcode", "no", "nr", "#"}
_THINGS = (
    "row|sample|subject|patient|participant|individual|specimen|record|case|cell|event|obs|observation|"
    "item|serial"
)
_ID_NAME = re.compile(rf"(({_THINGS}) ?(id|number|num|index|name|key)?|index|level 0|name|key)")
_CLASS_WORDS = (
    "class classes label labels target cluster clusters group batch site type celltype category species digit "
    "donor plate well condition treatment leiden louvain outcome diagnosis sex gender fold split replicate rep "
    "cohort code zip zipcode population chromosome chr lane run"
)
_CLASS_ENDINGS = set(_CLASS_WORDS.split())
_TIME_NAME = re.compile(r"time( (s|ms|sec))?|year|(.* )?(date|datetime|timestamp)( .*)?")


def edges[T](columns: list[T]) -> list[T]:
    """The columns to judge. Deep in a wide table, a name such as `class` is likely a word or a gene."""
    return columns if len(columns) <= WIDE else columns[:EDGE] + columns[-EDGE:]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_index_name(name: str) -> bool:
    """What pandas and R call a column of row names."""
    return bool(_INDEX.fullmatch(name.strip()))


def is_id_name(name: str) -> bool:
    words = _words(name)
    return bool(words) and (
        words[-1] in _ID_ENDINGS or words[0] == "id" or bool(_ID_NAME.fullmatch(" ".join(words)))
    )


def is_class_name(name: str) -> bool:
    words = _words(name)
    return bool(words) and (
        words[-1] in _CLASS_ENDINGS or words[0] in ("class", "label", "leiden", "louvain")
    )


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(" ".join(_words(name))))


def needs_text(header: Sequence[str], options: ReadOptions) -> set[int]:
    """The columns in which the spelling may matter, as in the id 007."""
    names = clean_names(header)
    asked = set(select([*(options.annotations or []), *filter(None, [options.id_column])], names))
    asked.update(name for name in edges(names) if is_id_name(name) or is_class_name(name))
    if is_index_name(header[0]):
        asked.add(names[0])
    return {place for place, name in enumerate(names) if name in asked}


def is_whole(values: np.ndarray[Any, Any]) -> bool:
    """Missing values apart."""
    return all(np.all((part == np.floor(part)) | np.isnan(part)) for part in (values[:64], values))


def counts_rows(values: np.ndarray[Any, Any]) -> bool:
    """Whether these are consecutive whole numbers, in an order that chance would not give."""
    if len(values) < 5 or not is_whole(values) or values.max() - values.min() != len(values) - 1:
        return False
    return bool(np.all(np.diff(values if len(values) < 20 else np.sort(values)) == 1))


def are_dates(values: np.ndarray[Any, Any]) -> bool:
    """Whether these whole numbers all read as YYYYMMDD."""
    for part in (values[:64], values):
        year, month_day = np.divmod(part[~np.isnan(part)], 10_000)
        month, day = np.divmod(month_day, 100)
        if not np.all(
            (year >= 1900) & (year < 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
        ):
            return False
    return True


def doubt(values: np.ndarray[Any, Any]) -> str | None:
    """Why whole numbers may be no measurement."""
    present = values[~np.isnan(values)]
    if len(present) < 10:
        return None
    if np.all(np.diff(present) > 0):
        return "whole numbers that only rise, as an id or a time does"
    levels = len(np.unique(present))
    if 2 <= levels <= min(30, len(present) // 4):
        return f"only {levels} different whole numbers, as a class code has"
    if levels == len(present) >= 50 and present.min() >= 10_000:
        return "large whole numbers that never repeat, as an id has"
    return None
