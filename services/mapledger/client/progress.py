"""Telling the user how far an upload or a task has come."""

import sys
from collections.abc import Callable

from mapledger.schemas.tasks import Progress

Reporter = Callable[[Progress], None]
"""It is called on each change. A `fraction` of 1 ends a piece of work, however that went."""

ENDED = Progress(fraction=1, message="")
_WIDTH = 79


def silent(progress: Progress) -> None:
    pass


def one_line(progress: Progress) -> None:
    """Rewrites a line in a terminal or a notebook, and is silent anywhere else."""
    if sys.stderr.isatty() or "ipykernel" in sys.modules:
        text = "" if progress.fraction >= 1 else f"{progress.fraction:4.0%}  {progress.message}"
        print(f"\r{text:{_WIDTH}.{_WIDTH}}\r", end="", file=sys.stderr, flush=True)
