"""What a measure returns, and the statistics that several of them share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mapledger.science.space import Floats, Ints


class Undefined(Exception):
    """The measure has no value for this data; the message says why."""


@dataclass(frozen=True)
class Score:
    value: float
    chance: float | None = None
    exact: bool = True
    stderr: float | None = None
    data: dict[str, Any] | None = None
    curves: dict[str, Floats] = field(default_factory=dict)
    """Data that is shown beside the PCA map's; NaN where undefined."""
    points: Floats | None = None
    """One value for each row of the space; NaN where the row was not measured."""


@dataclass(frozen=True)
class Sample:
    """Some of n rows, in order. Every map of the same rows gets the same ones."""

    rows: Ints
    n: int

    @classmethod
    def of(cls, n: int, size: int) -> Sample:
        if size >= n:
            return cls(np.arange(n), n)
        return cls(np.sort(np.random.default_rng(0).choice(n, size, replace=False)), n)

    @property
    def exact(self) -> bool:
        return len(self.rows) == self.n

    def stderr(self, values: Floats) -> float | None:
        """Of the mean of values from sampled rows, as an estimate of the mean over all n."""
        if self.exact or len(values) < 2:
            return None
        return float(np.std(values, ddof=1) * np.sqrt((1 - len(self.rows) / self.n) / len(values)))

    def mean(self, values: Floats, chance: float | None, data: dict[str, Any] | None = None) -> Score:
        """The score that is the mean of one value a row, leaving out NaN."""
        points = np.full(self.n, np.nan, np.float32)
        points[self.rows] = values
        known = values[~np.isnan(values)]
        return Score(float(known.mean()), chance, self.exact, self.stderr(known), data, points=points)

    def correlation(self, ab: Floats, aa: Floats, bb: Floats, roles: int = 1) -> Score:
        """From each sampled row's sums of centred products.

        Pairs that share a row are not independent, so their error is that of the rows, each in two `roles`.
        """
        norm = np.sqrt(aa.mean()) * np.sqrt(bb.mean())
        r = float(np.clip(ab.mean() / norm, -1, 1))
        pull = ab / norm - r / 2 * (aa / aa.mean() + bb / bb.mean())
        return Score(r, 0, self.exact, self.stderr(roles * pull))


def mean_of(values: Floats, what: str) -> float:
    """For a correlation, which needs values that vary."""
    if values.min() == values.max():
        raise Undefined(f"{what} are all equal")
    return float(values.mean(dtype=np.float64))
