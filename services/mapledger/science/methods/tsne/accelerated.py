"""A threaded gradient and a fused step, for openTSNE's `negative_gradient_method` and `optimizer` hooks."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from openTSNE.tsne import OptimizationInterrupt, gradient_descent
from scipy import sparse

from mapledger.science import threads
from mapledger.science.methods.tsne import kernels, sharing
from mapledger.science.methods.tsne.repulsion import NO_CELLS, Cells, Split, cheapest_split, repel_on_mesh
from mapledger.science.methods.tsne.vectors import LANES
from mapledger.science.space import Floats

BLOCK_EDGES = 2**15
THREAD_EDGES = 2**16
"""Enough to outweigh waking a thread."""
REPLAN_GROWTH = 1.25
REPLAN_CALLS = 100
SMALLEST_AXIS = 1e-6


class Gradient:
    """KL(P‖Q) and a quarter of its gradient, as in openTSNE, for a 2-D map and a fixed float32 `P`."""

    def __init__(self, P: sparse.csr_matrix, dof: float, pool: ThreadPoolExecutor) -> None:
        n = P.shape[0]
        self._dof, self._pool = float(dof), pool
        self._cuts = np.linspace(0, n, P.nnz // BLOCK_EDGES + 2).astype(np.int64)
        self._most_threads = P.nnz // THREAD_EDGES + 1
        self._points, self._attraction, self._near, self._far, self._gradient = np.zeros(
            (5, n, 2), np.float32
        )
        self._bounds = np.zeros((2, 2))
        self._split, self._planned_span, self._calls = Split(0.0, 0.0), 0.0, 0
        others, p = (np.pad(array, (0, LANES)) if P.nnz < LANES else array for array in (P.indices, P.data))
        self._springs = (P.indptr, others, p, self._points, self._attraction)
        masses = (P.data[P.indptr[first] : P.indptr[last]] for first, last in pairwise(self._cuts))
        self._entropy = -sum(float((p * np.log(p)).sum(dtype=np.float64)) for p in masses)

    def __call__(
        self, embedding: Floats, exaggeration: float = 1, should_eval_error: bool = False
    ) -> tuple[float, Floats]:
        """The divergence is that of the unexaggerated `P`, or 0 if not asked for. The array is reused."""
        kernels.narrow(embedding, self._points, self._bounds)
        split = self._plan()
        cells = Cells.of(self._points, self._bounds, split.reach) if split.reach else NO_CELLS
        sums, mesh = np.zeros((2, len(self._cuts) - 1)), 0.0
        nearby, springs = (*cells, self._dof, self._near), (*self._springs, should_eval_error)
        work = partial(sharing.work, np.zeros(2, np.int64), self._cuts, nearby, springs, sums)
        helpers = [self._pool.submit(work, 0) for _ in range(min(threads.count(), self._most_threads) - 1)]
        if split.spacing:
            mesh = repel_on_mesh(self._points, self._bounds, split, self._dof, self._far)
        # A helper that wakes late finds no block left, and nobody waits for it.
        if not work(sharing.PATIENCE):
            for helper in helpers:
                helper.result()
        near, stretch = map(sum, sums.tolist())
        # With light tails, every pair of a small map can be out of float32's range.
        normaliser = max(mesh + near, 1e-30)
        kernels.combine(
            self._attraction, self._near, self._far, float(exaggeration), 1 / normaliser, self._gradient
        )
        if not should_eval_error:
            return 0, self._gradient
        return stretch + math.log(normaliser) - self._entropy, self._gradient

    def _plan(self) -> Split:
        (left, bottom), (right, top) = self._bounds.tolist()
        span = max(right - left, top - bottom)
        similar = self._planned_span / REPLAN_GROWTH < span < self._planned_span * REPLAN_GROWTH
        if not similar or self._calls % REPLAN_CALLS == 0:
            self._split, self._planned_span = cheapest_split(self._points, self._bounds, self._dof), span
            self._near[:] = self._far[:] = 0
        self._calls += 1
        return self._split


class FusedDescent(gradient_descent):  # type: ignore[misc]
    """openTSNE's descent with its step in one compiled call, and exaggeration that leaves `P` alone."""

    update: Floats | None
    gains: Floats

    def __call__(
        self,
        embedding: Floats,
        n_iter: int,
        objective_function: Callable[..., tuple[float, Floats]],
        learning_rate: float,
        momentum: float,
        exaggeration: float,
        callbacks: Sequence[Callable[[int, float, Floats], bool]],
        callbacks_every_iters: int,
        min_gain: float = 0.01,
        max_step_norm: float = 5.0,
        **_: Any,
    ) -> tuple[float, Floats]:
        positions = embedding.view(np.ndarray)
        if self.update is None:
            self.update, self.gains = np.zeros_like(positions), np.ones_like(positions)
        state = (self.update.ravel(), self.gains.ravel(), float(learning_rate), float(momentum))
        for iteration in range(1, n_iter + 1):
            watched = iteration % callbacks_every_iters == 0
            error, gradient = objective_function(positions, exaggeration, should_eval_error=watched)
            if watched and any(callback(iteration, error, embedding) for callback in callbacks):
                raise OptimizationInterrupt(error=error, final_embedding=embedding)
            variances = kernels.step(positions.ravel(), gradient.ravel(), *state, min_gain, max_step_norm)
            if not math.isfinite(sum(variances)):  # The kernels index a grid by position, unchecked.
                raise OptimizationInterrupt(error=math.nan, final_embedding=embedding)
            if min(variances) < SMALLEST_AXIS**2:
                # Exaggeration shrinks a map of weak structure without end, and float32 would reach 0.
                # Forces are linear at this size, so magnifying the axis changes nothing but its scale.
                factor = np.where(np.sqrt(variances) < SMALLEST_AXIS, 16, 1)
                positions *= factor
                self.update *= factor
        return objective_function(positions, exaggeration, should_eval_error=True)[0], embedding
