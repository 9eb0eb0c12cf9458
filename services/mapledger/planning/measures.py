"""What each fidelity measure is and what it needs, for those who must know without computing it."""

from dataclasses import dataclass
from typing import Literal

from mapledger.errors import Invalid
from mapledger.schemas.measures import MeasureName, MeasureSpec

MAX_PAIR_ROWS = 4000
MAX_CONFLICT_K = 300
COUNT_UP_TO = 100
"""For more ranks a row than this, sorting its distances costs less than counting."""
MAX_SORTED_PAIRS = 10**10


@dataclass(frozen=True)
class About:
    title: str
    group: Literal["local", "global", "density", "labels"]
    better: Literal["higher", "lower"] | None
    """None where the number describes the data, or is best neither high nor low."""
    meaning: str
    default: bool = False
    k: int | None = None
    """The usual k, for a measure that takes one."""
    sample: Literal["rows", "pairs"] | None = "rows"
    """What `MeasureSpec.rows` chooses: rows to hold against all others, or against each other."""
    needs_label: bool = False
    penalises_ranks: bool = False
    """Such a measure's scale holds only while k is under half of the rows."""

    def default_k(self, count: int) -> int:
        """The usual k, kept under half of `count` rows or classes."""
        return max(min(self.k or 1, (count - 1) // 2), 1)

    def largest_k(self, count: int) -> int:
        """Among `count` rows or classes; with all the others as neighbours there is nothing to get wrong."""
        return (count - 1) // 2 if self.penalises_ranks else count - 2


MEASURES: dict[MeasureName, About] = {
    "trustworthiness": About(
        "Trustworthiness",
        "local",
        "higher",
        "Near 1, rows that are neighbours on the map are also close in the data; it does not show that islands "
        "are groups.",
        default=True,
        k=10,
        penalises_ranks=True,
    ),
    "continuity": About(
        "Continuity",
        "local",
        "higher",
        "Near 1, rows that are neighbours in the data stay close on the map; it does not rule out strangers "
        "among them.",
        default=True,
        k=10,
        penalises_ranks=True,
    ),
    "knn": About(
        "Neighbours kept (KNN)",
        "local",
        "higher",
        "The share of a row's nearest neighbours that are also its nearest on the map; it says nothing about "
        "longer distances.",
        default=True,
        k=10,
    ),
    "misplaced": About(
        "Misplaced rows",
        "local",
        "lower",
        "The share of rows whose map neighbours are no closer in the data than random rows could be; read "
        "nothing from where those rows lie.",
        default=True,
        k=10,
        penalises_ranks=True,
    ),
    "rnx": About(
        "Area under R_NX",
        "local",
        "higher",
        "Neighbours kept beyond chance, averaged over every neighbourhood size with most weight on small ones; "
        "only the curve shows at which scales the map can be read.",
        default=True,
    ),
    "jaccard": About(
        "Jaccard distance of neighbour sets",
        "local",
        "lower",
        "0 means the same neighbours in the data and on the map and 1 none in common; a near miss counts as "
        "much as a far one.",
        k=30,
    ),
    "mrre_false": About(
        "Rank error of map neighbours",
        "local",
        "lower",
        "How far the ranks of a row's map neighbours are from their ranks in the data, the nearest counting "
        "most; it says nothing about longer distances.",
        k=10,
    ),
    "mrre_missing": About(
        "Rank error of true neighbours",
        "local",
        "lower",
        "How far the ranks of a row's true neighbours shift on the map, the nearest counting most; it says "
        "nothing about longer distances.",
        k=10,
    ),
    "cpd": About(
        "Order of distances (CPD)",
        "global",
        "higher",
        "Near 1, pairs that are further apart on the map are further apart in the data; even then, gaps are "
        "not drawn to scale.",
        default=True,
        sample="pairs",
    ),
    "shepard": About(
        "Shepard correlation",
        "global",
        "higher",
        "Near 1, map distances rise in a straight line with true distances; long distances dominate it, so it "
        "does not vouch for neighbourhoods.",
        default=True,
        sample="pairs",
    ),
    "triplets": About(
        "Triplet accuracy",
        "global",
        "higher",
        "How often the map is right about which of two random rows is closer to a third; it does not say by "
        "how much.",
    ),
    "stress": About(
        "Scale-normalised stress",
        "global",
        "lower",
        "The map's error in distances at its best scale, relative to the distances themselves; only near 0 may "
        "it be read with a ruler.",
    ),
    "distance_ratio": About(
        "Inflation of the distance ratio",
        "global",
        None,
        "How many times the map inflates the ratio of the largest distance to the smallest; far above 1, tight "
        "clumps and wide gaps may be the map's own work, and far below 1 it evens out real ones.",
    ),
    "jl_dimension": About(
        "Johnson–Lindenstrauss dimension",
        "global",
        None,
        "The dimensions that are sure to hold the distances of any data of this size to within 20%; simple "
        "data needs far fewer, and it does not score this map.",
        sample=None,
    ),
    "density": About(
        "Correlation of local radii",
        "density",
        "higher",
        "Near 1, regions that look dense on the map are dense in the data; near 0, tightness on the map means "
        "nothing.",
        default=True,
        k=10,
    ),
    "class_sizes": About(
        "Distortion of class sizes",
        "density",
        "lower",
        "How many times more the map magnifies one class than another; only near 1 may their sizes be "
        "compared, and never as counts of rows.",
        sample=None,
        needs_label=True,
    ),
    "knc": About(
        "Class neighbours kept (KNC)",
        "labels",
        "higher",
        "The share of a class's nearest classes that are also its nearest on the map; it does not show that "
        "the gaps between them are to scale.",
        default=True,
        k=4,
        sample=None,
        needs_label=True,
    ),
    "class_ranking": About(
        "Correlation of class rankings",
        "labels",
        "higher",
        "Near 1, each class has the others in the same order of distance on the map as in the data; it says "
        "nothing about rows within a class.",
        sample=None,
        needs_label=True,
    ),
    "label_agreement": About(
        "Neighbours with the same label",
        "labels",
        "higher",
        "The share of a row's map neighbours that have its label; whatever exceeds the same share in the data "
        "is separation that the map made up.",
        default=True,
        k=10,
        needs_label=True,
    ),
    "label_conflicts": About(
        "Rows whose label conflicts",
        "labels",
        None,
        "The share of rows most of whose neighbours in the data carry one other label; they are worth a look, "
        "but not thereby mislabelled.",
        default=True,
        k=10,
        sample=None,
        needs_label=True,
    ),
}


def about(key: str) -> About:
    """The entry for a key of a run's `metrics`, such as `knn` or `knn@30`."""
    return next(entry for name, entry in MEASURES.items() if name == key.partition("@")[0])


def check(specs: list[MeasureSpec], rows: int, has_label: bool) -> None:
    """Refuse what cannot be measured on `rows` rows."""
    for position, spec in enumerate(specs):
        entry, field = MEASURES[spec.name], f"measures.{position}"
        if entry.needs_label and not has_label:
            raise Invalid(
                f"{spec.name} compares classes and the job has no label; set `label` to an annotation",
                field=f"{field}.name",
            )
        if spec.k is not None and entry.k is None:
            raise Invalid(f"{spec.name} does not depend on k; leave out k = {spec.k}", field=f"{field}.k")
        if spec.k is not None and spec.k > (largest := entry.largest_k(rows)):
            needed = 2 * spec.k + 1 if entry.penalises_ranks else spec.k + 2
            raise Invalid(
                f"{spec.name} at k = {spec.k} needs at least {needed} rows and this dataset has {rows}; "
                + (f"use k from 1 to {largest}" if largest >= 1 else "bring more rows"),
                field=f"{field}.k",
            )
        if spec.rows is not None and entry.sample is None:
            raise Invalid(
                f"{spec.name} takes no sample size; leave out rows = {spec.rows}", field=f"{field}.rows"
            )
        if spec.rows is not None and entry.sample == "pairs" and min(spec.rows, rows) > MAX_PAIR_ROWS:
            raise Invalid(
                f"{spec.name} holds every pair of its rows at once, and {spec.rows} rows are too many; "
                f"use 100 to {MAX_PAIR_ROWS}",
                field=f"{field}.rows",
            )
        if spec.name == "label_conflicts" and spec.k is not None and spec.k > MAX_CONFLICT_K:
            raise Invalid(
                f"label_conflicts holds the neighbours of every row at once, and k = {spec.k} is too many; "
                f"use 1 to {MAX_CONFLICT_K}",
                field=f"{field}.k",
            )
        sorts = spec.name in ("rnx", "triplets") or (spec.k or 0) > COUNT_UP_TO
        if sorts and spec.rows is not None and min(spec.rows, rows) * rows > MAX_SORTED_PAIRS:
            raise Invalid(
                f"{spec.name} would sort the distances from {min(spec.rows, rows)} rows to {rows} others, which "
                f"takes too long; use {MAX_SORTED_PAIRS // rows} rows or fewer",
                field=f"{field}.rows",
            )
