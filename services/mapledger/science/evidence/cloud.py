"""The original space in the form that the tests are calibrated for: Euclidean, narrow, without grain or copies."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mapledger.matrices import dense
from mapledger.schemas.base import Metric
from mapledger.science import neighbors, pca, preprocess
from mapledger.science.evidence import dither
from mapledger.science.evidence.partitions import sample
from mapledger.science.space import Floats, Ints, Matrix, Prepared, Source, Space

K = 15
MAX_ROWS = 100_000
MAX_DIMENSIONS = 50
GRAIN_ROWS = 2000
BLOCK_VALUES = 2**23


@dataclass(frozen=True)
class Cloud:
    """`values[i]` × `unit` is row `rows[i]` of the space, and `neighbors[i]` are its K nearest, in order."""

    rows: Ints
    values: Floats
    unit: float
    neighbors: Ints
    distances: Floats
    changes: tuple[str, ...]
    """How it differs from the space, in words."""
    near_copies: int = 0
    """Rows left out because they all but equal another."""

    def without(self, dropped: NDArray[np.bool_], what: str) -> Cloud:
        changes = [*self.changes, f"{np.count_nonzero(dropped):,} {what} left out"]
        rest = _linked(self.rows[~dropped], self.values[~dropped], changes)
        return replace(rest, unit=rest.unit * self.unit, near_copies=self.near_copies)

    def completed(self, labels: Ints) -> Ints:
        """Each row without a label takes that of its nearest row with one: left out, it would leave a hole."""
        return spread(labels, Space(self.values), self.neighbors)


def spread(labels: Ints, space: Space, graph: Ints, rounds: int = 1) -> Ints:
    """Labels go along the graph's edges for some rounds. Only the rows that are left then need a search."""
    filled, known = labels.copy(), np.flatnonzero(labels >= 0)
    for _ in range(rounds):
        missing = np.flatnonzero(filled < 0)
        around = filled[graph[missing]]
        filled[missing] = around[np.arange(len(missing)), (around >= 0).argmax(1)]
    if len(far := np.flatnonzero(filled < 0)):
        filled[far] = labels[known][nearest(Space(space.values[known], space.metric), space.values[far])]
    return filled


def nearest(space: Space, values: Matrix) -> Ints:
    return neighbors.query(space, values, 1).indices[:, 0]


