"""Find the figure that an image is a copy of.

Signatures only draw up a shortlist, and an embedded id only adds to it. The picture decides.
"""

import base64
import io
from collections.abc import Callable, Iterable
from xml.etree.ElementTree import ParseError

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mapledger.errors import Invalid, NotFound, TooLarge
from mapledger.reporting import pictures, stamp
from mapledger.schemas.figures import Match

MIN_WIDTH = 200
"""In pixels. Below it, two similar maps blur into one."""
MAX_DRAWING_BYTES = 20_000_000

_SHORTLIST = 24
_KEY_DISTANCE = 40
_TWIN_DISTANCE = 8
_HUE = 13.0


def _shade(width: int) -> float:
    """The most by which a copy may differ. A small one blurs what tells maps apart, so it is allowed less.

    JPEG leaves 4 to 9 at any width. Moving each of 70,000 points by 0.2% of the map's width leaves 11 in a
    copy 300 pixels wide, 24 at 525 and 60 at 900.
    """
    return min(22, (width - 40) / 30)


def _views(png: bytes) -> list[Image.Image]:
    """The whole figure, and as journals crop it: without the small print, and without the title too."""
    with Image.open(io.BytesIO(png)) as image:
        top, bottom = stamp.Stamp.of(image).body
        return [
            image.crop((0, a, image.width, b)) for a, b in ((0, image.height), (0, bottom), (top, bottom))
        ]


def _tidy(view: Image.Image) -> Image.Image:
    tidy = pictures.tidy(view)
    assert tidy, "every view of a figure holds a map"
    return tidy


def signature(png: bytes) -> str:
    """128 characters, from a PNG that `plots.render` made."""
    return base64.b64encode(b"".join(pictures.key(_tidy(view)) for view in _views(png))).decode()


def identify(
    image: bytes, candidates: Iterable[tuple[str, str]], load_png: Callable[[str], bytes]
) -> tuple[str, Match] | None:
    """`candidates` are pairs of a figure's id and its signature; `load_png` takes such an id."""
    signatures = dict(candidates)
    named = stamp.named(image)
    if (
        image.removeprefix(b"\xef\xbb\xbf")
        .lstrip()
        .startswith((b"%PDF", b"<?xml", b"<svg", b"<!DOCTYPE svg"))
    ):
        return _identify_drawing(image, named if named in signatures else None, load_png)

    copy = pictures.tidy(pictures.decode(image))
    if copy is None or min(copy.size) < MIN_WIDTH / 3 or copy.width < MIN_WIDTH:
        return None
    fits: dict[str, pictures.Agreement] = {}
    first = None
    for figure, view, key in _shortlist(pictures.key(copy), signatures, named):
        # Once one figure fits, only its twins can fit as well.
        if first is None or np.linalg.norm(key - first) < _TWIN_DISTANCE:
            fit = pictures.compare(copy, _tidy(_views(load_png(figure))[view]))
            if fit.shade < _shade(copy.width) and fit.hue < _HUE:
                fits[figure], first = fit, key if first is None else first
    if not fits:
        return None
    best = max(fits, key=lambda figure: fits[figure].similarity)
    # Two publications of one map differ only in their small print, which a small copy no longer shows.
    ties = [figure for figure, fit in fits.items() if fit.shade <= 1.25 * fits[best].shade + 0.5]
    found = named if named in ties else best
    return found, Match(
        kind="metadata" if found == named else "visual",
        similarity=round(fits[found].similarity, 4),
        also=sorted(set(ties) - {found}),
    )


def _shortlist(
    key: bytes, signatures: dict[str, str], named: str | None
) -> list[tuple[str, int, NDArray[np.float32]]]:
    """The likeliest figures first, each with its view that comes closest and that view's key."""
    figures = list(signatures)
    packed = np.frombuffer(base64.b64decode("".join(signatures.values())), dtype=np.uint8)
    keys = packed.reshape(-1, 3, pictures.KEY_BYTES).astype(np.float32)
    distances = np.linalg.norm(keys - np.frombuffer(key, dtype=np.uint8), axis=2)
    nearest, views = distances.min(axis=1), distances.argmin(axis=1)
    places = [i for i in np.argsort(nearest, kind="stable")[:_SHORTLIST] if nearest[i] < _KEY_DISTANCE]
    if named in signatures:
        places.insert(0, figures.index(named))
    return [(figures[i], int(views[i]), keys[i, views[i]]) for i in dict.fromkeys(places)]


def _identify_drawing(
    file: bytes, named: str | None, load_png: Callable[[str], bytes]
) -> tuple[str, Match] | None:
    """An SVG or a PDF is never rendered here, so it must draw exactly what the published one does."""
    if len(file) > MAX_DRAWING_BYTES:
        raise TooLarge(f"an SVG or PDF may have {MAX_DRAWING_BYTES:,} bytes; export the figure as PNG")
    try:
        drawing = stamp.drawing_digest(file)
    except (ParseError, ValueError, LookupError) as error:
        raise Invalid(
            f"the file is not a readable SVG ({error}); send the whole file", "not_an_image"
        ) from error
    if named is None:
        return None
    with Image.open(io.BytesIO(load_png(named))) as published:
        if drawing in stamp.Stamp.of(published).drawings:
            return named, Match(kind="metadata", similarity=1)
    raise NotFound(
        f"the file names figure {named}, but its drawing is not the published one: it was edited or saved "
        "again by another program; export it as PNG and look that up",
        "drawing_differs",
        details={"names": named},
    )
