"""Small data, and plain judges of a map, for the tests of the methods."""

import numpy as np
from scipy.spatial import KDTree

from mapledger.schemas.embeddings import Setting
from mapledger.science.methods import embed
from mapledger.science.space import Space


def blobs(rows=150, groups=3, gap=6.0, columns=10, seed=0):
    """Standard normal groups, sorted by group, whose centres lie `gap` from the origin."""
    group = np.arange(rows) * groups // rows
    values = np.random.default_rng(seed).normal(size=(rows, columns)) + gap * np.eye(columns)[group]
    return values.astype(np.float32), group


def make(values, method, seed=0, start=None, labels=None, **requested):
    space = values if isinstance(values, Space) else Space(values)
    return embed(space, Setting(method=method, seed=seed, requested=requested), start=start, labels=labels)


def nearest(points, k=10):
    return KDTree(points).query(points, k + 1)[1][:, 1:]


def recall(values, coordinates):
    return (nearest(values)[:, :, None] == nearest(coordinates)[:, None]).any(axis=2).mean()


def purity(coordinates, group):
    return (group[nearest(coordinates)] == group[:, None]).mean()


def radius(points):
    return np.linalg.norm(points - points.mean(axis=0), axis=1).mean()


def codes(layout):
    return [finding.code for finding in layout.findings]
