"""What a query asks of a record's facets."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, get_args

from sqlalchemy import ColumnElement, Connection, exists, select

from mapledger.errors import Invalid
from mapledger.records.facets import DATASET
from mapledger.schemas.embeddings import PcaSpec, TsneSpec, UmapSpec
from mapledger.schemas.measures import MeasureName
from mapledger.schemas.queries import CONDITION, Query
from mapledger.storage.tables import facets

_SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "holds": lambda column, word: column.contains(word, autoescape=True),
}
_PARAMETERS = {"seed", "metric"}.union(*(spec.model_fields for spec in (TsneSpec, UmapSpec, PcaSpec)))
_DECLARED = {"metrics": set(get_args(MeasureName)), "parameters": _PARAMETERS - {"method"}}


@dataclass(frozen=True)
class Filter:
    name: str
    sign: str
    value: str | float

    @property
    def equal(self) -> bool:
        return self.sign == "="

    @property
    def range(self) -> bool:
        return self.sign[0] in "<>"

    def on(self, table: Any) -> ColumnElement[bool]:
        """As a condition on `facets`, or an alias of it."""
        column = table.c.text if isinstance(self.value, str) else table.c.number
        condition: ColumnElement[bool] = (table.c.name == self.name) & _SIGNS[self.sign](column, self.value)
        return condition


def on_record(kind: str, query: Query) -> list[Filter]:
    found = [Filter(f"{kind}.tag", "=", tag) for tag in query.tag]
    found += [Filter(f"{kind}.text", "holds", word) for word in (query.text or "").casefold().split()[:8]]
    return [*found, Filter(DATASET, "=", query.dataset)] if query.dataset else found


def on_run(connection: Connection, query: Query) -> list[Filter]:
    found = [Filter(f"run.{name}", "=", text) for name in ("job", "method") if (text := getattr(query, name))]
    return found + [_parse(connection, condition) for condition in query.where]


def _parse(connection: Connection, condition: str) -> Filter:
    match = CONDITION.match(condition)
    if not match:
        raise Invalid(
            f"{condition!r} is no condition; write one like perplexity=30 or knn>=0.4", field="where"
        )
    given, sign, text = match.groups()
    name = _facet_name(connection, given)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isfinite(number):
        return Filter(name, sign, number)
    if sign not in ("=", "!="):
        raise Invalid(f"{sign} in {condition!r} needs a number; compare text with = or !=", field="where")
    return Filter(name, sign, text)


def _facet_name(connection: Connection, given: str) -> str:
    """A bare name is a metric's before it is a parameter's. One that nothing has is most likely a typo."""
    group, _, bare = given.partition(".")
    groups, bare = ([group], bare) if group in _DECLARED else (list(_DECLARED), given)
    for group in groups:
        if bare.partition("@")[0] in _DECLARED[group]:
            return f"run.{group}.{bare}"
    for group in groups:  # Parameters that were only worked out, or that an imported map declared.
        if connection.scalar(select(exists().where(facets.c.name == f"run.{group}.{bare}"))):
            return f"run.{group}.{bare}"
    close = get_close_matches(bare, sorted(name for group in groups for name in _DECLARED[group]), 1)
    way_out = f"did you mean {close[0]}?" if close else "a run's `parameters` and `metrics` show the names"
    raise Invalid(f"no run has a parameter or metric {given!r}; {way_out}", field="where")
