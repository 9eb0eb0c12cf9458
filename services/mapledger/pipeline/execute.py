"""Which code runs each kind of step."""

from collections.abc import Callable
from typing import Any

from mapledger.pipeline import figures, inquiries, jobs, replay
from mapledger.pipeline.context import Context
from mapledger.records import tasks
from mapledger.records.backend import Backend
from mapledger.records.steps import Lease
from mapledger.schemas.runs import Run
from mapledger.schemas.tasks import Task
from mapledger.science.space import Progress

STEPS: dict[str, Callable[[Context, Any], Run | Task | None]] = {
    "prepare": jobs.prepare,
    "run": jobs.make_run,
    "import": jobs.import_run,
    "summarise": jobs.summarise,
    "figure": figures.publish,
    "claim": inquiries.audit,
    "measurement": inquiries.measure_more,
    "placement": inquiries.place_rows,
    "comparison": inquiries.compare_runs,
    "replay": replay.replay,
}


def execute(backend: Backend, lease: Lease, progress: Progress) -> Run | Task | None:
    """A run to record, the task as it ends, or nothing. It stores blobs, and seals nothing."""
    with backend.db.read() as connection:
        task = tasks.submitted(connection, lease.task)
    return STEPS[lease.kind](Context(backend, lease.position, progress), task)
