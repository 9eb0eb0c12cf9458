"""Watching one step from outside its process, where native code cannot hold up a heartbeat or a kill."""

import signal
import time
from contextlib import suppress

import psutil
import structlog

from mapledger.errors import Unavailable
from mapledger.processes import Child
from mapledger.records import steps
from mapledger.records.backend import Backend
from mapledger.schemas.tasks import Failure
from mapledger.settings import Settings
from mapledger_worker.messages import Begin, Done, Stop, Threads
from mapledger_worker.slots import Slot

log = structlog.get_logger(__name__)

_LOOK = 0.1
_HEARTBEAT = 0.4
_LAST_WORDS = 0.5
"""Seconds that a process has to give up a step by itself before it is killed."""


def supervise(backend: Backend, slot: Slot) -> int:
    """Returns how many steps its end made ready."""
    began = time.monotonic()
    try:
        done = _watch(backend, slot, began)
    except EOFError, ConnectionError, psutil.NoSuchProcess:
        slot.child.kill()
        done = Done(failure=_death(slot.child), passing=True)
    seconds = time.monotonic() - began
    if done.failure:
        (steps.retry if done.passing else steps.fail)(backend, slot.lease, done.failure, seconds)
        log.warning("step_failed", code=done.failure.code, cause=done.failure.message, again=done.passing)
    else:
        log.info("step_ended", seconds=round(seconds, 3), attempt=slot.lease.attempt)
    return done.ready


def _watch(backend: Backend, slot: Slot, began: float) -> Done:
    child, threads = slot.child, slot.slots.threads()
    child.pipe.send(Begin(slot.lease, threads))
    fraction, beat, process = 0.0, began, psutil.Process(child.process.pid)
    while True:
        if child.pipe.poll(_LOOK):
            message = child.pipe.recv()
            if isinstance(message, Done):
                return message
            fraction = message
        if slot.slots.closed.is_set():
            child.kill()
            steps.hand_back(backend, slot.lease)
            return Done()
        if threads != slot.slots.threads():
            threads = slot.slots.threads()
            child.pipe.send(Threads(threads))
        if failure := _past_limit(backend.settings, process, time.monotonic() - began):
            child.kill()
            return Done(failure=failure)
        if time.monotonic() - beat > _HEARTBEAT:
            with suppress(Unavailable):  # Keep computing: the database may be back before the lease ends.
                if not steps.heartbeat(backend, slot.lease, fraction):
                    return _stop(child)
            beat = time.monotonic()


def _stop(child: Child) -> Done:
    """The lease is gone: the task was cancelled, the step went to another, or it has this instant ended."""
    child.pipe.send(Stop())
    deadline = time.monotonic() + _LAST_WORDS
    while child.pipe.poll(max(0, deadline - time.monotonic())):
        if isinstance(message := child.pipe.recv(), Done):
            return Done(message.ready)
    child.kill()
    return Done()


def _past_limit(settings: Settings, process: psutil.Process, seconds: float) -> Failure | None:
    if seconds > settings.max_step_seconds:
        message = (
            f"a step ran past its limit of {settings.max_step_seconds:g} s;"
            " add a `subsample` step, or raise MAPLEDGER_MAX_STEP_SECONDS"
        )
        return Failure(code="time_limit", message=message)
    usage = process.memory_info()
    # Mapped blobs and libraries count as shared, and the kernel can take those pages back.
    if usage.rss - getattr(usage, "shared", 0) > settings.step_bytes:
        message = (
            f"a step needed more than its {settings.step_bytes / 2**30:.2f} GiB of memory;"
            " add a `subsample` or `pca` step, or raise MAPLEDGER_MAX_STEP_BYTES"
        )
        return Failure(code="out_of_memory", message=message)
    return None


def _death(child: Child) -> Failure:
    status = child.process.returncode
    how = f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
    hint = ", as happens when a machine runs out of memory" if status == -signal.SIGKILL else ""
    return Failure(code="process_died", message=f"its process {how}{hint}")
