"""Where the table lies among the first rows of a text file or a sheet: below which titles, under which header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from mapledger.errors import Invalid
from mapledger.formats.cells import is_number, missing_texts
from mapledger.formats.parsed import numbered
from mapledger.schemas.base import Finding
from mapledger.schemas.datasets import ReadOptions
from mapledger.wording import count

Row = Sequence[str]
HEAD_ROWS = 200


@dataclass(frozen=True)
class Layout:
    names: list[str]
    start: int
    """The first row of data."""
    numeric: list[int]
    """The columns that hold mostly numbers."""
    findings: list[Finding]


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def usual_width(rows: Sequence[Row]) -> int:
    """Of the later rows, which are past any title."""
    return Counter(len(row) for row in reversed(rows[len(rows) // 2 :])).most_common(1)[0][0]


def find_layout(head: Sequence[Row], options: ReadOptions) -> Layout:
    places = [place for place in range(options.skip_rows or 0, len(head)) if not is_blank(head[place])]
    if not places:
        raise Invalid("the table has no rows; export it again", "empty_file")
    rows = [[cell.strip() for cell in head[place]] for place in places]
    grid = _Grid(rows, missing_texts(options))
    if options.skip_rows is None:
        top, has_header = grid.find_top()
    else:
        top, has_header = 0, grid.is_header(0)
    findings = []
    if options.header is None and grid.numeric and not (has_header and grid.is_named(top)):
        findings.append(_numeric_first_row(has_header))
    has_header = has_header if options.header is None else options.header
    start = top + has_header
    while has_header and start < min(top + 3, len(rows) - 1) and grid.is_units(start):
        start += 1
    skipped = [places[row] + 1 for row in range(start) if not (has_header and row == top)]
    if skipped:
        message = (
            f"Left out as titles, notes or units: {count(len(skipped), 'line')} of the first {skipped[-1]}. "
            "If that is wrong, set skip_rows."
        )
        findings.append(
            Finding(code="skipped_lines", message=message, severity="note", details={"lines": [*skipped]})
        )
    names = grid.names(top) if has_header else numbered(grid.width)
    return Layout(names, places[start] if start < len(rows) else len(head), grid.numeric, findings)


def _numeric_first_row(has_header: bool) -> Finding:
    if has_header:
        message = "The first row was taken for column names, though it holds numbers. If it is data, set header=false."
    else:
        message = (
            "The first row holds numbers, so it was taken for data. If it names the columns, set header=true."
        )
    return Finding(code="numeric_header" if has_header else "no_header", message=message, severity="note")


class _Grid:
    """Rows that are not blank. The later half of them shows what a row of data looks like."""

    def __init__(self, rows: list[list[str]], missing: frozenset[str]) -> None:
        self.rows, self.missing, self.width = rows, missing, usual_width(rows)
        self.body = [row for row in rows[len(rows) // 2 :] if len(row) == self.width][-30:]
        self.numeric = [
            column
            for column, cells in enumerate(zip(*self.body, strict=True))
            if 2 * sum(map(is_number, cells)) > sum(cell not in missing for cell in cells)
        ]

    def cells(self, row: int) -> list[str]:
        """Those in numeric columns that hold something."""
        cells = self.names(row) if self.fits(row) else self.rows[row]
        return [cells[j] for j in self.numeric if j < len(cells) and cells[j] not in self.missing]

    def words(self, row: int) -> int:
        return sum(not is_number(cell) for cell in self.cells(row))

    def is_named(self, row: int) -> bool:
        return self.words(row) == len(self.cells(row))

    def fits(self, row: int) -> bool:
        return len(self.names(row)) == self.width

    def is_full(self, row: int) -> bool:
        """Not a title or a `key, value` line, which spreadsheets pad to the table's width."""
        usual = sorted(sum(map(bool, cells)) for cells in self.body)[len(self.body) // 4]
        filled = sum(map(bool, self.rows[row]))
        if self.width == 2 and re.fullmatch(r"\S+|\t.+", "\t".join(self.rows[row])):
            return True  # As R and pandas head one column beside its row names.
        return self.fits(row) and (filled >= usual or 2 * filled > self.width + 1)

    def is_wordy(self, row: int) -> bool:
        return self.fits(row) and 2 * self.words(row) > len(self.numeric)

    def is_units(self, row: int) -> bool:
        """Or a rule of dashes, or the line that pandas gives to the index's name below a header of several rows."""
        cells = self.rows[row]
        if not any(cell.strip("-–—=:") for cell in cells):
            return True
        if row > 1 and not self.rows[row - 1][0] and not any(cells[1:]):
            return True
        return len(self.numeric) > 1 and self.words(row) > 0 and self.is_named(row)

    def find_top(self) -> tuple[int, bool]:
        """The first row of the table, and whether it is a header."""
        everything = range(len(self.rows))
        first_full = next(filter(self.is_full, everything), 0)
        # In a narrow table, `key, value` lines above the header look just like rows.
        reach = first_full + (8 if self.width <= 2 else 1) if self.numeric else 0
        for row in everything:
            if row >= reach and not self.rows[row - 1][0].startswith("#"):
                break
            if self.is_wordy(row) and (row <= first_full or not self._is_like_body(first_full)):
                run = takewhile(self.is_wordy, everything[row : row + 8])
                return max(run, key=self._fitness), True
        return first_full, self.is_header(first_full)

    def _is_like_body(self, row: int) -> bool:
        numbers = [j for j, cell in enumerate(self.rows[row]) if is_number(cell)]
        return numbers == self.numeric == list(range(self.width))

    def _fitness(self, row: int) -> tuple[int, int]:
        """As a header. Group names above it and units below it repeat themselves; `key, value` lines come first."""
        cells = set(self.rows[row]) - {""}
        is_units = all(re.fullmatch(r"[(\[].*[)\]]|.{1,2}|\S+/\S+", cell) for cell in cells)
        return len(cells), -row if is_units or self.width > 2 else row

    def is_header(self, row: int) -> bool:
        cells = self.rows[row]
        if not self.numeric or len(cells) == self.width - 1:
            return True
        if self.words(row):
            return not self._has_spoiled_cell(row)
        has_corner = not cells[0] and len(set(cells)) == self.width > 1 and not self._is_measured(0)
        return (
            has_corner and len({other[0] for other in self.rows}) == len(self.rows)
        ) or self._counts_upwards(row)

    def _has_spoiled_cell(self, row: int) -> bool:
        """A word among fractions in no order is a fault in the data, and does not make a header."""
        numbers = list(filter(is_number, self.cells(row)))
        fractions = sum("." in cell or "," in cell for cell in numbers)
        return fractions > self.words(row) and min(_steps(["0", *numbers]), default=0) < 0

    def _is_measured(self, column: int) -> bool:
        return any(re.fullmatch(r"-?\d*[.,]\d+.*", cells[column]) for cells in self.body)

    def _counts_upwards(self, row: int) -> bool:
        """As pandas' default names, years and wavelengths do, and as the rows of data do not."""
        cells = self.cells(row)
        if len(cells) < len(self.numeric):
            return False
        is_default = cells == numbered(len(cells)) and (len(cells) > 1 or self.width == 1)
        if is_default and any(map(self._is_measured, self.numeric)):
            return True
        if [other[0] for other in self.rows[row : row + self.width]] == self.rows[row][
            : len(self.rows) - row
        ]:
            return False  # It mirrors the first column, as in a matrix of distances.
        if is_default and len(cells) > 2 and self.rows.count(self.rows[row]) == 1:
            return True
        steps = _steps(cells)
        if any(
            _is_monotone(_steps(self.cells(other))) for other in range(row + 1, min(row + 4, len(self.rows)))
        ):
            return False
        return _is_monotone(steps) and (len(steps) >= 9 or (len(steps) >= 3 and len(set(steps)) == 1))

    def names(self, row: int) -> list[str]:
        names = list(self.rows[row])
        if names[0] == "#" and len(names) == self.width + 1:
            del names[0]
        names[0] = names[0].removeprefix("# ")  # As numpy.savetxt writes a header.
        while len(names) > self.width and not names[-1]:
            names.pop()
        if len(names) == self.width - 1:
            # R's write.table leaves out the name of the row names, unless it is the data that ends in a separator.
            return ["", *names] if any(cells[-1] for cells in self.body) else [*names, ""]
        return names


def _steps(cells: Row) -> list[float]:
    try:
        return [b - a for a, b in pairwise(float(cell.replace(",", ".")) for cell in cells)]
    except ValueError:
        return []


def _is_monotone(steps: list[float]) -> bool:
    return bool(steps) and (min(steps) > 0 or max(steps) < 0)
