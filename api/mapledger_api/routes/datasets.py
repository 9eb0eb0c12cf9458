"""Uploading and finding datasets."""

import csv
from typing import Annotated, Any

import anyio
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, field_validator

from mapledger.errors import Invalid
from mapledger.pipeline import uploads
from mapledger.records import datasets, erasure
from mapledger.schemas import queries
from mapledger.schemas.base import Name
from mapledger.schemas.datasets import Dataset, ReadOptions
from mapledger.schemas.ledger import ErasureSpec
from mapledger_api import receiving
from mapledger_api.auth import Admin, Analyst, Stores, with_files

router = APIRouter(tags=["datasets"])

_PARTS = {"file": receiving.BINARY, "annotations": receiving.BINARY}
_READING = anyio.CapacityLimiter(16)
"""Uploads wait for their parser on threads of their own, so that many at once leave other calls theirs."""


class UploadQuery(ReadOptions):
    filename: Name | None = None  # type: ignore[assignment]
    """Its ending names the format. A form may give it with the part instead."""
    tag: list[Name] = Field(default_factory=list, max_length=20)

    @field_validator("*", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        """A list is given by commas or by repeating it. A name that holds a comma goes in double quotes."""
        if not isinstance(value, list):
            return value
        try:
            return [
                name for text in value for row in csv.reader([text], skipinitialspace=True) for name in row
            ]
        except csv.Error as error:
            raise ValueError("put a name that holds a line break in double quotes") from error


@router.post(
    "/datasets",
    status_code=201,
    responses={200: {"model": Dataset, "description": "The dataset was known."}},
    openapi_extra=receiving.documented(_PARTS),
)
async def upload_dataset(
    query: Annotated[UploadQuery, Query()],
    request: Request,
    response: Response,
    actor: Analyst,
    backend: Stores,
) -> Dataset:
    """The body is the file. To add a second file of annotations, send a form with both."""
    async with receiving.received(request, *_PARTS) as got:
        if got.fields or "file" not in got.files:
            raise Invalid("send each part as a file, as in `curl -F file=@cells.csv`", field="file")
        file, second = got.files["file"], got.files.get("annotations")
        if not (filename := query.filename or file.filename):
            raise Invalid("add `?filename=cells.csv`: the file's ending names its format", field="filename")
        options = receiving.parsed(ReadOptions, query.model_dump(exclude={"tag"}) | {"filename": filename})
        actor = with_files(actor, *got.contents)
        dataset, new = await anyio.to_thread.run_sync(
            uploads.add_dataset, backend, file, second, options, query.tag, actor, limiter=_READING
        )
    response.status_code = 201 if new else 200
    response.headers["Location"] = f"{request.scope['root_path']}/v1/datasets/{dataset.id}"
    return dataset


@router.get("/datasets")
def list_datasets(query: Annotated[queries.Query, Query()], backend: Stores) -> queries.Page[Dataset]:
    """Newest first, unless `order` says otherwise."""
    return datasets.page(backend, query)


@router.get("/datasets/{id}")
def get_dataset(id: str, backend: Stores) -> Dataset:
    """What became of every column, and what was found in the data."""
    return datasets.get(backend, id)


@router.post("/datasets/{id}/erasure")
def erase_dataset(id: str, spec: ErasureSpec, actor: Admin, backend: Stores) -> Dataset:
    """Delete its contents for good, with all that was derived from them row by row. The records stay."""
    return erasure.erase(backend, id, spec, actor)
