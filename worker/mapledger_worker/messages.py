"""What a supervisor and its compute process say to each other. Progress is a bare float."""

from dataclasses import dataclass

from mapledger.records.steps import Lease
from mapledger.schemas.tasks import Failure


@dataclass(frozen=True)
class Begin:
    lease: Lease
    threads: int


@dataclass(frozen=True)
class Threads:
    count: int


@dataclass(frozen=True)
class Stop:
    """The lease is lost: give the step up, and stay warm."""


@dataclass(frozen=True)
class Done:
    """The step is over. A result has been sealed already; a failure is for the supervisor to record."""

    ready: int = 0
    """How many steps that made ready."""
    failure: Failure | None = None
    passing: bool = False
    """Whether the failure may not come again."""
