"""A service that a client starts for itself. It is a child process, which leaves the caller's own alone."""

import threading
import weakref
from contextlib import suppress
from pathlib import Path

from mapledger import processes
from mapledger.client.locating import Address, FolderServer
from mapledger.client.progress import ENDED, Reporter
from mapledger.errors import MapledgerError, Unavailable
from mapledger.schemas.tasks import Progress

LOG = "service.log"


class HostedServer(FolderServer):
    """Started whenever the folder has none, so of several programs that share it any may leave first."""

    def __init__(self, data_dir: Path, key: str | None, report: Reporter) -> None:
        super().__init__(data_dir, key)
        self._report = report
        self._starting = threading.Lock()
        self._children: list[processes.Child] = []
        weakref.finalize(self, _stop, self._children)

    def address(self) -> Address:
        with self._starting:
            if self.running() is None:
                self._start()
        return super().address()

    def close(self) -> None:
        _stop(self._children)

    def _start(self) -> None:
        self.close()
        child = processes.Child("mapledger.client.hosted", threads=1)
        self._children.append(child)
        child.pipe.send(self.data_dir)
        self._report(Progress(message="Starting the service"))
        try:
            refusal: MapledgerError | None = child.pipe.recv()
        except EOFError:
            refusal = MapledgerError(f"the service did not start; {self.data_dir / LOG} says why")
        finally:
            self._report(ENDED)
        if refusal and refusal.code == "data_dir_in_use":
            raise Unavailable(refusal.message, refusal.code)  # Another is starting or stopping there.
        if refusal:
            raise refusal


def _stop(children: list[processes.Child]) -> None:
    while children:
        child = children.pop()
        try:
            with suppress(OSError, EOFError):
                child.pipe.send(None)
                while True:
                    child.pipe.recv()
        finally:
            child.kill()
