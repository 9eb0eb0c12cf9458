"""How the service is doing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import accumulate, groupby

from sqlalchemy import func, select

from mapledger.records import catalog, workers
from mapledger.records.backend import Backend
from mapledger.records.steps import BUCKETS
from mapledger.storage.tables import REVISION, step_times, steps

_PATIENCE = 4


@dataclass(frozen=True)
class StepTimes:
    kind: str
    outcome: str
    cumulative: list[tuple[str, float]]
    """For each upper bound in seconds, the steps that took no longer."""
    seconds: float


@dataclass(frozen=True)
class Load:
    workers: int
    entries: int
    steps: dict[str, int]
    times: list[StepTimes]


def load(backend: Backend) -> Load:
    with backend.db.read() as connection:
        counts = dict(connection.execute(select(steps.c.state, func.count()).group_by(steps.c.state)).all())
        cells = connection.execute(select(step_times).order_by(step_times.c.kind, step_times.c.outcome)).all()
        alive, entries = len(workers.alive(backend, connection)), catalog.length(connection)
    times, bounds = [], [*map(str, BUCKETS), "+Inf"]
    for (kind, outcome), group in groupby(cells, lambda cell: (cell.kind, cell.outcome)):
        found = {cell.bucket: cell for cell in group}
        totals = accumulate(found[bucket].steps if bucket in found else 0 for bucket in range(len(bounds)))
        seconds = sum(cell.seconds for cell in found.values())
        times.append(StepTimes(kind, outcome, list(zip(bounds, totals, strict=True)), seconds))
    return Load(
        alive, entries, {state: counts.get(state, 0) for state in ("waiting", "queued", "running")}, times
    )


def readiness(backend: Backend) -> dict[str, bool]:
    """Whether each part answers right now. One that is frozen counts as away after a few seconds."""
    asked = {name: _ASKERS[name].submit(check, backend) for name, check in _CHECKS.items()}
    done, late = wait(asked.values(), _PATIENCE)
    for answer in late:
        answer.cancel()
    return {
        name: answer in done and not answer.exception() and answer.result() for name, answer in asked.items()
    }


def _takes_writes(backend: Backend) -> bool:
    backend.blobs.probe()
    return True


def _has_workers(backend: Backend) -> bool:
    with backend.db.read() as connection:
        return bool(workers.alive(backend, connection))


_CHECKS: dict[str, Callable[[Backend], bool]] = {
    "database": lambda backend: backend.db.revision() == REVISION,
    "blobs": _takes_writes,
    "broker": lambda backend: backend.broker.answers(),
    "workers": _has_workers,
}
# One thread a part, so that probes of a frozen one cannot use up the threads that serve requests.
_ASKERS = {name: ThreadPoolExecutor(1, f"ready-{name}") for name in _CHECKS}
