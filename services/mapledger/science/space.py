"""The space that a job embeds, and the work that its runs share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from mapledger.schemas.base import Finding, Metric
from mapledger.schemas.preprocess import AppliedStep, Step

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Matrix = Floats | sparse.csr_array
type Arrays = dict[str, NDArray[Any]]

type Progress = Callable[[float], None]
"""Told the share of the work that is done. It may change `numba.get_num_threads()`."""


def no_progress(fraction: float) -> None:
    """For callers that nobody watches."""


class Memo(Protocol):
    """Arrays computed earlier from the same space, by any run, job or worker. Treat them as read-only."""

    def get(self, name: str, /) -> Arrays | None: ...

    def __setitem__(self, name: str, arrays: Arrays, /) -> None: ...


@dataclass(frozen=True)
class Space:
    """Distinct, finite float32 rows, shape (n, d); under the `precomputed` metric, distances, shape (n, n)."""

    values: Matrix
    metric: Metric = "euclidean"
    memo: Memo = field(default_factory=dict[str, Arrays])

    @property
    def n(self) -> int:
        return int(self.values.shape[0])

    def shared(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """`name` must spell out everything but the space that the result depends on."""
        arrays = self.memo.get(name)
        if arrays is None:
            self.memo[name] = arrays = compute()
        return arrays


@dataclass(frozen=True)
class Labels:
    """A categorical column: `codes[i]` indexes `names`, and is −1 where row i has no label."""

    codes: Ints
    names: tuple[str, ...]
    overruled: Ints = field(default_factory=lambda: np.empty(0, np.intp))
    """After `merged`, the uploaded rows whose label is not the one that their point got."""

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> Labels:
        """Each distinct value of any column is a class, in order of first appearance."""
        encoded = column.cast(pa.string()).combine_chunks().dictionary_encode()
        return cls(encoded.indices.fill_null(-1).to_numpy(), tuple(encoded.dictionary.to_pylist()))

    def merged(self, row_index: Ints) -> Labels:
        """From uploaded rows to those of a space. Equal rows get their commonest label, or the first of several."""
        rows = np.flatnonzero((row_index >= 0) & (self.codes >= 0))
        pairs = row_index[rows].astype(np.int64) * len(self.names) + self.codes[rows]
        _, first, votes = np.unique(pairs, return_index=True, return_counts=True)
        ranked = rows[first[np.lexsort((first, -votes))]]
        points, winners = np.unique(row_index[ranked], return_index=True)
        codes = np.full(row_index.max() + 1, -1, self.codes.dtype)
        codes[points] = self.codes[ranked[winners]]
        return Labels(codes, self.names, rows[self.codes[rows] != codes[row_index[rows]]])


@dataclass(frozen=True)
class Source:
    """A dataset as it was uploaded: `matrix` is float32 or float64 and may hold NaN.

    A categorical annotation is dictionary-encoded text; any other is float64 or a timestamp.
    """

    matrix: Matrix
    feature_names: list[str]
    annotations: pa.Table


@dataclass(frozen=True)
class Prepared:
    """A source after preprocessing. Uploaded row i is row `row_index[i]` of the space, or dropped if that is −1."""

    space: Space
    row_index: Ints
    held_out: NDArray[np.bool_]
    """The dropped rows that only a `subsample` step left out."""
    steps: list[Step]
    applied: list[AppliedStep]
    state: Arrays
    """What the steps learned: all that it takes to send new rows the same way."""
    findings: list[Finding]

    @cached_property
    def first_rows(self) -> Ints:
        """For each row of the space, the first uploaded row that it stands for."""
        rows, first = np.unique(self.row_index, return_index=True)
        return first[rows >= 0]

    def expand(self, values: NDArray[Any], dropped: Any = np.nan) -> NDArray[Any]:
        """From one value for each row of the space to one for each uploaded row."""
        expanded: NDArray[Any] = values[self.row_index]
        expanded[self.row_index < 0] = dropped
        return expanded
