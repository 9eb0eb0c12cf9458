"""Work that takes time: what jobs, claims, figures and replays have in common."""

from datetime import datetime
from typing import ClassVar, Literal

from pydantic import Field

from mapledger.schemas.base import Model, Record, Values

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
FINAL: tuple[State, ...] = ("succeeded", "failed", "cancelled")


class Progress(Model):
    fraction: float = 0
    done: int = 0
    """Steps finished."""
    total: int = 1
    message: str = "Waiting for a worker"


class Failure(Model):
    code: str
    message: str
    details: Values = Field(default_factory=dict)


class Task(Record):
    """Sealed twice: as it was asked for, and as it ended."""

    kind: ClassVar[str]

    dataset: str
    state: State = "queued"
    progress: Progress = Field(default_factory=Progress)
    error: Failure | None = None
    finished_at: datetime | None = None
    tags: list[str] = Field(default_factory=list)

    @property
    def datasets(self) -> list[str]:
        """Erasing any of these erases the task's files."""
        other = getattr(self, "other_dataset", None)
        return [self.dataset, other] if other else [self.dataset]
