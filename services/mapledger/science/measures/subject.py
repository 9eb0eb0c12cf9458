"""A space and a map of it, with the work that their measures share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np

from mapledger.science import threads
from mapledger.science.blocks import Table
from mapledger.science.measures.scores import Sample, Undefined
from mapledger.science.space import Arrays, Ints, Labels, Space

EXACT_UP_TO, PAIR_BUDGET, LEAST_ROWS = 16_000, 100_000_000, 2000
"""Unless told how many: all rows up to a size, and above it as many as make that many pairs."""
BATCHES, BLOCKS_PER_BATCH = 8, 16


@dataclass(frozen=True, eq=False)
class Side:
    """The data, or one map."""

    space: Space
    place: str = "on the map"
    """For messages."""
    _known: dict[tuple[Any, ...], Any] = field(default_factory=dict, init=False)

    @cached_property
    def table(self) -> Table:
        return Table.of(self.space)

    def once[T](self, compute: Callable[..., T], *arguments: Any) -> T:
        """`compute(self, *arguments)`, worked out only the first time."""
        key = (compute, *arguments)
        if key not in self._known:
            self._known[key] = compute(self, *arguments)
        return cast("T", self._known[key])

    def require(self, rows: int) -> None:
        if self.space.n < rows:
            raise Undefined(f"it needs {rows} distinct rows and there are {self.space.n}")

    def sample(self, rows: int | None, exact_up_to: int = EXACT_UP_TO, least: int = LEAST_ROWS) -> Sample:
        """The rows to hold against all the others."""
        n = self.space.n
        return Sample.of(n, rows or (n if n <= exact_up_to else max(PAIR_BUDGET // n, least)))

    def by_blocks(
        self, sample: Sample, look: Callable[[Ints], Arrays], reduce: Callable[[Arrays], Arrays] = dict
    ) -> Arrays:
        """`look` gets as few rows as fit in cache; `reduce` gets many of its answers, to save Python's time."""
        spans = self.table.spans(len(sample.rows))
        step = min(-(-len(spans) // BATCHES), BLOCKS_PER_BATCH)

        def batch(first: int) -> Arrays:
            return reduce(_joined([look(sample.rows[span]) for span in spans[first : first + step]]))

        return _joined(threads.each(batch, range(0, len(spans), step)))


def _joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def stacked(by_map: list[Arrays]) -> Arrays:
    """The same arrays for several maps, with the map as their second axis."""
    return {name: np.stack([arrays[name] for arrays in by_map], axis=1) for name in by_map[0]}


@dataclass(frozen=True, eq=False)
class Classes:
    """The labels that occur: `codes[i]` indexes `names` and `sizes`, and is −1 where row i has none."""

    codes: Ints
    names: list[str]
    sizes: Ints

    @classmethod
    def of(cls, labels: Labels) -> Classes:
        codes = labels.codes
        sizes = np.bincount(codes[codes >= 0], minlength=len(labels.names))
        present = np.flatnonzero(sizes)
        renumbered = np.where(codes >= 0, np.searchsorted(present, codes), -1)
        return cls(renumbered, [labels.names[code] for code in present], sizes[present])

    def members(self, most: int) -> list[Ints]:
        """The rows of each class, or a sample of `most` of them."""
        by_class = np.argsort(self.codes, kind="stable")[len(self.codes) - self.sizes.sum() :]
        groups = np.split(by_class, np.cumsum(self.sizes)[:-1])
        return [rows[Sample.of(len(rows), most).rows] for rows in groups]


@dataclass(frozen=True)
class Subject:
    original: Side
    embedded: Side
    maps: tuple[Side, ...]
    """`embedded` and those measured beside it. One pass over the data's distances serves them all."""
    labels: Classes | None = None

    @property
    def n(self) -> int:
        return self.original.space.n

    @property
    def classes(self) -> Classes:
        """The labels, if there is anything to measure about them."""
        if self.labels is None:
            raise Undefined("the run has no label")
        if len(self.labels.sizes) < 2:
            raise Undefined("the label has fewer than two classes among the embedded rows")
        if self.labels.sizes.max() == 1:
            raise Undefined("no two rows have the same label")
        return self.labels

    def part_of(self, scan: Callable[..., tuple[Sample, Arrays]], *arguments: Any) -> tuple[Sample, Arrays]:
        """This map's part of `scan(original, maps, *arguments)`, whose arrays are `stacked`."""
        sample, found = self.original.once(scan, self.maps, *arguments)
        return sample, {name: array[:, self.maps.index(self.embedded)] for name, array in found.items()}
