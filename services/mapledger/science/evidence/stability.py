"""Whether the islands survive the sweep."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mapledger.planning.embeddings import SPECS
from mapledger.schemas.base import Values
from mapledger.schemas.evidence import MAX_SETTINGS, Islands, Stability, Sweep
from mapledger.science import threads
from mapledger.science.evidence import partitions
from mapledger.science.evidence.islands import gathered, islands, nearest_island, picture
from mapledger.science.evidence.valleys import ENOUGH_ROWS
from mapledger.science.space import Floats, Ints
from mapledger.wording import METHOD_NAMES

ROWS = 5000
"""Islands are found among this many rows, so that their scale is a picture's whatever the dataset's size."""
SAME = 0.7
"""Two maps agree from this adjusted Rand index up, and two islands are one from this Jaccard overlap up."""
SPECKS = 0.05
JUDGES = 12
"""The typical map is the best of this many."""


@dataclass(frozen=True)
class Map:
    """One run's coordinates, a row for each row of the space."""

    run: str
    method: str
    seed: int | None
    parameters: Values
    coordinates: Floats


@dataclass(frozen=True)
class Comparison:
    stability: Stability
    sweep: Sweep
    counts: list[int]
    """Islands on each compared map."""
    typical: int
    """Islands on the typical map."""
    dissenting: list[str]
    """The settings whose islands differ from the typical map's."""
    splitting: list[str]
    """The settings that break the groups into pieces, but keep each group's pieces together."""
    showing: list[int | None]
    """For each supported group, the maps that show it; None if too few of its rows were among those looked at."""


class Survey:
    """Each map's islands, and the map that agrees best with the others."""

    def __init__(self, maps: list[Map]) -> None:
        self.maps = maps
        self.rows = partitions.sample(len(maps[0].coordinates), ROWS)
        self.islands = threads.each(lambda one: islands(picture(one.coordinates[self.rows])), maps)
        # A linear map hides groups behind each other, so it is a reference and gets no vote.
        self.compared = [i for i, one in enumerate(maps) if one.method != "pca"] or list(range(len(maps)))
        self.judges = [self.compared[i] for i in partitions.sample(len(self.compared), JUDGES)]
        self.scores = np.array(
            [[_agreement(self.islands[i], self.islands[j]) for j in self.judges] for i in self.compared]
        )
        self.typical = self.judges[int(self.scores.mean(0).argmax())]

    def typical_islands(self, rows: Ints) -> Ints:
        """For any rows of the space."""
        points, labels = picture(self.maps[self.typical].coordinates), self.islands[self.typical]
        return (
            labels[rows] if len(points) <= ROWS else nearest_island(points[self.rows], labels, points[rows])
        )

    def compare(self, groups: Ints) -> Comparison:
        """`groups` holds the supported group of each row of the space, or −1."""
        count, sampled, groups = partitions.count(groups), len(groups) > ROWS, groups[self.rows]
        unseen = sampled & (np.bincount(groups[groups >= 0], minlength=count) < ENOUGH_ROWS)
        seen = {i: self._as_groups(i, groups) for i in self.compared}
        typical = seen[self.typical]
        split = {i for i, found in seen.items() if _agreement(found, self.islands[i]) < SAME}
        agreement = {i: _agreement(found, typical) for i, found in seen.items()}
        settings = _settings(self.maps)
        by_setting = [
            Islands(
                setting=setting,
                maps=len(own),
                fewest=min(partitions.count(self.islands[i]) for i in own),
                most=max(partitions.count(self.islands[i]) for i in own),
                agreement=round(min(agreement[i] for i in own), 3) if own[0] in seen else None,
            )
            for setting, own in settings.items()
        ]
        voting = {row.setting: row.agreement for row in by_setting if row.agreement is not None}
        dissenting = [setting for setting, score in voting.items() if score < SAME]
        everywhere = np.all([partitions.overlaps(typical, found) >= SAME for found in seen.values()], axis=0)
        shown = [np.flatnonzero(partitions.overlaps(groups, found) >= SAME) for found in seen.values()]
        showing = np.bincount(np.concatenate(shown), minlength=count)
        pairs = self.scores.size - len(self.judges)
        return Comparison(
            "not_examined" if len(voting) < 2 else "parameter_sensitive" if dissenting else "stable",
            Sweep(
                maps=len(seen),
                settings=len(voting),
                typical_run=self.maps[self.typical].run,
                agreement=round((self.scores.sum() - len(self.judges)) / pairs, 3) if pairs else None,
                surviving=int(everywhere.sum()),
                by_setting=[by_setting[i] for i in partitions.sample(len(by_setting), MAX_SETTINGS)],
            ),
            [partitions.count(self.islands[i]) for i in seen],
            partitions.count(typical),
            dissenting,
            [setting for setting, own in settings.items() if split.intersection(own)],
            [None if few else maps for few, maps in zip(unseen, showing.tolist(), strict=True)],
        )

    def _as_groups(self, index: int, groups: Ints) -> Ints:
        """A map's islands or, where its islands gather into the supported groups, those gatherings."""
        found = self.islands[index]
        if not 1 < partitions.count(groups) < partitions.count(found):
            return found
        joined = gathered(picture(self.maps[index].coordinates[self.rows]), found, groups)
        return joined if partitions.adjusted_rand(joined, groups) >= SAME else found


def _agreement(a: Ints, b: Ints) -> float:
    """The adjusted Rand index, but 1 where it would be 0 between an island and the same with a speck beside it."""
    lone = not (a.any() and b.any())
    return 1.0 if lone and np.mean(a + b > 0) < SPECKS else partitions.adjusted_rand(a, b)


def _settings(maps: list[Map]) -> dict[str, list[int]]:
    """The maps of each setting, which is named by the parameters that the sweep varies."""
    choices = [_choices(one) for one in maps]
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for one, chosen in zip(maps, choices, strict=True):
        for name, value in chosen.items():
            seen[one.method, name].add(value)
    settings = defaultdict(list)
    for index, (one, chosen) in enumerate(zip(maps, choices, strict=True)):
        varied = [
            name for name, value in chosen.items() if value != "None" and len(seen[one.method, name]) > 1
        ]
        detail = ", ".join(f"{name} {chosen[name]}" for name in varied)
        settings[METHOD_NAMES.get(one.method, one.method) + (detail and f" ({detail})")].append(index)
    return settings


def _choices(one: Map) -> dict[str, str]:
    """The parameters that a user chooses, as text. Under opt-SNE the numbers of iterations follow the seed."""
    names = next(
        (list(spec.model_fields) for method, spec in SPECS.items() if method == one.method),
        list(one.parameters),
    )
    if one.parameters.get("schedule") == "opt_sne":
        names = [name for name in names if not name.endswith("_iter")]
    values = {name: one.parameters.get(name) for name in names}
    return {name: f"{value:g}" if isinstance(value, float) else str(value) for name, value in values.items()}
