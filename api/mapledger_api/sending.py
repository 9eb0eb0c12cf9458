"""Answers that are files."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
from fastapi import Response
from fastapi.responses import FileResponse, StreamingResponse
from starlette.background import BackgroundTask

from mapledger.formats.export import write_table
from mapledger.records.backend import Backend
from mapledger.schemas.figures import Figure

TableFormat = Literal["csv", "parquet", "json"]

MEDIA_TYPES = {
    "bib": "application/x-bibtex",
    "csv": "text/csv",
    "html": "text/html",
    "json": "application/json",
    "md": "text/markdown",
    "npy": "application/octet-stream",
    "parquet": "application/vnd.apache.parquet",
    "pdf": "application/pdf",
    "png": "image/png",
    "svg": "image/svg+xml",
    "zip": "application/zip",
}

INERT = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"
}
"""For documents that hold users' text. They run no script and load nothing."""


def gives(*endings: str) -> dict[str, Any]:
    """The arguments that document a route as answering with one of these kinds of file."""
    content = {MEDIA_TYPES[end]: {"schema": _schema(MEDIA_TYPES[end])} for end in endings}
    return {"response_class": Response, "responses": {200: {"content": content}}}


def _schema(media_type: str) -> dict[str, str]:
    if media_type == "application/json":
        return {"type": "object"}
    return {"type": "string"} if media_type.startswith("text/") else {"type": "string", "format": "binary"}


def blob(backend: Backend, digest: str, ending: str, headers: dict[str, str] | None = None) -> Response:
    path = backend.blobs.path(digest)
    return FileResponse(
        path, media_type=MEDIA_TYPES[ending], headers={"ETag": f'"{digest}"'} | (headers or {})
    )


def figure_file(backend: Backend, figure: Figure, name: str) -> Response:
    ending = name.rpartition(".")[2]
    headers = {"Content-Disposition": f'inline; filename="{figure.id}-{name}"'}
    if ending in ("svg", "html"):
        headers |= INERT
    return blob(backend, figure.blobs[name], ending, headers | notices(figure))


def notices(figure: Figure) -> dict[str, str]:
    """A figure's files never change, so a retraction is told in a header."""
    return {"Mapledger-Retracted": figure.retraction.id} if figure.retraction else {}


def once(path: Path, ending: str, filename: str) -> Response:
    """A file that is about to be deleted. It is opened now, and lasts until it has been sent."""
    file = path.open("rb")
    headers = {
        "Content-Length": str(path.stat().st_size),
        "Content-Disposition": f'attachment; filename="{filename}"',
    }
    chunks = iter(partial(file.read, 2**20), b"")
    return StreamingResponse(
        chunks, headers=headers, media_type=MEDIA_TYPES[ending], background=BackgroundTask(file.close)
    )


def table(rows: pa.Table, ending: TableFormat) -> Response:
    return Response(write_table(rows, ending), media_type=MEDIA_TYPES[ending])
