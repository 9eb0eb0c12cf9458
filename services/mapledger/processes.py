"""A child process that stays warm, talks to its parent, and does not outlive it.

It is a fresh interpreter, never a fork: numba's thread pool does not survive one.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from multiprocessing.connection import Connection, Pipe
from typing import Any

ONE_BLAS_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
"""BLAS gives other bytes on other thread counts, so numba's threads are the only ones."""

_KEEP_FREED_MEMORY = {"MALLOC_TRIM_THRESHOLD_": str(256 * 2**20), "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20)}
"""Else glibc hands each NumPy temporary back to the kernel, and page faults take a quarter of a small run."""


class Child:
    """Runs `python -m module`, which calls `parent()`."""

    def __init__(self, module: str, threads: int) -> None:
        ours, theirs = Pipe()
        self.pipe: Connection[Any, Any] = ours
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                env=os.environ | ONE_BLAS_THREAD | _KEEP_FREED_MEMORY | {"NUMBA_NUM_THREADS": str(threads)},
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def kill(self) -> None:
        with self.process, self.pipe:
            self.process.kill()


def parent() -> Connection[Any, Any]:
    """The child's end of the pipe."""
    # Ctrl-C and systemd signal every process, and what becomes of work in hand is the parent's decision.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # Nothing here forks, but numba and tqdm make multiprocessing locks. Under any other start method those need
    # a tracker process, which complains on stderr when this one is killed.
    multiprocessing.set_start_method("fork")
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    return Connection(int(sys.argv[1]))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # Nothing is ever written: this returns when the parent is gone.
    os._exit(0)
