"""Where a map can be trusted, at which scales, and how it compares with PCA and with chance."""

from typing import Any

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from mapledger.planning.measures import about
from mapledger.reporting import palette, wording
from mapledger.reporting.coloring import Scale, color_rows
from mapledger.reporting.plots import legend, scatter
from mapledger.reporting.plots.page import INK, LEFT, MUTED, RIGHT, Box, Page
from mapledger.reporting.sheet import Sheet
from mapledger.schemas.measures import Measure

_GAP = 0.14
_THIRD = (RIGHT - LEFT - 2 * _GAP) / 3
_CHART = 1.9
_OWN, _PCA = (palette.hex_code(color) for color in palette.categorical(2))


def draw(page: Page, sheet: Sheet) -> None:
    _maps(page, sheet)
    page.skip(0.2)
    curve = sheet.run.diagnostics.kl_curve
    columns = 3 if curve else 2
    width = (RIGHT - LEFT - (columns - 1) * _GAP) / columns
    boxes = [Box(LEFT + column * (width + _GAP), page.y, width, _CHART) for column in range(columns)]
    for box, name, chart in ((boxes[0], "rnx", _scales), (boxes[1], "shepard", _shepard)):
        measure = sheet.metrics.get(name)
        if measure and measure.data:
            chart(page, box, measure.data)
        else:
            page.text(box.x, box.y, f"{about(name).title}: undefined", box.width, color=MUTED)
    if curve:
        axes = page.chart(boxes[2], "Convergence", "iteration", "KL divergence")
        axes.plot(*zip(*curve, strict=True), color=_OWN)
    page.skip(_CHART + 0.15)
    _scores(page, sheet.metrics)


def _maps(page: Page, sheet: Sheet) -> None:
    coloring, top = color_rows(sheet.color, sheet.coordinates), page.y + 0.17
    page.text(LEFT, page.y, "The map", _THIRD, bold=True)
    box = Box(LEFT, top, _THIRD, _THIRD)
    scatter.draw(page, box, sheet.coordinates, coloring, panels=3, tags=legend.tags(coloring))
    sampled = False
    # Fixed scales let two sheets be compared. Each starts at what chance would score.
    for column, (name, low) in enumerate((("trustworthiness", 0.5), ("knn", 0.0)), 1):
        box = box._replace(x=LEFT + column * (_THIRD + _GAP))
        page.text(box.x, page.y, f"{about(name).title}, by row", _THIRD, bold=True)
        if np.isnan(sheet.points.get(name, np.nan)).all():
            page.text(box.x, top, "Undefined for so few rows", _THIRD, color=MUTED)
            continue
        scale = Scale(low, 1.0, clipped=(bool((sheet.points[name] < low).any()), False))
        # Among a million grey rows, a sample's colours would be lost.
        measured = np.where(np.isnan(sheet.points[name])[:, None], np.nan, sheet.coordinates[:, :2])
        shades = color_rows(pa.array(sheet.points[name]), measured, scale)
        sampled |= len(shades.order) < len(coloring.order)
        scatter.draw(page, box, sheet.coordinates, shades, panels=3)
        legend.color_bar(page, shades, scale, Box(box.x + 0.2, top + _THIRD + 0.05, _THIRD - 0.4, 0.07))
    page.skip(0.17 + _THIRD + 0.28)
    if sampled:
        page.paragraph("Scores by row are drawn for the measured sample of rows.", size=6, color=MUTED)
    legend.below(page, coloring, sheet.figure.color_by or "")


def _scales(page: Page, box: Box, data: dict[str, Any]) -> None:
    axes = page.chart(box, "Neighbours kept at each scale", "neighbourhood size k", "R_NX (0 is chance)")
    axes.plot(data["k"], data["rnx"], color=_OWN, label="this map")
    if reference := data.get("pca"):
        axes.plot(data["k"], reference["rnx"], color=_PCA, linestyle="--", label="PCA")
    axes.set(xscale="log", ylim=(min(0, *data["rnx"]), 1.2), yticks=(0, 0.5, 1))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_major_locator(LogLocator(numticks=5))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.legend(loc="upper center", ncols=2, borderpad=0, borderaxespad=0)


def _shepard(page: Page, box: Box, data: dict[str, Any]) -> None:
    axes = page.chart(box, "Distances (darker: more pairs)", "distance in the data", "distance on the map")
    counts = np.array(data["counts"]).T
    axes.pcolormesh(
        data["original_edges"], data["map_edges"], counts, cmap="Blues", norm=PowerNorm(0.5), rasterized=True
    )


def _scores(page: Page, metrics: dict[str, Measure]) -> None:
    """Only scores on which 1 is perfect can share an axis."""
    shown = {
        key: measure
        for key, measure in metrics.items()
        if about(key).better == "higher" and measure.value is not None
    }
    shown = {key: shown[key] for key in wording.in_order(shown)[:16]}
    if not shown:
        return
    page.paragraph("Scores beside PCA and chance", bold=True)
    height = 0.145 * len(shown)
    axes = page.axes(Box(LEFT + 2.5, page.y, RIGHT - LEFT - 3.3, height))
    rows = range(len(shown))
    labels = [f"{wording.measure_title(key, m)}  {wording.score(m.value)}" for key, m in shown.items()]
    _markers(axes, [m.value for m in shown.values()], "this map", marker="o", color=_OWN, zorder=4)
    _markers(axes, [m.pca for m in shown.values()], "PCA", marker="D", color=_PCA, markerfacecolor="none")
    _markers(axes, [m.chance for m in shown.values()], "chance", marker="|", color=INK)
    axes.set_yticks(rows, labels)
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlim=(min(-0.02, axes.get_xlim()[0]), 1.02))
    axes.grid(axis="y", color="#e4e4e4", linewidth=0.5)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), borderpad=0, handletextpad=0.2)
    page.skip(height + 0.16)


def _markers(axes: Axes, values: list[float | None], label: str, **look: Any) -> None:
    axes.plot(np.array(values, dtype=float), range(len(values)), linestyle="", ms=4, label=label, **look)
