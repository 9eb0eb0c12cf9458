"""Throwing away what no record needs. Only `erasure.discard` deletes a blob, under the ledger's lock."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, batched

from sqlalchemy import delete, select

from mapledger.errors import Conflict
from mapledger.records import checkpoints, datasets, erasure
from mapledger.records.backend import Backend
from mapledger.records.ledger import stamp
from mapledger.records.verify import verify
from mapledger.schemas.base import now
from mapledger.storage.blobs import BLOBS, CACHE, Stored, cache_prefix
from mapledger.storage.tables import idempotency, ledger

_BATCH = 500
_CACHE_LIFE = timedelta(days=30)
_SWEEPING = timedelta(days=1)
_LAST_WRITES = timedelta(minutes=1)
"""A step that an erasure cancels may still write to the cache before it is stopped."""


@dataclass(frozen=True)
class Cleaned:
    cached_steps: int
    orphaned_blobs: int
    drafts: int
    idempotency_keys: int


def clean(backend: Backend, age: timedelta) -> Cleaned:
    """All that is older than `age` and not part of the record."""
    backend.db.require_current()
    _require_own_store(backend)
    before = now() - age
    return Cleaned(
        cached_steps=trim_cache(backend, before),
        orphaned_blobs=_discard_orphans(backend, before),
        drafts=backend.blobs.drop_drafts(before),
        idempotency_keys=_forget_requests(backend, before),
    )


def tidy_disk(backend: Backend) -> None:
    """What the API and each worker do unasked on their own machine."""
    settings = backend.settings
    backend.blobs.drop_drafts(now() - timedelta(hours=1, seconds=settings.max_parse_seconds))
    backend.blobs.drop_copies(now() - timedelta(seconds=settings.tidy_seconds))


def trim_cache(backend: Backend, before: datetime | None = None) -> int:
    """Delete the cached steps that are old, of erased data, or past the size limit, and count them."""
    before, erasures = before or now() - _CACHE_LIFE, _erasures(backend)
    stale, fresh = list[Stored](), list[Stored]()
    for entry in backend.blobs.stored(CACHE):
        limit = max(before, erasures.get(entry.key.rpartition("/")[0], before))
        (stale if entry.at < limit else fresh).append(entry)
    fresh.sort(key=lambda entry: entry.at, reverse=True)
    totals = accumulate(entry.size for entry in fresh)
    stale += [
        entry for entry, total in zip(fresh, totals, strict=True) if total > backend.settings.max_cache_bytes
    ]
    backend.blobs.delete(*(entry.key for entry in stale))
    return len(stale)


def finish_erasures(backend: Backend) -> None:
    """A step that was cut short may have stored rows in blobs that no record names, and so no erasure finds."""
    if any(now() < at + _SWEEPING for at in _erasures(backend).values()):
        _require_own_store(backend)
        _discard_orphans(backend, now() - timedelta(seconds=backend.settings.tidy_seconds))


def _require_own_store(backend: Backend) -> None:
    """To a database that is empty, cut short or another service's, the blobs of real records look like orphans."""
    mark = checkpoints.kept(backend)
    if mark is None or not mark.position:
        why = "the blob store has no checkpoint, which a running service writes within seconds"
    elif faults := verify(backend, blobs=False).faults:
        why = f"the ledger does not verify ({faults[0].subject}: {faults[0].message})"
    else:
        return
    raise Conflict(
        f"nothing was cleaned, since {why}; check that the database and the blob store belong together",
        "ledger_unsound",
    )


def _erasures(backend: Backend) -> dict[str, datetime]:
    """For each place in the cache, the time up to which it may have been written from erased data."""
    query = select(ledger.c.subject, ledger.c.at).where(ledger.c.action == datasets.ERASED)
    with backend.db.read() as connection:
        rows = connection.execute(query.order_by(ledger.c.position)).all()
    return {
        cache_prefix(datasets.get(backend, dataset).matrix_hash): datetime.fromisoformat(at) + _LAST_WRITES
        for dataset, at in rows
    }


def _discard_orphans(backend: Backend, before: datetime) -> int:
    old = (blob.key.rpartition("/")[2] for blob in backend.blobs.stored(BLOBS) if blob.at < before)
    deleted = 0
    for batch in map(set, batched(old, _BATCH, strict=False)):
        with backend.db.read() as connection:  # A first look without the lock, which few blobs get past.
            batch -= erasure.needed(connection, batch)
        deleted += erasure.discard(backend, batch)
    return deleted


def _forget_requests(backend: Backend, before: datetime) -> int:
    old = select(ledger.c.position).where(ledger.c.at < stamp(before))
    with backend.db.write() as connection:
        return connection.execute(delete(idempotency).where(idempotency.c.position.in_(old))).rowcount
