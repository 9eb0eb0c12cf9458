"""The layouts that are made of maps: alone, beside PCA, and a sweep."""

import math

import numpy as np

from mapledger.errors import Invalid
from mapledger.reporting import wording
from mapledger.reporting.alignment import align
from mapledger.reporting.coloring import color_rows
from mapledger.reporting.plots import legend, scatter, typeface
from mapledger.reporting.plots.page import INK, LEFT, MUTED, RIGHT, Box, Page, leading
from mapledger.reporting.sheet import Panel, Sheet

MAX_PANELS = 36

_GAP = 0.14
_LARGEST = 5.4


def own_panel(sheet: Sheet) -> Panel:
    run = sheet.run
    name = wording.method_name(run.method, run.parameters)
    return Panel(name, sheet.coordinates, run.metrics, run, run.diagnostics.explained_variance)


def single(page: Page, sheet: Sheet) -> None:
    coloring, name = color_rows(sheet.color, sheet.coordinates), sheet.figure.color_by or ""
    key = legend.room_beside(coloring, name)
    side = min(RIGHT - LEFT - _GAP - key, _LARGEST + 0.4) if key else _LARGEST
    box = Box(LEFT if key else (LEFT + RIGHT - side) / 2, page.y, side, side)
    variance = sheet.run.diagnostics.explained_variance
    scatter.draw(page, box, sheet.coordinates, coloring, variance=variance, tags=legend.tags(coloring))
    page.skip(side)
    if key:
        legend.beside(page, coloring, name, Box(LEFT + side + _GAP, box.y, key, side))
    else:
        legend.below(page, coloring, name)


def beside_pca(page: Page, sheet: Sheet) -> None:
    if sheet.reference is None:
        raise Invalid("this run's data has no PCA map to stand beside; use the layout `map`", field="layout")
    coloring = color_rows(sheet.color, sheet.coordinates)
    panels = [own_panel(sheet), sheet.reference]
    margins = [scatter.AXIS_ROOM if panel.explained_variance else 0 for panel in panels]
    side = (RIGHT - LEFT - _GAP - sum(margins)) / 2
    x = LEFT
    for panel, margin in zip(panels, margins, strict=True):
        page.text(x + margin, page.y, panel.title, side, size=8, bold=True)
        scores = ", ".join(wording.scores(panel.metrics, ("trustworthiness", "knn", "cpd")))
        page.text(x + margin, page.y + 0.15, scores, side, size=6, color=MUTED)
        scatter.draw(
            page,
            Box(x, page.y + 0.3, side + margin, side + margin),
            panel.coordinates,
            coloring,
            panels=2,
            variance=panel.explained_variance,
            tags=legend.tags(coloring),
        )
        x += side + margin + _GAP
    page.skip(0.3 + side + 0.7 * max(margins))
    legend.below(page, coloring, sheet.figure.color_by or "")


def sweep(page: Page, sheet: Sheet) -> None:
    coloring = color_rows(sheet.color, sheet.coordinates)
    everything = sheet.sweep or [own_panel(sheet)]
    panels = _evenly(everything, sheet.run.id)
    columns = math.ceil(math.sqrt(len(panels)))
    columns += len(panels) % columns == 1  # No panel is left alone in the last row.
    gap, size = _GAP * 3 / max(3, columns), 6 if columns <= 4 else 5.5 if columns == 5 else 5
    side = min((RIGHT - LEFT - gap * (columns - 1)) / columns, _LARGEST)
    for first in range(0, len(panels), columns):
        row = panels[first : first + columns]
        headings = [typeface.wrap(_heading(panel), side, size)[:4] for panel in row]
        head = max(map(len, headings)) * leading(size) + 0.03
        for column, (panel, heading) in enumerate(zip(row, headings, strict=True)):
            box = Box(LEFT + column * (side + gap), page.y + head, side, side)
            for line, text in enumerate(heading):
                page.text(box.x, page.y + line * leading(size), text, side + gap, size)
            linear = panel.run is not None and wording.is_linear(panel.run)
            coordinates = panel.coordinates if linear else align(sheet.coordinates, panel.coordinates)
            axes = scatter.draw(page, box, coordinates, coloring, panels=len(panels))
            if panel.run and panel.run.id == sheet.run.id:
                axes.spines[:].set(color=INK, linewidth=1.4)
            scores = ", ".join(wording.scores(panel.metrics, ("knn", "cpd")))
            page.text(box.x, box.y + side + 0.02, scores, side + gap, size, color=MUTED)
        page.skip(head + side + leading(size) + 0.1)
    note = "The published run has the dark frame. The others are turned and mirrored to match it, except PCA."
    if len(panels) < len(everything):
        note += f" Shown are {len(panels)} of {len(everything):,} maps, evenly spaced through the sweep."
    page.paragraph(note, size=6, color=MUTED)
    legend.below(page, coloring, sheet.figure.color_by or "")


def _heading(panel: Panel) -> str:
    if panel.run is None:
        return panel.title
    run = panel.run
    # A line may break between parameters, but not between a name and its value.
    parts = [part.replace(" ", typeface.TIE) for part in wording.setting(run)]
    return ", ".join([wording.method_name(run.method, run.parameters), *parts])


def _evenly(panels: list[Panel], published: str) -> list[Panel]:
    if len(panels) <= MAX_PANELS:
        return panels
    picks = np.linspace(0, len(panels) - 1, MAX_PANELS).round().astype(int)
    for index, panel in enumerate(panels):
        if panel.run and panel.run.id == published:
            picks[np.abs(picks - index).argmin()] = index
    return [panels[index] for index in picks]
