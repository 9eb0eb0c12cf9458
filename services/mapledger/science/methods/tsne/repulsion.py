"""t-SNE's repulsion, by the particle–particle, particle–mesh method.

With φ = Σⱼ w(y − yⱼ), the force on a point is −½∇φ and the normalisation is Z = Σᵢ φ(yᵢ) − n, so one
potential gives both. The kernel is split in two. The smooth part is w beyond a distance `reach`, and within
it w's second-order expansion in r² about that distance; a coarse grid carries it (spread with cubic
B-splines, one convolution, gather). The rest is zero beyond reach, and is summed over nearby pairs.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from mapledger.science.methods.tsne import kernels
from mapledger.science.methods.tsne.kernels import SLICES
from mapledger.science.methods.tsne.vectors import LANES
from mapledger.science.space import Floats, Ints

FINE_SPACING = 0.4
"""A grid this fine resolves the whole kernel, and needs no pairs."""
FEWEST_NODES = 16
REACH_IN_NODES = 3
EVERYWHERE = math.inf
MARGIN = 4
"""Nodes that keep the ringing at the periodic kernel's seam away from the points."""
FFT_ABOVE_NODES = 96
"""On a smaller grid, matrix products take less time than calling an FFT."""

# Nanoseconds on one core. Only their ratios matter, and they are fixed so that the bytes are.
PAIR_COST = 0.16
NODE_COST = 16
MESH_COST = 20_000
SPLINE_COST = 18
SORT_COST = 15


@dataclass(frozen=True)
class Split:
    """A `spacing` of 0 means no grid, and a `reach` of 0 no pairs."""

    spacing: float
    reach: float


class Cells(NamedTuple):
    """Points sorted into rows of cells: cell c holds `order[starts[c]:starts[c + 1]]`."""

    columns: int
    starts: Ints
    cells: Ints
    order: Ints
    axes: Floats
    reach: float

    @classmethod
    def of(cls, points: Floats, bounds: Floats, reach: float) -> Cells:
        rows, columns = _extent(bounds, reach, 3)
        columns *= SLICES
        starts, axes = np.zeros(rows * columns + 2, np.int32), np.zeros((2, len(points) + LANES), np.float32)
        cells, order = np.empty((2, len(points)), np.uint32)
        kernels.sort_into_cells(points, bounds[0], reach, columns, starts, cells, order, axes)
        return cls(columns, starts, cells, order, axes, reach)

    def pairs(self) -> int:
        """How many pairs lie in cells that are within reach of each other."""
        occupied = np.flatnonzero(counts := np.diff(self.starts[:-1]))
        middles = occupied + self.columns * np.arange(-1, 2)[:, None]
        around = self.starts[middles + SLICES + 1] - self.starts[middles - SLICES]
        return int(around.sum(axis=0) @ counts[occupied])


NO_CELLS = Cells(
    0,
    np.empty(0, np.int32),
    np.empty(0, np.uint32),
    np.empty(0, np.uint32),
    np.empty((2, 0), np.float32),
    0.0,
)


def cheapest_split(points: Floats, bounds: Floats, dof: float) -> Split:
    """All pairs for few points, the grid alone for a compact map, and else the best balance of the two."""
    n, span = len(points), float((bounds[1] - bounds[0]).max())
    pair_cost = PAIR_COST if dof == 1 else 5 * PAIR_COST  # Any other takes a power for each pair.
    costs = {Split(0.0, EVERYWHERE): SORT_COST * n + pair_cost * n * n}
    if pair_cost * n * n < MESH_COST or span == 0:
        return Split(0.0, EVERYWHERE)

    def mesh_cost(spacing: float) -> float:
        return MESH_COST + SPLINE_COST * n + NODE_COST * math.prod(_extent(bounds, spacing, 2 * MARGIN))

    finest = FINE_SPACING * min(1, math.sqrt(dof))
    spacing = min(finest, span / FEWEST_NODES)
    costs[Split(spacing, 0.0)] = mesh_cost(spacing)
    spacing = span / FEWEST_NODES
    while spacing > finest and mesh_cost(spacing) + SORT_COST * n < min(costs.values()):
        reach = REACH_IN_NODES * spacing
        pairs = Cells.of(points, bounds, reach).pairs()
        costs[Split(spacing, reach)] = mesh_cost(spacing) + SORT_COST * n + pair_cost * pairs
        spacing /= 1.3
    return min(costs, key=costs.__getitem__)


