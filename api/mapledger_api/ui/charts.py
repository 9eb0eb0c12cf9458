"""The geometry of the small charts. `charts.html` draws them, and the style sheet colours them."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 320, 180


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    length: int
    log: bool = False

    def at(self, value: float) -> float:
        """The distance from the axis's low end, in pixels."""
        low, high, value = (math.log(x) if self.log else x for x in (self.low, self.high, value))
        return round(self.length * (value - low) / (high - low or 1), 1)

    def within(self, value: float) -> float:
        return self.at(min(max(value, self.low), self.high))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values: list[float] = [10**power for power in range(9)]
        if not self.log:
            rough = (self.high - self.low or 1) / 5
            unit = 10 ** math.floor(math.log10(rough))
            step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
            values = [step * (math.ceil(self.low / step) + i) for i in range(7)]
        return [(self.at(x), _short(x)) for x in values if self.low <= x <= self.high]


def _short(value: float) -> str:
    unit, suffix = (
        (1e6, "M") if 1e6 <= abs(value) < 1e9 else (1e3, "k") if 1e4 <= abs(value) < 1e6 else (1, "")
    )
    return f"{value / unit:,.6g}{suffix}".replace("-", "−")


def across(values: Iterable[float], *, log: bool = False) -> Axis:
    known = list(values)
    return Axis(min(known), max(known), WIDTH, log)


def up(values: Iterable[float]) -> Axis:
    known = list(values)
    return Axis(min(known), max(known), HEIGHT)


def line(x: Axis, y: Axis, xs: Sequence[float], ys: Sequence[float | None]) -> str:
    """The `points` of an SVG polyline."""
    return " ".join(f"{x.at(a)},{HEIGHT - y.at(b):.1f}" for a, b in zip(xs, ys, strict=True) if b is not None)


def shares(*curves: Mapping[str, Sequence[float | None]], names: Sequence[str]) -> Axis:
    """From 0 to 1, and further down if a curve falls below chance."""
    return up(
        [0, 1, *(value for each in curves for name in names for value in each[name] if value is not None)]
    )


def cells(counts: Sequence[Sequence[int]]) -> Iterator[tuple[float, ...]]:
    """Left, top, width, height and opacity of each cell that is not empty; `counts[across][up]`."""
    width, height, most = WIDTH / len(counts), HEIGHT / len(counts[0]), max(map(max, counts))
    for i, column in enumerate(counts):
        for j, count in enumerate(column):
            if count:
                cell = (
                    i * width,
                    HEIGHT - (j + 1) * height,
                    width,
                    height,
                    0.06 + 0.94 * (count / most) ** 0.5,
                )
                yield tuple(round(number, 2) for number in cell)


def totals(*layers: Sequence[int]) -> list[int]:
    return [sum(column) for column in zip(*layers, strict=True)]


def stacked(y: Axis, *layers: Sequence[int]) -> Iterator[str]:
    """The SVG path of each layer of a histogram, from the lowest."""
    width = WIDTH / len(layers[0])
    for place, layer in enumerate(layers):
        bars = enumerate(zip(layer, totals(*layers[: place + 1]), strict=True))
        yield "".join(
            f"M{i * width:.1f} {HEIGHT - y.at(top):.1f}h{width - 1:.1f}v{y.at(count)}h{1 - width:.1f}z"
            for i, (count, top) in bars
            if count
        )
