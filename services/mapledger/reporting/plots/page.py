"""A page as wide as two journal columns, filled from the top. Lengths are in inches, and y runs down."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D

from mapledger.reporting.plots import typeface

DPI = 300
WIDTH = 7.0
LEFT = 0.12
RIGHT = WIDTH - LEFT
INK, MUTED, WARNING = "#1a1a1a", "#4d4d4d", "#a63c00"


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


def leading(size: float) -> float:
    return 1.35 * size / 72


class Page:
    """Laid out by arithmetic, since matplotlib's layout engines draw everything twice."""

    def __init__(self) -> None:
        self.canvas = Figure(dpi=DPI, facecolor="white")
        self.y = LEFT
        self._from_top = Affine2D()
        self._inches = self._from_top + self.canvas.dpi_scale_trans
        self._boxes: list[tuple[Axes, Box]] = []

    def skip(self, height: float) -> float:
        self.y += height
        return self.y

    def text(
        self,
        x: float,
        y: float,
        text: str,
        room: float,
        size: float = 7,
        bold: bool = False,
        color: str = INK,
        align: Literal["left", "right"] = "left",
    ) -> None:
        """One line whose top is at `y`, shortened to fit `room`."""
        self.canvas.text(
            x,
            y + size / 72,
            typeface.shorten(text, room, size, bold),
            transform=self._inches,
            fontsize=size,
            fontweight="bold" if bold else "normal",
            color=color,
            ha=align,
        )

    def paragraph(self, text: str, size: float = 7, bold: bool = False, color: str = INK) -> None:
        for line in typeface.wrap(text, RIGHT - LEFT, size, bold):
            self.text(LEFT, self.y, line, WIDTH, size, bold, color)
            self.skip(leading(size))

    def rule(self) -> None:
        y = self.skip(0.04)
        line = [(LEFT, y), (RIGHT, y)]
        self.canvas.add_artist(LineCollection([line], colors="#8c8c8c", lw=0.5, transform=self._inches))
        self.skip(0.04)

    def dot(self, centre: Sequence[float], color: str, size: float) -> None:
        x, y = centre
        self.canvas.add_artist(
            Line2D([x], [y], marker="o", ms=size, mew=0, color=color, ls="", transform=self._inches)
        )

    def axes(self, box: Box) -> Axes:
        """On whole pixels, so that a painted map is not resampled."""
        axes = self.canvas.add_axes((0, 0, 1, 1))
        self._boxes.append((axes, Box(*(round(length * DPI) / DPI for length in box))))
        return axes

    def chart(self, box: Box, title: str, x_label: str = "", y_label: str = "") -> Axes:
        """Axes with their title, ticks and labels all inside `box`."""
        self.text(box.x, box.y, title, box.width, bold=True)
        inner = Box(box.x + 0.42, box.y + 0.2, box.width - 0.5, box.height - 0.52)
        axes = self.axes(inner)
        axes.spines[["top", "right"]].set_visible(False)
        axes.locator_params(nbins=4)
        axes.set_xlabel(typeface.shorten(x_label, inner.width + 0.15, 6), fontsize=6)
        axes.set_ylabel(y_label, fontsize=6)
        return axes

    def finish(self) -> Figure:
        """Only now is the height known."""
        height = round((self.y + LEFT) * 20) / 20
        self.canvas.set_size_inches(WIDTH, height)
        self._from_top.scale(1, -1).translate(0, height)
        for axes, box in self._boxes:
            bottom = 1 - (box.y + box.height) / height
            axes.set_position((box.x / WIDTH, bottom, box.width / WIDTH, box.height / height))
        return self.canvas
