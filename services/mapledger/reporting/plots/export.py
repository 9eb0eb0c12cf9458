"""Write a page as PNG, SVG and PDF, each naming its figure and none holding a time."""

import base64
import io

import matplotlib
from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from mapledger.reporting import stamp
from mapledger.reporting.plots import typeface
from mapledger.reporting.plots.page import DPI, Page
from mapledger.schemas.figures import Figure, ImageFormat


def files(page: Page, figure: Figure, body: tuple[float, float]) -> dict[ImageFormat, bytes]:
    canvas = page.finish()
    title, name = typeface.legible(figure.title), stamp.naming(figure.id)
    east_asian = typeface.east_asian("".join(text.get_text() for text in canvas.findobj(Text)))

    svg = _save(canvas, "svg", {"Title": title, "Identifier": name, "Creator": "mapledger", "Date": None})
    if east_asian:
        svg = svg.replace(b"</style>", _font_face(east_asian) + b"</style>", 1)
    # Journals ask for TrueType, but the East Asian font has PostScript outlines, which only Type 3 carries.
    with matplotlib.rc_context({"pdf.fonttype": 3} if east_asian else {}):
        pdf = _save(
            canvas, "pdf", {"Title": title, "Subject": name, "Creator": "mapledger", "CreationDate": None}
        )

    marks = stamp.Stamp(
        body=(round(body[0] * DPI), round(body[1] * DPI)),
        drawings=[stamp.drawing_digest(svg), stamp.drawing_digest(pdf)],
    )
    png = _png(canvas, {"Title": title, "Description": name, stamp.KEY: marks.model_dump_json()})
    return {"png": png, "svg": svg, "pdf": pdf}


def _save(canvas: Canvas, kind: ImageFormat, metadata: dict[str, str | None]) -> bytes:
    file = io.BytesIO()
    canvas.savefig(file, format=kind, metadata=metadata)
    return file.getvalue()


def _png(canvas: Canvas, metadata: dict[str, str]) -> bytes:
    """Without the alpha channel, which some journals refuse."""
    pixels, size = FigureCanvasAgg(canvas).print_to_buffer()  # type: ignore[no-untyped-call]
    chunks, file = PngInfo(), io.BytesIO()
    for key, text in metadata.items():
        chunks.add_text(key, text)
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    image.save(file, "png", pnginfo=chunks, dpi=(DPI, DPI), compress_level=3)
    return file.getvalue()


def _font_face(characters: set[str]) -> bytes:
    """SVG text stays editable text, so it brings the glyphs that the reader's machine may lack."""
    options = subset.Options(layout_features=[])
    options.drop_tables += ["GSUB", "GPOS", "GDEF", "BASE", "vhea", "vmtx", "VORG"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=sorted(map(ord, characters)))
    file = io.BytesIO()
    with TTFont(typeface.CJK, recalcTimestamp=False, recalcBBoxes=False, lazy=True) as font:
        subsetter.subset(font)
        font.save(file)
    source = "data:font/otf;base64," + base64.b64encode(file.getvalue()).decode()
    return f"@font-face{{font-family:'{typeface.FAMILIES[1]}';src:url({source})}}".encode()
