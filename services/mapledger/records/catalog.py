"""Reading sealed records: one by its id, or all that share a facet."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Connection, Row, bindparam, select

from mapledger.errors import NotFound
from mapledger.schemas.base import Record
from mapledger.schemas.ledger import Entry, Sealed
from mapledger.storage.tables import facets, head, ledger, records

BODIES = select(ledger.c.position, ledger.c.action, ledger.c.subject, records.c.body).join_from(
    ledger, records
)

_HISTORY = BODIES.where(ledger.c.subject == bindparam("subject")).order_by(ledger.c.position)


def body(connection: Connection, kind: str, subject: str) -> str:
    """The text of a record as it was last sealed."""
    rows = connection.execute(_HISTORY, {"subject": subject}).all() if subject.isprintable() else []
    if not rows or not rows[-1].action.startswith(f"{kind}."):
        raise missing(kind, subject)
    return str(rows[-1].body)


def missing(kind: str, subject: str) -> NotFound:
    return NotFound(f"there is no {kind} {subject!r}; GET /v1/{kind}s lists them", field=kind)


def having(name: str, text: str) -> ColumnElement[bool]:
    """A condition on `ledger`, for a facet that few records share."""
    return ledger.c.position.in_(
        select(facets.c.position).where(facets.c.name == name, facets.c.text == text)
    )


def find[R: Record](
    connection: Connection, model: type[R], action: str, *conditions: ColumnElement[bool]
) -> list[R]:
    """Oldest first."""
    # Fetched before they are parsed: on SQLite, a cursor that an error left open would keep writers out.
    rows = connection.execute(BODIES.where(*conditions).order_by(ledger.c.position)).all()
    # Filtering here leaves the database no choice but the index of the narrow condition.
    return [model.model_validate_json(row.body) for row in rows if row.action == action]


def latest(connection: Connection, subjects: Collection[str]) -> dict[str, str]:
    """The text of each of these records as it was last sealed."""
    rows = connection.execute(BODIES.where(ledger.c.subject.in_(subjects)).order_by(ledger.c.position))
    return {row.subject: row.body for row in rows}


def sealed(connection: Connection, *conditions: ColumnElement[bool]) -> list[Sealed]:
    query = select(ledger, records.c.body).join_from(ledger, records).where(*conditions)
    return [
        Sealed(entry=entry_of(row), body=row.body)
        for row in connection.execute(query.order_by(ledger.c.position)).all()
    ]


def entry_of(row: Row[*tuple[object, ...]]) -> Entry:
    return Entry.model_validate(row, from_attributes=True)


def length(connection: Connection) -> int:
    return int(connection.execute(select(head.c.position)).scalar_one())
