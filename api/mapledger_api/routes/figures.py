"""Publishing a run, and all that a figure can be asked for."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from mapledger.errors import Invalid
from mapledger.pipeline import provenance
from mapledger.records import figures
from mapledger.reporting.citation import bibtex
from mapledger.reporting.provenance import prov_json
from mapledger.schemas.figures import (
    Attempt,
    Figure,
    FigureSpec,
    FoundFigure,
    ImageFormat,
    RetractionSpec,
    VisibilitySpec,
)
from mapledger.schemas.queries import Page
from mapledger.schemas.report import Report
from mapledger_api import receiving, sending
from mapledger_api.auth import Analyst, Stores
from mapledger_api.routes.public import address
from mapledger_api.routes.tasks import add_task_routes
from mapledger_api.sending import MEDIA_TYPES, gives
from mapledger_api.waiting import AWAITED, Follow

router = APIRouter(tags=["figures"])


@router.post("/figures", status_code=202)
async def publish_figure(spec: FigureSpec, actor: Analyst, follow: Follow) -> Figure:
    """Draw a run, fill in its reporting template from the record, and freeze both."""
    return await follow.accept(figures.publish, spec, actor)


@router.post("/figures/lookup", openapi_extra=receiving.documented({"file": receiving.BINARY}))
async def look_up_figure(request: Request, backend: Stores) -> FoundFigure:
    """The figure that an image is, or is a copy of; else 404."""
    async with receiving.received(request, "file", large=False) as got:
        if not got.files:
            raise Invalid("send the image as the body, or as a file in the part `file`", field="file")
        return await run_in_threadpool(provenance.find, backend, got.files["file"].path.read_bytes())


add_task_routes(router, Figure)


@router.get("/figures/{id}/image.{format}", dependencies=[AWAITED], **gives("png", "svg", "pdf"))
def get_image(id: str, format: ImageFormat, backend: Stores) -> Response:
    """The bytes never change. If the figure is retracted, the header `Mapledger-Retracted` says so."""
    return sending.figure_file(backend, figures.published(backend, id), f"image.{format}")


@router.get("/figures/{id}/report", dependencies=[AWAITED], response_model=Report)
def get_report(id: str, backend: Stores) -> Response:
    """The reporting template, as it was frozen at publication."""
    return sending.figure_file(backend, figures.published(backend, id), "report.json")


@router.get("/figures/{id}/report.{format}", dependencies=[AWAITED], **gives("md", "html", "json"))
def get_report_document(id: str, format: Literal["md", "html", "json"], backend: Stores) -> Response:
    """The same report, as a document."""
    return sending.figure_file(backend, figures.published(backend, id), f"report.{format}")


@router.get("/figures/{id}/tried-since")
def list_tried_since(id: str, backend: Stores) -> Page[Attempt]:
    """What was tried on the figure's data after its report was frozen, all in one page."""
    return Page[Attempt](items=provenance.tried_since(backend, figures.get(backend, id)))


@router.get("/figures/{id}/bundle.zip", dependencies=[AWAITED], **gives("zip"))
def get_bundle(
    id: str, backend: Stores, data: Annotated[bool, Query(description="Include the uploaded data.")] = False
) -> Response:
    """A signed RO-Crate that `mapledger verify` and `mapledger replay` check with no server."""
    with backend.blobs.draft() as draft:
        provenance.write_bundle(backend, id, draft, with_data=data)
        return sending.once(draft, "zip", f"{id}.zip")


@router.get("/figures/{id}/prov.json", dependencies=[AWAITED])
def get_provenance(id: str, backend: Stores) -> dict[str, Any]:
    """Its lineage in W3C PROV-JSON."""
    return prov_json(**vars(provenance.lineage(backend, figures.sealed(backend, id))))


@router.get("/figures/{id}/citation.bib", dependencies=[AWAITED], **gives("bib"))
def get_citation(id: str, request: Request, backend: Stores) -> Response:
    """In BibTeX."""
    figure = figures.sealed(backend, id)
    return Response(bibtex(figure, address(request, figure)), media_type=MEDIA_TYPES["bib"])


@router.post("/figures/{id}/retraction")
def retract_figure(id: str, spec: RetractionSpec, actor: Analyst, backend: Stores) -> Figure:
    """Retract or supersede it, for good. Its address keeps answering, and says so."""
    return figures.retract(backend, id, spec, actor)


@router.post("/figures/{id}/visibility")
def set_figure_visibility(id: str, spec: VisibilitySpec, actor: Analyst, backend: Stores) -> Figure:
    """Open or close `/public/figures/{id}`, which needs no key. Only its publisher or an admin may."""
    return figures.set_visibility(backend, id, spec, actor)
