"""An inverted-file index: rows lie in k-means cells, and each is compared with the cells nearest to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mapledger.science import pca, threads
from mapledger.science.blocks import Table
from mapledger.science.ranking import Shortlist
from mapledger.science.space import Ints, Space

TRAINING_ROWS_PER_CELL = 40
LLOYD_STEPS = 5
SKETCH_DIMENSIONS = 32


@dataclass(frozen=True)
class Cells:
    sketch: Table
    """The rows as Euclidean points. They only choose the cells; neighbours are ranked in the real metric."""
    centres: Table
    home: Ints
    members: Sequence[Ints]
    tables: list[Table]

    @classmethod
    def of(cls, table: Table) -> Cells:
        rng = np.random.default_rng(0)
        count = int(np.sqrt(table.n))
        training = rng.permutation(table.n)[: TRAINING_ROWS_PER_CELL * count]
        points = table.values
        if not isinstance(points, np.ndarray):
            points = pca.fit(points[training], SKETCH_DIMENSIONS).project(points)
        sketch = Table.of(Space(points))
        centres = _k_means(sketch.take(training), count)
        occupied, home = np.unique(_assign(sketch, centres), return_inverse=True)
        members = np.split(np.argsort(home, kind="stable"), np.cumsum(np.bincount(home))[:-1])
        return cls(sketch, centres.take(occupied), home, members, [table.take(rows) for rows in members])

    def depths(self, rows: Ints) -> NDArray[np.int32]:
        """For each of `rows` and each cell, how many rows lie in the cells that are nearer to it."""
        order, depths = self._by_distance(rows)
        by_cell = np.empty_like(depths)
        np.put_along_axis(by_cell, order, depths, axis=1)
        return by_cell

    def search(self, table: Table, rows: Ints, reach: int, k: int) -> Shortlist:
        """Compare each of `rows` with its nearest cells, until they hold `reach` rows."""
        order, depths = self._by_distance(rows)
        wanted = np.zeros((len(self.members), len(rows)), bool)
        askers, turn = np.nonzero(depths < reach)
        wanted[order[askers, turn], askers] = True
        queries, shortlist = table.take(rows), Shortlist(rows, k)
        # The cells that most rows ask for are the nearest, and set a tight limit for the others.
        asked = wanted.sum(axis=1)
        for cell in np.argsort(-asked)[: np.count_nonzero(asked)]:
            askers = np.flatnonzero(wanted[cell])
            shortlist.offer(self.tables[cell].keys(queries.take(askers)), askers, self.members[cell])
        return shortlist

    def _by_distance(self, rows: Ints) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        count = len(self.members)
        # The cell's number replaces the key's lowest bits, since sorting is far faster than argsort.
        low_bits = 2 ** count.bit_length() - 1
        order = self.centres.keys(self.sketch.take(rows))[:, :count] & ~low_bits
        order |= np.arange(count, dtype=np.int32)
        order.sort()
        order &= low_bits
        sizes = np.array([len(rows) for rows in self.members], np.int32).take(order)
        return order, np.cumsum(sizes, axis=1, dtype=np.int32) - sizes


def _k_means(points: Table, count: int) -> Table:
    """Lloyd's method from the first rows. A centre that loses all its rows is dropped."""
    centres = points.take(np.arange(count))
    for _ in range(LLOYD_STEPS):
        home = np.unique(_assign(points, centres), return_inverse=True)[1]
        weights = sparse.csr_array((1 / np.bincount(home)[home], (home, np.arange(points.n))))
        means = (weights @ points.values).astype(np.float32)
        centres = Table(means, np.zeros(len(means)), "euclidean", points.shift)
    return centres


def _assign(points: Table, centres: Table) -> Ints:
    homes = threads.each(lambda span: centres.keys(points.take(span)).argmin(axis=1), centres.spans(points.n))
    return np.concatenate(homes)
