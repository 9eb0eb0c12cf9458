"""The inner loops of 2-D t-SNE. Points are float32, shape (n, 2).

With u = 1 + r²/dof the map's kernel is w = u^−dof. Each loop is serial and releases the GIL, and a
point's sum is always formed in the same order, so the bytes do not depend on how threads share the points.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numpy import float32, int64, uint64

from mapledger.science.methods.tsne import vectors
from mapledger.science.methods.tsne.vectors import LANES, SIDE, Vector, if_positive, load, total
from mapledger.science.space import Floats, Ints

SLICES = 4
"""A cell is as tall as the reach, and this many lie side by side in one reach."""
AHEAD = 1024
"""Edges to ask for early. A large graph is streamed from memory, and this halves the time of that."""
ROOT_TWO, LN_TWO = math.sqrt(2), math.log(2)

# Six times the cubic B-spline's weights on four nodes, for a point t past the second: a row for each power of t.
_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]], float32)
DOWN, ACROSS = np.repeat(_SPLINE, SIDE, axis=1), np.tile(_SPLINE, SIDE)


def kernel[F: Callable[..., Any]](function: F) -> F:
    fast = {"reassoc", "arcp", "contract", "nsz", "nnan"}
    return cast(F, numba.njit(cache=True, nogil=True, fastmath=fast, error_model="numpy")(function))


@kernel
def _log2(u: Vector) -> Vector:
    """To float32's precision, by the series of atanh."""
    exponent = vectors.exponent(ROOT_TWO * u)
    rest = u * vectors.two_to(0 - exponent)
    s = (rest - 1) / (rest + 1)
    z = s * s
    return exponent + 2 / LN_TWO * s * (1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7))))


@kernel
def _halved(times: Vector) -> Vector:
    """2^−times, by Taylor's series; 0 where products of it would be subnormal, and so slow."""
    halvings = vectors.whole(times + 0.5)
    x = LN_TWO * (halvings - times)
    rest = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    return rest * if_positive(100 - times, vectors.two_to(0 - halvings))


@kernel
def attract(
    first: int,
    last: int,
    starts: Ints,
    others: Ints,
    p: Floats,
    points: Floats,
    dof: float,
    out: Floats,
    measure: bool,
) -> float:
    """Σⱼ pᵢⱼ (yᵢ − yⱼ) / u for rows `first` to `last` of a CSR matrix, whose arrays hold LANES or more.

    Returns their −Σ p log w, if asked to `measure` it.
    """
    softness, stretch = float32(1 / dof), 0.0
    for i in range(first, last):
        x, y, end = points[i, 0], points[i, 1], int64(starts[i + 1])
        fx = fy = logs = vectors.zeros()
        for edge in range(int64(starts[i]), end, LANES):
            at = min(edge, len(p) - LANES)
            vectors.prefetch(others, at + AHEAD)
            vectors.prefetch(p, at + AHEAD)
            xs, ys = vectors.fetch(points, others, at)
            dx, dy, weight = x - xs, y - ys, vectors.only(load(p, at), edge - at, end - at)
            u = 1 + softness * (dx * dx + dy * dy)
            pull = weight / u
            fx, fy = fx + pull * dx, fy + pull * dy
            if measure:
                logs = logs + weight * _log2(u)
        out[i, 0], out[i, 1] = total(fx), total(fy)
        if measure:
            stretch += total(logs)
    return dof * LN_TWO * stretch


@kernel
def sort_into_cells(
    points: Floats,
    lower: Floats,
    reach: float,
    columns: int,
    starts: Ints,
    cells: Ints,
    order: Ints,
    axes: Floats,
) -> None:
    """A counting sort into cells, with a reach of empty ones around them. `starts` comes as cells + 2 zeros.

    `cells` and both rows of `axes` come out in the sorted order.
    """
    down, across = 1 / reach, SLICES / reach
    homes = np.empty(len(points), np.uint32)
    for i in range(len(points)):
        row, column = int((points[i, 0] - lower[0]) * down), int((points[i, 1] - lower[1]) * across)
        homes[i] = (row + 1) * columns + column + SLICES
        starts[uint64(homes[i] + 2)] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for i in range(len(points)):
        following = uint64(homes[i] + 1)
        position = uint64(starts[following])
        starts[following] += 1
        order[position], cells[position] = i, homes[i]
        axes[0, position], axes[1, position] = points[i, 0], points[i, 1]