def repel_on_mesh(points: Floats, bounds: Floats, split: Split, dof: float, out: Floats) -> float:
    """Put the smooth part of the force in `out`, and return its part of Z."""
    n = len(points)
    rows, columns = _extent(bounds, split.spacing, 4)
    charges = np.zeros((rows, columns), np.float32)
    kernels.spread(points, bounds[0], split.spacing, charges)

    spectrum, floor, peak = _spectrum(_padded(rows), _padded(columns), split, dof)
    potential = _convolved(charges, spectrum)
    return kernels.gather(points, bounds[0], split.spacing, potential, out) + n * (n * floor - peak)


@cache
def _padded(nodes: int) -> int:
    """In coarse steps, so that a growing map keeps its spectrum for a while."""
    return 16 * int(fft.next_fast_len(math.ceil((nodes + MARGIN) / 8), real=True))


def _convolved(charges: Floats, spectrum: Floats) -> Floats:
    """With the charges padded to the spectrum's shape. Nodes that are only padding are never transformed."""
    (rows, columns), (height, width) = charges.shape, spectrum.shape
    if max(rows, columns) <= FFT_ABOVE_NODES:
        down, across = _hartley(height)[:rows], _hartley(width)[:columns]
        return down @ (down.T @ charges @ across * spectrum) @ across.T
    waves = fft.fft(fft.rfft(charges, width), height, axis=0, overwrite_x=True)
    waves *= spectrum[:, : waves.shape[1]]
    potential: Floats = fft.irfft(fft.ifft(waves, axis=0, overwrite_x=True)[:rows], width, overwrite_x=True)
    return potential


@cache
def _hartley(size: int) -> Floats:
    """Fourier's transform in real numbers, which serves as well for an even kernel. It is its own inverse."""
    waves: Floats = fft.fft(np.eye(size), norm="ortho")
    return (waves.real - waves.imag).astype(np.float32)


@lru_cache(maxsize=2)
def _spectrum(height: int, width: int, split: Split, dof: float) -> tuple[Floats, float, float]:
    """The smooth kernel's spectrum, less the splines' blur; then the kernel's least value and its greatest.

    The least value is taken out first. On a tiny map the kernel is nearly constant, and float32 would
    round away the differences that make the force.
    """
    down, across = (split.spacing * np.arange(size // 2 + 1) for size in (height, width))
    u = 1 + (down[:, None] ** 2 + across**2) / dof
    outside = np.maximum(u, 1 + split.reach**2 / dof)
    t = 1 - u / outside
    smooth = (1 + dof * t + dof * (dof + 1) / 2 * t * t) / outside**dof
    floor = smooth[-1, -1]
    # The kernel is even, so a cosine transform of one quadrant is its whole spectrum.
    quadrant = fft.dctn(smooth - floor, type=1)
    quadrant /= _blur(height)[:, None] * _blur(width)
    spectrum = quadrant.astype(np.float32).take(_mirrored(height), axis=0).take(_mirrored(width), axis=1)
    return spectrum, float(floor), float(smooth[0, 0])


@cache
def _blur(size: int) -> Floats:
    """The spectrum of spreading and gathering, up to half the sampling frequency."""
    blur: Floats = (4 + 2 * np.cos(np.linspace(0, np.pi, size // 2 + 1))) ** 2
    return blur


@cache
def _mirrored(size: int) -> Ints:
    return np.minimum(np.arange(size), size - np.arange(size))


def _extent(bounds: Floats, spacing: float, extra: int) -> tuple[int, int]:
    """Steps of `spacing` along each axis, rounded exactly as the kernels round them."""
    (left, bottom), (right, top) = bounds.tolist()
    scale = 1 / spacing
    return int((right - left) * scale) + extra, int((top - bottom) * scale) + extra
