"""UMAP, on umap-learn's stages. Its estimator would search for neighbours again and clamp parameters."""

import io
from functools import cache
from typing import Any

import numpy as np
import umap
from scipy import sparse
from umap import umap_ as stages

from mapledger.errors import Invalid
from mapledger.schemas.base import Values
from mapledger.schemas.embeddings import Diagnostics, Engine
from mapledger.science import neighbors
from mapledger.science.methods import graphs, starts
from mapledger.science.methods.layout import Frame, Layout, Order
from mapledger.science.methods.umap import accelerated
from mapledger.science.space import Floats, Progress

REHEARSALS: list[tuple[int, Values]] = [
    (4400, {"n_neighbors": 5, "n_epochs": 22}),
    (1500, {"n_epochs": 11, "init": "pca"}),
    (50, {"n_epochs": 11}),
]
SETUP_SHARE = 0.15
DENS_VAR_SHIFT = 0.1


def make(order: Order) -> Layout:
    parameters = dict(order.parameters)
    nearest = neighbors.graph(order.space, order.k)
    graph, lengths = _fuzzy_graph(order, nearest)
    epochs = parameters["n_epochs"]
    if epochs > 10:  # umap-learn drops the edges that no epoch would sample, and that can cut the graph.
        graph.data[graph.data < graph.data.max() / float(epochs)] = 0
        graph.eliminate_zeros()
    sizes = graphs.component_sizes(graph)
    start = starts.choose(order, graph, len(sizes) == 1)
    a, b = curve(parameters["spread"], parameters["min_dist"])
    parameters |= {"init": start.name, "a": a, "b": b}

    watched = np.unique(np.linspace(0, epochs, order.snapshots).astype(int)).tolist()
    shape = start.coordinates.astype(np.float32)
    stock = parameters["engine"] == "stock"
    coordinates, extras = (stages if stock else accelerated).simplicial_set_embedding(
        # The recursive start takes its arrangement from a PCA of `data`, and would make sparse rows dense.
        data=shape,
        graph=graph,
        n_components=parameters["n_components"],
        initial_alpha=float(parameters["learning_rate"]),
        a=a,
        b=b,
        gamma=float(parameters["repulsion_strength"]),
        negative_sample_rate=parameters["negative_sample_rate"],
        n_epochs=watched if len(watched) > 1 else epochs,
        init="recursive" if start.name == "recursive" else shape,
        random_state=np.random.RandomState(order.seed),
        metric="euclidean",
        metric_kwds={},
        densmap=parameters["densmap"],
        densmap_kwds=_density_terms(parameters, lengths),
        output_dens=False,
        compatibility_layout=parameters["compatibility_layout"],
        optimizer=parameters["optimizer"],
        tqdm_kwds=_EpochCounter(order.progress, epochs).options(),
    )
    shots = extras.get("embedding_list", [])
    # A snapshot is taken after its epoch, which counts from 0.
    by_epoch = {min(epoch + 1, epochs): shot for epoch, shot in zip(watched, shots, strict=False)}
    return Layout(
        coordinates,
        parameters,
        Diagnostics(graph_components=len(sizes)),
        graphs.disconnection(sizes) + start.findings,
        _engine(stock),
        nearest.search,
        [Frame(epoch, False, shot) for epoch, shot in by_epoch.items()],
    )


def _engine(stock: bool) -> Engine:
    return Engine(
        library="umap-learn",
        version=umap.__version__,
        parts={
            "graph": "umap-learn (fuzzy_simplicial_set)",
            "layout": "umap-learn (simplicial_set_embedding, modern layout)",
            "epoch": "umap-learn" if stock else "mapledger (umap-learn's forces and step, from tables)",
        },
    )


@cache
def curve(spread: float, min_dist: float) -> tuple[float, float]:
    """a and b of the map's kernel, 1 / (1 + a r²ᵇ).

    umap-learn's fit starts from a = b = 1 and goes astray at a spread far from 1, so it is made at 1.
    """
    a, b = stages.find_ab_params(1.0, min_dist / spread)
    return float(a / spread ** (2 * b)), float(b)


def _fuzzy_graph(order: Order, nearest: neighbors.Neighbors) -> tuple[sparse.csr_matrix, Any]:
    """The symmetric memberships, and for densMAP the lengths of their edges."""
    n = order.space.n
    # umap-learn has absolute tolerances, so distances are put in units of a typical neighbourhood.
    distances: Floats = nearest.distances / (np.median(nearest.distances[:, -1]) or 1)
    graph, _, _, lengths = stages.fuzzy_simplicial_set(
        order.space.values,
        order.k + 1,
        random_state=None,
        metric="precomputed",
        knn_indices=np.column_stack([np.arange(n, dtype=np.int32), nearest.indices]),
        knn_dists=np.column_stack([np.zeros(n, np.float32), distances]),
        return_dists=order.parameters["densmap"],
        compatibility_layout=False,
    )
    if "supervised" in order.parameters:
        graph = _supervised(graph, order)
    return graph, lengths


def _supervised(graph: sparse.csr_matrix, order: Order) -> sparse.csr_matrix:
    if order.labels is None:
        raise Invalid(
            f"there is no annotation {order.parameters['supervised']!r} to follow", field="supervised"
        )
    weight = order.parameters["target_weight"]
    far = 2.5 / (1 - weight) if weight < 1 else 1e12  # As in umap.UMAP.
    codes = order.labels.codes.astype(np.int64)
    return stages.discrete_metric_simplicial_set_intersection(graph, codes, far_dist=far).tocsr()


def _density_terms(parameters: dict[str, Any], lengths: Any) -> dict[str, Any]:
    if not parameters["densmap"]:
        return {}
    return {
        "lambda": float(parameters["dens_lambda"]),
        "frac": parameters["dens_frac"],
        "var_shift": DENS_VAR_SHIFT,
        "graph_dists": lengths,
    }


class _EpochCounter(io.TextIOBase):
    """umap-learn reports only to a progress bar, so the bar is told to write its bare count here."""

    def __init__(self, progress: Progress, epochs: int) -> None:
        self._progress, self._epochs = progress, epochs

    def options(self) -> dict[str, Any]:
        return {"file": self, "disable": False, "bar_format": "{n}", "mininterval": 0.05, "miniters": 1}

    def write(self, text: str) -> int:
        if text.strip().isdigit():
            self._progress(SETUP_SHARE + (1 - SETUP_SHARE) * int(text) / self._epochs)
        return len(text)
