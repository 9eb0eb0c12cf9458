"""Time each measure, and the neighbour search under each distance, on Fashion-MNIST.

python -m benchmarks.measures [measures | distances] [--rows N ...]
"""

import argparse
import time

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks import data
from mapledger.planning.measures import MEASURES
from mapledger.schemas.measures import MeasureSpec
from mapledger.science import neighbors
from mapledger.science.measures import measure
from mapledger.science.space import Labels, Space

WARM_UP_ROWS, K = 200, 90
SPARSE_FEATURES = 2048


def timed(work, rows):
    work(WARM_UP_ROWS)
    began = time.perf_counter()
    result = work(rows)
    return time.perf_counter() - began, result


def measures(values):
    """Each from nothing, PCA baseline included. The time does not depend on how good the map is."""
    coordinates = values[:, :2] + values[:, 2:4] / 3
    labels = Labels((values[:, :10] / values[:, :10].std(axis=0)).argmax(axis=1), tuple("abcdefghij"))
    for name in (None, *MEASURES):

        def work(rows, name=name):
            specs = [MeasureSpec(name=name)] if name else []
            known = Labels(labels.codes[:rows], labels.names)
            return measure(Space(values[:rows]), coordinates[:rows], specs, known, defaults=not specs)

        yield name or "all defaults", f"{timed(work, len(values))[0]:.2f}"


def distances(values):
    bits = (values > 0).astype(np.float32)
    spaces = {metric: (values, metric) for metric in ("euclidean", "cosine", "correlation", "manhattan")}
    spaces |= {metric: (bits, metric) for metric in ("jaccard", "hamming")}
    spaces["cosine, sparse"] = thinned(values), "cosine"
    for name, (matrix, metric) in spaces.items():

        def work(rows, matrix=matrix, metric=metric):
            return neighbors.graph(Space(matrix[:rows], metric), K).search

        seconds, search = timed(work, len(values))
        yield name, f"{seconds:.2f}" + ("" if search.exact else f" (recall {search.recall:.3f})")


def thinned(values):
    """The largest 3% of each row's random projections."""
    directions = np.random.default_rng(0).normal(size=(values.shape[1], SPARSE_FEATURES)).astype(np.float32)
    units = values / np.linalg.norm(values, axis=1, keepdims=True)
    blocks = (part @ directions for part in np.array_split(units, len(values) // 1000 + 1))
    return sparse.vstack([sparse.csr_array(block * (block > 1.9)) for block in blocks], format="csr")


def main():
    tables = {"measures": measures, "distances": distances}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", choices=tables)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000, 70_000])
    options = parser.parse_args()
    threadpool_limits(1, "blas")  # As in a worker.
    for title in [options.table] if options.table else tables:
        columns = [dict(tables[title](data.load("fashion", rows))) for rows in options.rows]
        print(f"\n| Seconds: {title} |", *(f"{rows:,} rows |" for rows in options.rows))
        print("|---" * (len(columns) + 1) + "|")
        for name in columns[0]:
            print(f"| {name} |", *(f"{column[name]} |" for column in columns))


if __name__ == "__main__":
    main()