def squared_distances(a: Floats, b: Floats) -> Floats:
    # Dot products cancel far from the origin, so it moves to the middle of a few of the rows.
    few = np.sort(a[:: len(a) // 5 + 1], axis=0)
    a, b = a - few[len(few) // 2], b - few[len(few) // 2]
    squares: Floats = (-2 * a) @ b.T
    squares += np.einsum("ij,ij->i", a, a)[:, None]
    squares += np.einsum("ij,ij->i", b, b)
    return np.maximum(squares, 0, out=squares)


def obstacle(space: Space) -> str | None:
    """Why no calibrated test applies, if none does."""
    if space.metric == "precomputed":
        return "the tests need the rows' features, and this dataset holds only their distances"
    if space.metric == "hamming":
        some = space.values[sample(space.n, max(20, BLOCK_VALUES // 8 // space.values.shape[1]))]
        if np.count_nonzero(np.diff(np.sort(dense(some), axis=0), axis=0), axis=0).max() > 1:
            return "under the Hamming distance the tests are calibrated only for features with two values"
    return None


def reduction(prepared: Prepared) -> int | None:
    """The step at which the rows stop having named features."""
    return next((index for index, step in enumerate(prepared.steps) if step.op == "pca"), None)


def features(source: Source, prepared: Prepared, rows: Ints, stop: int | None) -> Matrix:
    """Rows of the space as they were before the step `stop`."""
    if stop is None:
        return prepared.space.values[rows]
    return preprocess.apply(prepared, source.matrix[prepared.first_rows[rows]], stop=stop)


def of_job(source: Source, prepared: Prepared) -> Cloud:
    space, step = prepared.space, reduction(prepared)
    rows = sample(space.n, MAX_ROWS)
    changes = [] if len(rows) == space.n else [f"a random {len(rows):,} of its {space.n:,} distinct rows"]
    values = space.values if len(rows) == space.n else space.values[rows]
    if step is None:
        return of_values(values, space.metric, rows, changes, space)
    some = sample(space.n, min(GRAIN_ROWS, max(500, BLOCK_VALUES // source.matrix.shape[1])))
    scores = dense(space.values[some, :MAX_DIMENSIONS])
    if coarse := dither.telling_grains(features(source, prepared, some, step), scores):
        random = np.random.default_rng(0)
        blocks = (features(source, prepared, block, step) for block in _blocks(rows, source.matrix))
        values = np.vstack(
            [
                preprocess.apply(prepared, dither.dithered(block, coarse, random), start=step)
                for block in blocks
            ]
        )
        changes.append(_dithering(coarse))
    return of_values(values, space.metric, rows, changes, space)


def of_values(
    values: Matrix, metric: Metric, rows: Ints, changes: list[str], space: Space | None = None
) -> Cloud:
    """`space` lends its neighbour graph if the values turn out to need no change."""
    points, more = _euclidean(values, metric)
    changes = changes + more
    cloud = _linked(rows, points, changes, None if changes else space)
    if (copies := _near_copies(cloud)).any():
        return replace(cloud, near_copies=int(copies.sum())).without(copies, "near-copies of other rows")
    if step := _lattice_step(cloud.distances):
        noise = np.random.default_rng(0).normal(0, 0.45 * step * cloud.unit, points.shape)
        return _linked(
            rows, points + noise, [*changes, "noise added to hide the lattice that the rows lie on"]
        )
    return cloud


def _blocks(rows: Ints, matrix: Matrix) -> list[Ints]:
    stored = len(rows) * matrix.size // matrix.shape[0]
    return np.array_split(rows, min(len(rows), stored // BLOCK_VALUES + 1))


def _dithering(coarse: list[dither.Grain]) -> str:
    return f"{len(coarse)} coarse feature{'s' * (len(coarse) > 1)} dithered"


def _euclidean(values: Matrix, metric: Metric) -> tuple[Floats, list[str]]:
    """At most MAX_DIMENSIONS coordinates whose distances follow the metric's, and what it took."""
    n, d = values.shape
    some, random = sample(n, GRAIN_ROWS), np.random.default_rng(0)
    changes = [f"Euclidean in place of {metric.title()} distances"] if metric != "euclidean" else []
    if metric == "jaccard":
        values = (values != 0).astype(np.float32)
    angular = metric in ("cosine", "correlation", "jaccard") and not _has_poles(values, metric)
    if angular:
        changes = ["rows scaled to length 1"]
    if d <= MAX_DIMENSIONS:
        points = dense(values)
        if coarse := dither.grains(points[some], np.arange(d)):
            points = dense(dither.dithered(points, coarse, random))
            changes.append(_dithering(coarse))
        return dense(_directions(points, metric)) if angular else points, changes
    if angular:
        values = _directions(values, metric)
    components = pca.fit(values[sample(n, 10_000)], MAX_DIMENSIONS)
    changes.append(f"its first {len(components.axes)} principal components")
    points = components.project(values)
    some = some[sample(len(some), max(500, BLOCK_VALUES * n // max(values.size, 1)))]
    if coarse := dither.telling_grains(values[some], points[some]):
        blocks = _blocks(np.arange(n), values)
        points = np.vstack([components.project(dither.dithered(values[b], coarse, random)) for b in blocks])
        changes.append(_dithering(coarse))
    return points, changes


def _has_poles(values: Matrix, metric: Metric) -> bool:
    """Seen from a point inside it, the directions of any long cloud gather at two opposite poles."""
    if not isinstance(values, np.ndarray) or min(values.shape) < 2:
        return False
    directions = dense(_directions(values[sample(len(values), 400)], metric))
    scatter = directions.T @ directions if values.shape[1] < len(directions) else directions @ directions.T
    squares, vectors = np.linalg.eigh(scatter.astype(np.float64))
    along = directions @ vectors[:, -1] if values.shape[1] < len(directions) else vectors[:, -1]
    north, south = directions[along > 0].sum(0), directions[along < 0].sum(0)
    opposite = north @ south < -0.7 * np.linalg.norm(north) * np.linalg.norm(south)
    return bool(squares[-1] > 1.3 * squares[-2] and opposite)


def _directions(values: Matrix, metric: Metric) -> Matrix:
    """Under correlation a sparse row is not centred: its mean is small, and it would become dense."""
    if not isinstance(values, np.ndarray):
        lengths = sparse.linalg.norm(values.astype(np.float64), axis=1)
        return sparse.csr_array(sparse.diags_array(1 / np.maximum(lengths, 1e-300)) @ values)
    if metric == "correlation":
        values = values - values.mean(1, keepdims=True)
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values, dtype=np.float64))
    return (values / np.maximum(lengths, 1e-30).astype(values.dtype)[:, None]).astype(np.float32, copy=False)


def _linked(rows: Ints, points: Floats, changes: list[str], space: Space | None = None) -> Cloud:
    some = points[sample(len(points), 255)].astype(np.float64)
    centre = np.median(some, axis=0)
    unit = float(np.median(np.abs(some - centre).max(1))) or 1.0
    values = np.clip((points - centre) / unit, -1e9, 1e9).astype(np.float32)
    graph = neighbors.graph(space or Space(values), min(K, len(rows) - 1))
    distances = graph.distances / np.float32(unit) if space else graph.distances
    return Cloud(rows, values, unit, graph.indices.astype(np.intp), distances, tuple(changes))


def _lattice_step(distances: Floats) -> float:
    """Counts that were rotated before upload have no coarse column, but their distances are still tied."""
    tied = np.diff(distances) <= 1e-4 * distances[:, 1:]
    return float(np.quantile(distances[:, 0], 0.01)) if np.mean(tied) > 0.6 else 0.0


def _near_copies(cloud: Cloud) -> NDArray[np.bool_]:
    """Where many rows come in tight clumps too small to be groups, each clump is one observation, not several."""
    inner, outer = cloud.distances[:, :-1], cloud.distances[:, 1:]
    jumps = inner < np.where(np.arange(inner.shape[1]) < 8, 0.1, 0.01) * outer
    if jumps.any(1).mean() < 0.25:
        return np.zeros(len(inner), bool)
    radius = 3 * np.median(np.where(jumps, inner, 0).max(1)[jumps.any(1)])
    earlier = cloud.neighbors < np.arange(len(inner))[:, None]
    return np.asarray((earlier & (cloud.distances <= radius)).any(1))
