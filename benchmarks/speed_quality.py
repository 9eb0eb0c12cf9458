"""The quality of a map, judged with none of mapledger's code."""

from dataclasses import dataclass

import numpy as np
from openTSNE.affinity import joint_probabilities_nn
from openTSNE.tsne import kl_divergence_bh
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.neighbors import NearestNeighbors

K = 10
PERPLEXITY = 30
CPD_ROWS = 1000


@dataclass(frozen=True)
class Quality:
    knn: float
    cpd: float
    kl: float | None

    def __str__(self):
        return f"KNN {self.knn:.3f}, CPD {self.cpd:.2f}" + (f", KL {self.kl:.3f}" if self.kl else "")

    def equals(self, reference):
        settled = self.kl is None or self.kl <= 1.02 * reference.kl
        return settled and self.knn >= reference.knn - 0.01 and self.cpd >= reference.cpd - 0.03


class Judge:
    def __init__(self, values):
        distances, indices = NearestNeighbors(n_neighbors=3 * PERPLEXITY).fit(values).kneighbors()
        self._nearest = indices[:, :K].copy()
        self._P = joint_probabilities_nn(indices, distances, [PERPLEXITY], n_jobs=2)
        self._sample = np.random.default_rng(0).permutation(len(values))[:CPD_ROWS]
        self._distances = pdist(values[self._sample])

    def __call__(self, coordinates, tsne):
        coordinates = np.ascontiguousarray(coordinates, np.float64)
        nearest = KDTree(coordinates).query(coordinates, K + 1)[1][:, 1:]
        return Quality(
            knn=(nearest[:, :, None] == self._nearest[:, None]).any(axis=2).mean(),
            cpd=spearmanr(self._distances, pdist(coordinates[self._sample])).statistic,
            kl=kl_divergence_bh(coordinates, self._P, 1, {"theta": 0.2}, should_eval_error=True)[0]
            if tsne
            else None,
        )
