"""Starting the service. The API and the worker lie above this package, so they are found by entry point."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from filelock import FileLock, Timeout

from mapledger.discovery import LocalServer, announced
from mapledger.errors import Conflict, Invalid
from mapledger.records import keys
from mapledger.records.backend import Backend
from mapledger.settings import Settings


@dataclass(frozen=True)
class Served:
    url: str
    backend: Backend


@contextmanager
def serving(
    settings: Settings, host: str = "127.0.0.1", port: int = 0, *, hosted: bool = False
) -> Iterator[Served]:
    """The API and, unless a broker is set, a worker too. This user's other commands can find it."""
    backend, embedded = Backend(settings), settings.broker_url is None
    with ExitStack() as stack:
        if embedded:
            _lock(stack, settings)
        backend.db.migrate()
        keys.install_admin(backend)
        if embedded:
            stack.enter_context(_part("worker")(backend, alone=settings.database_url is None))
        url = stack.enter_context(_part("api")(backend, host, port))
        stack.enter_context(announced(LocalServer(url, settings.data_dir, hosted)))
        yield Served(url, backend)


@contextmanager
def working(settings: Settings) -> Iterator[None]:
    if settings.broker_url is None:
        raise Invalid(
            "a worker needs MAPLEDGER_BROKER_URL; without one, `mapledger serve` does the work itself"
        )
    backend = Backend(settings)
    backend.db.migrate()
    with _part("worker")(backend):
        yield


def _lock(stack: ExitStack, settings: Settings) -> None:
    try:
        stack.enter_context(FileLock(settings.data_dir / "serve.lock", blocking=False))
    except Timeout as error:
        raise Conflict(
            f"another `mapledger serve` is using {settings.data_dir}; stop it, or choose another --data-dir",
            "data_dir_in_use",
        ) from error


def _part(name: str) -> Any:
    return entry_points(group="mapledger.services")[name].load()
