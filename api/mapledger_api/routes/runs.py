"""Run records, and their coordinates."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from mapledger.pipeline import neighborhood, points
from mapledger.records import runs
from mapledger.schemas import queries
from mapledger.schemas.inquiries import Neighborhood
from mapledger.schemas.runs import Run
from mapledger_api import sending
from mapledger_api.auth import Stores
from mapledger_api.sending import TableFormat, gives

router = APIRouter(tags=["runs"])


@router.get("/runs/{id}", response_model=Run)
def get_run(id: str, backend: Stores) -> Response:
    """The body is the very text that was sealed: its SHA-256 is the `digest` of the run's ledger entry."""
    return Response(runs.text(backend, id), media_type="application/json")


@router.get("/runs", response_model=queries.Page[Run])
def list_runs(query: Annotated[queries.Query, Query()], backend: Stores) -> Response:
    """Newest first, unless `order` says otherwise."""
    return Response(runs.page_text(backend, query), media_type="application/json")


@router.get("/runs.{format}", **gives("csv", "parquet"))
def export_runs(
    format: Literal["csv", "parquet"], query: Annotated[queries.Query, Query()], backend: Stores
) -> Response:
    """Every run that matches, one a row, with a column for each parameter and metric. `limit` is ignored."""
    return sending.table(runs.table(backend, query), format)


@router.get("/runs/{id}/coordinates.{format}", **gives("npy", "csv", "parquet", "json"))
def get_coordinates(id: str, format: Literal["npy", TableFormat], backend: Stores) -> Response:
    """In the upload's row order; a dropped row is NaN or null. Tables add each row's id and group."""
    run = runs.usable(backend, id)
    if format == "npy":
        return sending.blob(backend, run.blobs["coordinates"], format)
    return sending.table(points.coordinates(backend, run), format)


@router.get("/runs/{id}/points.{format}", **gives("csv", "parquet", "json"))
def get_points(id: str, format: TableFormat, backend: Stores) -> Response:
    """The coordinates, with each row's fidelity, group, confidence and annotations."""
    return sending.table(points.everything(backend, runs.usable(backend, id)), format)


@router.get("/runs/{id}/rows/{row}")
def get_row(id: str, row: int, backend: Stores, k: Annotated[int, Query(ge=1, le=200)] = 10) -> Neighborhood:
    """One row, counted from 0, with its k nearest neighbours in the original space and on the map."""
    return neighborhood.of_row(backend, id, row, k)


@router.get("/runs/{id}/preview.png", **gives("png"))
def get_preview(
    id: str, backend: Stores, color_by: str | None = None, size: Annotated[int, Query(ge=64, le=1600)] = 480
) -> Response:
    """A quick look at a run. It is not a figure, and nothing is recorded."""
    return Response(points.preview(backend, runs.usable(backend, id), color_by, size), media_type="image/png")
