"""Where an optimisation begins."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from mapledger.errors import Invalid
from mapledger.schemas.base import Finding
from mapledger.science.methods.layout import Order
from mapledger.science.reference import pca_map
from mapledger.science.space import Floats, Ints

JITTER = 0.01
"""As in openTSNE: it parts rows that start together, and lets the seed matter for any start."""
FENCE = 3
"""How far a row may start outside the middle 90% of the rows, in widths of that middle."""
SPECTRAL_RESTARTS = 40
"""With about 40 products a restart, the solver costs no more than the optimisation that follows."""


@dataclass(frozen=True)
class Start:
    """`coordinates` are centred float64, and their widest axis has a standard deviation of about 1."""

    name: str
    coordinates: Floats
    findings: list[Finding] = field(default_factory=list)


def choose(order: Order, graph: sparse.csr_matrix, connected: bool, rows: Ints | None = None) -> Start:
    """The start that the order names, or PCA where there is no spectral one.

    Vertex i of `graph` is row `rows[i]` of the space, if that is given; the start is in the space's order.
    """
    name, axes = order.parameters["init"], order.parameters["n_components"]
    random = np.random.default_rng(order.seed)
    noise = random.normal(size=(order.space.n, axes))
    findings = []
    shape: Floats | None = None
    if name == "random":
        return Start(name, noise)
    if name == "run":
        shape = _earlier(order)
    elif name == "spectral":
        shape = _spectral(graph, axes) if connected else None
        if shape is None:
            name, findings = "pca", [_no_spectral_start(connected)]
        elif rows is not None:
            shape = shape[np.argsort(rows)]
    if shape is None:
        shape = pca_map(order.space, axes).coordinates
    coordinates = JITTER * noise
    coordinates[:, : shape.shape[1]] += _standardised(shape[:, :axes])
    return Start(name, coordinates, findings)


def _earlier(order: Order) -> Floats:
    if order.start is None or len(order.start) != order.space.n or not np.isfinite(order.start).all():
        raise Invalid(
            f"run {order.parameters['init_run']} does not place every row of this map; "
            "start from a run of the same rows",
            field="init_run",
        )
    return order.start


def _standardised(shape: Floats) -> Floats:
    """One wild row would otherwise set the scale, and leave the rest as a dot that the jitter scrambles."""
    shape = np.array(shape, np.float64)
    low, high = np.quantile(shape, [0.05, 0.95], axis=0, method="nearest")
    if width := (high - low).max():
        shape.clip(low - FENCE * width, high + FENCE * width, out=shape)
    shape -= shape.mean(axis=0)
    shape /= shape.std(axis=0).max() or 1
    return shape


def _spectral(graph: sparse.csr_matrix, axes: int) -> Floats | None:
    """Laplacian eigenmaps, or None if the solver does not settle within its budget."""
    n = graph.shape[0]
    scale = 1 / np.sqrt(np.asarray(graph.sum(axis=1), np.float64).ravel())
    normalised = LinearOperator(
        (n, n), lambda vector: scale * (graph @ (scale * vector).astype(graph.dtype)), dtype=np.float64
    )
    try:
        values, vectors = eigsh(
            normalised,
            axes + 1,
            which="LA",
            ncv=min(n, 2 * axes + 40),
            tol=1e-4,
            maxiter=SPECTRAL_RESTARTS,
            rng=np.random.default_rng(0),
        )
    except ArpackError:
        return None
    eigenmap: Floats = scale[:, None] * vectors[:, np.argsort(-values)[1:]]
    return eigenmap


def _no_spectral_start(connected: bool) -> Finding:
    cause = "its eigenvectors did not converge" if connected else "it is not connected"
    return Finding(
        code="start_replaced",
        message=f"The neighbour graph gives no spectral start, because {cause}. The map started from PCA.",
        details={"requested": "spectral", "used": "pca"},
    )
