"""What a method is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from mapledger.schemas.base import Finding, Values
from mapledger.schemas.embeddings import Diagnostics, Engine
from mapledger.schemas.measures import NeighborSearch
from mapledger.science.space import Floats, Labels, Progress, Space, no_progress


@dataclass(frozen=True)
class Order:
    """One map to make. `parameters` are resolved, and `k` is the width of its neighbour graph."""

    space: Space
    parameters: dict[str, Any]
    seed: int
    k: int
    start: Floats | None = None
    labels: Labels | None = None
    progress: Progress = no_progress
    snapshots: int = 0


@dataclass(frozen=True)
class Frame:
    iteration: int
    exaggerated: bool
    coordinates: Floats


@dataclass(frozen=True)
class Layout:
    """A map: float32 `coordinates`, shape (n, dimensions), and the `parameters` really used."""

    coordinates: Floats
    parameters: Values
    diagnostics: Diagnostics
    findings: list[Finding]
    engine: Engine
    neighbors: NeighborSearch | None
    frames: list[Frame] = field(default_factory=list)


class Maker(Protocol):
    """The module of one method."""

    REHEARSALS: list[tuple[int, Values]]
    """Rows and parameters of short runs that, together, take every code path."""

    def make(self, order: Order) -> Layout: ...
