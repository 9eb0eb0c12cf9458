"""How lists are filtered and paged."""

import re
from datetime import datetime
from typing import Literal

from pydantic import Field

from mapledger.schemas.base import Model, Name, Request
from mapledger.schemas.tasks import State

CONDITION = re.compile(r"^\s*([^<>=!\s]+)\s*(<=|>=|!=|=|<|>)\s*([^<>=\s].*?)\s*$")


class Page[T](Model):
    items: list[T]
    next: str | None = None
    """The `cursor` of the next page; null on the last."""


class Paging(Request):
    limit: int = Field(50, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$")
    """The `next` of the page before. Records that arrive meanwhile shift nothing."""
    order: Literal["newest", "oldest"] = "newest"
    """Which come first."""
    author: Name | None = None
    """The name of a key."""
    since: datetime | None = None
    """From this date or time, inclusive; in UTC unless it says otherwise."""
    until: datetime | None = None
    """Up to this date or time, exclusive."""


class LedgerQuery(Paging):
    order: Literal["newest", "oldest"] = "oldest"
    """Which come first."""
    action: Name | None = None
    """Such as `run.recorded`, or `figure` for all that happened to figures."""
    subject: Name | None = None
    """The id of a record. A figure's also gives its retraction and its changes of visibility."""
    dataset: Name | None = None
    """A dataset's id, for all that happened to it and to its work."""


class Query(Paging):
    dataset: Name | None = None
    """A dataset's id."""
    tag: list[Name] = Field(default_factory=list, max_length=8)
    """It must have every tag given."""
    text: Name | None = None
    """Words in a dataset's file name, a job's question or a figure's title, in any letter case. Jobs and runs
    are also found by their dataset's file name."""
    job: Name | None = None
    """A job's id."""
    method: Name | None = None
    """Such as `tsne` or `umap`."""
    where: list[Name] = Field(default_factory=list, max_length=8)
    """Conditions on a run's parameters and metrics, such as `perplexity=30` or `knn>=0.4`.

    With `job` and `method`, they select runs; other lists keep what has or shows such a run.
    """


class TaskQuery(Query):
    state: State | None = None
    """Where the work stands."""
    run: Name | None = None
    """What was asked of this run, or the job that made it."""
