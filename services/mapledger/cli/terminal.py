"""Results on standard output, and progress on standard error."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from pydantic_core import to_jsonable_python
from rich import progress as bars
from rich import table as tables
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from mapledger.cli.options import printable
from mapledger.client.progress import Reporter
from mapledger.client.summaries import Summary, Table
from mapledger.schemas.tasks import Progress

_LOG_SECONDS = 2
_FILE_WIDTH = 120


def say(text: str, style: str = "") -> None:
    """Never wrapped, so that a path or an address can be copied whole."""
    _console().print(Text(printable(text), style), soft_wrap=True)


def show(summary: Summary) -> None:
    say(summary.headline, "bold")
    for table in summary.tables:
        if table.rows:
            say("")
            if table.title:
                say(table.title, "bold")
            _print(Padding(_grid(table), (0, 0, 0, 2), expand=False))


def dump(value: Any, *, one_line: bool = False) -> None:
    print(json.dumps(to_jsonable_python(value), indent=None if one_line else 2))


def listing[T](
    records: Iterator[T], header: Sequence[str], row: Callable[[T], Sequence[str]], limit: int, as_json: bool
) -> None:
    """JSON is one record a line, printed as it arrives."""
    shown = islice(records, limit or None)
    if as_json:
        for record in shown:
            dump(record, one_line=True)
    elif rows := [row(record) for record in shown]:
        _print(_grid(Table("", rows, header)))
    else:
        print("Nothing was found.", file=sys.stderr)
    if next(records, None):
        print("There are more; --limit 0 lists all.", file=sys.stderr)


@contextmanager
def progress() -> Iterator[Reporter]:
    """A bar in a terminal. In a file or a pipe, a line now and then."""
    console = Console(stderr=True)
    if not console.is_interactive:
        yield _Lines()
        return
    bar = bars.Progress(
        bars.SpinnerColumn(),
        bars.BarColumn(bar_width=20),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
    )

    def report(now: Progress) -> None:
        if now.fraction >= 1:
            bar.stop()
            for task in bar.task_ids:
                bar.remove_task(task)
        else:
            task = bar.task_ids[0] if bar.task_ids else bar.add_task("", total=1)
            bar.update(task, completed=now.fraction, description=printable(now.message))
            bar.start()

    try:
        yield report
    finally:
        bar.stop()


class _Lines:
    def __init__(self) -> None:
        self._due, self._last = time.monotonic() + 1, ""  # Quick work says nothing.

    def __call__(self, now: Progress) -> None:
        if now.fraction < 1 and now.message != self._last and time.monotonic() >= self._due:
            print(f"{now.fraction:4.0%}  {printable(now.message)}", file=sys.stderr, flush=True)
            self._due, self._last = time.monotonic() + _LOG_SECONDS, now.message


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else _FILE_WIDTH)


def _print(table: RenderableType) -> None:
    console = _console()
    with console.capture() as drawn:
        console.print(table)
    print(re.sub(r" +$", "", drawn.get(), flags=re.MULTILINE), end="")


def _grid(table: Table) -> tables.Table:
    grid = tables.Table(box=None, show_header=bool(table.header), header_style="dim", pad_edge=False)
    for place in range(len(table.rows[0])):
        # An id that is folded cannot be copied.
        ids = all(re.fullmatch(r"[a-z]+_[0-9a-f]{16,}( \*)?", row[place]) for row in table.rows)
        grid.add_column(
            Text(printable(table.header[place] if table.header else "")), overflow="fold", no_wrap=ids
        )
    for row in table.rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    return grid
