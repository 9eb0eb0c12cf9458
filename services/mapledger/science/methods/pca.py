"""PCA as a map of its own."""

from importlib.metadata import version

import numpy as np

from mapledger.schemas.base import Values
from mapledger.schemas.embeddings import Diagnostics, Engine, Loading
from mapledger.schemas.preprocess import Pca
from mapledger.science.methods.layout import Frame, Layout, Order
from mapledger.science.preprocess import feature_names
from mapledger.science.reference import pca_map
from mapledger.science.space import Floats, Prepared

REHEARSALS: list[tuple[int, Values]] = [(50, {})]
LISTED_LOADINGS = 100
VERSION = version("mapledger")


def make(order: Order) -> Layout:
    principal = pca_map(order.space, order.parameters["n_components"])
    coordinates = np.array(principal.coordinates)
    engine = Engine(library="mapledger", version=VERSION, parts={"projection": principal.method})
    return Layout(
        coordinates, order.parameters, Diagnostics(), [], engine, None, [Frame(0, False, coordinates)]
    )


def explained_variance(prepared: Prepared, dimensions: int) -> list[float]:
    """Each axis's share of the variance, counting what a closing `pca` step left out."""
    shares = pca_map(prepared.space, dimensions).explained_variance
    if _ends_in_pca(prepared):
        shares = shares * np.float64(
            prepared.applied[-1].model_dump()["parameters"]["explained_variance_ratio"]
        )
    return [float(share) for share in shares]


def diagnose(prepared: Prepared, features: list[str], dimensions: int) -> Diagnostics:
    """`features` are the dataset's. Loadings look through a closing `pca` step, to the columns that it took."""
    shares = explained_variance(prepared, dimensions)
    if prepared.space.metric == "precomputed":
        return Diagnostics(explained_variance=shares)
    axes, stop = pca_map(prepared.space, dimensions).loadings, len(prepared.steps)
    if _ends_in_pca(prepared):
        stop -= 1
        axes = axes @ prepared.state[f"{stop}.axes"]
    names = feature_names(prepared, features, stop)
    return Diagnostics(explained_variance=shares, loadings=[_heaviest(axis, names) for axis in axes])


def _ends_in_pca(prepared: Prepared) -> bool:
    return bool(prepared.steps) and isinstance(prepared.steps[-1], Pca)


def _heaviest(axis: Floats, names: list[str]) -> list[Loading]:
    columns = np.argsort(-np.abs(axis), kind="stable")[:LISTED_LOADINGS]
    return [Loading(feature=names[column], weight=float(axis[column])) for column in columns if axis[column]]
