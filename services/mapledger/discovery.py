"""How a client on the same machine finds a running `mapledger serve` and its admin key."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_state_path


@dataclass(frozen=True)
class LocalServer:
    url: str
    data_dir: Path
    hosted: bool
    """A client started it for one piece of work, so it is found only by those who name its folder."""

    @property
    def admin_key(self) -> str | None:
        """None when the server took its key from the environment."""
        path = self.data_dir / "admin.key"
        return path.read_text().strip() if path.exists() else None


@contextmanager
def announced(server: LocalServer) -> Iterator[None]:
    """The notice counts only while its lock is held, so a killed server's key is never sent to its port."""
    _notices().mkdir(parents=True, exist_ok=True, mode=0o700)
    notice = _notices() / f"{os.getpid()}.json"
    with FileLock(notice.with_suffix(".lock")):
        notice.write_text(json.dumps([server.url, str(server.data_dir.resolve()), server.hosted]))
        try:
            yield
        finally:
            _withdraw(notice)


def running() -> list[LocalServer]:
    """This user's servers, the newest first."""
    found = []
    for notice in _notices().glob("*.json"):
        try:
            with FileLock(notice.with_suffix(".lock"), blocking=False):
                _withdraw(notice)
        except Timeout:
            with suppress(FileNotFoundError, ValueError):  # It is starting or stopping this instant.
                url, data_dir, hosted = json.loads(notice.read_text())
                found.append((notice.stat().st_mtime, LocalServer(url, Path(data_dir), hosted)))
    return [server for _, server in sorted(found, key=lambda item: -item[0])]


def usual_folder() -> Path | None:
    """The folder that is meant where none is named: MAPLEDGER_DATA_DIR, or that of the newest `serve`."""
    if named := os.environ.get("MAPLEDGER_DATA_DIR"):
        return Path(named)
    return next((server.data_dir for server in running() if not server.hosted), None)


def _withdraw(notice: Path) -> None:
    notice.unlink(missing_ok=True)
    notice.with_suffix(".lock").unlink(missing_ok=True)


def _notices() -> Path:
    return user_state_path("mapledger") / "servers"
