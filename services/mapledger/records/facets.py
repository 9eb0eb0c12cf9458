"""The names and values by which a sealed record can be found."""

from collections.abc import Iterator
from typing import Any

Facet = tuple[str, str, float | None]
"""A name, and a text or a number."""

DATASET, BLOB = "dataset", "blob"
"""These two span every kind of record, for erasure's sake. Other names begin with their kind, as `run.job`."""

_LINKS = ("job", "run", "figure", "lineage", "method", "signature")
_LONGEST = 300


def of(action: str, body: dict[str, Any]) -> set[Facet]:
    kind = action.partition(".")[0]
    own = body["id"] if kind == "dataset" and "dataset" not in body else None
    datasets = {own, body.get("dataset"), body.get("other_dataset")} - {None}
    found: set[Facet] = {(DATASET, str(dataset), None) for dataset in datasets}
    found |= {(BLOB, digest, None) for digest in body.get("blobs", {}).values()}
    for name, value in _searchable(kind, body):
        if isinstance(value, bool):
            value = str(value).lower()
        if isinstance(value, int | float) and _indexable(name):
            found.add((f"{kind}.{name}", "", float(value)))
        elif isinstance(value, str) and _indexable(name) and _indexable(value):
            found.add((f"{kind}.{name}", value, None))
    return found


def _searchable(kind: str, body: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield from ((name, body.get(name)) for name in _LINKS)
    yield from (("tag", tag) for tag in body.get("tags", ()))
    title = (
        body.get("title") or body.get("spec", {}).get("question") or body.get("options", {}).get("filename")
    )
    yield "text", title and title.casefold()[:_LONGEST]
    if kind == "run":
        parameters = body["parameters"] | {"seed": body["seed"], "metric": body["recipe"]["metric"]}
        yield from ((f"parameters.{name}", value) for name, value in parameters.items())
        yield from ((f"metrics.{name}", measure["value"]) for name, measure in body["metrics"].items())


def _indexable(text: str) -> bool:
    # A map made elsewhere may declare anything, and PostgreSQL indexes neither NUL nor long text.
    return len(text) <= _LONGEST and "\0" not in text
