"""The queue: claiming a step, keeping its lease, and the ways in which it ends."""

from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, delete, exists, func, select, true, update

from mapledger.records import tasks
from mapledger.records.backend import Backend
from mapledger.records.ledger import Writer, writing
from mapledger.schemas.runs import Run
from mapledger.schemas.tasks import Failure, Task
from mapledger.storage.tables import step_times, steps, turns, workers

BUCKETS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)
"""Upper bounds, in seconds, of the histogram of step times."""

_LONGEST_PAUSE = 300
_RUNNING = steps.c.state == "running"


@dataclass(frozen=True)
class Room:
    """What a worker can take on right now."""

    long: bool
    umap: bool
    bytes: int
    """The most memory that it gives a step."""
    free: int | None
    """What its running steps leave of that; None if there are none."""


@dataclass(frozen=True)
class Lease:
    step: int
    attempt: int
    task: str
    kind: str
    position: int
    short: bool
    bytes: int

    @property
    def held(self) -> ColumnElement[bool]:
        # Matching on the attempt keeps a worker that lost its lease from committing over its successor.
        return (steps.c.id == self.step) & (steps.c.attempt == self.attempt) & _RUNNING


def ready(backend: Backend, room: Room) -> bool:
    with backend.db.read() as connection:
        return connection.execute(_queued(backend, room).limit(1)).first() is not None


def claim(backend: Backend, room: Room) -> Lease | None:
    """Keys take turns. Within a key, a job's first run goes before another job's later ones.

    A step whose turn has come waits for the memory that it needs, and smaller ones do not keep taking it.
    """
    if not ready(backend, room):  # Most looks find nothing, and should cost no write lock.
        return None
    db = backend.db
    in_turn = (
        _queued(backend, room)
        .outerjoin(turns, turns.c.owner == steps.c.owner)
        .order_by(func.coalesce(turns.c.served, 0), steps.c.position, steps.c.id)
        .limit(1)
        .with_for_update(skip_locked=True, of=steps)
    )
    take = (
        update(steps)
        .where(
            steps.c.id == in_turn.correlate(None).scalar_subquery(), steps.c.state == "queued", _fits(room)
        )
        .values(state="running", attempt=steps.c.attempt + 1, due=db.clock + backend.settings.lease_seconds)
    )
    for row in db.change(take.returning(steps)):
        db.change(db.upsert(turns, {"owner": row.owner, "served": db.clock}, {"served": db.clock}))
        return _lease(row)
    return None


def heartbeat(backend: Backend, lease: Lease, fraction: float) -> bool:
    """False if the step is no longer this worker's: it was cancelled, finished or given to another."""
    due = backend.db.clock + backend.settings.lease_seconds
    renew = update(steps).where(lease.held).values(due=due, fraction=fraction)
    return bool(backend.db.change(renew.returning(steps.c.id)))


def succeed(backend: Backend, lease: Lease, result: Run | Task | None, seconds: float) -> int:
    """Seal the result, if the lease still holds. Returns how many steps that makes ready."""
    run = result.id if isinstance(result, Run) else None
    with writing(backend) as writer:
        if not _release(writer, lease, "succeeded", seconds, state="done", fraction=1, run=run):
            return 0
        if isinstance(result, Task):
            tasks.end(writer, result, "succeeded")
            return 0
        if result:
            writer.seal("run.recorded", result, result.author)
        return _advance(writer.connection, lease.task)


def fail(backend: Backend, lease: Lease, failure: Failure, seconds: float) -> None:
    """For a failure that would come again: it ends the whole task."""
    with writing(backend) as writer:
        if _release(writer, lease, "failed", seconds, state="failed"):
            tasks.end(writer, tasks.submitted(writer.connection, lease.task), "failed", failure)


def retry(backend: Backend, lease: Lease, failure: Failure, seconds: float) -> None:
    """For a failure that may pass: a killed process, or a store that is away."""
    with writing(backend) as writer:
        _retry(writer, lease, failure, seconds)


