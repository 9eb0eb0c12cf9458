"""Finding runs. They are served as the very text that was sealed, which is also the quickest way."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from mapledger.records import catalog, datasets, search
from mapledger.records.backend import Backend
from mapledger.schemas.queries import Query
from mapledger.schemas.runs import Run

RECORDED = "run.recorded"

_PLAIN = ("id", "job", "dataset", "author", "created_at", "origin", "method", "seed", "seconds")


def text(backend: Backend, run_id: str) -> str:
    with backend.db.read() as connection:
        return catalog.body(connection, "run", run_id)


def get(backend: Backend, run_id: str) -> Run:
    return Run.model_validate_json(text(backend, run_id))


def usable(backend: Backend, run_id: str) -> Run:
    """A run whose files are about to be read."""
    run = get(backend, run_id)
    with backend.db.read() as connection:
        datasets.refuse_erased(connection, run.dataset)
    return run


def of_job(backend: Backend, job_id: str) -> list[Run]:
    with backend.db.read() as connection:
        found = catalog.find(connection, Run, RECORDED, catalog.having("run.job", job_id))
    return sorted(found, key=lambda run: run.position)


def page_text(backend: Backend, query: Query) -> str:
    """A `Page[Run]` in JSON."""
    with backend.db.read() as connection:
        rows, cursor = search.records(connection, RECORDED, query)
    return f'{{"items":[{",".join(row.body for row in rows)}],"next":{json.dumps(cursor)}}}'


def table(backend: Backend, query: Query) -> pa.Table:
    """Every run that matches, one a row."""
    columns: dict[str, list[Any]] = {name: [] for name in _PLAIN}
    for count, run in enumerate(_matching(backend, query)):
        cells = _cells(run)
        for name in cells.keys() - columns.keys():
            columns[name] = [None] * count
        for name, column in columns.items():
            column.append(cells.get(name))
    return pa.table({name: _column(columns[name]) for name in [*_PLAIN, *sorted(columns.keys() - _PLAIN)]})


def _matching(backend: Backend, query: Query) -> Iterator[dict[str, Any]]:
    query = query.model_copy(update={"limit": 1000})
    while True:
        page = json.loads(page_text(backend, query))
        yield from page["items"]
        if page["next"] is None:
            return
        query = query.model_copy(update={"cursor": page["next"]})


def _cells(run: dict[str, Any]) -> dict[str, Any]:
    return (
        {name: run[name] for name in _PLAIN}
        | {"metric": run["recipe"]["metric"], "rows": run["recipe"]["rows"], "tags": ",".join(run["tags"])}
        | {f"parameters.{name}": value for name, value in run["parameters"].items()}
        | {f"metrics.{name}": measure["value"] for name, measure in run["metrics"].items()}
    )


def _column(cells: list[Any]) -> pa.Array:
    """Cells of one plain type keep it. Lists and mixtures, which declared parameters may hold, become JSON."""
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds <= {int, float}:
        with suppress(OverflowError, pa.ArrowInvalid):
            return pa.array(cells, pa.int64() if kinds == {int} else pa.float64())
    if kinds == {bool}:
        return pa.array(cells)
    return pa.array([cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in cells])
