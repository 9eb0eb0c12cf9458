"""Streaming an upload to disk, whether it is the whole body or parts of a form."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile

from mapledger.errors import Invalid
from mapledger.pipeline.uploads import Upload
from mapledger.records.backend import Backend

_BATCH_BYTES = 4 * 2**20

BINARY = {"type": "string", "format": "binary"}


@dataclass(frozen=True)
class Received:
    files: dict[str, Upload] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)

    @property
    def contents(self) -> list[str]:
        return [*(file.digest for file in self.files.values()), *self.fields.values()]


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").startswith("multipart/form-data")


def documented(parts: dict[str, Any] | None = None, *, raw: bool = True) -> dict[str, Any]:
    """The OpenAPI of a body that is read here, and so is not a parameter of its route."""
    content = {"application/octet-stream": {"schema": BINARY}} if raw else {}
    if parts:
        schema: Any = {"type": "object", "properties": parts, "required": [next(iter(parts))]}
        content["multipart/form-data"] = {"schema": schema}
    return {"requestBody": {"required": True, "content": content}}


@asynccontextmanager
async def received(request: Request, *names: str, large: bool = True) -> AsyncIterator[Received]:
    """The parts of a form, which may have these names; a plain body is the part `file`. They last for the block."""
    backend: Backend = request.app.state.backend
    if large:
        request.state.body_limit = backend.settings.max_upload_bytes
    got = Received()
    with ExitStack() as drafts:

        async def keep(name: str, filename: str, chunks: AsyncIterator[bytes]) -> None:
            path = drafts.enter_context(backend.blobs.draft())
            got.files[name] = Upload(path, filename, await _write(chunks, path))

        if is_form(request):
            async with request.form(max_files=len(names), max_fields=len(names)) as form:
                for name, part in form.items():
                    if name not in names:
                        raise Invalid(
                            f"the form has a part {name!r}; it may have {', '.join(names)}", field=name
                        )
                    if isinstance(part, UploadFile):
                        await keep(name, part.filename or "", _chunks(part))
                    else:
                        got.fields[name] = part
        else:
            await keep("file", "", request.stream())
        yield got


async def _chunks(part: UploadFile) -> AsyncIterator[bytes]:
    while chunk := await part.read(_BATCH_BYTES):
        yield chunk


async def _write(chunks: AsyncIterator[bytes], path: Path) -> str:
    """One batch is hashed and written in a thread while the next arrives."""
    hasher, batch, size = hashlib.sha256(), list[bytes](), 0
    writing: Awaitable[None] | None = None
    with path.open("wb") as file:

        def absorb(pieces: list[bytes]) -> None:
            whole = b"".join(pieces)
            hasher.update(whole)
            file.write(whole)

        try:
            async for chunk in chunks:
                batch.append(chunk)
                size += len(chunk)
                if size >= _BATCH_BYTES:
                    if writing:
                        await writing
                    writing, batch, size = (
                        asyncio.get_running_loop().run_in_executor(None, absorb, batch),
                        [],
                        0,
                    )
        finally:
            if writing:
                await writing
        absorb(batch)
    return hasher.hexdigest()


def parsed[M: BaseModel](model: type[M], value: str | bytes | dict[str, Any]) -> M:
    """Validate what FastAPI did not see, and complain as it would."""
    try:
        return model.model_validate(value) if isinstance(value, dict) else model.model_validate_json(value)
    except ValidationError as error:
        raise RequestValidationError(
            [item | {"loc": ("body", *item["loc"])} for item in error.errors()]
        ) from error
