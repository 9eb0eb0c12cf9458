"""One map in one square."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from numpy.typing import NDArray
from PIL.Image import Image

from mapledger.reporting import dots
from mapledger.reporting.coloring import Coloring
from mapledger.reporting.plots.page import DPI, INK, Box, Page

VECTOR_POINTS = 3000
"""A figure with more points than this holds them as pixels, which bounds the size of its SVG and PDF."""

AXIS_ROOM = 0.42
_ISLAND = 0.08
"""The radius within which points count as one island, as a share of the map's width."""
_TAG_SAMPLE = 200


class _Painted(Artist):
    """Pixels made to fill their axes exactly. `imshow` would spend half a second resampling them."""

    def __init__(self, axes: Axes, image: Image) -> None:
        super().__init__()
        self._box, self._pixels = axes.bbox, np.ascontiguousarray(np.asarray(image.convert("RGBA"))[::-1])

    def draw(self, renderer: RendererBase) -> None:
        renderer.draw_image(renderer.new_gc(), round(self._box.x0, 3), round(self._box.y0, 3), self._pixels)


def draw(
    page: Page,
    box: Box,
    coordinates: NDArray[Any],
    coloring: Coloring,
    *,
    panels: int = 1,
    variance: Sequence[float] | None = None,
    tags: Sequence[str] = (),
) -> Axes:
    """Only a PCA map, which comes with its `variance`, has axes that mean something and so gets ticks."""
    if variance:
        box = Box(box.x + AXIS_ROOM, box.y, box.width - AXIS_ROOM, box.height - AXIS_ROOM)
    axes, pixels = page.axes(box), round(box.width * DPI)
    points, codes = dots.drawn(coordinates, coloring)
    window, colors = dots.Window.around(points), coloring.colors[codes]
    across, up = (window.left, window.left + window.side), (window.bottom, window.bottom + window.side)
    if len(points) * panels <= VECTOR_POINTS:
        size = dots.diameter(len(points), pixels) * 72 / DPI
        axes.scatter(points[:, 0], points[:, 1], s=size**2, c=colors / 255, linewidths=0, clip_on=False)
    else:
        axes.add_artist(_Painted(axes, dots.paint(points, colors, window, pixels)))
    axes.set(xlim=across, ylim=up)
    if variance:
        x_label, y_label = [f"PC{i} ({share:.1%} of variance)" for i, share in enumerate(variance[:2], 1)]
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.locator_params(nbins=5)
    else:
        axes.xaxis.set_visible(False)
        axes.yaxis.set_visible(False)
    _tag(axes, (points - (window.left, window.bottom)) / window.side, codes, coloring, tags, box.width)
    return axes


def _tag(
    axes: Axes,
    points: NDArray[np.float64],
    codes: NDArray[np.int64],
    coloring: Coloring,
    tags: Sequence[str],
    side: float,
) -> None:
    """Write each class's tag, ringed in its colour, on its main island; `points` lie in the unit square."""
    step, size = 0.15 / side, 6 if side > 3 else 5
    taken: list[NDArray[np.float64]] = []
    for code, tag in enumerate(tags):
        own = points[codes == code][:_TAG_SAMPLE]
        if not len(own):
            continue
        near = np.linalg.norm(own[:, None] - own, axis=2) < _ISLAND
        island = own[near[near.sum(axis=1).argmax()]]
        spot = np.median(island, axis=0)
        # A tag on top of a tiny class would hide it, so it stands just above.
        if np.median(np.linalg.norm(island - spot, axis=1)) < step / 2:
            spot[1] += step
        spot = spot.clip(step / 2, 1 - step / 2)
        if any(np.linalg.norm(spot - other) < step for other in taken):
            continue
        taken.append(spot)
        ring = {
            "boxstyle": "round,pad=0.25,rounding_size=0.55",
            "facecolor": "white",
            "edgecolor": coloring.classes[code].color,
            "linewidth": 0.8,
        }
        x, y = spot
        axes.text(
            x,
            y,
            tag,
            transform=axes.transAxes,
            ha="center",
            va="center_baseline",
            size=size,
            color=INK,
            bbox=ring,
        )
