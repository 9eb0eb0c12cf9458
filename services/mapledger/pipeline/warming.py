"""What an idle compute process can do so that its first step is as quick as its later ones."""

from collections.abc import Callable
from importlib import import_module

import numpy as np

from mapledger.pipeline.environment import environment_key
from mapledger.science.measures import measure
from mapledger.science.methods import warm_up
from mapledger.science.space import Labels, Space


def warm_ups() -> list[Callable[[], object]]:
    return [
        environment_key,
        _measures,
        lambda: warm_up("tsne"),
        lambda: import_module("mapledger.reporting.plots"),
    ]


def _measures() -> None:
    values = np.random.default_rng(0).normal(size=(64, 4)).astype(np.float32)
    measure(Space(values), values[:, :2].copy(), [], Labels(np.arange(64, dtype=np.int32) % 4, tuple("abcd")))
