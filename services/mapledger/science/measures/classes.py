"""Measures of the classes that a label names."""

import numpy as np
import scipy  # It loads `stats`, which takes half a second, on first use.
from scipy import sparse
from scipy.spatial import ConvexHull, QhullError

from mapledger.science import neighbors
from mapledger.science.blocks import Table
from mapledger.science.distances import standard, subset
from mapledger.science.measures.overall import distances_among
from mapledger.science.measures.scores import Score, Undefined
from mapledger.science.measures.subject import Classes, Side, Subject
from mapledger.science.ranking import Block
from mapledger.science.space import Floats, Ints, Space

MOST_CLASSES = 2000
MEANLESS_ROWS = 5000
"""Rows from which class distances are estimated under a metric that has no means."""
SIZED_CLASSES, LEAST_MEMBERS, SIZED_MEMBERS = 50, 5, 1000
CORE_SHARE = 0.9


def _centres(side: Side, classes: Classes) -> tuple[Table, bool]:
    """The classes as the rows of a table, and whether all their members were used."""
    space, count = side.space, len(classes.sizes)
    if not 3 <= count <= MOST_CLASSES:
        raise Undefined(f"it takes 3 to {MOST_CLASSES} classes and the label has {count}")
    if space.metric not in ("jaccard", "hamming", "precomputed"):
        means = _averaging(classes.codes) @ standard(space.values, space.metric)[0]
        return Table.of(Space(means.astype(np.float32), space.metric)), True

    # Where distances are squared Euclidean ones, the mean between two classes, less half the mean within each,
    # is the squared distance between their means. Jaccard and Hamming distances are such, in some space.
    labelled = int(classes.sizes.sum())
    most = labelled if labelled <= MEANLESS_ROWS else max(MEANLESS_ROWS // count, LEAST_MEMBERS)
    rows = np.concatenate(classes.members(most))
    table, averaging = Table.of(subset(space, rows)), _averaging(classes.codes[rows]).tocsc()
    between = np.zeros((count, count))
    for span in table.spans(table.n):
        block = table.distances_from(table.take(span)).astype(np.float64)
        squares = np.square(block) if space.metric == "precomputed" else block
        between += averaging[:, span] @ (averaging @ squares.T).T
    within = np.diag(between) / 2
    gaps = np.sqrt(np.maximum(between - within - within[:, None], 0))
    return Table.of(Space(gaps.astype(np.float32), "precomputed")), len(rows) == labelled


def _averaging(codes: Ints) -> sparse.csr_array:
    """The matrix that takes rows to the means of their classes."""
    rows = np.flatnonzero(codes >= 0)
    sizes = np.bincount(codes[rows])
    return sparse.csr_array((1 / sizes[codes[rows]], (codes[rows], rows)), shape=(len(sizes), len(codes)))


def knc(subject: Subject, k: int, rows: int | None) -> Score:
    """KNN over class means (Kobak & Berens 2019)."""
    original, exact = subject.original.once(_centres, subject.classes)
    embedded, _ = subject.embedded.once(_centres, subject.classes)
    if k > original.n - 2:
        raise Undefined(f"k = {k} needs {k + 2} classes and the label has {original.n}")
    shown, _keys = Block(embedded, embedded.rows).nearest(k)
    kept = Block(original, original.rows).ranks(shown) <= k
    return Score(float(kept.mean()), k / (original.n - 1), exact, data={"classes": original.n})


def class_ranking(subject: Subject, rows: int | None) -> Score:
    """Kendall's τ between each class's distances to the others in either space, averaged (Chari & Pachter 2023)."""
    original, exact = subject.original.once(_centres, subject.classes)
    embedded, _ = subject.embedded.once(_centres, subject.classes)
    both = zip(original.distances_from(original), embedded.distances_from(embedded), strict=True)
    taus = [
        scipy.stats.kendalltau(np.delete(a, i), np.delete(b, i)).statistic for i, (a, b) in enumerate(both)
    ]
    if np.isnan(taus).all():
        raise Undefined("the distances between classes are all equal")
    return Score(float(np.nanmean(taus)), 0, exact, data={"classes": original.n})


def class_sizes(subject: Subject, rows: int | None) -> Score:
    """A class's spread is the median distance between its rows; the score is how unevenly the map scales it."""
    classes = subject.classes
    largest = np.argsort(-classes.sizes, kind="stable")[:SIZED_CLASSES]
    largest = largest[classes.sizes[largest] >= LEAST_MEMBERS]
    if len(largest) < 2:
        raise Undefined(f"it needs two classes of at least {LEAST_MEMBERS} rows")
    members = classes.members(SIZED_MEMBERS)
    spreads = []
    for side in (subject.original, subject.embedded):
        spreads.append(np.array([float(np.median(distances_among(side.space, members[c]))) for c in largest]))
        if not spreads[-1].all():
            raise Undefined(f"most rows of a class coincide {side.place}")
    original, embedded = spreads
    areas = np.array([_area(subject.embedded.space.values[members[c], :2]) for c in largest])
    table = [
        {
            "name": classes.names[c],
            "rows": int(classes.sizes[c]),
            "share": float(classes.sizes[c] / classes.sizes.sum()),
            "spread": float(original[at]),
            "map_spread": float(embedded[at]),
            "area_share": float(areas[at] / areas.sum()) if areas.any() else None,
        }
        for at, c in enumerate(largest)
    ]
    scales, exact = embedded / original, bool(classes.sizes.max() <= SIZED_MEMBERS)
    return Score(
        float(scales.max() / scales.min()),
        float(original.max() / original.min()),
        exact,
        data={"classes": table},
    )


def _area(points: Floats) -> float:
    """Of the convex hull of the points, less the strays furthest from their median."""
    centred = points - np.median(points, axis=0).astype(np.float64)
    radii = np.linalg.norm(centred, axis=1)
    try:
        return float(ConvexHull(centred[radii <= np.quantile(radii, CORE_SHARE)]).volume)
    except QhullError:  # The points lie on a line.
        return 0.0


def label_conflicts(subject: Subject, k: int, rows: int | None) -> Score:
    """It looks at the data alone, through the search that the maps were made from, so it covers every row."""
    return subject.original.once(_conflicts, subject.classes, k)


def _conflicts(side: Side, classes: Classes, k: int) -> Score:
    found, own = neighbors.graph(side.space, k), classes.codes
    theirs = np.sort(own.astype(np.int32)[found.indices])
    # A label that fills more than half of a sorted row must lie at its middle.
    common = theirs[:, k // 2]
    outvoted = ((theirs == common[:, None]).sum(axis=1) > k / 2) & (common >= 0) & (common != own)
    flags = np.where(own >= 0, outvoted, np.nan)
    # With labels shuffled, a class outvotes a row of another if it has most of k draws from the other rows.
    sizes, classes_of_size = np.unique(classes.sizes, return_counts=True)
    majority = np.exp(
        scipy.stats.hypergeom.logpmf(np.arange(k // 2 + 1, k + 1), len(own) - 1, sizes[:, None], k)
    ).sum(axis=1)
    chance = float((classes_of_size * (1 - sizes / classes.sizes.sum())) @ majority)
    data, points = {"rows": int(np.nansum(flags))}, flags.astype(np.float32)
    return Score(float(np.nanmean(flags)), chance, found.search.exact, data=data, points=points)
