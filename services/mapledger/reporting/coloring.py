"""From a column to a colour for each row, the key that explains it, and the order to draw in."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from mapledger.reporting import palette

_STEPS = 255
_RARE = 0.01


@dataclass(frozen=True)
class Swatch:
    label: str
    color: str
    rows: int


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    clipped: tuple[bool, bool] = (False, False)
    """Whether some values lie below `low`, and above `high`."""
    time: bool = False
    """The numbers are seconds since 1970."""


@dataclass(frozen=True)
class Coloring:
    colors: palette.Colors
    codes: NDArray[np.int64]
    """Each row's place in `colors`."""
    order: NDArray[np.int64]
    """The rows that are on the map, from the first drawn to the last."""
    classes: tuple[Swatch, ...] = ()
    """In the order of `colors`."""
    rest: tuple[Swatch, ...] = ()
    """Rows without a value, and classes too many to tell apart."""
    scale: Scale | None = None


def color_rows(column: Any, coordinates: NDArray[Any], scale: Scale | None = None) -> Coloring:
    """`column` is an Arrow array of text, numbers or times, or None for one colour.

    Rows are drawn in a fixed shuffle, so that the file's order cannot bury one class under another.
    """
    placed = np.flatnonzero(np.isfinite(coordinates[:, :2]).all(axis=1))
    order = np.random.default_rng(0).permutation(placed)
    if column is None:
        return Coloring(palette.categorical(1), np.zeros(len(coordinates), dtype=np.int64), order)
    if pa.types.is_timestamp(column.type):
        ticks = column.cast(pa.int64()).to_numpy(zero_copy_only=False)
        per_second = np.timedelta64(1, "s") / np.timedelta64(1, column.type.unit)
        return _by_value(ticks / per_second, order, scale, time=True)
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        values = column.to_numpy(zero_copy_only=False).astype(np.float64)
        if scale or not np.isin(values[np.isfinite(values)], (0, 1)).all():
            return _by_value(values, order, scale, time=False)
        column = pa.array(values, mask=~np.isfinite(values))  # A flag has two classes, and no shades.
    return _by_class(column.cast(pa.large_string()), order)


def _by_class(column: Any, order: NDArray[np.int64]) -> Coloring:
    labels = compute.unique(column).drop_null()
    found = compute.index_in(column, labels).fill_null(len(labels)).to_numpy().astype(np.int64)
    sizes = np.bincount(found[order], minlength=len(labels) + 1)
    largest = np.argsort(-sizes[:-1], kind="stable")[: palette.MAX_CLASSES]
    shown = sorted((i for i in largest.tolist() if sizes[i]), key=lambda i: _natural(labels[i].as_py()))
    other, missing = len(shown), len(shown) + 1
    places = np.full(len(sizes), other)
    places[shown], places[-1] = np.arange(len(shown)), missing
    codes = places[found]
    rows = np.bincount(codes[order], minlength=missing + 1)
    colors = np.vstack([palette.categorical(len(shown)), palette.rgb(palette.OTHER, palette.MISSING)])

    # Grey goes underneath. A rare class goes on top, the rarest last, since a shuffle could hide all of it.
    layers = np.where(rows < _RARE * len(order), len(order) - rows, 0)
    layers[other:] = -1
    names = [labels[i].as_py() for i in shown]
    names += [f"{np.count_nonzero(sizes[:-1]) - len(shown):,} smaller classes", "no value"]
    key = [Swatch(n, palette.hex_code(c), int(r)) for n, c, r in zip(names, colors, rows, strict=True)]
    order = order[np.argsort(layers[codes[order]], kind="stable")]
    return Coloring(colors, codes, order, tuple(key[:other]), tuple(s for s in key[other:] if s.rows))


def _by_value(
    values: NDArray[np.float64], order: NDArray[np.int64], scale: Scale | None, *, time: bool
) -> Coloring:
    known = np.isfinite(values)
    present = values[order][known[order]]
    codes = np.full(len(values), _STEPS)
    if len(present):
        scale = scale or _span(present, time)
        shares = (values[known].clip(scale.low, scale.high) - scale.low) / (scale.high - scale.low)
        codes[known] = (shares * (_STEPS - 1)).round()
    missing = len(order) - len(present)
    return Coloring(
        np.vstack([palette.continuous(_STEPS), palette.rgb(palette.MISSING)]),
        codes,
        order[np.argsort(known[order], kind="stable")],
        rest=(Swatch("no value", palette.MISSING, missing),) if missing else (),
        scale=scale,
    )


def _span(values: NDArray[np.float64], time: bool) -> Scale:
    """The whole range, except at an end where a few wild values would leave one colour for all the rest."""
    least, low, high, most = np.quantile(values, [0, 0.01, 0.99, 1], method="nearest").tolist()
    if least == most:
        margin = max(1.0, abs(least) * 1e-6)
        return Scale(least - margin, most + margin, time=time)
    below, above = 0 < high - low < low - least, 0 < high - low < most - high
    return Scale(low if below else least, high if above else most, (below, above), time)


def _natural(label: str) -> list[str]:
    """Sorts `group 2` before `group 10`."""
    return [part.zfill(20) if part.isdigit() else part.casefold() for part in re.split(r"(\d+)", label)]
