"""What every step is given."""

from dataclasses import dataclass

from mapledger.records.backend import Backend
from mapledger.science.space import Progress


@dataclass(frozen=True)
class Context:
    backend: Backend
    position: int
    """Of a run, its place in the job's sweep."""
    progress: Progress
