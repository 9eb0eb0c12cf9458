"""The compute process: it runs one step at a time, seals the result itself, and stays warm between steps."""

import gc
import os
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import stamina
import structlog

from mapledger import logs, processes
from mapledger.errors import MapledgerError, Unavailable
from mapledger.pipeline.execute import execute
from mapledger.pipeline.warming import warm_ups
from mapledger.records import steps
from mapledger.records.backend import Backend
from mapledger.schemas.tasks import Failure
from mapledger.science import threads
from mapledger_worker.messages import Begin, Done, Stop, Threads

log = structlog.get_logger("mapledger_worker.compute")

_REPORT_EVERY = 0.09
"""A little less than the supervisor waits, so that it wakes once for both."""


class _Stopped(BaseException):
    """Not an `Exception`, so that no library takes it for a failure of its own."""


class _Reporter:
    """A step's `Progress`. Each call is also the step's chance to hear from its supervisor."""

    def __init__(self, pipe: Connection[Any, Any]) -> None:
        self.pipe, self.reported = pipe, time.monotonic()

    def __call__(self, fraction: float) -> None:
        if time.monotonic() - self.reported < _REPORT_EVERY:
            return
        self.reported = time.monotonic()
        self.pipe.send(float(fraction))
        while self.pipe.poll():
            match self.pipe.recv():
                case Threads(count):
                    threads.allow(count)
                case Stop():
                    raise _Stopped


def main() -> None:
    os.nice(5)  # Requests and heartbeats come first. Threads that start later inherit it.
    pipe = processes.parent()
    backend = Backend(pipe.recv())
    logs.configure(backend.settings.log_level)
    threads.allow(1)
    for warm_up in warm_ups():
        if not pipe.poll():  # A step that is waiting comes first, and warms what it needs.
            warm_up()
    gc.freeze()
    while True:
        if isinstance(message := pipe.recv(), Begin):
            threads.allow(message.threads)
            with structlog.contextvars.bound_contextvars(task=message.lease.task, step=message.lease.kind):
                pipe.send(_attempt(backend, message.lease, _Reporter(pipe)))


def _attempt(backend: Backend, lease: steps.Lease, progress: _Reporter) -> Done:
    began = time.monotonic()
    try:
        result = execute(backend, lease, progress)
        commit = stamina.retry(on=Unavailable, attempts=None, timeout=backend.settings.lease_seconds)(
            steps.succeed
        )
        return Done(commit(backend, lease, result, time.monotonic() - began))
    except _Stopped:
        return Done()
    except MapledgerError as error:
        failure = Failure(code=error.code, message=error.message, details=error.details)
        return Done(failure=failure, passing=isinstance(error, Unavailable))
    except MemoryError:
        message = "a step ran out of memory; add a `subsample` or `pca` step"
        return Done(failure=Failure(code="out_of_memory", message=message))
    except Exception as error:
        log.exception("step_crashed")
        # The error's text could quote the data, which may never enter the ledger.
        message = (
            f"a step met an unexpected {type(error).__name__}; the worker's log has it under {lease.task}"
        )
        return Done(failure=Failure(code="internal_error", message=message))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):  # The worker is gone.
        main()
