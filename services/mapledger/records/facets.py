"""The names and values by which a sealed record can be found."""

from typing import Any

import msgspec

Facet = tuple[str, str, float | None]
"""A name, and a text or a number."""

DATASET, BLOB = "dataset", "blob"
"""These two span every kind of record, for erasure's sake. Other names begin with their kind, as `run.job`."""

_LINKS = ("job", "run", "figure", "lineage", "method", "signature")
_LONGEST = 300


class _Part(msgspec.Struct, frozen=True):
    """Of any object inside a record, the little that is searched."""

    question: str | None = None
    filename: str | None = None
    metric: str | None = None
    value: float | None = None


class _Searched(msgspec.Struct):
    """`verify` reads every record, and skipping the other fields takes half the time of parsing them."""

    id: str
    dataset: str | None = None
    other_dataset: str | None = None
    job: str | None = None
    run: str | None = None
    figure: str | None = None
    lineage: str | None = None
    method: str | None = None
    signature: str | None = None
    title: str | None = None
    seed: int | None = None
    tags: list[str] = []
    blobs: dict[str, str] = {}
    parameters: dict[str, Any] = {}
    metrics: dict[str, _Part] = {}
    spec: _Part = _Part()
    options: _Part = _Part()
    recipe: _Part = _Part()


_parse = msgspec.json.Decoder(_Searched).decode


def of(action: str, body: bytes | str) -> set[Facet]:
    """Raises `ValueError` for a text that is no record."""
    record, kind = _parse(body), action.partition(".")[0]
    own = record.dataset or (record.id if kind == "dataset" else None)
    found: set[Facet] = {(DATASET, dataset, None) for dataset in (own, record.other_dataset) if dataset}
    found.update([(BLOB, digest, None) for digest in record.blobs.values()])
    title = record.title or record.spec.question or record.options.filename
    named: list[tuple[str, Any]] = [(f"{kind}.{name}", getattr(record, name)) for name in _LINKS]
    named += [(f"{kind}.tag", tag) for tag in record.tags]
    named.append((f"{kind}.text", title and title.casefold()[:_LONGEST]))
    if kind == "run":
        parameters = record.parameters | {"seed": record.seed, "metric": record.recipe.metric}
        named += [(f"run.parameters.{name}", value) for name, value in parameters.items() if _indexable(name)]
        named += [(f"run.metrics.{name}", measure.value) for name, measure in record.metrics.items()]
    for name, value in named:
        match value:
            case None:
                pass
            case bool():
                found.add((name, str(value).lower(), None))
            case int() | float():
                found.add((name, "", float(value)))
            case str() if _indexable(value):
                found.add((name, value, None))
    return found


def _indexable(text: str) -> bool:
    # A map made elsewhere may declare anything, and PostgreSQL indexes neither NUL nor long text.
    return len(text) <= _LONGEST and "\0" not in text
