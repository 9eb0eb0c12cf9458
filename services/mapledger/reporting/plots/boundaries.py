"""How the rows thin out, or do not, between two groups in the original space."""

import numpy as np

from mapledger.errors import Invalid
from mapledger.reporting import palette, wording
from mapledger.reporting.coloring import color_rows
from mapledger.reporting.plots import legend, scatter, typeface
from mapledger.reporting.plots.page import LEFT, MUTED, RIGHT, Box, Page, leading
from mapledger.reporting.sheet import Sheet
from mapledger.schemas.evidence import Evidence, Pair, Profile

_MAP = 2.9
_SIDES = ("#2f3b4a", "#8e9bab")
_VALLEY = "#fff3c4"


def draw(page: Page, sheet: Sheet) -> None:
    if sheet.audit is None:
        raise Invalid(
            "this run's job has no evidence to draw; submit it with `evidence: true`", field="layout"
        )
    by_group = sheet.color is None or (sheet.groups is not None and sheet.color.equals(sheet.groups))
    coloring = color_rows(sheet.groups if by_group else sheet.color, sheet.coordinates)
    variance = sheet.run.diagnostics.explained_variance
    box = Box(LEFT, page.y, _MAP, _MAP)
    scatter.draw(page, box, sheet.coordinates, coloring, variance=variance, tags=legend.tags(coloring))
    page.skip(max(_MAP, _verdict(page, sheet.audit, LEFT + _MAP + 0.18)))
    legend.below(page, coloring, sheet.figure.color_by or "group")
    page.skip(0.15)

    profiled = [(pair, pair.profile) for pair in sheet.audit.pairs if pair.profile]
    if not profiled:
        page.paragraph("No boundary was tested, so there is no density profile to show.", color=MUTED)
        return
    columns = 2 if len(profiled) in (1, 2, 4) else 3 if len(profiled) <= 9 else 4
    width, height = (RIGHT - LEFT) / columns, 1.25 if columns == 4 else 1.6
    inks = {swatch.label: swatch.color for swatch in coloring.classes if by_group}
    for index, (pair, profile) in enumerate(profiled):
        row, column = divmod(index, columns)
        box = Box(LEFT + column * width, page.y + row * height, width - 0.05, height)
        sides = (inks[pair.a], inks[pair.b]) if {pair.a, pair.b} <= inks.keys() else _SIDES
        _profile(page, box, pair, profile, sides)
    page.skip((row + 1) * height)
    axes = "; ".join(sorted({profile.axis[0].lower() + profile.axis[1:] for _, profile in profiled}))
    page.paragraph(
        f"Rows in the original space, least clear boundary first. Horizontal axis: {axes}. The group named "
        "first is on the left, other groups are pale grey, and yellow marks the thinly filled stretch.",
        size=6,
        color=MUTED,
    )


def _verdict(page: Page, audit: Evidence, x: float) -> float:
    """The evidence in words, beside the map. Returns its height."""
    room, y = RIGHT - x, page.y
    for heading, text in (
        ("In the original space", audit.summary),
        ("Across settings", audit.stability_summary),
    ):
        page.text(x, y, heading, room, size=8, bold=True)
        y += 0.18
        for line in typeface.wrap(text, room, 7):
            page.text(x, y, line, RIGHT)
            y += leading(7)
        y += 0.1
    described = [group for group in audit.groups if group.features and len(audit.groups) > 1]
    if described and y + 0.18 + len(described) * leading(6) <= page.y + _MAP:
        page.text(x, y, "What most distinguishes each group", room, size=8, bold=True)
        for index, group in enumerate(described):
            line = f"{group.name}: {', '.join(map(wording.distinction, group.features[:2]))}"
            page.text(x, y + 0.18 + index * leading(6), line, room, size=6)
    return y - page.y


def _profile(page: Page, box: Box, pair: Pair, profile: Profile, sides: tuple[str, str]) -> None:
    a, b = (typeface.shorten(name, box.width / 2 - 0.1, 7, bold=True) for name in (pair.a, pair.b))
    verdict = pair.verdict.replace("not_", "separation not ").replace("_", " ")
    page.text(box.x, box.y + leading(7), verdict, box.width, size=6, color=MUTED)
    page.text(box.x, box.y, f"{a} | {b}", box.width, bold=True)
    axes = page.chart(box._replace(y=box.y + 0.08), "", y_label="rows")
    edges = np.linspace(profile.start, profile.stop, len(profile.a) + 1)
    stacked = np.cumsum([profile.a, profile.b, profile.others], axis=0)
    for counts, color in zip(stacked[::-1], [palette.MISSING, *sides[::-1]], strict=True):
        axes.stairs(counts, edges, fill=True, color=color, linewidth=0)
    if profile.valley:
        axes.axvspan(*profile.valley, color=_VALLEY, linewidth=0, zorder=0)
    filled = np.flatnonzero(stacked[1])
    if filled.size:
        axes.set_xlim(edges[max(filled[0] - 1, 0)], edges[min(filled[-1] + 2, len(edges) - 1)])
    axes.locator_params(axis="y", integer=True)
