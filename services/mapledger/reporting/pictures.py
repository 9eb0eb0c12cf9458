"""Compare pictures, whatever their size, margins and compression.

A picture is handled as ink on white. The centre and spread of its ink move with any rescaling and ignore any
margin, as does its extent, so either gives two copies a common frame.
"""

import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps

from mapledger.errors import Invalid, TooLarge

MAX_PIXELS = 30_000_000
FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "GIF", "BMP")
KEY_BYTES = 32

Planes = NDArray[np.float32]

_WORKING_SIDE = 900
_NOISE = 32
"""Of 255: how far compression may move a pixel of a flat area."""
_MARGIN = 8
_BLUR = 1.6
_PATCH = 7
_HOPELESS = 0.7
"""A correlation that no better alignment would mend."""


@dataclass(frozen=True)
class Frame:
    centre: NDArray[np.float64]
    spread: NDArray[np.float64]
    """Both as (x, y), in pixels from the top left corner."""


@dataclass(frozen=True)
class Agreement:
    similarity: float
    """The correlation of the two pictures."""
    shade: float
    """The difference in lightness where it is worst, from 0 to 255."""
    hue: float
    """The same for colour."""


_UNLIKE = Agreement(0, 255, 255)


def decode(file: bytes) -> Image.Image:
    """Upright, on white, in RGB."""
    try:
        with Image.open(io.BytesIO(file), formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            ImageOps.exif_transpose(image, in_place=True)
            if not image.has_transparency_data:
                return image.convert("RGB")
            layer = image.convert("RGBA")
            paper = Image.new("RGB", image.size, "white")
            paper.paste(layer, mask=layer)
            return paper
    except Image.DecompressionBombError:
        raise TooLarge(f"the image has more than {MAX_PIXELS:,} pixels; scale it down first") from None
    except (OSError, SyntaxError, ValueError) as error:
        kinds = ", ".join(FORMATS)
        raise Invalid(
            f"the file is not a readable image; send {kinds}, SVG or PDF", "not_an_image"
        ) from error


def tidy(image: Image.Image) -> Image.Image | None:
    """The ink with a narrow white margin, at working size. None if there is no ink."""
    image = _paper(image.reduce(max(1, max(image.size) // (2 * _WORKING_SIDE))))
    box = _inked(image)
    if box is None:
        return None
    left, top, right, bottom = box
    image = image.crop(
        (max(0, left - 2), max(0, top - 2), min(image.width, right + 2), min(image.height, bottom + 2))
    )
    image.thumbnail((_WORKING_SIDE, _WORKING_SIDE * 3 // 2), Image.Resampling.BICUBIC, reducing_gap=None)
    return ImageOps.expand(_whitened(image), _MARGIN, "white")


def _paper(image: Image.Image) -> Image.Image:
    """Without the plain background of a screenshot or a slide, if it has one."""
    levels = np.asarray(image.convert("L"))
    background = np.median(np.concatenate([levels[0], levels[-1], levels[:, 0], levels[:, -1]]))
    white = levels > int(background + 255) // 2
    if background > 250 or white.mean() < 0.05:
        return image
    x, y = (np.flatnonzero(white.mean(axis) > white.mean(axis).max() / 2).tolist() for axis in (0, 1))
    # The outermost pixels are a blend of paper and background.
    return image.crop((x[0] + 2, y[0] + 2, x[-1] - 1, y[-1] - 1)) if min(len(x), len(y)) > 4 else image


def _whitened(image: Image.Image) -> Image.Image:
    """Strong compression tints white paper a little, and so much paper would outweigh the ink."""
    counts = np.reshape(image.histogram(), (3, 256))[:, ::-1]
    papers = 255 - counts[:, :16].argmax(axis=1)
    return image.point(
        (np.arange(256) * 255 / papers[:, None]).round().clip(0, 255).astype(int).ravel().tolist()
    )


def _planes(image: Image.Image) -> Planes:
    """Darkness and two colour differences, all 0 on white; shape (3, height, width)."""
    paper = np.array([255, 128, 128], dtype=np.float32)
    return np.asarray(paper - np.asarray(image.convert("YCbCr"))).transpose(2, 0, 1)


def _frame(darkness: Planes) -> Frame:
    moments = []
    for profile in (darkness.sum(axis=0, dtype=np.float64), darkness.sum(axis=1, dtype=np.float64)):
        places = np.arange(len(profile)) + 0.5
        centre = np.average(places, weights=profile)
        moments.append((centre, np.sqrt(np.average((places - centre) ** 2, weights=profile) + 1 / 12)))
    return Frame(*np.array(moments).T)


def key(image: Image.Image) -> bytes:
    """Where a tidy picture's ink lies and which colours it has, in `KEY_BYTES` bytes that change smoothly."""
    planes = _planes(image)
    frame = _frame(planes[0])

    def cells(plane: Planes, *counts: int) -> NDArray[np.float64]:
        weights = []
        for axis, count in enumerate(counts):
            places = (np.arange(image.size[axis]) + 0.5 - frame.centre[axis]) / frame.spread[axis]
            middles = (np.arange(count) - (count - 1) / 2) * 3.6 / count
            weights.append(np.exp(-(((places - middles[:, None]) * count / 2.6) ** 2)).astype(np.float32))
        return np.asarray((weights[1] @ plane @ weights[0].T).ravel() / planes[0].sum(), dtype=np.float64)

    ink = 500 * np.sqrt(cells(planes[0], 4, 6))
    hues = [128 + 300 * cells(plane, 2, 2) for plane in planes[1:]]
    return np.concatenate([ink, *hues]).round().clip(0, 255).astype(np.uint8).tobytes()


def compare(copy: Image.Image, original: Image.Image) -> Agreement:
    """Lay the original over the copy, both tidy, and find where they differ most."""
    seen = _planes(copy.filter(ImageFilter.GaussianBlur(_BLUR)))
    # Stray ink misleads the first frame and a lost hairline the second, so the one that fits better is taken.
    starts = []
    for here, there in (
        (_frame(_planes(copy)[0]), _frame(_planes(original)[0])),
        (_extent(copy), _extent(original)),
    ):
        scale = there.spread / here.spread
        offset = there.centre - scale * here.centre
        if (scale * copy.size).max() <= 2 * max(original.size):
            starts.append((scale, offset, _planes(_overlay(original, copy.size, scale, offset))))
    if not starts:
        return _UNLIKE
    scale, offset, laid = min(starts, key=lambda start: float(np.square(seen[0] - start[2][0]).sum()))
    if _correlation(seen[0], laid[0]) < _HOPELESS:
        return _UNLIKE

    # Either frame is off by a pixel or so. Gauss-Newton steps take that out.
    down, across = np.gradient(seen[0])
    x, y = np.arange(copy.width, dtype=np.float32), np.arange(copy.height, dtype=np.float32)[:, None]
    slopes = np.stack([across, down, across * x, down * y]).reshape(4, -1).astype(np.float64)
    solve = np.linalg.pinv(slopes @ slopes.T)
    for _ in range(6):
        step = solve @ (slopes @ (seen[0] - laid[0]).ravel())
        moved = np.abs(step[:2]).max() + np.abs(step[2:] * copy.size).max()
        if not 0.05 < moved < _MARGIN:
            break
        offset, scale = offset + scale * step[:2], scale * (1 + step[2:])
        laid = _planes(_overlay(original, copy.size, scale, offset))

    error = seen - laid
    shade = np.sqrt(_patches(error[0] ** 2, _PATCH).max())
    # JPEG keeps colour at half the resolution, so colour is compared over wider patches.
    hue = np.hypot(_patches(error[1], 2 * _PATCH), _patches(error[2], 2 * _PATCH))
    return Agreement(min(1, _correlation(seen[0], laid[0])), float(shade), float(hue.max()))


def _extent(image: Image.Image) -> Frame:
    left, top, right, bottom = _inked(image) or (0, 0, *image.size)
    return Frame(np.array([left + right, top + bottom]) / 2, np.array([right - left, bottom - top]) / 2)


def _inked(image: Image.Image) -> tuple[int, int, int, int] | None:
    return image.convert("L").point(lambda level: level < 255 - _NOISE).getbbox()


def _correlation(first: Planes, second: Planes) -> float:
    a, b = (plane.ravel() - plane.mean() for plane in (first, second))
    return float(a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), np.float32(1)))


def _overlay(
    original: Image.Image, size: tuple[int, int], scale: NDArray[np.float64], offset: NDArray[np.float64]
) -> Image.Image:
    far = offset + scale * size
    pad = int(max(0, *-offset, *(far - original.size))) + 1
    left, top, right, bottom = (np.concatenate([offset, far]) + pad).tolist()
    laid = ImageOps.expand(original, pad, "white").resize(
        size, Image.Resampling.BICUBIC, (left, top, right, bottom)
    )
    return laid.filter(ImageFilter.GaussianBlur(_BLUR))


def _patches(plane: Planes, side: int) -> NDArray[np.float64]:
    """The mean of every square of that side."""
    sums = np.pad(plane, ((1, 0), (1, 0))).cumsum(axis=0, dtype=np.float64).cumsum(axis=1)
    tall = sums[side:] - sums[:-side]
    return np.asarray((tall[:, side:] - tall[:, :-side]) / side**2)
