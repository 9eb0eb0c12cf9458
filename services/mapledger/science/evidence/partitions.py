"""Arithmetic on partitions: arrays that give each row's group as 0, 1, …, or −1 for none."""

import numpy as np

from mapledger.science.space import Floats, Ints


def by_size(labels: Ints, smallest: int = 1) -> Ints:
    """Renumbered from the largest group down, without those of fewer than `smallest` rows."""
    sizes = np.bincount(labels[labels >= 0])
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= smallest)]
    rank = np.full(len(sizes) + 1, -1)
    rank[order] = np.arange(len(order))
    return rank[labels]


def count(labels: Ints) -> int:
    return int(labels.max(initial=-1)) + 1


def members(labels: Ints) -> list[Ints]:
    """The rows of each group."""
    order = np.argsort(labels, kind="stable")
    return [*np.split(order, np.cumsum(np.bincount(labels + 1))[:-1])[1:]]


def contingency(a: Ints, b: Ints) -> Ints:
    """Rows for each group of `a` and each group of `b`, among those that have both."""
    known = (a >= 0) & (b >= 0)
    shape = count(a), count(b)
    cells = a[known].astype(np.int64) * shape[1] + b[known]
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def edges_between(labels: Ints, neighbors: Ints) -> Ints:
    """For each two groups, the graph's edges from either to the other. Every row has a group."""
    groups = count(labels)
    cells = labels[:, None] * groups + labels[neighbors]
    directed = np.bincount(cells.ravel(), minlength=groups**2).reshape(groups, groups)
    return directed + directed.T


def adjusted_rand(a: Ints, b: Ints) -> float:
    """Hubert & Arabie's index: 1 for equal partitions, about 0 for unrelated ones."""
    table = contingency(a, b).astype(float)
    both, in_a, in_b, total = (
        float((sizes * (sizes - 1)).sum()) for sizes in (table, table.sum(1), table.sum(0), table.sum())
    )
    chance = in_a * in_b / max(total, 1)
    best = (in_a + in_b) / 2
    return (both - chance) / (best - chance) if best > chance else 1.0


def overlaps(a: Ints, b: Ints) -> Floats:
    """For each group of `a`, its largest Jaccard overlap with a group of `b`."""
    table = contingency(a, b)
    union = table.sum(1, keepdims=True) + table.sum(0) - table
    best: Floats = (table / np.maximum(union, 1)).max(1)
    return best


def sample(n: int, size: int) -> Ints:
    """At most `size` of the numbers below n, ascending, and the same ones every time."""
    if n <= size:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, size, replace=False))


def sample_groups(labels: Ints, size: int, at_least: int) -> Ints:
    """About `size` rows in the groups' proportions, topped up to `at_least` from each group."""
    taken = [
        rows[sample(len(rows), max(at_least, round(size * len(rows) / len(labels))))]
        for rows in members(labels)
    ]
    return np.sort(np.concatenate(taken))
