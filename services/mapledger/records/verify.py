"""Checking the chain, every record against its entry, and every blob against its hash, a batch at a time."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from pydantic import ValidationError
from sqlalchemy import func, select

from mapledger.records import checkpoints, erasure, facets
from mapledger.records.backend import Backend
from mapledger.schemas.ledger import GENESIS, Checkpoint, Fault, Verification, entry_hash
from mapledger.storage import tables
from mapledger.storage.signing import fingerprint, signed_by

_ENTRIES = 50
"""A batch that stays in the processor's cache; one of 500 takes half as long again to read."""
_BLOBS = 500
_COLUMNS = tables.ledger.columns.keys()
_MOST_FAULTS = 1000


def verify(backend: Backend, given: Sequence[Checkpoint] = (), *, blobs: bool = True) -> Verification:
    """It may run beside writers: what they add after it starts is left for next time."""
    checked = Counter({"entries": 0, "blobs": 0, "checkpoints": 0})
    marks, unreadable = list(given), []
    try:
        marks += filter(None, [checkpoints.kept(backend)])
    except ValidationError:
        message = "the checkpoint in the blob store is not one that mapledger wrote"
        unreadable.append(Fault(code="checkpoint_forged", subject=checkpoints.KEPT, message=message))
    found = chain(
        unreadable,
        _checkpoints(backend, marks, checked),
        _chain(backend, checked),
        _blobs(backend, checked) if blobs else (),
    )
    faults = list(islice(found, _MOST_FAULTS))
    return Verification(
        checked=checked, faults=faults, signer=fingerprint(marks[0].public_key) if marks else None
    )


def _checkpoints(backend: Backend, marks: list[Checkpoint], checked: Counter[str]) -> Iterator[Fault]:
    for mark in marks:
        checked["checkpoints"] += 1
        subject = f"checkpoint {mark.position}"
        if not signed_by(mark.public_key, mark.signature, mark.message()):
            yield Fault(code="checkpoint_forged", subject=subject, message="its signature does not hold")
        elif not checkpoints.holds(backend, mark):
            message = f"the chain no longer has the entry that it had at {mark.at}: it was cut or rewritten"
            yield Fault(code="checkpoint_mismatch", subject=subject, message=message)


def _chain(backend: Backend, checked: Counter[str]) -> Iterator[Fault]:
    # One statement, so that all three are of one moment.
    ends = (
        func.max(tables.ledger.c.position),
        func.max(tables.head.c.position),
        func.max(tables.head.c.hash),
    )
    with backend.db.read() as connection:
        last, *head = connection.execute(select(*(select(end).scalar_subquery() for end in ends))).one()
    position, parent = 0, GENESIS
    for row, stored in _entries(backend, last or 0):
        checked["entries"] += 1
        if row.position != position + 1:
            yield _absent("entry_missing", position + 1, row.position - 1)
        elif row.parent != parent:
            yield _fault("chain_broken", row, "it does not follow from the entry before it")
        yield from _entry(row, stored)
        position, parent = row.position, row.hash
    if isinstance(head[0], int) and position < head[0]:
        yield _absent("tail_cut", position + 1, head[0])
    elif [position, parent] != head:
        yield Fault(
            code="head_mismatch",
            subject="head",
            message=f"the chain ends at {position}, not as its head says",
        )


def _entries(backend: Backend, last: int) -> Iterator[tuple[Any, set[facets.Facet]]]:
    """Each batch is a read of its own, since a long one would hold up SQLite's writers."""
    ledger, index, after = tables.ledger, tables.facets, 0
    query = select(ledger, tables.records.c.body).outerjoin(tables.records).order_by(ledger.c.position)
    while after < last:
        stored: defaultdict[int, set[facets.Facet]] = defaultdict(set)
        with backend.db.read() as connection:
            rows = connection.execute(
                query.where(ledger.c.position.between(after + 1, last)).limit(_ENTRIES)
            ).all()
            end = rows[-1].position if rows else last
            for at, name, text, number in connection.execute(
                select(index).where(index.c.position.between(after + 1, end))
            ).all():
                stored[at].add((name, text, number))
        yield from ((row, stored[row.position]) for row in rows)
        after = end


def _entry(row: Any, stored: set[facets.Facet]) -> Iterator[Fault]:
    *values, body = row
    fields = dict(zip(_COLUMNS, values, strict=True))
    # SQLite lets any column hold bytes.
    if bytes in map(type, values) or entry_hash(fields) != fields["hash"]:
        yield _fault("entry_altered", row, "the entry does not match its hash")
    if body is None:
        yield _fault("record_missing", row, "its record is gone")
    elif isinstance(body, bytes) or hashlib.sha256(body.encode()).hexdigest() != fields["digest"]:
        yield _fault("record_altered", row, "its record is not the one that was sealed")
    elif _facets(fields["action"], body) != stored:
        yield _fault("index_altered", row, "the search index does not match its record, and could hide it")


def _facets(action: str, body: str) -> set[facets.Facet] | None:
    """None for a text that is no record, which a forger may have put in with its hash."""
    try:
        return facets.of(action, body)
    except ValueError, OverflowError:
        return None


def _blobs(backend: Backend, checked: Counter[str]) -> Iterator[Fault]:
    index, after = tables.facets, ""
    distinct = select(index.c.text).where(index.c.name == facets.BLOB).distinct().order_by(index.c.text)
    while True:
        with backend.db.read() as connection:
            digests = connection.scalars(distinct.where(index.c.text > after).limit(_BLOBS)).all()
            needed = erasure.needed(connection, digests)
        if not digests:
            return
        for digest in digests:
            found = backend.blobs.measure(digest)
            checked["blobs"] += digest in needed
            if digest not in needed and found:
                yield _blob_fault(backend, "blob_not_erased", digest, "was erased but is still there")
            elif digest in needed and found is None and _still_needed(backend, digest):
                yield _blob_fault(backend, "blob_missing", digest, "is gone")
            elif digest in needed and found not in (digest, None):
                yield _blob_fault(backend, "blob_altered", digest, f"now hashes to {found}")
        after = digests[-1]


def _still_needed(backend: Backend, digest: str) -> bool:
    """An erasure may have come between the two looks."""
    with backend.db.read() as connection:
        return bool(erasure.needed(connection, [digest]))


def _blob_fault(backend: Backend, code: str, digest: str, what: str) -> Fault:
    ledger, index = tables.ledger, tables.facets
    owners = select(ledger.c.subject).join(index).where(index.c.name == facets.BLOB, index.c.text == digest)
    with backend.db.read() as connection:
        owner = connection.scalar(owners.limit(1))
    return Fault(code=code, subject=owner or digest, message=f"its blob {digest} {what}")


def _fault(code: str, row: Any, message: str) -> Fault:
    return Fault(code=code, subject=row.subject, message=f"entry {row.position} ({row.action}): {message}")


def _absent(code: str, first: int, last: int) -> Fault:
    span = f"entry {first}" if first == last else f"entries {first} to {last}"
    return Fault(code=code, subject=span, message=f"the ledger lacks {span}")
