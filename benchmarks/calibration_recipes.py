"""The usual ways to count groups. Each starts from HDBSCAN's islands on a map."""

from itertools import combinations

import numpy as np
from sklearn.cluster import HDBSCAN
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.model_selection import cross_val_score


def islands(points, single=False):
    size = max(10, len(points) // 50)
    return HDBSCAN(min_cluster_size=size, allow_single_cluster=single, copy=True).fit_predict(points)


def counts(values, maps):
    """The number of groups that each recipe reports. Of the standard study's maps, the third is the usual one."""
    usual = maps[2 if len(maps) > 1 else 0]
    labels = islands(usual)
    k, kept = max(labels.max() + 1, 1), labels >= 0
    values, own = values[kept].astype(float), labels[kept]
    probe = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.01)
    found = {
        "Count the islands": k,
        "Count them, allowing a single island": max(islands(usual, single=True).max() + 1, 1),
        "Silhouette > 0.25": k if k > 1 and silhouette_score(values, own) > 0.25 else 1,
        "Probe accuracy > 0.9": k if k > 1 and cross_val_score(probe, values, own).mean() > 0.9 else 1,
    }
    if len(maps) > 1:
        scores = [adjusted_rand_score(*pair) for pair in combinations(map(islands, maps), 2)]
        found["The same islands on all maps (mean ARI ≥ 0.7)"] = k if np.mean(scores) >= 0.7 else 1
    return found
