"""What is written inside an image file, so that a copy leads back to its figure."""

import hashlib
import re
from typing import Self
from xml.etree import ElementTree

from PIL import Image

from mapledger.schemas.base import Model

KEY = "mapledger"

# Of one length, since in a PNG a checksum follows, whose bytes may look like more of the id.
_NAMED = re.compile(rb"mapledger figure (fig_[0-9a-f]{16})")
_SVG_METADATA = ("{http://www.w3.org/2000/svg}metadata", "{http://www.w3.org/2000/svg}title")
_PDF_INFO = re.compile(rb"\s*\d+ 0 obj\s*<<(?:\s*/\w+\s*\((?:\\.|[^\\()])*+\))*+\s*>>\s*", re.DOTALL)


class Stamp(Model):
    """Kept as a text chunk of the published PNG."""

    body: tuple[int, int]
    """The pixel rows at which the title ends and the small print begins."""
    drawings: list[str]
    """The `drawing_digest` of the SVG and of the PDF."""

    @classmethod
    def of(cls, published: Image.Image) -> Self:
        return cls.model_validate_json(published.info[KEY])


def naming(figure: str) -> str:
    """Stands in the small print and in the metadata of every format."""
    return f"mapledger figure {figure}"


def named(file: bytes) -> str | None:
    """The figure that a file claims to be. It comes last, since a title could hold the same words."""
    names = _NAMED.findall(file)
    return names[-1].decode() if names else None


def drawing_digest(file: bytes) -> str:
    """A hash of what an SVG or a PDF draws, blind to its metadata. Raises `ParseError` for anything else."""
    if file.startswith(b"%PDF"):
        *objects, tail = file.split(b"endobj")
        drawing = b"".join(part for part in objects if not _PDF_INFO.fullmatch(part))
        return hashlib.sha256(drawing + b"obj" * tail.count(b"obj")).hexdigest()
    text = ElementTree.canonicalize(file, strip_text=True, rewrite_prefixes=True, exclude_tags=_SVG_METADATA)
    return hashlib.sha256(text.encode()).hexdigest()
