"""A figure's images. The same sheet gives the same bytes."""

from collections.abc import Callable

from matplotlib import style

from mapledger.reporting import wording
from mapledger.reporting.plots import boundaries, diagnostics, export, maps, typeface
from mapledger.reporting.plots.page import MUTED, WARNING, Page
from mapledger.reporting.preview import preview
from mapledger.reporting.sheet import Sheet
from mapledger.reporting.stamp import naming
from mapledger.schemas.figures import FigureLayout, ImageFormat

__all__ = ["preview", "render"]

_LAYOUTS: dict[FigureLayout, Callable[[Page, Sheet], None]] = {
    "map": maps.single,
    "beside_pca": maps.beside_pca,
    "sweep": maps.sweep,
    "diagnostics": diagnostics.draw,
    "boundaries": boundaries.draw,
}

_STYLE = {
    "font.family": typeface.FAMILIES,
    "font.size": 7,
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "axes.linewidth": 0.5,
    "axes.edgecolor": "#8c8c8c",
    "axes.labelpad": 2,
    "axes.formatter.limits": (-4, 6),
    "lines.linewidth": 1.1,
    "legend.frameon": False,
    "legend.fontsize": 6,
    "svg.fonttype": "none",
    "svg.hashsalt": "mapledger",
    "pdf.fonttype": 42,
    **{f"{axis}tick.{key}": size for axis in "xy" for key, size in (("labelsize", 6), ("major.size", 2))},
    **{f"{axis}tick.{key}": size for axis in "xy" for key, size in (("major.width", 0.5), ("major.pad", 2))},
}


def render(sheet: Sheet) -> dict[ImageFormat, bytes]:
    # Starting from the defaults keeps a user's matplotlibrc out of the record.
    with style.context(["default", _STYLE]):
        page = Page()
        page.paragraph(sheet.figure.title, size=11, bold=True)
        top = page.skip(0.05)
        page.skip(0.05)
        for mark in wording.marks(sheet.run):
            page.paragraph(mark, size=7.5, bold=True, color=WARNING)
            page.skip(0.05)
        _LAYOUTS[sheet.figure.layout](page, sheet)
        bottom = page.skip(0.08)
        page.rule()
        for line in _small_print(sheet):
            page.paragraph(line, size=6, color=MUTED)
        return export.files(page, sheet.figure, body=(top, bottom))


def _small_print(sheet: Sheet) -> list[str]:
    run, dimensions = sheet.run, sheet.coordinates.shape[1]
    recipe = [wording.method_name(run.method, run.parameters), *wording.setting(run)]
    lines = [" · ".join([", ".join(recipe), ", ".join(wording.scores(run.metrics))]).rstrip(" ·")]
    if dimensions > 2:
        lines.append(f"Dimensions 1 and 2 of {dimensions} are drawn; the scores are for all {dimensions}.")
    if not wording.is_linear(run):
        lines.append(
            "Read neighbourhoods only: the axes, the gaps and the sizes of islands are not to scale."
        )
    return [*lines, naming(sheet.figure.id)]
