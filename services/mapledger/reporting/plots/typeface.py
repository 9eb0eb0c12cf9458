"""Fonts that come with the install, so that text looks the same on every machine."""

import re
import unicodedata
from functools import cache
from importlib.resources import files
from pathlib import Path

import matplotlib
from matplotlib.font_manager import FontEntry, fontManager, get_font
from matplotlib.ft2font import LoadFlags

FAMILIES = ["DejaVu Sans", "Noto Sans CJK JP", "sans-serif"]
TIE = "\N{NO-BREAK SPACE}"

_BUNDLED = Path(matplotlib.get_data_path(), "fonts", "ttf")
_LATIN = {False: str(_BUNDLED / "DejaVuSans.ttf"), True: str(_BUNDLED / "DejaVuSans-Bold.ttf")}
CJK = str(files("noto_cjk_sans_jp_regular") / "NotoSansCJKjp-Regular.otf")

# At the head of the list, these win over system fonts of the same name.
fontManager.ttflist[:0] = [
    FontEntry(path, name=name, weight=700 if bold else 400, size="scalable")
    for bold in (False, True)
    for name, path in zip(FAMILIES, (_LATIN[bold], CJK), strict=False)
]


@cache
def _glyph(character: str, bold: bool) -> tuple[str, float] | None:
    """The font that has the character, and its advance in ems."""
    for path in (_LATIN[bold], CJK):
        font = get_font(path)
        if font.get_char_index(ord(character)):
            font.set_size(100, 72)
            return path, font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100
    return None


def legible(text: str, bold: bool = False) -> str:
    """One line. A character that no font has is spelled by its code, since empty boxes all look alike."""
    line = re.sub(rf"[^\S{TIE}]+", " ", unicodedata.normalize("NFC", text)).strip()
    return "".join(
        c if unicodedata.category(c)[0] != "C" and _glyph(c, bold) else f"[U+{ord(c):04X}]" for c in line
    )


def east_asian(text: str) -> set[str]:
    return {c for c in set(text) if (glyph := _glyph(c, False)) and glyph[0] == CJK}


def width(text: str, size: float, bold: bool = False) -> float:
    """In inches, of legible text at `size` points."""
    return sum(glyph[1] for c in text if (glyph := _glyph(c, bold))) * size / 72


def shorten(text: str, room: float, size: float, bold: bool = False) -> str:
    """Cut from the middle, since long labels tend to differ at their ends."""
    text = legible(text if len(text) < 400 else text[:200] + text[-200:], bold)
    short, keep = text, len(text)
    while keep > 1 and width(short, size, bold) > room:
        keep -= 1 + keep // 40
        short = text[: (keep + 1) // 2] + "…" + text[len(text) - keep // 2 :]
    return short


def wrap(text: str, room: float, size: float, bold: bool = False) -> list[str]:
    lines, line, used = [], "", 0.0
    for character in legible(text, bold):
        line += character
        used += width(character, size, bold)
        if used > room:
            head, _, tail = line.rpartition(" ")
            lines.append(head or line[:-1])
            line = tail if head else line[-1]
            used = width(line, size, bold)
    return [*lines, line] if line else lines
