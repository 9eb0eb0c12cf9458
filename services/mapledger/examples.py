"""Data sets whose structure is known, for seeing what a map does to it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from mapledger.errors import NotFound

Groups = dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class Example:
    title: str
    lesson: str
    draw: Callable[[RandomState], Groups]


@dataclass(frozen=True)
class Sample:
    values: NDArray[np.float32]
    labels: list[str]
    """Each row's true group, which no method is shown."""
    title: str
    lesson: str


def generate(name: str, seed: int = 0) -> Sample:
    if name not in EXAMPLES:
        raise NotFound(f"there is no example named {name!r}; choose one of {', '.join(EXAMPLES)}")
    example = EXAMPLES[name]
    # NumPy keeps this generator's stream fixed for good, and Kobak & Berens drew their data from it.
    groups = example.draw(RandomState(seed))
    labels = [label for label, rows in groups.items() for _ in rows]
    return Sample(np.vstack(list(groups.values())).astype(np.float32), labels, example.title, example.lesson)


def _blob(
    random: RandomState, rows: int, features: int, shift: float = 0, axis: int = 0, spread: float = 1
) -> NDArray[np.float64]:
    values = spread * random.standard_normal((rows, features))
    values[:, axis] += shift
    return values


def _curve(random: RandomState, rows: int, features: int) -> NDArray[np.float64]:
    """Even steps along a line that winds through every dimension."""
    along = np.linspace(0, np.pi, rows)[:, None]
    waves = np.sin(along * np.linspace(1, 3, features) + random.uniform(0, 2 * np.pi, features))
    return np.asarray(4 * waves + _blob(random, rows, features, spread=0.15))


def _segments(values: NDArray[np.float64], count: int) -> Groups:
    return {f"segment {i + 1}": part for i, part in enumerate(np.array_split(values, count))}


def _clusters(random: RandomState) -> Groups:
    groups = {f"group {i + 1}": _blob(random, 25, 10, shift=7, axis=i + 2, spread=0.6) for i in range(4)}
    for values in groups.values():
        values[:, :2] += random.standard_normal((25, 2)) * (5, 1)
    return groups


def _mixed(random: RandomState) -> Groups:
    shapes = {"40 rows": (40, 1.5), "20 rows": (20, 0.8), "10 rows": (10, 0.3)}
    groups = {
        name: _blob(random, rows, 10, shift=20, axis=axis, spread=spread)
        for axis, (name, (rows, spread)) in enumerate(shapes.items())
    }
    return groups | {"chain": _curve(random, 30, 10)}


def _trefoil(random: RandomState) -> Groups:
    t = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    knot = np.column_stack([np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -np.sin(3 * t)])
    return _segments(knot, 5)


def _kobak_berens(random: RandomState) -> Groups:
    groups = {}
    for i in range(15):
        family = i // 5
        values = _blob(random, (2000, 1000, 100)[family], 50, shift=10 if family else 4, axis=i)
        values[:, 20 + family] += 20
        groups[f"{'ABC'[family]}{i % 5 + 1}"] = values
    return groups


EXAMPLES = {
    "clusters": Example(
        "Four groups behind a noisy axis",
        "PCA spends an axis on noise that all groups share and lays them over each other; neighbourhoods part them.",
        _clusters,
    ),
    "chain": Example(
        "A chain in ten dimensions",
        "The rows lie along one unbroken line, so every gap on the map is the map's own.",
        lambda random: _segments(_curve(random, 100, 10), 4),
    ),
    "mixed": Example(
        "Three unequal groups and a chain",
        "The widest group is five times as wide as the tightest, and the map hides most of that.",
        _mixed,
    ),
    "two_clusters": Example(
        "Two clusters",
        "At perplexity 2, two plain clusters fall into many fragments.",
        lambda random: {"left": _blob(random, 50, 2), "right": _blob(random, 50, 2, shift=10)},
    ),
    "different_sizes": Example(
        "A wide and a tight cluster",
        "One cluster is ten times as wide as the other, and t-SNE draws them the same size.",
        lambda random: {"wide": _blob(random, 75, 2), "tight": _blob(random, 75, 2, shift=20, spread=0.1)},
    ),
    "three_clusters": Example(
        "Three clusters, one far away",
        "One gap is four times the other, and at low perplexity the clusters look equally far apart.",
        lambda random: {
            name: _blob(random, 50, 2, shift=shift)
            for name, shift in (("first", 0), ("near", 10), ("far", 50))
        },
    ),
    "one_gaussian": Example(
        "Pure noise",
        "There are no groups in this cloud, yet at perplexity 2 it shows clumps.",
        lambda random: {"noise": _blob(random, 500, 100)},
    ),
    "subset": Example(
        "A cluster inside a cluster",
        "The inner cluster is fifty times smaller than the one around it, and the map inflates it.",
        lambda random: {"inner": _blob(random, 75, 50), "outer": _blob(random, 75, 50, spread=50)},
    ),
    "trefoil": Example(
        "A trefoil knot",
        "The knot is one closed loop. At low perplexity the map unties or breaks it, and parts strands that lie close.",
        _trefoil,
    ),
    "kobak_berens": Example(
        "Fifteen types in three families",
        "With standard settings t-SNE finds the types and scatters the families; seed 42 gives the paper's data.",
        _kobak_berens,
    ),
}
