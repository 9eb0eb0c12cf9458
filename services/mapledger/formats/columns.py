"""A table's columns, with their text read as the numbers, flags, dates or vectors that it spells."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from mapledger.formats import cells, roles
from mapledger.formats.annotations import as_text, is_numeric, is_vector
from mapledger.formats.parsed import Table, clean_names
from mapledger.schemas.datasets import ReadOptions, Role

Fate = tuple[Role, str]


@dataclass(eq=False)
class TableColumn:
    name: str
    values: pa.ChunkedArray
    text: pa.ChunkedArray | None = None
    """The cells as they were spelled, if the file gave no type."""
    stray: int | None = None
    """The first row with text, in a column of mostly numbers."""
    is_index: bool = False
    has_unit: bool = False

    @cached_property
    def numbers(self) -> np.ndarray[Any, Any]:
        numbers: np.ndarray[Any, Any] = self.values.cast(pa.float64(), safe=False).to_numpy()
        return numbers

    @cached_property
    def is_whole(self) -> bool:
        if not is_numeric(self.values.type):
            return False
        head = self.values[:64].cast(pa.float64(), safe=False).to_numpy()
        return roles.is_whole(head) and roles.is_whole(self.numbers)

    @cached_property
    def holds_vectors(self) -> bool:
        """Lists of whole numbers that differ in length are tokens or tags."""
        kind = self.values.type
        if not is_vector(kind):
            return False
        if isinstance(kind, pa.BaseExtensionType) or not pa.types.is_integer(kind.value_type):
            return True
        return bool(pc.count_distinct(pc.list_value_length(self.values)).as_py() == 1)

    @cached_property
    def spelled(self) -> pa.ChunkedArray:
        return as_text(self.values) if self.text is None else pc.utf8_trim_whitespace(self.text)

    @property
    def label(self) -> pa.ChunkedArray:
        """Text where reading it as a number would change it, as with 007 or an id of 20 digits."""
        if self.text is None or not is_numeric(self.values.type):
            return self.values
        changed = (
            self.stray is not None
            or self.has_unit
            or pc.any(pc.match_substring_regex(self.spelled, r"^(0\d+|\d{16,})$")).as_py()
        )
        return cells.without(self.text, ["", "NA"]) if changed else self.values

    def repeats_labels(self) -> bool:
        return not is_numeric(self.values.type) and 2 * pc.count_distinct(self.spelled).as_py() <= len(
            self.values
        )

    def names_rows(self) -> bool:
        is_text = pa.types.is_string(self.values.type) or pa.types.is_dictionary(self.values.type)
        if not (is_text or self.is_whole) or (self.values.null_count and self.stray is None):
            return False
        return bool(pc.count_distinct(self.spelled).as_py() == len(self.values) > 1)


def interpret(table: Table, options: ReadOptions) -> list[TableColumn]:
    names = clean_names(table.names)
    columns = [TableColumn(name, values) for name, values in zip(names, table.columns, strict=True)]
    for place, (column, raw) in enumerate(zip(columns, table.names, strict=True)):
        # Each round through pandas adds one more "Unnamed: 0".
        column.is_index = place == table.index or (roles.is_index_name(raw) and (place == 0 or bool(raw)))
        if pa.types.is_large_string(column.values.type) or pa.types.is_string_view(column.values.type):
            column.values = column.values.cast(pa.string())
    if table.typed:
        return columns
    loose = [column for column in columns if column.values.type == pa.string()]
    for column in loose:
        column.text, column.values = column.values, cells.without_unit(column.values, options)
        column.has_unit = column.values is not column.text
    mark = cells.settle_mark({column.name: column.values for column in loose}, table.mark, options)
    for column in loose:
        values, is_text = cells.numbers(column.values, mark, options)
        strays = pc.sum(is_text).as_py()
        if strays and strays >= len(values) - values.null_count:
            column.values = cells.other_kind(cells.labels(column.text, options))
        else:
            column.values, column.stray = values, pc.index(is_text, True).as_py() if strays else None
    return columns
