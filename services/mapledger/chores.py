"""Work that a long-lived process does again and again, and that must outlive any one failure."""

import threading
from collections.abc import Callable
from typing import Any

import structlog

from mapledger.errors import Unavailable

log = structlog.get_logger(__name__)


def repeat(
    stop: threading.Event, seconds: float, chore: Callable[..., object], *arguments: Any
) -> threading.Thread:
    """Start a thread that does it after each pause, until `stop` is set."""

    def loop() -> None:
        while not stop.wait(seconds):
            attempt(chore, *arguments)

    thread = threading.Thread(target=loop, name=chore.__name__, daemon=True)
    thread.start()
    return thread


def attempt(chore: Callable[..., object], *arguments: Any) -> None:
    try:
        chore(*arguments)
    except Unavailable as error:
        log.warning("store_unavailable", cause=error.message)
    except Exception:
        log.exception("chore_crashed", chore=chore.__name__)
