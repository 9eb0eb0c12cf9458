"""Nearest neighbours in a space: exact while that is cheap, approximate with measured recall above.

Which rows a row is compared with depends on the space alone, and no two are equally near, so a search for
more neighbours only extends the lists of a search for fewer. That is what lets runs share one search.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mapledger.schemas.measures import NeighborSearch
from mapledger.science import threads
from mapledger.science.blocks import Table
from mapledger.science.cells import Cells
from mapledger.science.ranking import Shortlist
from mapledger.science.space import Arrays, Ints, Matrix, Space

EXACT_UP_TO = 20_000
WIDTHS = (15, 30, 50, 90, 150, 300, *(600 * 2**doubling for doubling in range(22)))
"""Searches are made and kept at these sizes."""
WIDEST_APPROXIMATE = 600

TARGET_RECALL, TARGET_K = 0.995, 90
LEAST_REACH, MOST_REACH = 2 * WIDEST_APPROXIMATE, 2**16
"""How many rows a row is compared with. The cap keeps the time linear on data without structure."""
TEST_ROWS = 300
BATCH = 4096


@dataclass(frozen=True)
class Neighbors:
    """Each row's neighbours, nearest first and itself left out. The arrays, (n, k), may be shared."""

    indices: NDArray[np.int32]
    distances: NDArray[np.float32]
    search: NeighborSearch


def graph(space: Space, k: int) -> Neighbors:
    """Every row's k < n nearest other rows."""
    found = _at_least(space, k)
    indices, distances = (np.ascontiguousarray(found[name][:, :k]) for name in ("indices", "distances"))
    if "recall" not in found:
        return Neighbors(indices, distances, _exact_search(k))
    cells, reach = found["settings"].tolist()
    search = NeighborSearch(
        method="inverted file",
        k=k,
        exact=False,
        recall=float(found["recall"][k - 1]),
        settings={"cells": cells, "candidates": reach, "recall_rows": TEST_ROWS},
    )
    return Neighbors(indices, distances, search)


def query(space: Space, values: Matrix, k: int) -> Neighbors:
    """Each new row's k ≤ n nearest rows of the space. Under `precomputed`, `values` are distances to all n."""
    table = Table.of(space)
    found = _exact(table, table.like(values), np.full(values.shape[0], -1), k)
    return Neighbors(found["indices"], found["distances"], _exact_search(k))


def _exact_search(k: int) -> NeighborSearch:
    return NeighborSearch(method="brute force", k=k, exact=True, recall=1)


def _at_least(space: Space, k: int) -> Arrays:
    if not 0 < k < space.n:
        raise ValueError(f"{space.n} rows do not have {k} neighbours each")
    exact = space.n <= EXACT_UP_TO or space.metric == "precomputed" or k > WIDEST_APPROXIMATE
    largest = space.n - 1 if exact else WIDEST_APPROXIMATE
    widths = sorted({min(width, largest) for width in WIDTHS if width >= k})
    for width in widths[1:]:
        if (found := space.memo.get(f"neighbors-{width}")) is not None:
            return found
    return space.shared(f"neighbors-{widths[0]}", lambda: _search(Table.of(space), widths[0], exact))


def _search(table: Table, k: int, exact: bool) -> Arrays:
    return _exact(table, table, table.rows, k) if exact else _approximate(table, k)


def _exact(table: Table, queries: Table, selves: Ints, k: int) -> Arrays:
    found = _empty(queries.n, k)

    def search(span: slice) -> None:
        shortlist = Shortlist(selves[span], k)
        shortlist.offer(table.keys(queries.take(span)), np.arange(span.stop - span.start), table.rows)
        _fill(found, span, shortlist, table)

    threads.each(search, table.spans(queries.n))
    return found


def _approximate(table: Table, k: int) -> Arrays:
    cells = Cells.of(table)
    tuning, testing = np.random.default_rng(1).choice(table.n, (2, TEST_ROWS), replace=False)
    truth = _exact(table, table.take(tuning), tuning, TARGET_K)["indices"]
    needed = np.take_along_axis(cells.depths(tuning), cells.home[truth], axis=1)
    reach = int(np.clip(np.quantile(needed, TARGET_RECALL) + 1, LEAST_REACH, MOST_REACH))

    found = _empty(table.n, k)
    # Rows of one cell ask for much the same cells, so together they fill large blocks.
    by_cell = np.concatenate(cells.members)
    batches = [by_cell[start : start + BATCH] for start in range(0, table.n, BATCH)]
    threads.each(lambda rows: _fill(found, rows, cells.search(table, rows, reach, k), table), batches)

    truth = _exact(table, table.take(testing), testing, k)["indices"]
    hits = np.sum(
        [np.isin(true, got) for true, got in zip(truth, found["indices"][testing], strict=True)], axis=0
    )
    recall = np.cumsum(hits) / (TEST_ROWS * np.arange(1, k + 1))
    return found | {"recall": recall, "settings": np.array([len(cells.members), reach])}


def _empty(rows: int, k: int) -> Arrays:
    return {"indices": np.empty((rows, k), np.int32), "distances": np.empty((rows, k), np.float32)}


def _fill(found: Arrays, rows: Ints | slice, shortlist: Shortlist, table: Table) -> None:
    found["indices"][rows], keys = shortlist.nearest()
    found["distances"][rows] = table.distances(keys)
