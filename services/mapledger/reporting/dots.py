"""Paint a map's points into pixels, in time that barely grows with their number."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mapledger.reporting.coloring import Coloring

_OVERSAMPLE = 2


@dataclass(frozen=True)
class Window:
    """The square of the plane that is shown. It holds every point, at the same scale on both axes."""

    left: float
    bottom: float
    side: float

    @classmethod
    def around(cls, points: NDArray[np.float64]) -> Self:
        low, high = points.min(axis=0), points.max(axis=0)
        side = 1.07 * float((high - low).max()) or 1.0
        left, bottom = ((low + high - side) / 2).tolist()
        return cls(left, bottom, side)


def drawn(coordinates: NDArray[Any], coloring: Coloring) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Positions and colour codes in drawing order, without the rows that this map lacks."""
    points = coordinates[coloring.order, :2].astype(np.float64)
    placed = np.isfinite(points).all(axis=1)
    return points[placed], coloring.codes[coloring.order][placed]


def diameter(count: int, pixels: int) -> float:
    """Of a dot, in pixels. It shrinks as the map fills, and less than in proportion in a small panel."""
    return float(max(1.5, min(20, 16 * (count / 1000) ** -0.35) * (pixels / 1500) ** 0.7))


def paint(points: NDArray[np.float64], colors: NDArray[np.uint8], window: Window, pixels: int) -> Image.Image:
    """A square picture on white; a later point covers an earlier one."""
    radius = diameter(len(points), pixels) * _OVERSAMPLE / 2
    reach, side = int(radius), pixels * _OVERSAMPLE
    stride = side + 2 * reach
    x, y = ((points - (window.left, window.bottom)) / window.side * side).astype(np.int64).T
    centres = (side - 1 - y + reach) * stride + x + reach
    # Writing in the order of memory is several times faster, and the maximum keeps the drawing order.
    by_place = np.argsort(centres)
    centres, ranks = centres[by_place], by_place.astype(np.int32) + 1
    top = np.zeros(stride * stride, dtype=np.int32)
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    for offset in (down * stride + across)[np.hypot(down, across) <= radius]:
        np.maximum.at(top, centres + offset, ranks)
    inks = np.full((len(points) + 1, 4), 255, dtype=np.uint8)
    inks[1:, :3] = colors
    canvas = Image.frombuffer("RGBX", (stride, stride), inks.view(np.uint32).ravel()[top])
    return canvas.reduce(_OVERSAMPLE, (reach, reach, reach + side, reach + side)).convert("RGB")
