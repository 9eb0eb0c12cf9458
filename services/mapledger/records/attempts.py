"""Everything that was tried on a matrix, by anyone, under any name, whatever came of it."""

from collections.abc import Collection, Sequence
from itertools import batched

from sqlalchemy import Connection, select

from mapledger.records import catalog, runs, tasks
from mapledger.records.backend import Backend
from mapledger.records.facets import DATASET
from mapledger.schemas.claims import Claim
from mapledger.schemas.figures import Attempt
from mapledger.schemas.jobs import Job
from mapledger.schemas.preprocess import Step
from mapledger.schemas.runs import Run
from mapledger.schemas.tasks import Task
from mapledger.storage.tables import ledger

_BATCH = 500


def on(backend: Backend, lineage: str, after: int = 0) -> tuple[list[Attempt], int]:
    """The attempts that had not ended at a position in the ledger, and the position that this covers."""
    with backend.db.read() as connection:
        through = catalog.length(connection)
        entries = connection.execute(
            select(ledger.c.position, ledger.c.subject, ledger.c.action)
            .where(catalog.having("job.lineage", lineage), ledger.c.position <= through)
            .order_by(ledger.c.position)
        ).all()
        ended = {row.subject for row in entries if row.action != "job.submitted" and row.position <= after}
        ids = [row.subject for row in entries if row.action == "job.submitted" and row.subject not in ended]
        found = []
        for job in _views(backend, connection, Job, ids):
            its = catalog.having("run.job", job.id)
            known = set(connection.scalars(select(ledger.c.subject).where(its, ledger.c.position <= after)))
            made = catalog.find(connection, Run, runs.RECORDED, its)
            found += [attempt for attempt in _of(job, made) if attempt.run not in known]
    return found, through


def claims(backend: Backend, dataset_ids: Collection[str]) -> list[Claim]:
    """Every claim on any map of these datasets, oldest first."""
    found = []
    with backend.db.read() as connection:
        for dataset_id in dataset_ids:
            rows = connection.execute(
                select(ledger.c.subject, ledger.c.action).where(catalog.having(DATASET, dataset_id))
            )
            ids = [row.subject for row in rows if row.action == "claim.submitted"]
            found += [
                claim for claim in _views(backend, connection, Claim, ids) if claim.dataset == dataset_id
            ]
    return sorted(found, key=lambda claim: claim.created_at)


def _views[T: Task](backend: Backend, connection: Connection, model: type[T], ids: Sequence[str]) -> list[T]:
    batches = batched(ids, _BATCH, strict=False)
    return [task for batch in batches for task in tasks.views(backend, connection, model, batch)]


def _of(job: Job, made: list[Run]) -> list[Attempt]:
    asked = [(setting.method, setting.seed, setting.requested) for setting in job.settings]
    declared = [(job.declared.method, job.declared.seed, job.declared.parameters)] if job.declared else []
    by_position, steps = {run.position: run for run in made}, [_spelled(step) for step in job.preprocess]
    return [
        Attempt(
            job=job.id,
            run=run.id if (run := by_position.get(position)) else None,
            dataset=job.dataset,
            author=job.author,
            submitted_at=job.created_at,
            question=job.spec.question,
            state="succeeded" if run else job.state,
            origin="declared" if job.declared else "observed",
            method=method,
            seed=seed,
            requested=requested,
            parameters=run.parameters if run else requested,
            preprocess=steps,
            metric=job.metric,
            metrics={name: measure.value for name, measure in run.metrics.items()} if run else {},
        )
        for position, (method, seed, requested) in enumerate([*asked, *declared])
    ]


def _spelled(step: Step) -> str:
    """A list is only counted: it may be long, or name rows, and a report may be made public."""
    settings = [
        f"{len(value):,} {name}" if isinstance(value, list) else name if value is True else f"{name} {value}"
        for name, value in step
        if name != "op" and value is not None and value is not False
    ]
    return f"{step.op} ({', '.join(settings)})" if settings else step.op
