"""Reproduce the toy benchmark of Kobak & Berens (2019) through the HTTP API, and print it beside theirs.

    python -m benchmarks.literature

The exit status is 1 if a value lies outside its tolerance.
"""

import sys
import tempfile
from dataclasses import dataclass

from mapledger import examples
from tests.calls import csv
from tests.servers import Service

PAPERS_SEED = 42
KNN_TOLERANCE, CPD_TOLERANCE = 0.015, 0.08
MEASURES = ("knn", "knc", "cpd")

# The paper's schedule. Its learning rates are FIt-SNE's, whose units are openTSNE's.
STANDARD = {
    "method": "tsne",
    "init": "random",
    "learning_rate": 200,
    "early_exaggeration": 12,
    "early_exaggeration_iter": 250,
    "initial_momentum": 0.5,
    "n_iter": 750,
}


@dataclass(frozen=True)
class Variant:
    title: str
    embedding: dict
    knn: float
    knc: float
    cpd: float

    def holds(self, ours):
        """From a random start, the arrangement of the clusters is one draw, so only KNN is held to the paper's."""
        drawn = self.embedding.get("init") == "random"
        near = abs(ours["cpd"] - self.cpd) <= CPD_TOLERANCE
        return abs(ours["knn"] - self.knn) <= KNN_TOLERANCE and (drawn or near)


def variants(rows):
    rate = {"learning_rate": rows / 12}
    combined = STANDARD | rate | {"init": "pca", "multiscale": [30, rows // 100]}
    return [
        Variant("PCA", {"method": "pca"}, 0.00, 1.00, 0.85),
        Variant("Perplexity 30, random start, learning rate 200", STANDARD, 0.13, 0.23, 0.51),
        Variant("Perplexity 155", STANDARD | {"perplexity": rows // 100}, 0.04, 0.68, 0.73),
        Variant("PCA start", STANDARD | {"init": "pca"}, 0.13, 0.70, 0.62),
        Variant("Learning rate n/12", STANDARD | rate, 0.17, 0.45, 0.60),
        Variant("Multiscale 30 and 155, PCA start, n/12", combined, 0.11, 0.82, 0.74),
    ]


def main():
    sample, missed = examples.generate("kobak_berens", PAPERS_SEED), False
    print("| Variant | KNN: paper | ours | KNC: paper | ours | CPD: paper | ours | Within tolerance |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder, Service(folder) as service, service.calls() as api:
        dataset = api.upload(csv(sample.values, sample.labels))
        for variant in variants(dataset["rows"]):
            metrics = api.run(dataset, [variant.embedding], preprocess=[], label="kind")["metrics"]
            ours = {name: metrics[name]["value"] for name in MEASURES}
            cells = [f"{getattr(variant, name):.2f} | {ours[name]:.3f}" for name in MEASURES]
            holds = variant.holds(ours)
            missed |= not holds
            print("|", " | ".join([variant.title, *cells, "yes" if holds else "no"]), "|", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
