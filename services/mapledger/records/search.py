"""Filtered pages of the ledger. The cursor is a position in it, so new records shift no page."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, exists, func, literal_column, select

from mapledger.errors import NotFound
from mapledger.records import catalog, filters
from mapledger.records.backend import Backend
from mapledger.records.facets import DATASET
from mapledger.records.filters import Filter
from mapledger.records.ledger import stamp
from mapledger.schemas.ledger import Entry, Sealed
from mapledger.schemas.queries import LedgerQuery, Page, Paging, Query
from mapledger.storage.tables import facets, ledger

Rows = Sequence[Row[*tuple[Any, ...]]]

_WALKED, _CHECKED, _LINK, _RUN = facets.alias(), facets.alias(), facets.alias(), ledger.alias()
_LOOK_AHEAD = 200
_FEW = 2000
"""Up to this many matches of a range, sorting them is quicker than walking the ledger to meet them."""


def records(
    connection: Connection, action: str, query: Query, *conditions: ColumnElement[bool]
) -> tuple[Rows, str | None]:
    """A page of rows of `catalog.BODIES`, and the next cursor."""
    kind = action.partition(".")[0]
    own, of_runs = filters.on_record(kind, query), filters.on_run(connection, query)
    on_entry = [ledger.c.action == action, *_by_and_when(query), *conditions]
    if kind in ("job", "run"):  # They are listed under their dataset's name.
        on_entry += [_passes(ledger.c.position, word) | _named(word) for word in own if word.sign == "holds"]
        own = [each for each in own if each.sign != "holds"]
    if kind == "run":
        own += of_runs
    elif of_runs:
        on_entry.append(_linked(kind, of_runs))
    # Beside a caller's own condition, which may be the narrowest, the database chooses.
    if own and not conditions and (walked := _narrowest(connection, action, own, query)):
        at: Any = _WALKED.c.position
        checks = [_passes(at, other) for other in own if other is not walked]
        walk = select(at).where(walked.on(_WALKED), *checks, _any(ledger, ledger.c.position == at, *on_entry))
        if walked.range:  # Else PostgreSQL would spare itself the sort by reading all facets in order.
            at = at + literal_column("0")
    else:
        at = ledger.c.position
        walk = select(at).where(*on_entry, *(_passes(at, each) for each in own))
    positions = _in_order(walk, at, query).limit(query.limit + 1).correlate(None)
    return _page(connection, catalog.BODIES.where(ledger.c.position.in_(positions)), query)


def entries(backend: Backend, query: LedgerQuery) -> Page[Entry]:
    statement = select(ledger).where(*_by_and_when(query))
    if query.action:
        of_kind = ledger.c.action.startswith(f"{query.action}.", autoescape=True)
        statement = statement.where(ledger.c.action == query.action if "." in query.action else of_kind)
    if query.subject:
        statement = statement.where(_with_corrections(ledger.c.subject == query.subject))
    if query.dataset:
        statement = statement.where(_with_corrections(catalog.having(DATASET, query.dataset)))
    with backend.db.read() as connection:
        rows, cursor = _page(connection, statement, query)
    return Page[Entry](items=[catalog.entry_of(row) for row in rows], next=cursor)


def _with_corrections(chosen: ColumnElement[bool]) -> ColumnElement[bool]:
    """These entries, and the retractions and changes of visibility of the figures among them."""
    subjects = select(ledger.c.subject).where(chosen).correlate(None)
    corrections = select(_LINK.c.position).where(_LINK.c.name == "figure.figure", _LINK.c.text.in_(subjects))
    return ledger.c.position.in_(select(ledger.c.position).where(chosen).correlate(None).union(corrections))


def entry(backend: Backend, position: int) -> Sealed:
    with backend.db.read() as connection:
        for found in catalog.sealed(connection, ledger.c.position == position):
            return found
        raise NotFound(f"there is no entry {position}; the ledger ends at {catalog.length(connection)}")


def _page(
    connection: Connection, statement: Select[*tuple[Any, ...]], query: Paging
) -> tuple[Rows, str | None]:
    rows = connection.execute(_in_order(statement, ledger.c.position, query).limit(query.limit + 1)).all()
    return rows[: query.limit], str(rows[query.limit - 1].position) if len(rows) > query.limit else None


def _in_order(statement: Select[*tuple[Any, ...]], position: Any, query: Paging) -> Select[*tuple[Any, ...]]:
    newest = query.order == "newest"
    if query.cursor:
        statement = statement.where(position < int(query.cursor) if newest else position > int(query.cursor))
    return statement.order_by(position.desc() if newest else position)


def _by_and_when(query: Paging) -> list[ColumnElement[bool]]:
    conditions = [ledger.c.actor == query.author] if query.author else []
    if query.since:
        conditions.append(ledger.c.at >= stamp(query.since))
    if query.until:
        conditions.append(ledger.c.at < stamp(query.until))
    return conditions


def _narrowest(connection: Connection, action: str, candidates: list[Filter], query: Query) -> Filter | None:
    """The filter whose index leads to the fewest records that are then passed over; None for the ledger's own.

    Neither database can tell: all facets share two columns, so their statistics say nothing about any one.
    An index of equal values lies in the ledger's order, and the sparsest reaches furthest in a fixed look ahead.
    """
    equal, ranges = [each for each in candidates if each.equal], [each for each in candidates if each.range]
    by = [ledger.c.actor == query.author] if query.author else []
    walks = [select(ledger.c.position).where(ledger.c.action == action, *by)]
    walks += [select(_WALKED.c.position).where(each.on(_WALKED)) for each in equal]
    reaches = [
        _in_order(walk, walk.selected_columns[0], query).offset(_LOOK_AHEAD).limit(1) for walk in walks
    ]
    counts = [
        select(func.count()).select_from(
            select(_WALKED.c.number).where(each.on(_WALKED)).order_by(_WALKED.c.number).limit(_FEW).subquery()
        )
        for each in ranges
    ]
    found = connection.execute(select(*(probe.scalar_subquery() for probe in (*reaches, *counts)))).one()
    walked: list[Filter | None] = [None, *equal]
    ends = dict(enumerate(found[: len(walked)]))
    if short := [index for index, end in ends.items() if end is None]:
        return walked[short[-1]]
    if few := [
        (each, count) for each, count in zip(ranges, found[len(walks) :], strict=True) if count < _FEW
    ]:
        return min(few, key=lambda pair: pair[1])[0]
    return walked[min(ends, key=lambda index: ends[index] if query.order == "newest" else -ends[index])]


def _any(table: Any, *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    """As EXISTS, but looked up row by row: PostgreSQL would turn EXISTS into a join, in an order of its own."""
    one: ColumnElement[int] = literal_column("1")
    return select(one).where(*conditions).correlate_except(table).limit(one).scalar_subquery().is_not(None)


def _passes(position: Any, test: Filter) -> ColumnElement[bool]:
    return _any(_CHECKED, _CHECKED.c.position == position, test.on(_CHECKED))


def _named(word: Filter) -> ColumnElement[bool]:
    """Whether the file name of a record's dataset holds the word."""
    files = select(ledger.c.subject).join(facets).where(replace(word, name="dataset.text").on(facets))
    own = _LINK.c.position == ledger.c.position, _LINK.c.name == DATASET
    return _any(_LINK, *own, _LINK.c.text.in_(files.correlate(None)))


def _linked(kind: str, tests: list[Filter]) -> ColumnElement[bool]:
    """Whether a record has, or shows, a run that passes the tests."""
    link, run = _LINK.c, _RUN.c
    if kind in ("job", "dataset"):
        name = "run.job" if kind == "job" else DATASET
        joined = (link.name == name, link.text == ledger.c.subject, run.position == link.position)
    else:
        joined = (link.name == f"{kind}.run", link.position == ledger.c.position, run.subject == link.text)
    passing = [exists().where(_CHECKED.c.position == run.position, test.on(_CHECKED)) for test in tests]
    return exists().where(*joined, *passing)
