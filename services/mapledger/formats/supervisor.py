"""Hands files to parser processes, and ends one that passes a limit."""

import atexit
import shutil
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from mapledger import machine
from mapledger.errors import Invalid, MapledgerError, TooLarge
from mapledger.formats.upload import Budget, Upload, flushing
from mapledger.processes import Child
from mapledger.schemas.datasets import Contents, ReadOptions
from mapledger.schemas.limits import Limits
from mapledger.storage.blobs import Blobs, file_digest

MAX_PARSERS = 8
IDLE_BYTES = 400 * 2**20
"""A parser that holds more than this after its work is ended, which gives the memory back."""

_idle: SimpleQueue[Child] = SimpleQueue()
_slots = threading.BoundedSemaphore(MAX_PARSERS)


def warm_up() -> None:
    """Start a parser now, so that the first upload does not wait for its imports."""
    if _idle.empty():
        _idle.put(_start())


def ingest(
    path: Path,
    options: ReadOptions,
    limits: Limits,
    blobs: Blobs,
    *,
    digest: str | None = None,
    second: tuple[Path, str] | None = None,
) -> Contents:
    """Read an upload and store its blobs. `second` is a file of annotations and its name.

    With `digest`, `path` is a draft to keep. Without, it is left alone if the store has it, and copied if not.
    """
    name = second[1] if second else None
    options = ReadOptions.model_validate(options.model_dump() | {"annotations_filename": name})
    with ExitStack() as drafts:
        folder = drafts.enter_context(blobs.draft()).parent
        upload = _upload(path, options, limits, folder, digest or file_digest(path))
        labels = None
        if second:
            shared = options.model_dump(include={"encoding", "missing", "decimal"})
            label_options = ReadOptions(filename=second[1], **shared)
            labels = _upload(second[0], label_options, limits, folder, file_digest(second[0]))
        with flushing(path):
            contents: Contents = _parse(upload, "dataset", labels)
        for role, source in (("upload", upload), ("annotations_upload", labels)):
            if source:
                _keep(blobs, source, folder / role, link=source is upload and digest is not None)
        for role, blob in contents.blobs.items():
            if (folder / role).exists() and "upload" not in role:
                blobs.put_draft(folder / role, blob)
        return contents


def read_map(
    path: Path, filename: str, limits: Limits, *, obsm: str | None = None
) -> tuple[NDArray[np.float64], list[str] | None]:
    """The coordinates of a map made elsewhere, NaN where a row has none, and the rows' ids if it gives any."""
    with tempfile.TemporaryDirectory() as folder:
        options = ReadOptions(filename=filename, matrix=obsm, transpose=False)
        coordinates, ids = _parse(_upload(path, options, limits, Path(folder), ""), "map")
        return coordinates, ids


def _upload(path: Path, options: ReadOptions, limits: Limits, folder: Path, digest: str) -> Upload:
    size = path.stat().st_size
    if size > limits.max_upload_bytes:
        raise TooLarge(
            f"{options.filename} has {size:,} bytes; max_upload_bytes is {limits.max_upload_bytes:,}"
        )
    budget = Budget(limits, size, limits.max_parse_bytes or machine.memory() * 3 // 4)
    return Upload(path.absolute(), options.filename, options, budget, folder.absolute(), digest)


def _keep(blobs: Blobs, source: Upload, copy: Path, *, link: bool) -> None:
    if link:
        blobs.put_draft(source.path, source.digest)
    elif not blobs.holds(source.digest):
        blobs.put_draft(shutil.copyfile(source.path, copy), source.digest)


def _start() -> Child:
    return Child("mapledger.formats.parser", threads=1)


def _take() -> Child:
    with suppress(Empty):
        while not (child := _idle.get_nowait()).alive:
            child.kill()
        return child
    return _start()


def _parse(upload: Upload, task: str, *more: Upload | None) -> Any:
    with _slots:
        child, reusable = _take(), False
        try:
            answer = _wait(child, upload, (task, upload, *more))
            reusable = _memory(child) < IDLE_BYTES and _idle.qsize() < 2
        except (EOFError, OSError, psutil.Error) as error:
            raise Invalid(
                f"the reader crashed on {upload.name}; it is damaged, or needs more memory than there is",
                "unreadable_file",
            ) from error
        finally:
            if reusable:
                _idle.put(child)
            else:
                child.kill()
                warm_up()
    if isinstance(answer, MapledgerError):
        raise answer
    return answer


def _wait(child: Child, upload: Upload, request: object) -> Any:
    seconds = upload.budget.limits.max_parse_seconds
    child.pipe.send(request)
    child.pipe.recv()  # The parser has started: its imports count against neither limit.
    deadline, allowed = time.monotonic() + seconds, _memory(child) + upload.budget.memory
    while not child.pipe.poll(0.02):
        if time.monotonic() > deadline:
            raise TooLarge(
                f"reading {upload.name} takes more than max_parse_seconds, {seconds:g}; "
                "send it as .npy or Parquet, or send fewer rows",
                "parse_timeout",
            )
        if _memory(child) > allowed:
            raise upload.budget.out_of_memory()
    return child.pipe.recv()


def _memory(child: Child) -> int:
    """Without mapped files, which the system can drop at any time."""
    used = psutil.Process(child.process.pid).memory_info()
    return int(used.rss - getattr(used, "shared", 0))


@atexit.register
def _end_idle() -> None:
    with suppress(Empty):
        while True:
            _idle.get_nowait().kill()
