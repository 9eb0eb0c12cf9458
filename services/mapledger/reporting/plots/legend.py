"""The key to a map's colours: a list of classes, or a colour bar."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.ticker import MaxNLocator

from mapledger.reporting.coloring import Coloring, Scale, Swatch
from mapledger.reporting.plots import typeface
from mapledger.reporting.plots.page import LEFT, RIGHT, Box, Page, leading

_SAFE_CLASSES = 7
_NUMBERED_CLASSES = 60
_INDENT = 0.13
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ENDS = {(False, False): "neither", (True, False): "min", (False, True): "max", (True, True): "both"}


def tags(coloring: Coloring) -> list[str]:
    """Short names to write on the map, once there are more classes than any palette can keep apart."""
    labels = [swatch.label for swatch in coloring.classes]
    if not _SAFE_CLASSES < len(labels) <= _NUMBERED_CLASSES:
        return []
    if all(label.isascii() and label.isalnum() and len(label) <= 3 for label in labels):
        return labels
    return [str(number) for number in range(1, len(labels) + 1)]


def _entries(coloring: Coloring) -> list[tuple[str, Swatch]]:
    swatches = [*coloring.classes, *coloring.rest]
    names = [swatch.label.strip() or "(blank)" for swatch in swatches]
    for index, tag in enumerate(tags(coloring)):
        if tag != names[index]:
            names[index] = f"{tag}: {names[index]}"
    return list(zip(names, swatches, strict=True))


def _width(coloring: Coloring, size: float) -> float:
    lines = [typeface.legible(f"{name[:200]} ({swatch.rows:,})") for name, swatch in _entries(coloring)]
    return _INDENT + 0.02 + max((typeface.width(line, size) for line in lines), default=0)


def _list(page: Page, coloring: Coloring, box: Box, size: float, rows: int) -> None:
    for index, (name, swatch) in enumerate(_entries(coloring)):
        column, row = divmod(index, rows)
        x, y = box.x + column * box.width, box.y + row * leading(size + 1)
        count = f" ({swatch.rows:,})"
        name = typeface.shorten(name, box.width - _INDENT - typeface.width(count, size), size)
        page.dot((x + 0.045, y + 0.64 * size / 72), swatch.color, size * 0.8)
        page.text(x + _INDENT, y, name + count, box.width, size)


def room_beside(coloring: Coloring, name: str) -> float:
    """The width that the key needs to the right of a map; 0 if there is none, or if it must go below."""
    if not (coloring.scale or 0 < len(_entries(coloring)) <= 32):
        return 0
    heading = typeface.width(typeface.legible(name), 7, bold=True) + 0.02
    width = max(_width(coloring, 7), min(heading, 1.5), 0.9 if coloring.scale else 0)
    return width if width <= 2.1 else 0


def beside(page: Page, coloring: Coloring, name: str, box: Box) -> None:
    page.text(box.x, box.y, name, box.width, bold=True)
    y = box.y + 0.2
    if coloring.scale:
        color_bar(page, coloring, coloring.scale, Box(box.x, y + 0.05, 0.13, 2.2))
        y += 2.4
    _list(page, coloring, box._replace(y=y), 7, rows=len(coloring.colors))


def below(page: Page, coloring: Coloring, name: str) -> None:
    count = len(_entries(coloring))
    if not (count or coloring.scale):
        return
    page.skip(0.08)
    page.paragraph(name, bold=True)
    page.skip(0.03)
    if coloring.scale:
        color_bar(
            page,
            coloring,
            coloring.scale,
            Box(LEFT + (0.35 if coloring.scale.time else 0.1), page.y, 3, 0.11),
        )
        page.skip(0.3)
    size = 7 if count <= 24 else 6
    # Long labels get wide columns, unless that would run the list off a printed page.
    columns = max(int((RIGHT - LEFT) / (_width(coloring, size) + 0.1)), math.ceil(count / 40), 1)
    rows = math.ceil(count / columns)
    _list(page, coloring, Box(LEFT, page.y, (RIGHT - LEFT) / columns, 0), size, rows)
    page.skip(rows * leading(size + 1))


def color_bar(page: Page, coloring: Coloring, scale: Scale, box: Box) -> None:
    shades = ScalarMappable(Normalize(scale.low, scale.high), ListedColormap(coloring.colors[:-1] / 255))
    bar = page.canvas.colorbar(
        shades,
        cax=page.axes(box),
        orientation="horizontal" if box.width > box.height else "vertical",
        extend=_ENDS[scale.clipped],
        ticks=MaxNLocator(5, steps=[1, 2, 5, 10]),
    )
    if scale.time:
        seconds = np.linspace(scale.low, scale.high, 3).tolist()
        form = "%Y-%m-%d" if scale.high - scale.low > 3 * 86400 else "%Y-%m-%d\n%H:%M:%S"
        bar.set_ticks(seconds, labels=[(_EPOCH + timedelta(seconds=s)).strftime(form) for s in seconds])
