"""The life of work that takes time: submitted, watched, cancelled, ended."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, delete, exists, func, insert, select

from mapledger.errors import Conflict, Invalid, Throttled
from mapledger.records import catalog, datasets, search, workers
from mapledger.records.actors import Actor
from mapledger.records.backend import Backend
from mapledger.records.ledger import Writer, writing
from mapledger.schemas.base import new_id, now
from mapledger.schemas.claims import Claim
from mapledger.schemas.figures import Figure
from mapledger.schemas.inquiries import Measurement, Placement, Replay, RunComparison
from mapledger.schemas.jobs import Job
from mapledger.schemas.queries import Page, TaskQuery
from mapledger.schemas.tasks import FINAL, Failure, Progress, State, Task
from mapledger.storage.tables import facets, ledger, steps

BY_PREFIX: dict[str, type[Task]] = {
    "job": Job,
    "clm": Claim,
    "fig": Figure,
    "rep": Replay,
    "mea": Measurement,
    "plc": Placement,
    "cmp": RunComparison,
}
_PREFIXES = {model: prefix for prefix, model in BY_PREFIX.items()}

COMPILING = "Waiting for UMAP to compile. That happens once after an install, and takes a few minutes"

_STANDING = select(
    *steps.c["id", "task", "state", "title", "needs_umap", "attempt", "failures", "fraction", "run"]
).order_by(steps.c.id)


@dataclass(frozen=True)
class Work:
    """A step to queue. The steps of a stage start when all of the stage before are done."""

    kind: str
    title: str
    short: bool
    """Whether it takes seconds at most, and so may pass long steps."""
    stage: int = 0
    position: int = 0
    needs_umap: bool = False
    bytes: int = 0


def header(model: type[Task], actor: Actor) -> dict[str, Any]:
    """The fields that every new task has."""
    return {"id": new_id(_PREFIXES[model]), "author": actor.name, "created_at": now()}


def submit[T: Task](backend: Backend, task: T, work: Sequence[Work], actor: Actor) -> T:
    with writing(backend, actor) as writer:
        if writer.repeats:
            return _view(backend, writer.connection, type(task), writer.repeats)
        datasets.refuse_erased(writer.connection, *task.datasets)
        _admit(writer, work)
        writer.seal(f"{task.kind}.submitted", task)
        rows = [
            asdict(step)
            | {"task": task.id, "owner": actor.key, "state": "waiting" if step.stage else "queued"}
            for step in work
        ]
        writer.connection.execute(insert(steps), rows)
    backend.broker.wake(sum(step.stage == 0 for step in work))
    return task.model_copy(update={"progress": Progress(total=len(work))})


def get[T: Task](backend: Backend, model: type[T], task_id: str) -> T:
    with backend.db.read() as connection:
        return _view(backend, connection, model, task_id)


def finished[T: Task](backend: Backend, model: type[T], task_id: str) -> T:
    """A task whose files are about to be read."""
    task = get(backend, model, task_id)
    if task.state != "succeeded":
        hint = f": {task.error.message}" if task.error else "; ask for it with `Prefer: wait=60`"
        raise Conflict(f"{task.id} has no result, as it is {task.state}{hint}", "not_finished")
    with backend.db.read() as connection:
        datasets.refuse_erased(connection, *task.datasets)
    return task


def has_ended(backend: Backend, task_id: str) -> bool:
    """The cheapest look at a task that is known to exist."""
    with backend.db.read() as connection:
        return not connection.scalar(select(exists().where(steps.c.task == task_id)))


def page[T: Task](backend: Backend, model: type[T], query: TaskQuery) -> Page[T]:
    conditions = [_of_run(model, query.run)] if query.run else []
    if query.state:
        conditions.append(_in_state(model, query.state))
    with backend.db.read() as connection:
        rows, cursor = search.records(connection, f"{model.kind}.submitted", query, *conditions)
        return Page(items=views(backend, connection, model, [row.subject for row in rows]), next=cursor)


def cancel[T: Task](backend: Backend, model: type[T], task_id: str, actor: Actor) -> T:
    """Runs that have finished stay in the record."""
    with writing(backend, actor) as writer:
        task = _view(backend, writer.connection, model, task_id)
        actor.must_own(task, "cancel")
        if task.state in ("succeeded", "failed"):
            raise Conflict(
                f"{task_id} has already {task.state}, so there is nothing to cancel", "already_ended"
            )
        return task if task.state == "cancelled" else end(writer, task, "cancelled", by=actor.name)


def submitted(connection: Connection, task_id: str) -> Task:
    """An unfinished task of any kind, as it was asked for."""
    model = BY_PREFIX[task_id.partition("_")[0]]
    return model.model_validate_json(catalog.body(connection, model.kind, task_id))


def end[T: Task](
    writer: Writer, task: T, state: State, error: Failure | None = None, by: str | None = None
) -> T:
    """Deleting its steps is also what stops those that are running."""
    rows = writer.connection.execute(delete(steps).where(steps.c.task == task.id).returning(steps)).all()
    done = sum(row.state == "done" for row in rows)
    progress = Progress(fraction=done / len(rows), done=done, total=len(rows), message=state.capitalize())
    changes = {"state": state, "error": error, "progress": progress, "finished_at": now()}
    task = task.model_copy(update=changes | _runs(task, rows))
    writer.seal(f"{task.kind}.{state}", task, by or task.author)
    return task


def views[T: Task](backend: Backend, connection: Connection, model: type[T], ids: Sequence[str]) -> list[T]:
    """Each task as it stands now."""
    live = _live(connection, ids)
    bodies = catalog.latest(connection, ids)
    tasks = [model.model_validate_json(bodies[task_id]) for task_id in ids]
    return [_with_progress(backend, connection, task, live[task.id]) for task in tasks]


def _view[T: Task](backend: Backend, connection: Connection, model: type[T], task_id: str) -> T:
    if not (task_id.startswith(_PREFIXES[model]) and task_id.isprintable()):
        raise catalog.missing(model.kind, task_id)
    live = _live(connection, [task_id])
    task = model.model_validate_json(catalog.body(connection, model.kind, task_id))
    return _with_progress(backend, connection, task, live[task_id])


def _live(connection: Connection, ids: Sequence[str]) -> defaultdict[str, list[Any]]:
    """Read this before the ledger: a task that ends between the two reads is then seen as ended."""
    live = defaultdict(list)
    for row in connection.execute(_STANDING.where(steps.c.task.in_(ids))).all():
        live[row.task].append(row)
    return live


def _with_progress[T: Task](backend: Backend, connection: Connection, task: T, rows: list[Any]) -> T:
    if task.state in FINAL or not rows:
        return task
    running = [row for row in rows if row.state == "running"]
    queued = [row for row in rows if row.state == "queued"]
    if running:
        message = "; ".join(row.title for row in running[:3])
    elif not (alive := workers.alive(backend, connection)):
        message = "Waiting for a worker; none is running"
    elif all(row.needs_umap for row in queued) and not any(worker.umap_ready for worker in alive):
        message = COMPILING
    else:
        message = "Waiting to try again" if any(row.failures for row in queued) else "Waiting for a worker"
    progress = Progress(
        fraction=round(sum(row.fraction for row in rows) / len(rows), 3),
        done=sum(row.state == "done" for row in rows),
        total=len(rows),
        message=message,
    )
    state = "running" if any(row.attempt for row in rows) else "queued"
    return task.model_copy(update={"state": state, "progress": progress} | _runs(task, rows))


def _runs(task: Task, rows: Sequence[Any]) -> dict[str, Any]:
    if not isinstance(task, Job):
        return {}
    return {"runs": [row.run for row in sorted(rows, key=lambda row: row.id) if row.run]}


def _of_run(model: type[Task], run_id: str) -> Any:
    if model is not Job:
        return catalog.having(f"{model.kind}.run", run_id)
    maker = select(facets.c.text).join(ledger).where(facets.c.name == "run.job", ledger.c.subject == run_id)
    return ledger.c.subject.in_(maker.correlate(None))


def _in_state(model: type[Task], state: State) -> Any:
    if state in FINAL:
        ending = ledger.alias()
        return exists().where(
            ending.c.subject == ledger.c.subject, ending.c.action == f"{model.kind}.{state}"
        )
    tried = func.max(steps.c.attempt)
    return ledger.c.subject.in_(
        select(steps.c.task).group_by(steps.c.task).having(tried > 0 if state == "running" else tried == 0)
    )


def _admit(writer: Writer, work: Sequence[Work]) -> None:
    settings = writer.backend.settings
    needed = max(step.bytes for step in work)
    alive = workers.alive(writer.backend, writer.connection)
    room = max((worker.bytes for worker in alive), default=settings.step_bytes)
    if needed > room:
        raise Invalid(
            f"this needs about {needed / 2**30:.2f} GiB of memory, and a worker gives a step {room / 2**30:.2f};"
            " add a `subsample` or `pca` step, or raise MAPLEDGER_MAX_STEP_BYTES",
            "too_big_for_workers",
            details={"estimated_bytes": needed, "available_bytes": room},
        )
    limit = settings.max_queued_steps
    if len(work) > limit:
        raise Invalid(f"this takes {len(work)} steps, and a key may have {limit} unfinished; split it up")
    mine = steps.c.owner == writer.actor.key, steps.c.state.in_(("waiting", "queued", "running"))
    unfinished = writer.connection.execute(select(func.count()).where(*mine)).scalar_one()
    if unfinished + len(work) > limit:
        raise Throttled(
            f"this key has {unfinished} unfinished steps, and {len(work)} more would pass its limit of {limit};"
            " wait, or cancel a job",
            "queue_full",
            details={"retry_after": 10},
        )
