"""A figure's permanent page, and the part of it that a public link shows."""

from contextlib import suppress

from fastapi import Request, Response

from mapledger.errors import Erased, NotFound
from mapledger.pipeline import provenance
from mapledger.records import figures, tasks
from mapledger.reporting import documents, report
from mapledger.schemas.inquiries import Replay
from mapledger.schemas.queries import TaskQuery
from mapledger_api.auth import Stores
from mapledger_api.routes.public import address
from mapledger_api.ui.pages import page_router, render

router = page_router()
public = page_router(keyed=False)


@router.get("/figures/{id}")
def show_figure(id: str, request: Request, backend: Stores) -> Response:
    line = provenance.lineage(backend, figures.get(backend, id))
    figure = line.figure
    readable = figure.state == "succeeded" and not line.dataset.erased
    since = provenance.tried_since(backend, figure)
    return render(
        request,
        "figure",
        **vars(line),
        report=documents.fragment(provenance.report_of(backend, figure)) if readable else None,
        tried_since=documents.attempts_fragment(since) if since else None,
        replays=tasks.page(backend, Replay, TaskQuery(run=figure.run, limit=3)).items,
        address=address(request, figure),
    )


@public.get("/public/figures/{id}")
def show_public_figure(id: str, request: Request, backend: Stores) -> Response:
    """The template gets the public report and single facts, never a record, so it has nothing to let slip."""
    figure = figures.public(backend, id)
    shown, retraction, successor = (
        report.public(provenance.report_of(backend, figure)),
        figure.retraction,
        None,
    )
    if retraction and retraction.superseded_by:
        with suppress(NotFound, Erased):
            successor = f"/public/figures/{figures.public(backend, retraction.superseded_by).id}"
    return render(
        request,
        "public_figure",
        report=shown,
        sections=documents.fragment(shown),
        retraction=retraction and retraction.model_dump(include={"reason", "created_at"}),
        successor=successor,
    )
