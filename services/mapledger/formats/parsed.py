"""What a reader returns: a table whose columns have no roles yet, or a matrix with its labels."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from mapledger.errors import Invalid
from mapledger.schemas.base import Finding
from mapledger.schemas.datasets import Column
from mapledger.schemas.preprocess import PresetName
from mapledger.wording import listing, quoted

Mark = Literal[".", ","]


@dataclass(frozen=True)
class Table:
    names: list[str]
    """As in the file: maybe empty, maybe repeated."""
    columns: list[pa.ChunkedArray]
    typed: bool = True
    """False if the file does not say which cells are text, so that text may still spell numbers."""
    index: int | None = None
    """The column that the file marks as naming the rows."""
    mark: Mark | None = None
    """The decimal mark that the columns which are numbers already had."""
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Parsed:
    matrix: Any
    """Dense or sparse, of any real type."""
    feature_names: list[str]
    ids: pa.ChunkedArray | None = None
    keyed: bool = True
    """False if the ids only count the rows, so that they cannot match rows in another file."""
    annotations: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    columns: list[Column] = field(default_factory=list)
    """The fate of every column that is not simply a feature."""
    findings: list[Finding] = field(default_factory=list)
    one_unit: bool = False
    """The file shows that all features are of one kind, such as the entries of a vector."""
    preset: PresetName | None = None
    cofactor: float = 5


def from_array(matrix: Any) -> Parsed:
    if matrix.dtype.kind not in "biuf":
        raise Invalid(f"the array holds {matrix.dtype}, not real numbers; save it as floats or integers")
    if matrix.ndim != 2:
        raise Invalid(
            f"the array has shape {matrix.shape}, not rows × columns; reshape it, as with x.reshape(len(x), -1)"
        )
    return Parsed(matrix, numbered(matrix.shape[1]))


def numbered(length: int) -> list[str]:
    return list(map(str, range(length)))


def text_column(values: Iterable[Any]) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(values, pa.string())])


def clean_names(names: Iterable[object]) -> list[str]:
    """Distinct names that a request can spell. An empty one becomes its position; a repeat gets `.1`, `.2`, …"""
    repeats: dict[str, int] = {}
    for position, raw in enumerate(names):
        name = stem = _clean(str(raw))[:290] or str(position)
        while name in repeats:
            repeats[stem] += 1
            name = f"{stem}.{repeats[stem]}"
        repeats[name] = 0
    return list(repeats)


def _clean(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("\0", "").split())


def select(wanted: Sequence[str] | None, names: Sequence[str], option: str | None = None) -> list[str]:
    """The names that an option means. With `option`, an entry that matches none is refused in its name."""
    if not wanted:
        return []
    places = {name: place for place, name in enumerate(names)}
    chosen: list[str] = []
    for entry in map(_clean, wanted):
        first, _, last = entry.partition(":")
        if entry in places:
            found: Sequence[str] = [entry]
        elif first in places and last in places:
            found = names[places[first] : places[last] + 1]
        else:
            pattern = re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", entry)), re.IGNORECASE)
            found = [name for name in names if pattern.match(name)]
        if option and not found:
            raise unknown_column(entry, names, option)
        chosen += found
    return list(dict.fromkeys(chosen))


def unknown_column(name: str, names: Sequence[str], option: str) -> Invalid:
    message = f"{option} names {quoted(name)}, and there is no such column; there are {listing(names)}"
    return Invalid(message, "unknown_column", option)


def choose(wanted: str | None, names: Sequence[str], option: str, noun: str) -> str:
    """One of a file's parts: the one that the option names, or the only one."""
    if wanted is not None and wanted in names:
        return wanted
    if not names:
        raise Invalid(f"the file holds no {noun}")
    if wanted is not None:
        raise Invalid(
            f"the file has no {noun} {quoted(wanted)}; set {option} to one of {listing(names)}", field=option
        )
    if len(names) > 1:
        raise Invalid(
            f"the file holds more than one {noun}; set {option} to one of {listing(names)}",
            "ambiguous_file",
            option,
            {"choices": list(names[:100])},
        )
    return names[0]


def are_barcodes(names: Sequence[str]) -> bool:
    return len(names) > 1 and all(re.search("[ACGT]{12}", name) for name in names[:50])


def are_counts(values: np.ndarray[Any, Any]) -> bool:
    head = values[: 10**6] if values.ndim == 1 else values[: 1 + 10**6 // values.shape[1]]
    return bool(head.size and np.all((head >= 0) & (head == np.floor(head)) | np.isnan(head)))