def hand_back(backend: Backend, lease: Lease) -> None:
    """For a worker that is stopping. It does not count against the step."""
    backend.db.change(update(steps).where(lease.held).values(state="queued", due=0, fraction=0))


def overdue(backend: Backend) -> set[int]:
    """The steps whose lease has run out."""
    with backend.db.read() as connection:
        return set(connection.scalars(select(steps.c.id).where(_RUNNING, steps.c.due < backend.db.clock)))


def reap(backend: Backend, among: Collection[int]) -> None:
    """Take back those of these steps that are still overdue."""
    with writing(backend) as writer:
        _take_back(writer, steps.c.id.in_(among), steps.c.due < backend.db.clock)


def recover(backend: Backend) -> None:
    """For a worker that knows that no other is alive, so that every lease is void."""
    with writing(backend) as writer:
        writer.connection.execute(delete(workers))
        _take_back(writer)


def _take_back(writer: Writer, *conditions: ColumnElement[bool]) -> None:
    lost = Failure(code="worker_lost", message="its worker stopped answering")
    for row in writer.connection.execute(select(steps).where(_RUNNING, *conditions)).all():
        _retry(writer, _lease(row), lost, 0)


def _queued(backend: Backend, room: Room) -> Select[int]:
    # A step that is too big for this worker is left to a bigger one. With none alive, it is tried here.
    bigger = exists().where(workers.c.due > backend.db.clock, workers.c.bytes >= steps.c.bytes)
    query = select(steps.c.id).where(
        steps.c.state == "queued", steps.c.due <= backend.db.clock, (steps.c.bytes <= room.bytes) | ~bigger
    )
    if not room.long:
        query = query.where(steps.c.short, _fits(room))
    return query if room.umap else query.where(~steps.c.needs_umap)


def _fits(room: Room) -> ColumnElement[bool]:
    return true() if room.free is None else steps.c.bytes <= room.free


def _lease(row: Any) -> Lease:
    return Lease(row.id, row.attempt, row.task, row.kind, row.position, row.short, row.bytes)


def _retry(writer: Writer, lease: Lease, failure: Failure, seconds: float) -> None:
    failures = writer.connection.scalar(select(steps.c.failures).where(lease.held))
    if failures is None:
        return
    due = writer.backend.db.clock + min(3**failures - 1, _LONGEST_PAUSE)
    changes = {"state": "queued", "failures": failures + 1, "due": due, "fraction": 0}
    exhausted = failures + 1 >= writer.backend.settings.max_attempts
    if _release(writer, lease, "failed" if exhausted else "retried", seconds, **changes) and exhausted:
        message = f"a step was tried {failures + 1} times; the last time, {failure.message}"
        task = tasks.submitted(writer.connection, lease.task)
        tasks.end(writer, task, "failed", failure.model_copy(update={"message": message}))


def _release(writer: Writer, lease: Lease, outcome: str, seconds: float, **changes: Any) -> bool:
    if not writer.connection.execute(update(steps).where(lease.held).values(changes)).rowcount:
        return False
    cell = {"kind": lease.kind, "outcome": outcome, "bucket": bisect_left(BUCKETS, seconds)}
    totals = {"steps": step_times.c.steps + 1, "seconds": step_times.c.seconds + seconds}
    writer.connection.execute(
        writer.backend.db.upsert(step_times, cell | {"steps": 1, "seconds": seconds}, totals)
    )
    return True


def _advance(connection: Connection, task_id: str) -> int:
    own = steps.c.task == task_id
    if connection.scalar(select(exists().where(own, steps.c.state.in_(("queued", "running"))))):
        return 0
    stage = connection.scalar(select(func.min(steps.c.stage)).where(own, steps.c.state == "waiting"))
    return connection.execute(
        update(steps).where(own, steps.c.stage == stage).values(state="queued")
    ).rowcount
