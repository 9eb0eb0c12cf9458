"""umap-learn's layout with a quicker epoch. The start, the schedules and the choice of windows stay its own.

umap-learn has no hook for that, so its two driving functions are copied with a few of their global names
bound anew. The library itself is left as it is, and its version is pinned to one with these names.
"""

from collections.abc import Callable
from functools import lru_cache
from types import FunctionType
from typing import Any

import numpy as np
from umap import layouts
from umap import umap_ as stages

from mapledger.science.methods.umap import epoch
from mapledger.science.space import Floats

# fmt: off


def large_epoch(
    points: Floats, _tail: Any, starts: Any, others: Any, rates: Any, n: int, _a: float, _b: float,
    _gamma: float, _axes: int, alpha: float, negatives: float, number: int, _updates: Any, first: Floats,
    second: Floats, beta1: float, beta2: float, _order: Any, ranks: Any, window: int, _scale: float,
    _exclude: bool, push: Floats, pull: Floats, _threads: int, key: int, in_order: Floats,
) -> None:
    """Above 1,024 rows. Once there are enough, negative samples come from a window along a random direction."""
    candidates = in_order if window < n else points
    this = epoch.Epoch(number, starts, others, rates, negatives, candidates, ranks, window, key, pull, push)
    epoch.run(this, points, first, second, (alpha, beta1, beta2))


def small_epoch(
    points: Floats, _tail: Any, starts: Any, others: Any, _weights: Any, n: int, periods: Floats, a: float,
    b: float, gamma: float, _axes: int, alpha: float, negative_periods: Floats, _next_negative: Any,
    _next: Any, number: int, _updates: Any, first: Floats, second: Floats, beta1: float, beta2: float,
    _visits: Any, shuffled: Any, **_: Any,
) -> None:
    """Up to 1,024 rows: attraction is weaker, and the seed acts through the `shuffled` order."""
    rates, tables = np.ceil(2**epoch.RATE_BITS / periods).astype(np.uint32), _small_tables(a, b, float(gamma))
    negatives = float(periods[0] / negative_periods[0])
    this = epoch.Epoch(number, starts, others, rates, negatives, points[shuffled], shuffled, n, 0, *tables)
    epoch.run(this, points, first, second, (float(alpha), float(beta1), float(beta2)))


# fmt: on


@lru_cache(maxsize=1)
def _small_tables(a: float, b: float, gamma: float) -> tuple[Floats, Floats]:
    return layouts.SMALL_LAYOUT_ATTRACTION_SCALE * epoch.attraction(a, b), epoch.repulsion(a, b, gamma, 1)


def _rebound(function: Any, **names: Any) -> Callable[..., Any]:
    if unknown := names.keys() - function.__globals__.keys():
        raise ImportError(f"this version of umap-learn has no {', '.join(sorted(unknown))}")
    scope = function.__globals__ | names
    scope[function.__name__] = copy = FunctionType(function.__code__, scope, argdefs=function.__defaults__)
    return copy


simplicial_set_embedding = _rebound(
    stages.simplicial_set_embedding,
    optimize_layout_euclidean=_rebound(
        layouts.optimize_layout_euclidean,
        _radial_table_adam_epoch=large_epoch,
        optimize_small_layout_euclidean_single_epoch_adam=small_epoch,
        _repulsion_table_key=lambda a, b, gamma, scale, *_: (a, float(b), float(gamma), scale),
        _make_repulsion_table=lambda a, b, gamma, scale, _: epoch.repulsion(a, b, gamma, scale),
        _make_attraction_table=lru_cache(maxsize=1)(epoch.attraction),
    ),
)
