"""The matrix between two steps, and what a step reports."""

from dataclasses import dataclass, field

from mapledger.matrices import find_cells, not_finite
from mapledger.schemas.base import Finding, Values
from mapledger.schemas.datasets import Cells
from mapledger.science.space import Arrays, Ints, Matrix


@dataclass(frozen=True)
class Frame:
    matrix: Matrix
    names: list[str]
    rows: Ints
    """Each row's place in the upload."""
    logged: bool = False
    """The values are log(1 + x)."""

    def missing(self) -> Cells | None:
        return find_cells(self.matrix, not_finite, self.names, self.rows)


@dataclass(frozen=True)
class Learned:
    summary: str
    state: Arrays = field(default_factory=dict)
    used: Values = field(default_factory=dict)
    """Parameters that the data settled."""
    findings: list[Finding] = field(default_factory=list)
