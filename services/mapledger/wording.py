"""Phrases that messages share."""

from collections.abc import Sequence

from mapledger.schemas.datasets import Cell, Cells, Rows

METHOD_NAMES = {"tsne": "t-SNE", "umap": "UMAP", "pca": "PCA"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quoted(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= 60 else shown[:59] + "…")


def listing(names: Sequence[object], total: int | None = None) -> str:
    """The first few names. `total` is how many there are, if more than were passed."""
    return _first([quoted(name) for name in names[:10]], total or len(names)) or "none"


def these_rows(rows: Rows) -> str:
    numbers = _first([str(row) for row in rows.first], rows.count)
    return f"{'row' if rows.count == 1 else 'rows'} {numbers} (counted from 0)"


def these_cells(cells: Cell) -> str:
    first = f"row {cells.row} (counted from 0), column {quoted(cells.column)}"
    more = cells.count - 1 if isinstance(cells, Cells) else 0
    return f"{first}, and in {count(more, 'more cell')}" if more else first


def _first(shown: list[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")
