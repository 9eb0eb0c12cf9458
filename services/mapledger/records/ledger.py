"""Appending to the hash chain. Nothing enters the record in any other way."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from sqlalchemy import Connection, insert, select, update

from mapledger.errors import Invalid, Unavailable
from mapledger.records import facets
from mapledger.records.actors import SERVICE, Actor
from mapledger.records.backend import Backend
from mapledger.schemas.base import Record, canonical, now
from mapledger.schemas.ledger import entry_hash
from mapledger.storage import tables


class Writer:
    """A transaction that holds the head of the chain, and so runs alone among those that change the record."""

    def __init__(self, backend: Backend, connection: Connection, actor: Actor) -> None:
        self.backend, self.connection, self.actor = backend, connection, actor
        head = tables.head
        lock = update(head).values(id=1).returning(head.c.position, head.c.hash)
        self._position, self._hash = connection.execute(lock).one()
        self._once = actor.once
        self.repeats, self.repeated_action = self._earlier()
        """If the request has been carried out before, the id of what it made and its entry's action."""

    def seal(self, action: str, record: Record, by: str | None = None) -> None:
        body = canonical(record)
        # Blobs are deleted only under this lock, so one that is here now stays. A task that is given up
        # brings no new one, and must be able to end while the store is away.
        for digest in () if action.endswith((".failed", ".cancelled")) else record.blobs.values():
            if not self.backend.blobs.holds(digest):
                raise Unavailable(f"blob {digest} was cleaned away before it was used; try again")
        position = self._position + 1
        entry = {
            "position": position,
            "parent": self._hash,
            "action": action,
            "subject": record.id,
            "actor": by or self.actor.name,
            "at": stamp(now()),
            "digest": hashlib.sha256(body).hexdigest(),
        }
        self._position, self._hash = position, entry_hash(entry)
        run = self.connection.execute
        run(insert(tables.ledger), entry | {"hash": self._hash})
        run(insert(tables.records), {"position": position, "body": body.decode()})
        if found := facets.of(action, body):
            rows = [{"position": position, "name": n, "text": t, "number": x} for n, t, x in found]
            run(insert(tables.facets), rows)
        run(update(tables.head), {"position": position, "hash": self._hash})
        if self._once:
            once = {"owner": self.actor.key, "key": self._once.key, "request": self._once.request}
            run(insert(tables.idempotency), once | {"position": position})
            self._once = None

    def _earlier(self) -> tuple[str | None, str | None]:
        if self._once is None:
            return None, None
        used, ledger = tables.idempotency, tables.ledger
        earlier = self.connection.execute(
            select(used.c.request, ledger.c.subject, ledger.c.action)
            .join_from(used, ledger, used.c.position == ledger.c.position)
            .where(used.c.owner == self.actor.key, used.c.key == self._once.key)
        ).first()
        if earlier and earlier.request != self._once.request:
            raise Invalid(
                f"this Idempotency-Key was used for another request, which made {earlier.subject};"
                " give each request its own",
                "idempotency_key_reused",
                "Idempotency-Key",
            )
        return (earlier.subject, earlier.action) if earlier else (None, None)


@contextmanager
def writing(backend: Backend, actor: Actor = SERVICE) -> Iterator[Writer]:
    with backend.db.write() as connection:
        yield Writer(backend, connection, actor)


def stamp(moment: datetime) -> str:
    """RFC 3339 of one width, so that text order is time order. A time without a zone is in UTC."""
    try:
        plain = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except OverflowError as error:
        raise Invalid(f"{moment} lies outside the years 1 to 9999 in UTC") from error
    return plain.isoformat(timespec="microseconds") + "Z"
