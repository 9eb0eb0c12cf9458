"""Questions about a finished run: claims, replays, more measures, new points, comparisons."""

from typing import Any

from fastapi import APIRouter, Response

from mapledger.pipeline import points
from mapledger.records import inquiries, tasks
from mapledger.schemas.claims import Claim, ClaimSpec
from mapledger.schemas.inquiries import (
    ComparisonSpec,
    Measurement,
    MeasurementSpec,
    Placement,
    PlacementSpec,
    Replay,
    RunComparison,
)
from mapledger_api import sending
from mapledger_api.auth import Analyst, Auditor, Stores
from mapledger_api.routes.tasks import add_task_routes
from mapledger_api.sending import TableFormat, gives
from mapledger_api.waiting import AWAITED, Follow

router = APIRouter(tags=["inquiries"])


@router.post("/claims", status_code=202)
async def submit_claim(spec: ClaimSpec, actor: Analyst, follow: Follow) -> Claim:
    """Test, in the original space, whether a partition that you bring is a set of separate groups."""
    return await follow.accept(inquiries.claim, spec, actor)


@router.post("/runs/{id}/replays", status_code=202)
async def submit_replay(id: str, actor: Auditor, follow: Follow) -> Replay:
    """Make the map again from the stored upload, with no cached step."""
    return await follow.accept(inquiries.replay, id, actor)


@router.post("/runs/{id}/measurements", status_code=202)
async def submit_measurement(id: str, spec: MeasurementSpec, actor: Analyst, follow: Follow) -> Measurement:
    """Measure a run further."""
    return await follow.accept(inquiries.measure, id, spec, actor)


@router.post("/runs/{id}/placements", status_code=202)
async def submit_placement(id: str, spec: PlacementSpec, actor: Analyst, follow: Follow) -> Placement:
    """Place new rows into the map, through its stored preprocessing. The map stays as it was."""
    return await follow.accept(inquiries.place, id, spec, actor)


@router.post("/runs/{id}/comparisons", status_code=202)
async def submit_comparison(id: str, spec: ComparisonSpec, actor: Analyst, follow: Follow) -> RunComparison:
    """Compare two maps of the same rows."""
    return await follow.accept(inquiries.compare, id, spec, actor)


def _add_points_route(model: Any, description: str) -> None:
    path, name = f"/{model.kind}s/{{id}}/points.{{format}}", f"get_{model.kind}_points"

    @router.get(
        path, name=name, description=description, dependencies=[AWAITED], **gives("csv", "parquet", "json")
    )
    def get_points(id: str, format: TableFormat, backend: Stores) -> Response:
        return sending.table(points.of_task(backend, tasks.finished(backend, model, id)), format)


for _model in (Claim, Replay, Measurement, Placement, RunComparison):
    add_task_routes(router, _model)
_add_points_route(Claim, "Each row's supported group, and the confidence of that assignment.")
_add_points_route(Measurement, "The measures that have a value for each row.")
_add_points_route(Placement, "Each new row's position, and how far it lies from the data that made the map.")
