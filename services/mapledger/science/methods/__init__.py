"""The methods that make maps. Each engine is imported on first use, so t-SNE never waits for UMAP."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import cast

import numpy as np

from mapledger.errors import ComputationFailed
from mapledger.planning.embeddings import neighbors_needed, resolve
from mapledger.schemas.base import Finding
from mapledger.schemas.embeddings import Method, Setting
from mapledger.science.methods.layout import Frame, Layout, Maker, Order
from mapledger.science.methods.placement import Placed, place
from mapledger.science.space import Floats, Labels, Progress, Space, no_progress

__all__ = ["Frame", "Layout", "Placed", "embed", "frames", "place", "warm_up"]


def embed(
    space: Space,
    setting: Setting,
    *,
    start: Floats | None = None,
    labels: Labels | None = None,
    progress: Progress = no_progress,
) -> Layout:
    """One map. `start` is the map that `init_run` names, and `labels` the annotation that `supervised` names.

    Its bytes depend neither on the thread count nor on what the space has memoised.
    """
    maker = _maker(setting.method)
    with _warnings_as_findings() as findings:
        layout = maker.make(replace(_order(space, setting), start=start, labels=labels, progress=progress))
    if not np.isfinite(layout.coordinates).all():
        raise ComputationFailed(
            f"{layout.engine.library} returned coordinates that are not finite; "
            "try a lower learning_rate, or standardise the data",
            code="diverged",
        )
    return replace(layout, findings=layout.findings + findings)


def frames(space: Space, setting: Setting, count: int) -> list[Frame]:
    """About `count` snapshots of the optimisation that `embed` runs; the last one is its map."""
    return _maker(setting.method).make(replace(_order(space, setting), snapshots=count)).frames


def warm_up(method: Method) -> None:
    """Compile, or load from numba's cache, all that a run with default settings calls."""
    for rows, requested in _maker(method).REHEARSALS:
        values = np.random.default_rng(0).normal(size=(rows, 4)).astype(np.float32)
        space = Space(values)
        layout = embed(space, Setting(method=method, seed=0, requested=requested))
    place(space, method, layout.parameters, layout.coordinates, values[:2] + 1)


def _maker(method: Method) -> Maker:
    return cast(Maker, import_module(f"{__name__}.{method}"))


def _order(space: Space, setting: Setting) -> Order:
    parameters = resolve(setting, space.n, space.values.shape[1], space.metric)
    return Order(space, parameters, setting.seed, neighbors_needed(setting, space.n))


@contextmanager
def _warnings_as_findings() -> Iterator[list[Finding]]:
    """Warnings about the data. Those about code come once a process, and would make equal runs differ."""
    findings: list[Finding] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield findings
    messages = (
        " ".join(str(w.message).split()) for w in caught if w.category in (UserWarning, RuntimeWarning)
    )
    findings += [Finding(code="library_warning", message=message) for message in dict.fromkeys(messages)]
