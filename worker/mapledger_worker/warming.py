"""Compiling UMAP in the background. It takes minutes on a new install, and t-SNE work should not wait for it."""

import os
import platform
import sys
import threading
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from mapledger import processes
from mapledger.schemas.base import digest
from mapledger.science import COMPILE_CACHE


class UmapWarmer:
    def __init__(self) -> None:
        self.ready = threading.Event()
        self._child: processes.Child | None = None

    def start(self) -> None:
        if _marker().exists():
            self.ready.set()
            return
        self._child = processes.Child(__name__, threads=1)
        threading.Thread(target=self._wait, args=[self._child], name="warmer", daemon=True).start()

    def stop(self) -> None:
        """What has been compiled so far stays in the cache."""
        if self._child:
            self._child.kill()

    def _wait(self, child: processes.Child) -> None:
        child.process.wait()
        self.ready.set()  # Also after a failure: a step will then meet the error, and report it.


def _marker() -> Path:
    """Named for what numba's cache depends on. If it is ever wrong, a step compiles for itself."""
    build = [sys.prefix, sys.version, platform.machine(), *map(version, ("numba", "umap-learn", "mapledger"))]
    return COMPILE_CACHE / f"umap-{digest(build)[:16]}.ready"


def main() -> None:
    processes.parent()
    os.nice(19)
    COMPILE_CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(_marker().with_suffix(".lock")):  # Workers that share the cache compile it once.
        if not _marker().exists():
            from mapledger.science.methods import warm_up

            warm_up("umap")
            _marker().touch()


if __name__ == "__main__":
    main()
