"""The worker: a Celery consumer whose one task takes steps, and a watch that covers for lost messages."""

import threading
import time
from contextlib import suppress
from types import TracebackType

import structlog

from mapledger import chores, machine
from mapledger.errors import Unavailable
from mapledger.records import cleaning, steps, workers
from mapledger.records.backend import Backend
from mapledger.schemas.base import new_id
from mapledger.storage.broker import TASK
from mapledger_worker.slots import Slots
from mapledger_worker.supervisor import supervise
from mapledger_worker.warming import UmapWarmer

log = structlog.get_logger(__name__)

_TICK = 1.0


class Worker:
    """It runs in threads while its `with` block lasts. `alone` promises that no other shares the database."""

    def __init__(self, backend: Backend, *, alone: bool = False) -> None:
        self.backend, self.alone = backend, alone
        self.id = new_id("worker")
        self.warmer = UmapWarmer()
        self.slots = Slots(backend, backend.settings.cores or machine.cores(), self.warmer.ready)
        self._reported, self._said_ready = 0.0, False
        self._overdue: set[int] = set()

    def __enter__(self) -> Worker:
        self.slots.start()
        self.warmer.start()
        if self.alone:
            steps.recover(self.backend)
        self._report()
        celery = self.backend.broker.celery
        celery.set_default()  # The thread pool looks the task up there, and drops in silence what it cannot find.

        @celery.task(name=TASK, shared=False)  # type: ignore[untyped-decorator]
        def take_steps() -> None:
            chores.attempt(self.take_steps, "message")

        # One thread more than there are slots, so that a message never waits for a step to end.
        consumer = celery.WorkController(
            hostname=self.id, pool_cls="threads", concurrency=self.slots.count + 1
        )
        threading.Thread(target=consumer.start, name="celery", daemon=True).start()
        self._watcher = chores.repeat(self.slots.closing, _TICK, self._watch)
        chores.repeat(
            self.slots.closing, self.backend.settings.tidy_seconds, cleaning.tidy_disk, self.backend
        )
        log.info("worker_started", worker=self.id, cores=self.slots.cores)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.slots.closing.set()
        log.info("worker_stopping", worker=self.id)
        self.slots.close(self.backend.settings.shutdown_seconds)
        self.warmer.stop()
        self._watcher.join(_TICK)
        with suppress(Unavailable):
            workers.withdraw(self.backend, self.id)
        log.info("worker_stopped", worker=self.id)

    def take_steps(self, woken_by: str) -> None:
        """Run steps until there is none left that this worker has room for."""
        while slot := self.slots.claim():
            about = {"task": slot.lease.task, "step": slot.lease.kind, "woken_by": woken_by}
            with slot, structlog.contextvars.bound_contextvars(**about):
                ready = supervise(self.backend, slot)
            if not ready:
                self.backend.bell.ring(slot.lease.task)
            self.backend.broker.wake(ready - 1)  # This loop takes the first itself.

    def _watch(self) -> None:
        suspects, self._overdue = self._overdue, set()
        stale = time.monotonic() - self._reported > self.backend.settings.lease_seconds / 4
        if stale or self.warmer.ready.is_set() != self._said_ready:
            self._report()
        # After an outage or a laptop's sleep every lease is overdue. Living workers renew theirs within a tick.
        self._overdue = steps.overdue(self.backend)
        if lost := suspects & self._overdue:
            steps.reap(self.backend, lost)
            log.warning("leases_expired", steps=len(lost))
        # Steps come without a message when Redis is away, a retry falls due, or UMAP gets ready.
        for _ in range(self.slots.unused()):
            threading.Thread(
                target=chores.attempt, args=[self.take_steps, "watch"], name="steps", daemon=True
            ).start()

    def _report(self) -> None:
        settings, ready = self.backend.settings, self.warmer.ready.is_set()
        workers.report(
            self.backend, workers.WorkerState(self.id, self.slots.cores, settings.step_bytes, ready)
        )
        self._reported, self._said_ready = time.monotonic(), ready
        with suppress(OSError):  # A full disk must not keep the worker from its watch.
            (settings.data_dir / "worker.alive").touch()  # For a container's health check.
