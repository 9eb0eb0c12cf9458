"""One epoch of umap-learn's modern layout, in two dimensions: its samples, its forces and its Adam step.

A force is a function of the squared distance alone, so it is read from a table by that number's leading 16
bits. That rounds it by under 1%, far less than sampling does. A row writes only to itself, so the bytes do
not depend on the threads.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy import float32, int64, uint32, uint64
from umap.layouts import ADAM_EPSILON, _splitmix64

from mapledger.science.space import Floats, Ints

BLOCK_ROWS = 256
RATE_BITS = 31
"""An edge's rate is its share of the epochs, in fixed point."""
GOLDEN = 0x9E3779B9
"""2³² over the golden ratio. Its multiples spread a row's negative samples evenly."""

_SQUARES = (np.arange(0x7F80, dtype=uint32) << 16 | 0x8000).view(float32).astype(np.float64)
"""The middle of the finite squared distances that share their leading bits."""
_DISTANCES = np.sqrt(_SQUARES).astype(float32)


def _kernel(a: float, b: float) -> Floats:
    with np.errstate(over="ignore"):
        similarity: Floats = 1 / (1 + a * _SQUARES**b)
    return similarity


@lru_cache(maxsize=1)
def _unclipped_repulsion(a: float, b: float) -> Floats:
    return (2 * b * _kernel(a, b) / (0.001 + _SQUARES) * _DISTANCES).clip(1e-18).astype(float32)


def _table(coefficients: Floats) -> Floats:
    """With a place for any 16 bits, so that a map that has diverged reads nothing outside it."""
    table = np.zeros(2**16, float32)
    table[: len(coefficients)] = coefficients.clip(-1e30, 1e30)
    return table


def attraction(a: float, b: float) -> Floats:
    return _table(-2 * b * (1 - _kernel(a, b)) / _SQUARES)


def repulsion(a: float, b: float, gamma: float, scale: float) -> Floats:
    """The scale is tuned as the map grows, so this is made some dozens of times."""
    force = float32(scale) * _unclipped_repulsion(a, b)
    return _table(min(gamma, 16) * np.tanh(force) / _DISTANCES)


class Epoch(NamedTuple):
    """`starts`, `others` and `rates` are the rows, columns and values of a CSR graph.

    Row i's negative samples come from the `window` rows of `candidates` around `ranks[i]`.
    """

    number: int
    starts: Ints
    others: Ints
    rates: Ints
    negatives_per_edge: float
    candidates: Floats
    ranks: Ints
    window: int
    key: int
    pull: Floats
    push: Floats


def run(
    epoch: Epoch, points: Floats, first: Floats, second: Floats, adam: tuple[float, float, float]
) -> None:
    """Moves `points`. `first` and `second` are Adam's moments, and `adam` its α, β₁ and β₂."""
    if epoch.number:  # No edge is due in the first.
        forces = np.empty_like(points)
        _all_forces(epoch, points, forces)
        _step(points.ravel(), forces.ravel(), first.ravel(), second.ravel(), epoch.number, *adam)


@numba.njit(cache=True, parallel=True)  # type: ignore[untyped-decorator]
def _all_forces(epoch: Epoch, points: Floats, out: Floats) -> None:
    for block in numba.prange(-(-len(points) // BLOCK_ROWS)):
        top = int64(block) * BLOCK_ROWS
        _forces(epoch, points, top, min(top + BLOCK_ROWS, len(points)), out)


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _slot(dx: float, dy: float) -> Any:
    return float32(dx * dx + dy * dy).view(uint32) >> uint32(16)


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _forces(epoch: Epoch, points: Floats, top: int, bottom: int, out: Floats) -> None:
    starts, others, rates, pull, push = epoch.starts, epoch.others, epoch.rates, epoch.pull, epoch.push
    number, per_edge, window, candidates = (
        uint64(epoch.number),
        epoch.negatives_per_edge,
        epoch.window,
        epoch.candidates,
    )
    stream = _splitmix64(uint64(epoch.key)) ^ (number * uint64(0xD1B54A32D192ED03))
    due = np.empty(np.diff(starts[top : bottom + 1]).max() + 1, uint32)
    for i in range(top, bottom):
        x, y, fx, fy = points[i, 0], points[i, 1], float32(0), float32(0)
        count, negatives = uint64(0), 0
        # Whether an edge is due cannot be predicted, so they are gathered without a branch.
        for edge in range(uint64(starts[i]), uint64(starts[i + 1])):
            due[count] = edge
            count += uint64(number * rates[edge] & uint64(2**RATE_BITS - 1) < rates[edge])
        for place in range(count):
            j = uint32(others[due[place]])
            dx, dy = x - points[j, 0], y - points[j, 1]
            strength = pull[_slot(dx, dy)]
            fx, fy = fx + strength * dx, fy + strength * dy
            times = int64(number * rates[due[place]] >> uint64(RATE_BITS))
            negatives += max(int(times * per_edge) - int((times - 1) * per_edge) - (times == 1), 0)
        lowest = uint64(max(0, min(epoch.ranks[i] - window // 2, len(points) - window)))
        share = uint32(_splitmix64(stream ^ (uint64(i) * uint64(0x9E3779B97F4A7C15))))
        for _ in range(negatives):
            share = uint32(share + uint32(GOLDEN))
            k = lowest + (uint64(share) * uint64(window) >> uint64(32))
            dx, dy = x - candidates[k, 0], y - candidates[k, 1]
            strength = push[_slot(dx, dy)]
            fx, fy = fx + strength * dx, fy + strength * dy
        out[i, 0], out[i, 1] = fx, fy


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _step(
    points: Floats,
    forces: Floats,
    first: Floats,
    second: Floats,
    number: int,
    alpha: float,
    beta1: float,
    beta2: float,
) -> None:
    """Adam, on flat arrays. As in umap-learn, a coordinate that felt no force keeps its moments and its place."""
    rate, unbias = float32(alpha / (1 - beta1 ** (number + 1))), float32(1 / (1 - beta2 ** (number + 1)))
    new1, new2 = float32(1 - beta1), float32(1 - beta2)
    for i in range(len(points)):
        force, felt = forces[i], float32(forces[i] != 0)
        first[i] += felt * new1 * (force - first[i])
        second[i] += felt * new2 * (force * force - second[i])
        points[i] += felt * rate * first[i] / (np.sqrt(second[i] * unbias) + float32(ADAM_EPSILON))
