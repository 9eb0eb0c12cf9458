"""Celery, on Redis or inside one process.

A message says only "a step is ready". The database decides which step a worker gets, so a lost or doubled
message does no harm, and turns can be fair, which a first-in, first-out queue cannot be.
"""

from concurrent.futures import ThreadPoolExecutor
from threading import BoundedSemaphore

import structlog
from celery import Celery
from kombu.exceptions import OperationalError

TASK = "mapledger.take_steps"

log = structlog.get_logger(__name__)

_ALWAYS = {
    "task_default_queue": "mapledger",
    "task_ignore_result": True,
    "task_publish_retry": False,
    "worker_enable_remote_control": False,
    "broker_connection_retry_on_startup": True,
    "broker_connection_max_retries": None,
}
_EMBEDDED = {"worker_prefetch_multiplier": 0, "broker_transport_options": {"polling_interval": 0.01}}
_REDIS = {
    "worker_prefetch_multiplier": 1,
    "worker_cancel_long_running_tasks_on_connection_loss": False,
    "broker_transport_options": {"socket_timeout": 3, "socket_connect_timeout": 2, "max_retries": 0},
}
_MOST_MESSAGES = 64
"""For one batch of steps. A worker goes on taking steps until none is left, so it needs no more."""


class Broker:
    def __init__(self, url: str | None) -> None:
        self.celery = Celery("mapledger", broker=url or "memory://", set_as_current=False)
        self.celery.conf.update(_ALWAYS | (_REDIS if url else _EMBEDDED))
        self._sender = ThreadPoolExecutor(1, "broker")
        self._backlog = BoundedSemaphore(4)

    def wake(self, steps: int) -> None:
        """Call it after the commit. It returns at once, so a frozen Redis holds up no request."""
        if steps > 0 and self._backlog.acquire(blocking=False):
            self._sender.submit(self._send, min(steps, _MOST_MESSAGES))

    def answers(self) -> bool:
        try:
            with self.celery.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
        except OperationalError:
            return False
        return True

    def _send(self, messages: int) -> None:
        try:
            for _ in range(messages):
                self.celery.send_task(TASK, ignore_result=True)
        except OperationalError as error:
            log.warning("broker_unavailable", cause=str(error))
        finally:
            self._backlog.release()
