"""t-SNE, on openTSNE."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import openTSNE
from openTSNE.affinity import PrecomputedAffinities
from openTSNE.tsne import kl_divergence_bh, kl_divergence_fft
from scipy import sparse

from mapledger.errors import ComputationFailed
from mapledger.schemas.base import Values
from mapledger.schemas.embeddings import Diagnostics, Engine
from mapledger.science import neighbors, threads
from mapledger.science.methods import graphs, starts
from mapledger.science.methods.layout import Frame, Layout, Order
from mapledger.science.methods.tsne import affinities, schedule
from mapledger.science.methods.tsne.accelerated import FusedDescent, Gradient
from mapledger.science.space import Floats

REHEARSALS: list[tuple[int, Values]] = [
    (1500, {"perplexity": 3, "early_exaggeration_iter": 1, "n_iter": 1}),
    (50, {"early_exaggeration_iter": 1, "n_iter": 1}),
]
START_SCALE = 1e-4
SETUP_SHARE = 0.1
STOCK_ROWS_PER_THREAD = 500
STOCK_GRADIENTS = {"bh": kl_divergence_bh, "fft": kl_divergence_fft}

Objective = Callable[..., tuple[float, Floats]]


def make(order: Order) -> Layout:
    parameters = dict(order.parameters)
    nearest = neighbors.graph(order.space, order.k)
    joint = affinities.joint(nearest, parameters.get("multiscale") or [parameters["perplexity"]])
    sizes = graphs.component_sizes(joint.P)
    start = starts.choose(order, joint.P, len(sizes) == 1, joint.rows)
    parameters["init"] = start.name

    with ThreadPoolExecutor() as pool:
        descent = _Descent(order, joint, START_SCALE * start.coordinates, pool)
        for phase in descent.phases:
            began = descent.iteration
            curve = descent.run(phase)
            parameters[phase.length] = descent.iteration - began
            if phase.length == "n_iter":
                unsettled = schedule.unsettled(curve, float(np.ptp(descent.coordinates())))

    return Layout(
        descent.coordinates(),
        parameters,
        Diagnostics(kl_curve=descent.curve, converged=not unsettled, graph_components=len(sizes)),
        graphs.disconnection(sizes) + start.findings + unsettled,
        _engine(parameters),
        nearest.search,
        descent.frames,
    )


class _Descent:
    """An openTSNE embedding on its way through the phases."""

    def __init__(
        self, order: Order, joint: affinities.Affinities, start: Floats, pool: ThreadPoolExecutor
    ) -> None:
        self.phases = schedule.phases(order.parameters)
        self.iteration = 0
        self.curve: schedule.Curve = []
        self.frames: list[Frame] = []
        self._order = order
        self._position = np.argsort(joint.rows)
        self._planned = max(1, sum(phase.iterations for phase in self.phases))
        self._evaluations = 0
        dof = order.parameters["dof"]
        if order.parameters["engine"] == "stock":
            P, optimizer = sparse.csr_matrix(joint.P, dtype=np.float64), None
            self._gradient = _stock(STOCK_GRADIENTS[order.parameters["negative_gradient_method"]])
        else:
            P, optimizer, self._gradient = joint.P, FusedDescent(), Gradient(joint.P, dof, pool)
        self._embedding = openTSNE.TSNEEmbedding(
            start[joint.rows], PrecomputedAffinities(P, normalize=False), dof=dof, optimizer=optimizer
        )

    def coordinates(self) -> Floats:
        return np.asarray(self._embedding, np.float32)[self._position]

    def run(self, phase: schedule.Phase) -> schedule.Curve:
        """Returns the phase's own KL curve."""
        curve: schedule.Curve = []
        began, calls = self.iteration, 0
        stride = math.ceil(self._planned / max(1, self._order.snapshots - 1))

        def objective(*arguments: Any, **options: Any) -> tuple[float, Floats]:
            # It is called before every step, and once more after the last.
            nonlocal calls
            self.iteration, calls = began + calls, calls + 1
            self._order.progress(SETUP_SHARE + (1 - SETUP_SHARE) * self.iteration / self._planned)
            if self.iteration % stride == 0:
                self._snapshot(phase)
            return self._gradient(*arguments, **options)

        def poll(iteration: int, kl: float, _: Floats) -> bool:
            curve.append((iteration, _finite(kl)))
            return phase.is_over(curve)

        if not phase.iterations:
            return curve
        self._embedding.optimize(
            phase.iterations,
            inplace=True,
            negative_gradient_method=objective,
            exaggeration=phase.exaggeration,
            learning_rate=phase.learning_rate,
            momentum=phase.momentum,
            callbacks=poll,
            callbacks_every_iters=phase.poll,
        )
        # openTSNE polls before an iteration's step, so the last entry gives way to the map as it ended.
        done = self.iteration - began
        curve = [point for point in curve if point[0] < done] + [
            (done, _finite(self._embedding.kl_divergence))
        ]
        self.curve += [(began + iteration, kl) for iteration, kl in curve]
        self._snapshot(phase)
        return curve

    def _snapshot(self, phase: schedule.Phase) -> None:
        if self._order.snapshots and not (self.frames and self.frames[-1].iteration == self.iteration):
            self.frames.append(Frame(self.iteration, phase.exaggeration > 1, self.coordinates()))


def _stock(gradient: Objective) -> Objective:
    def threaded(embedding: Floats, *arguments: Any, **options: Any) -> tuple[float, Floats]:
        # The gradient is the same on any number of threads, but the divergence is not.
        useful = 1 if options["should_eval_error"] else math.ceil(len(embedding) / STOCK_ROWS_PER_THREAD)
        return gradient(embedding, *arguments, **options | {"n_jobs": min(useful, threads.count())})

    return threaded


def _finite(kl: float) -> float:
    if not math.isfinite(kl):
        raise ComputationFailed(
            "t-SNE's KL divergence is not finite; try a lower learning_rate or a dof nearer 1",
            code="diverged",
        )
    return float(kl)


def _engine(parameters: dict[str, Any]) -> Engine:
    stock = parameters["engine"] == "stock"
    gradient = {"bh": "Barnes–Hut, θ = 0.5", "fft": "FFT interpolation"}
    return Engine(
        library="openTSNE",
        version=openTSNE.__version__,
        parts={
            "affinities": "openTSNE's perplexity calibration",
            "gradient": f"openTSNE ({gradient[parameters['negative_gradient_method']]})"
            if stock
            else "mapledger (particle–particle, particle–mesh)",
            "step": "openTSNE" if stock else "mapledger (openTSNE's rule, fused)",
        },
    )
