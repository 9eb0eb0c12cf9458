"""Options made from the API's schemas, so that each has one name, one description and one check."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from mapledger.client import shorthand
from mapledger.schemas.datasets import ReadOptions
from mapledger.schemas.figures import FigureSpec
from mapledger.schemas.jobs import Declared, JobSpec, Study
from mapledger.schemas.measures import MeasureName
from mapledger.schemas.queries import LedgerQuery, TaskQuery

_ALSO = {"seeds": ["--seed"], "tags": ["--tag"], "tag": ["--tags"], "measures": ["--measure"]}
_SPELLED = {
    "preprocess": "Steps or presets in order, such as `log1p,pca:20`, or `none`. Left out, they follow from the data. "
    f"Choose from {', '.join([*shorthand.PRESETS, *shorthand.STEPS])}.",
    "measures": f"More measures, such as `knn@30,stress`. Choose from {', '.join(get_args(MeasureName))}.",
    "seeds": "Each setting is run with each seed. Left out: 0.",
}
"""Where the command line has a shorter form than the JSON that the schema describes."""


def options(group: str) -> Iterator[inspect.Parameter]:
    match group:
        case "reading":
            yield from _of(ReadOptions, "Reading the file", "filename", "annotations_filename")
        case "study":
            yield from _of(Study, "The job", "dataset")
        case "methods":
            yield from _methods()
        case "figure":
            yield from _of(FigureSpec, "The figure", "run")
        case "origin":
            yield from _of(Declared, "How it was made", "parameters")
        case "search":
            yield from _of(TaskQuery, "Filters", "cursor", "limit")
        case "ledger":
            yield from _of(LedgerQuery, "Filters", "cursor", "limit")
        case _:
            raise LookupError(group)


def items(texts: Sequence[str]) -> list[str]:
    found = (item.strip() for text in texts for item in shorthand.split(text, ","))
    return [item[1:-1].replace('""', '"') if re.fullmatch('".*"', item) else item for item in found]


def _of(model: type[BaseModel], panel: str, *without: str) -> Iterator[inspect.Parameter]:
    for name, field in model.model_fields.items():
        if name not in without:
            yield _option(name, {"": field}, panel)


def _methods() -> Iterator[inspect.Parameter]:
    panel = "Maps (a list such as 5,30,100 sweeps a parameter)"
    about = f"{', '.join(shorthand.METHODS)}. Left out, the parameters tell which."
    yield _option("method", {"": FieldInfo(annotation=list[str], description=about)}, panel)
    yield _option("seeds", {"": JobSpec.model_fields["seeds"]}, panel)
    owners: dict[str, dict[str, FieldInfo]] = {}
    for method, spec in shorthand.METHODS.items():
        for name, field in spec.model_fields.items():
            owners.setdefault(name, {})[method] = field
    del owners["method"]
    for name, fields in sorted(owners.items(), key=lambda item: len(item[1]) == 1):
        alone = len(fields) == 1
        yield _option(name, {"": fields[min(fields)]} if alone else fields, min(fields) if alone else panel)


def _option(name: str, fields: Mapping[str, FieldInfo], panel: str) -> inspect.Parameter:
    """`fields` has one entry for each method that takes it. What is left out is None, and is not sent."""
    kinds = [kind for field in fields.values() for kind in _kinds(field.annotation)]
    said = [f"{owner}: {_help(field)}" if owner else _help(field) for owner, field in fields.items()]
    flag, several, switch = f"--{name.replace('_', '-')}", list in kinds, bool in kinds
    numeric = int in kinds or float in kinds
    choices = list(dict.fromkeys(kind for kind in kinds if isinstance(kind, str)))
    # A sweep of one is sent as the value itself.
    sweep = several and any(_takes_one(field.annotation) for field in fields.values())

    def value(given: Any) -> Any:
        if given is None or switch:
            return given
        values = items(given) if several else [given]
        values = [shorthand.scalar(text) for text in values] if numeric else values
        return values[0] if not several or (sweep and len(values) == 1) else values

    option = typer.Option(
        f"{flag}/--no-{flag[2:]}" if switch else flag,
        *_ALSO.get(name, []),
        help=_SPELLED.get(name)
        or " ".join([*said, *([f"One of {', '.join(choices)}."] * bool(choices) * (not numeric))]),
        metavar=None if switch else ("N" if numeric else "TEXT") + ",…" * several,
        callback=value,
        show_default=False,
        rich_help_panel=panel,
    )
    kind = bool | None if switch else list[str] | None if several else str | None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )


def _help(field: FieldInfo) -> str:
    text = " ".join((field.description or "").split())
    plain = isinstance(field.default, str | int | float) and not isinstance(field.default, bool)
    return f"{text} Left out: {field.default}." if plain else text


def _kinds(annotation: Any) -> Iterator[Any]:
    """The types at the ends of an annotation, each literal value, and `list` if it allows one."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        yield from parts
    elif origin is None:
        yield annotation
    else:
        yield origin
        for part in parts[:1] if origin is Annotated else parts:
            yield from _kinds(part)


def _takes_one(annotation: Any) -> bool:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (None, Literal, list):
        return origin is not list and annotation is not NoneType
    return any(map(_takes_one, parts[:1] if origin is Annotated else parts))
