"""Tells the user what was guessed about the numeric columns of a table."""

from typing import Literal

from mapledger.formats import cells, roles
from mapledger.formats.annotations import is_numeric
from mapledger.formats.columns import Fate, TableColumn
from mapledger.schemas.base import Finding
from mapledger.wording import listing


def voice(columns: list[TableColumn], fates: dict[str, Fate]) -> list[Finding]:
    """A feature in doubt also gets the doubt as its reason in `fates`."""
    guessed = [column for column in columns if not fates[column.name][1].startswith(("named", "not named"))]
    doubts = _possible_codes([column for column in guessed if fates[column.name] == ("feature", "numbers")])
    fates |= {name: ("feature", f"numbers, but {why}") for name, why in doubts.items()}
    labels = [column for column in guessed if fates[column.name][0] in ("annotation", "id")]
    return [
        *_about(
            list(doubts),
            "possible_codes",
            "warning",
            "Embedded as measurements, but they may be codes or ids: {}. If so, name them in annotations.",
        ),
        *_about(
            [column.name for column in labels if is_numeric(column.values.type) and not column.is_index],
            "numbers_not_embedded",
            "note",
            "Numbers that were kept as labels and not embedded: {}. To embed them, name them in features.",
        ),
        *_about(
            [column.name for column in labels if cells.resembles_numbers(column.values)],
            "numbers_as_text",
            "warning",
            "Not embedded, because they are text, though they look like numbers: {}. "
            "To embed them, save them as plain numbers.",
        ),
        *_about(
            [column.name for column in columns if column.has_unit and fates[column.name][0] == "feature"],
            "units_removed",
            "note",
            "Read as the numbers that are written, without the unit or sign in each cell: {}.",
        ),
    ]


def _possible_codes(features: list[TableColumn]) -> dict[str, str]:
    outer = roles.edges(features)
    whole = [column for column in outer if column.is_whole]
    doubts = {column.name: why for column in whole if (why := roles.doubt(column.numbers))}
    # Among many small counts, one more is nothing odd.
    return doubts if len(doubts) <= max(5, len(outer) // 4) or 2 * len(whole) <= len(outer) else {}


def _about(names: list[str], code: str, severity: Literal["note", "warning"], message: str) -> list[Finding]:
    if not names:
        return []
    message = message.format(listing(names))
    return [Finding(code=code, severity=severity, message=message, details={"columns": [*names[:100]]})]
