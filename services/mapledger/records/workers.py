"""Which workers are alive, and what each can take."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, delete, select

from mapledger.records.backend import Backend
from mapledger.storage.tables import workers


@dataclass(frozen=True)
class WorkerState:
    id: str
    cores: int
    bytes: int
    """The most memory that it gives a step."""
    umap_ready: bool


def report(backend: Backend, worker: WorkerState) -> None:
    values = asdict(worker) | {"due": backend.db.clock + backend.settings.lease_seconds}
    backend.db.change(backend.db.upsert(workers, values, values))


def withdraw(backend: Backend, worker_id: str) -> None:
    """Forget this worker, and any that died without a word."""
    backend.db.change(delete(workers).where((workers.c.id == worker_id) | (workers.c.due < backend.db.clock)))


def alive(backend: Backend, connection: Connection) -> list[WorkerState]:
    rows = connection.execute(select(workers).where(workers.c.due > backend.db.clock))
    return [WorkerState(row.id, row.cores, row.bytes, row.umap_ready) for row in rows]
