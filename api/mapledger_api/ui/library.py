"""Finding things: the home page and the ledger."""

from collections.abc import Callable
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from mapledger import examples
from mapledger.records import datasets, figures, runs, search, tasks
from mapledger.records.backend import Backend
from mapledger.schemas.datasets import ReadOptions
from mapledger.schemas.jobs import Job
from mapledger.schemas.playground import ExampleName
from mapledger.schemas.queries import LedgerQuery, Page, Paging, Query, TaskQuery
from mapledger.schemas.runs import Run
from mapledger_api import receiving
from mapledger_api.auth import Stores
from mapledger_api.ui import forms
from mapledger_api.ui.pages import page_router, render

router = page_router()

_OVERVIEW, _PAGE = 6, 30
_PAGES_BY_PREFIX = {"ds": "datasets", "job": "jobs", "run": "runs", "fig": "figures", "clm": "claims"}
_LISTS: dict[str, Callable[[Backend, TaskQuery], Page[Any]]] = {
    "figures": figures.page,
    "jobs": lambda backend, query: tasks.page(backend, Job, query),
    "datasets": datasets.page,
    "runs": lambda backend, query: Page[Run].model_validate_json(runs.page_text(backend, query)),
}


@router.get("/")
def show_home(
    request: Request, backend: Stores, show: Literal["", "figures", "jobs", "datasets", "runs"] = ""
) -> Response:
    if address := _address(request.query_params.get("text", "").strip()):
        return RedirectResponse(address, 303)
    asked = _asked(request, Query)
    query = receiving.parsed(TaskQuery, asked | {"limit": _PAGE if show else _OVERVIEW})
    found = {kind: _LISTS[kind](backend, query) for kind in ([show] if show else list(_LISTS)[:3])}
    used = {item.dataset for kind, page in found.items() if kind != "datasets" for item in page.items}
    sources = [datasets.get(backend, name) for name in used]
    return render(
        request,
        "home",
        show=show,
        kinds=list(_LISTS),
        found=found,
        asked=asked,
        filenames={source.id: source.options.filename for source in sources if not source.erased},
        address=request.url.remove_query_params("cursor").include_query_params,
        filters=forms.fields(Query),
        reading=forms.fields(ReadOptions),
    )


@router.get("/audit")
def show_audit(request: Request, backend: Stores) -> Response:
    asked = _asked(request, LedgerQuery)
    entries = search.entries(backend, receiving.parsed(LedgerQuery, {"order": "newest"} | asked))
    return render(
        request,
        "audit",
        entries=entries,
        asked=asked,
        page_of=_address,
        address=request.url.include_query_params,
        filters=forms.fields(LedgerQuery),
    )


@router.get("/examples/{name}.csv")
def get_example(name: ExampleName) -> Response:
    """Something to upload, for a visitor who has brought no file."""
    sample = examples.generate(name)
    lines = [",".join(["kind", *(f"x{i + 1}" for i in range(sample.values.shape[1]))])]
    lines += [
        ",".join([label, *map(str, row)]) for label, row in zip(sample.labels, sample.values, strict=True)
    ]
    return Response("\n".join(lines), media_type="text/csv")


def _asked(request: Request, model: type[Paging]) -> dict[str, Any]:
    """A form sends its empty fields too, and a list as one text with commas."""
    given = {name: text for name, value in request.query_params.items() if (text := value.strip())}
    return {
        name: [part.strip() for part in given[name].split(",")] if field.shape == "list" else given[name]
        for name, field in forms.fields(model).items()
        if name in given
    }


def _address(record_id: str) -> str | None:
    """The page of the record that has this id, if its kind has pages."""
    prefix, _, rest = record_id.partition("_")
    is_id = prefix in _PAGES_BY_PREFIX and len(rest) >= 16 and set(rest) <= set("0123456789abcdef")
    return f"/{_PAGES_BY_PREFIX[prefix]}/{record_id}" if is_id else None
