"""Tells the parts of one process that a step has ended, so that they need not keep asking the database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Bell:
    def __init__(self) -> None:
        self._listeners: dict[str, set[Callable[[], object]]] = {}

    def ring(self, task: str) -> None:
        """From any thread."""
        for listener in list(self._listeners.get(task, ())):
            listener()

    @contextmanager
    def listening(self, task: str, listener: Callable[[], object]) -> Iterator[None]:
        """From one thread only."""
        self._listeners.setdefault(task, set()).add(listener)
        try:
            yield
        finally:
            self._listeners[task].remove(listener)
            if not self._listeners[task]:
                del self._listeners[task]
