"""Partitions that a job offers for testing. Merging never splits, so they err on the side of too many parts."""

import numpy as np

from mapledger.science.evidence import partitions
from mapledger.science.evidence.cloud import Cloud
from mapledger.science.evidence.valleys import SMALLEST_GROUP
from mapledger.science.space import Ints


def testable(cloud: Cloud, labels: Ints) -> Ints:
    """A label for every row, with the groups too small to test shared out among the others."""
    large = partitions.by_size(labels, SMALLEST_GROUP)
    return cloud.completed(large) if large.max() > 0 else np.zeros(len(labels), int)


def refined(cloud: Cloud, islands: Ints, communities: Ints) -> Ints | None:
    """The cuts of both the map and the original graph, if the graph adds any.

    Slivers, where the two only disagree on a border, are shared out.
    """
    table = partitions.contingency(islands, communities)
    sliver = 4 * table < np.minimum(table.sum(1, keepdims=True), table.sum(0))
    cells = islands * table.shape[1] + communities
    parts = testable(cloud, np.where(sliver[islands, communities], -1, cells))
    return parts if partitions.count(parts) > partitions.count(islands) else None


def by_spread(cloud: Cloud) -> Ints | None:
    """Tight rows and loose rows, if they differ much. Both maps and graphs bury a wide group in a tight one."""
    scales = np.log(cloud.distances[:, -1] + 1e-30)
    ordered, below = np.sort(scales), np.arange(1, len(scales))
    sums = ordered.cumsum()
    apart = (sums[-1] - sums[:-1]) / below[::-1] - sums[:-1] / below
    cut = int((apart**2 * below * below[::-1]).argmax())
    if apart[cut] < np.log(2.5):
        return None
    return testable(cloud, (scales > ordered[cut]).astype(int))
