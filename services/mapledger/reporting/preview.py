"""A quick look at a run that has not been published."""

import io
from typing import Any

from numpy.typing import NDArray
from PIL import ImageDraw, ImageFont

from mapledger.reporting import dots
from mapledger.reporting.coloring import color_rows

_THUMBNAIL = 320


def preview(coordinates: NDArray[Any], color: Any, size: int) -> bytes:
    """A PNG, `size` pixels square, in the colours of a figure. `color` is an Arrow array or None.

    Anything larger than a thumbnail could end up on a slide, so it says that it has no record behind it.
    """
    coloring = color_rows(color, coordinates)
    points, codes = dots.drawn(coordinates, coloring)
    image = dots.paint(points, coloring.colors[codes], dots.Window.around(points), size)
    if size > _THUMBNAIL:
        ImageDraw.Draw(image).text(
            (size - 4, size - 3),
            "Preview, not a published figure",
            fill="#666666",
            font=ImageFont.load_default(max(10, size // 60)),
            anchor="rd",
            stroke_width=1,
            stroke_fill="white",
        )
    file = io.BytesIO()
    image.save(file, "png", compress_level=1)
    return file.getvalue()
