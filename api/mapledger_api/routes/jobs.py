"""Asking for maps, or bringing one."""

from fastapi import APIRouter, Request

from mapledger.errors import Invalid
from mapledger.pipeline import uploads
from mapledger.records import jobs
from mapledger.schemas.jobs import ImportSpec, Job, JobSpec
from mapledger_api import receiving
from mapledger_api.auth import Analyst, with_files
from mapledger_api.routes.tasks import add_task_routes
from mapledger_api.waiting import Follow

router = APIRouter(tags=["jobs"])

_IMPORT_PARTS = {"spec": {"$ref": "#/components/schemas/ImportSpec"}, "file": receiving.BINARY}


@router.post("/jobs", status_code=202)
async def submit_job(spec: JobSpec, actor: Analyst, follow: Follow) -> Job:
    """Only `dataset` is required. A list in place of a parameter's value sweeps it."""
    return await follow.accept(jobs.submit, spec, actor)


@router.post("/imports", status_code=202, openapi_extra=receiving.documented(_IMPORT_PARTS, raw=False))
async def import_map(request: Request, actor: Analyst, follow: Follow) -> Job:
    """Measure a map that was made elsewhere. The job has one run, whose recipe is declared, not observed."""
    async with receiving.received(request, *_IMPORT_PARTS) as got:
        text = got.files["spec"].path.read_bytes() if "spec" in got.files else got.fields.get("spec")
        if text is None:
            raise Invalid(
                """send a form, as in `curl -F spec='{"dataset": "…"}' -F file=@map.csv`""", field="spec"
            )
        spec = receiving.parsed(ImportSpec, text)
        return await follow.accept(
            uploads.add_map, spec, got.files.get("file"), with_files(actor, *got.contents)
        )


add_task_routes(router, Job)
