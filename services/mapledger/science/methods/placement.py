"""New rows on a finished map. Each row is placed by itself, and the map does not move."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mapledger.errors import Invalid
from mapledger.science import neighbors
from mapledger.science.reference import pca_map
from mapledger.science.space import Floats, Matrix, Space

NEIGHBORS = 10
STEPS = 30
BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Placed:
    coordinates: Floats
    """Shape (m, dimensions), float32."""
    distance: Floats
    """The mean distance to the 10 nearest mapped rows, in the space's metric."""
    novelty: Floats
    """The share of mapped rows that lie closer to their own neighbours: near 1, it is unlike them."""


def place(
    space: Space, method: str, parameters: dict[str, Any], coordinates: Floats, values: Matrix
) -> Placed:
    """`values` are preprocessed rows or, for a precomputed space, their distances to its rows."""
    if method not in ("tsne", "umap", "pca"):
        raise Invalid(f"rows cannot be placed on a {method!r} map; use a tsne, umap or pca run", field="run")
    k = min(NEIGHBORS, space.n - 1)
    nearest = neighbors.query(space, values, k)
    distance = nearest.distances.mean(axis=1, dtype=np.float64)
    usual = np.sort(neighbors.graph(space, k).distances.mean(axis=1, dtype=np.float64))

    placed = np.empty((values.shape[0], coordinates.shape[1]), np.float32)
    blocks = [slice(first, first + BLOCK_ROWS) for first in range(0, len(placed), BLOCK_ROWS)]
    if method == "pca":
        projection = _Projection.of(space, coordinates)
        for block in blocks:
            placed[block] = projection(values[block])
    else:
        a, b = (parameters["a"], parameters["b"]) if method == "umap" else (1 / parameters["dof"], 1)
        for block in blocks:
            anchors = coordinates[nearest.indices[block]].astype(np.float64)
            placed[block] = _settle(anchors, _affinities(nearest.distances[block]), a, b)

    mapped = nearest.distances[:, 0] == 0
    placed[mapped] = coordinates[nearest.indices[mapped, 0]]
    novelty = np.searchsorted(usual, distance) / space.n
    return Placed(placed, distance.astype(np.float32), novelty.astype(np.float32))


def _affinities(distances: Floats) -> Floats:
    """Weights that fall from 1 at the nearest neighbour, on the scale of the row's own neighbourhood."""
    excess = distances.astype(np.float64) - distances[:, :1]
    scale: Floats = np.maximum(excess.mean(axis=1, keepdims=True), np.finfo(np.float64).tiny)
    weights: Floats = np.exp(-excess / scale)
    return weights


def _settle(anchors: Floats, affinities: Floats, a: float, b: float) -> Floats:
    """Minimise Σ p log(1 + a r²ᵇ), the attraction of both methods, over `anchors` (m, k, dimensions).

    The sum has a minimum in each island that holds neighbours. Descent by reweighted means starts from the
    best anchor, so a row joins one island and is not left in the gap between two.
    """

    def squared(position: Floats) -> Floats:
        lengths: Floats = np.square(anchors - position[:, None]).sum(axis=2)
        return lengths

    costs = [
        (affinities * np.log1p(a * squared(anchor) ** b)).sum(axis=1) for anchor in anchors.swapaxes(0, 1)
    ]
    position: Floats = anchors[np.arange(len(anchors)), np.argmin(costs, axis=0)]
    for _ in range(STEPS):
        # Below b = 1 the pull is infinite on an anchor itself, so lengths have a floor, as in umap-learn.
        lengths = squared(position) + 1e-3
        pull = affinities * lengths ** (b - 1) / (1 + a * lengths**b)
        position = (pull[:, :, None] * anchors).sum(axis=1) / pull.sum(axis=1, keepdims=True)
    return position


@dataclass(frozen=True)
class _Projection:
    """The affine map from rows to a PCA map; for distances, Gower's formula on their squares."""

    axes: Floats
    offset: Floats
    squares: bool

    @classmethod
    def of(cls, space: Space, coordinates: Floats) -> _Projection:
        squares = space.metric == "precomputed"
        if squares:
            centred = coordinates - coordinates.mean(axis=0, dtype=np.float64)
            variances = np.square(centred).sum(axis=0)
            axes = -centred.T / (2 * np.where(variances, variances, 1))[:, None]
        else:
            axes = pca_map(space, coordinates.shape[1]).loadings
        linear = cls(axes.astype(np.float64), np.zeros(len(axes)), squares)
        # The row nearest the centre fixes the offset with the least rounding.
        row = int(np.abs(coordinates).sum(axis=1).argmin())
        return cls(linear.axes, coordinates[row] - linear(space.values[row : row + 1])[0], squares)

    def __call__(self, values: Matrix) -> Floats:
        values = values.astype(np.float64)
        values = values * values if self.squares else values
        # BLAS rounds one row differently from a batch, so dense rows go through einsum.
        dense = isinstance(values, np.ndarray)
        product: Floats = np.einsum("ij,kj->ik", values, self.axes) if dense else values @ self.axes.T
        return product + self.offset
