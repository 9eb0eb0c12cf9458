"""The islands that a reader would see on a map."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from mapledger.science import pca
from mapledger.science.evidence import partitions
from mapledger.science.space import Floats, Ints


def picture(coordinates: Floats) -> Floats:
    """A tree finds neighbours quickly only in few dimensions."""
    return coordinates if coordinates.shape[1] <= 5 else pca.fit(coordinates, 5).project(coordinates)


def islands(points: Floats) -> Ints:
    """Connected parts of the mutual-neighbour graph, without its thin bridges. Specks join the nearest part."""
    n = len(points)
    k = min(int(np.clip(np.sqrt(n) / 2, 7, 20)), n - 1)
    distances, others = (found[:, 1:] for found in cKDTree(points).query(points, k + 1))
    reach = distances[:, -1]
    firm = reach <= 1.5 * np.sort(reach[others])[:, k // 2]
    linked = (distances <= reach[others]) & firm[:, None] & firm[others]
    graph = sparse.csr_array(
        (np.ones(linked.sum()), others[linked], np.r_[0, linked.sum(1).cumsum()]), (n, n)
    )
    labels = partitions.by_size(connected_components(graph, directed=False)[1], max(k // 2, 3))
    loose = labels < 0
    if loose.all():
        return np.zeros(n, int)
    labels[loose] = nearest_island(points[~loose], labels[~loose], points[loose])
    return partitions.by_size(labels)


def nearest_island(points: Floats, labels: Ints, others: Floats) -> Ints:
    return np.asarray(labels[cKDTree(points).query(others)[1]])


def gathered(points: Floats, labels: Ints, groups: Ints) -> Ints:
    """Joins the islands that lie closer together than any two groups do on this map, as the eye would."""
    rows = [own[partitions.sample(len(own), 50)] for own in partitions.members(labels)]
    starts = np.cumsum([0, *map(len, rows[:-1])])
    some = points[np.concatenate(rows)]
    gaps = np.array([np.minimum.reduceat(cdist(points[own], some).min(0), starts) for own in rows])
    group = partitions.contingency(labels, groups).argmax(1)
    between = gaps[group[:, None] != group].min(initial=np.inf)
    joined = (gaps < between) & (group[:, None] == group)
    return partitions.by_size(connected_components(joined, directed=False)[1][labels])
