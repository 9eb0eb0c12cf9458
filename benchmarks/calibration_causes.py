"""Data with a planted fault that makes an island, and columns that have nothing to do with it.

Each set draws its own width, its own number of real groups (one to three) and the size of its fault.
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Case:
    values: np.ndarray
    kind: str
    name: str | None = None
    annotations: dict = field(default_factory=dict)
    groups: int = 1
    """Those that the data may have without the fault. Where it is left at 1, the fault always makes one."""

    def is_named(self, evidence):
        """It must be among the explanations and, if it made a group, keep that from being called consistent."""
        named = [
            found for found in evidence.explanations if (found.kind, found.name) == (self.kind, self.name)
        ]
        made_a_group = evidence.groups_supported > self.groups
        return any(found.boundaries or not made_a_group for found in named)


def _base(random, n):
    d = random.choice([5, 10, 30, 100])
    noise, groups = random.normal(size=(n, d)), random.integers(1, 4)
    return noise + 12 * np.eye(3, d)[random.integers(groups, size=n)], groups


def _some(random, n, least, most):
    return random.random(n) < random.uniform(least, most)


def _categories(codes):
    return pa.array([f"v{code}" for code in codes]).dictionary_encode()


def _shifted(random, n, rows):
    values, _ = _base(random, n)
    shift = np.r_[0, 0, 0, random.normal(size=values.shape[1] - 3)]
    values[rows] += random.uniform(7, 12) * shift / np.linalg.norm(shift)
    return values


def _batch(random, n):
    rows = _some(random, n, 0.2, 0.5)
    return Case(_shifted(random, n, rows), "annotation", "lab", {"lab": _categories(rows)})


def _date(random, n):
    seconds = random.integers(10**7, size=n)
    values = _shifted(random, n, seconds < random.uniform(0.2, 0.5) * 10**7)
    return Case(values, "annotation", "date", {"date": pa.array(seconds, pa.timestamp("s"))})


def _duplicates(random, n):
    (values, groups), rows = _base(random, n), _some(random, n, 0.05, 0.3)
    values[rows] = values[0] + random.choice([0, 1e-5, 1e-3]) * random.normal(size=values[rows].shape)
    return Case(values, "duplicates", groups=groups)


def _stuck(random, n):
    values, groups = _base(random, n)
    column = random.integers(values.shape[1])
    values[_some(random, n, 0.1, 0.5), column] = random.choice([0, 8, -20, -999])
    return Case(values, "stuck_value", f"f{column}", groups=groups)


def _missing(random, n):
    rows = _some(random, n, 0.2, 0.5)
    values = _shifted(random, n, rows)
    values[rows, 0] = np.nan
    return Case(values, "missingness")


def _depth(random, n):
    rates = random.lognormal(0.5, 1, random.choice([20, 100]))
    return Case(random.poisson(np.outer(np.where(_some(random, n, 0.2, 0.5), 4, 1), rates)), "total_counts")


PLANTED = {
    "A shift between laboratories": _batch,
    "A shift after a date": _date,
    "A block of duplicates, exact or nearly": _duplicates,
    "A stuck feature": _stuck,
    "A shift that follows missing values": _missing,
    "Two sequencing depths": _depth,
}


def shuffled(random, n):
    return {
        "shuffled, 2 values": _categories(random.integers(2, size=n)),
        "shuffled, 20 values": _categories(random.integers(20, size=n)),
        "shuffled, 200 values": _categories(random.integers(200, size=n)),
        "shuffled number": pa.array(random.normal(size=n)),
        "id": _categories(range(n)),
    }