@kernel
def repel_nearby(
    first: int,
    last: int,
    columns: int,
    starts: Ints,
    cells: Ints,
    order: Ints,
    axes: Floats,
    reach: float,
    dof: float,
    out: Floats,
) -> float:
    """For the sorted points `first` to `last`, −½∇φ from the short-range part of the kernel. Returns their Σφ.

    Within reach, where t = 1 − u / u(reach) is positive, that is w less its expansion to second order in t.
    """
    taper, softness = 1 / (1 + reach * reach / dof), 1 / dof
    at_reach, curvature = taper**dof, dof * (dof + 1) / 2
    xs, ys, summed = axes[0], axes[1], 0.0
    while first < last:
        # Up to LANES points of one row of cells meet, one by one, all that could be in reach of any.
        next_row = (cells[first] // columns + 1) * columns
        end = min(first + LANES, last, starts[next_row])
        x, y = load(xs, first), load(ys, first)
        fx = fy = potential = vectors.zeros()
        for shift in range(-columns, columns + 1, columns):
            since, until = starts[cells[first] + shift - SLICES], starts[cells[end - 1] + shift + SLICES + 1]
            for j in range(since, until):
                dx, dy = x - xs[uint64(j)], y - ys[uint64(j)]
                if dof == 1:
                    # Here w less its expansion is t³w, which needs no power.
                    u = 1 + dx * dx + dy * dy
                    t, w = 1 - taper * u, 1 / u
                    part = if_positive(t, t * t * w)
                    push, near = part * (3 * taper + t * w), part * t
                else:
                    u = 1 + softness * (dx * dx + dy * dy)
                    t, w = 1 - taper * u, _halved(dof * _log2(u))
                    push = if_positive(t, w / u - at_reach * taper * (1 + (dof + 1) * t))
                    near = if_positive(t, w - at_reach * (1 + t * (dof + curvature * t)))
                fx, fy = fx + push * dx, fy + push * dy
                potential = potential + vectors.without(near, j - first)
        for lane in range(end - first):
            i = order[first + lane]
            out[i, 0], out[i, 1] = vectors.lane(fx, lane), vectors.lane(fy, lane)
        summed += total(vectors.only(potential, 0, end - first))
        first = end
    return summed


@kernel
def _spline(table: Floats, t: float) -> tuple[Vector, Vector]:
    """The spline's weights on a patch, along one axis, and their slopes."""
    a, b, c, d = load(table, 0), load(table, LANES), load(table, 2 * LANES), load(table, 3 * LANES)
    return a + t * (b + t * (c + t * d)), b + t * (2 * c + t * (3 * d))


@kernel
def spread(points: Floats, lower: Floats, spacing: float, grid: Floats) -> None:
    """Add a charge of 36 for each point to the 4 × 4 nodes around it."""
    scale, left, bottom, width = 1 / spacing, lower[0], lower[1], grid.shape[1]
    for i in range(len(points)):
        x, y = (points[i, 0] - left) * scale, (points[i, 1] - bottom) * scale
        row, column = int(x), int(y)
        charge = _spline(DOWN, x - row)[0] * _spline(ACROSS, y - column)[0]
        vectors.add_patch(grid, row * width + column, width, charge)


@kernel
def gather(points: Floats, lower: Floats, spacing: float, grid: Floats, out: Floats) -> float:
    """−½∇φ at each point, where φ is 36 times the spline through `grid`. Returns Σφ."""
    scale, left, bottom, width = 1 / spacing, lower[0], lower[1], grid.shape[1]
    summed = 0.0
    for i in range(len(points)):
        x, y = (points[i, 0] - left) * scale, (points[i, 1] - bottom) * scale
        row, column = int(x), int(y)
        (down, down_slope), (across, across_slope) = _spline(DOWN, x - row), _spline(ACROSS, y - column)
        patch = vectors.load_patch(grid, row * width + column, width)
        level = across * patch
        out[i, 0] = -0.5 * scale * total(down_slope * level)
        out[i, 1] = -0.5 * scale * total(down * across_slope * patch)
        summed += total(down * level)
    return summed


@kernel
def narrow(embedding: Floats, points: Floats, bounds: Floats) -> None:
    """Copy float64 coordinates to `points`, and put their lower and upper corners in `bounds`."""
    left = right = float32(embedding[0, 0])
    bottom = top = float32(embedding[0, 1])
    for i in range(len(points)):
        x, y = float32(embedding[i, 0]), float32(embedding[i, 1])
        points[i, 0], points[i, 1] = x, y
        left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
    bounds[0, 0], bounds[0, 1], bounds[1, 0], bounds[1, 1] = left, bottom, right, top


@kernel
def combine(attraction: Floats, near: Floats, far: Floats, pull: float, push: float, out: Floats) -> None:
    for i in range(len(out)):
        out[i, 0] = pull * attraction[i, 0] - push * (near[i, 0] + far[i, 0])
        out[i, 1] = pull * attraction[i, 1] - push * (near[i, 1] + far[i, 1])


@kernel
def step(
    embedding: Floats,
    gradient: Floats,
    update: Floats,
    gains: Floats,
    rate: float,
    momentum: float,
    min_gain: float,
    longest: float,
) -> tuple[float, float]:
    """openTSNE's step, on flat arrays: gains, momentum, a cap on length, and centring.

    Returns the variance of each axis.
    """
    for i in range(len(update)):
        flipped = (update[i] > 0) != (gradient[i] > 0) or (update[i] < 0) != (gradient[i] < 0)
        gains[i] = gains[i] + 0.2 if flipped else gains[i] * 0.8 + min_gain
        update[i] = momentum * update[i] - rate * gains[i] * gradient[i]
    n = len(update) // 2
    sum_x = sum_y = 0.0
    for i in range(n):
        dx, dy = update[2 * i], update[2 * i + 1]
        squared = dx * dx + dy * dy
        if squared > longest * longest:
            cap = longest / np.sqrt(squared)
            update[2 * i], update[2 * i + 1] = dx * cap, dy * cap
        sum_x += embedding[2 * i] + update[2 * i]
        sum_y += embedding[2 * i + 1] + update[2 * i + 1]
    square_x = square_y = 0.0
    for i in range(n):
        x = embedding[2 * i] + update[2 * i] - sum_x / n
        y = embedding[2 * i + 1] + update[2 * i + 1] - sum_y / n
        embedding[2 * i], embedding[2 * i + 1] = x, y
        square_x += x * x
        square_y += y * y
    return square_x / n, square_y / n
