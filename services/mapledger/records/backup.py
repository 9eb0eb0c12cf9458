"""Copying a whole ledger between stores. A backup is an ordinary data folder, so a move is a restore."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import SecretStr
from sqlalchemy import Table, delete, exists, insert, select, update

from mapledger.errors import Conflict, Invalid
from mapledger.records import catalog, checkpoints, datasets, erasure
from mapledger.records.backend import Backend
from mapledger.records.facets import BLOB
from mapledger.records.ledger import writing
from mapledger.records.verify import verify
from mapledger.schemas.ledger import Checkpoint, Verification
from mapledger.settings import Settings
from mapledger.storage import tables
from mapledger.storage.blobs import blob_key
from mapledger.storage.signing import Signer, fingerprint

_BATCH = 500
_SEALED = (tables.ledger, tables.records, tables.facets)
_SIGNING_KEY, _ADMIN_KEY = "signing.key", "admin.key"
SERVE_LOCK = "serve.lock"


@dataclass(frozen=True)
class _Moment:
    """Where the chain stood, and all the working state that went with it."""

    position: int
    rows: dict[Table, list[dict[str, Any]]]


def back_up(source: Backend, folder: Path) -> Verification:
    """Keys that lie in the data folder go along. Keys from the environment are never written down."""
    source.db.require_current()
    if folder.exists() and any(folder.iterdir()):
        raise Conflict(f"{folder} is not empty; give each backup a new folder", "target_not_empty")
    target = _data_folder(folder, source.settings.signing_key)
    folder.chmod(0o700)
    return _copy(source, target)


def restore(folder: Path, target: Backend, *, new_signing_key: bool = False) -> Verification:
    """From a backup, or from the data folder of a `serve` that had no settings. The folder is only read."""
    if not (folder / "mapledger.db").is_file():
        raise Invalid(f"{folder} holds no mapledger.db; name a backup or a data folder")
    source = _data_folder(folder)
    source.db.require_current()
    _refuse_served(folder)
    key, mark = _signing_key(target.settings) or _signing_key(source.settings), checkpoints.kept(source)
    if mark and not new_signing_key and not (key and Signer(key).public_key == mark.public_key):
        raise Conflict(
            f"this ledger is signed by {fingerprint(mark.public_key)}, which auditors know it by; set"
            f" MAPLEDGER_SIGNING_KEY to that key (a data folder has it in {_SIGNING_KEY}),"
            " or pass --new-signing-key",
            "signing_key_differs",
        )
    return _copy(source, target)


def _copy(source: Backend, target: Backend) -> Verification:
    """The database is filled last and in one transaction, so a copy that is cut off leaves no half ledger."""
    target.db.migrate()
    _refuse_used(target, source)
    mark = checkpoints.kept(source)  # Read first, so that it cannot be ahead of what is copied.
    copied, moment = set[str](), _Moment(0, {})
    # An erasure meanwhile takes away blobs that the copy needs, unless the copy goes on to include it.
    while not moment.rows or _erased_since(source, moment.position):
        after, moment = moment.position, _now(source)
        if not target.blobs.same_as(source.blobs):
            _copy_blobs(source, target, range(after + 1, moment.position + 1), copied)
    if not moment.position:
        raise Invalid("the ledger is empty, as in a backup that was cut off; there is nothing to copy")
    _copy_keys(source.settings, target.settings)
    _copy_tables(source, target, moment)
    erasure.discard(target, copied)
    return _conclude(target, mark)


def _refuse_served(folder: Path) -> None:
    """What a running service went on to record would be left behind."""
    if (lock := folder / SERVE_LOCK).exists():
        try:
            with FileLock(lock, blocking=False):
                pass
        except Timeout as error:
            raise Conflict(
                f"`mapledger serve` is using {folder}; stop it first, or restore from a backup of it",
                "data_dir_in_use",
            ) from error


def _refuse_used(target: Backend, source: Backend) -> None:
    with target.db.read() as connection:
        entries = catalog.length(connection)
    if entries:
        raise Conflict(
            f"the target's ledger already has {entries} entries; restore into an empty database,"
            " before the first `serve`",
            "target_not_empty",
        )
    if not target.blobs.same_as(source.blobs) and (mark := checkpoints.kept(target)):
        raise Conflict(
            f"the target's blob store belongs to a ledger that reached entry {mark.position};"
            " restore into an empty folder, bucket or prefix",
            "target_not_empty",
        )


def _now(source: Backend) -> _Moment:
    working = [table for table in tables.metadata.sorted_tables if table not in (*_SEALED, tables.workers)]
    with source.db.snapshot() as connection:
        rows = {
            table: [row._asdict() for row in connection.execute(select(table).order_by(*table.primary_key))]
            for table in working
        }
    for step in rows[tables.steps]:
        del step["id"]  # The target numbers them itself, in this order, and so knows which number is next.
    return _Moment(rows[tables.head][0]["position"], rows)


def _erased_since(source: Backend, position: int) -> bool:
    later = exists().where(tables.ledger.c.action == datasets.ERASED, tables.ledger.c.position > position)
    with source.db.read() as connection:
        return bool(connection.scalar(select(later)))


def _copy_blobs(source: Backend, target: Backend, positions: range, copied: set[str]) -> None:
    index = tables.facets.c
    for first in positions[::_BATCH]:
        batch = index.position.between(first, min(first + _BATCH - 1, positions[-1]))
        with source.db.read() as connection:
            digests = set(connection.scalars(select(index.text).where(batch, index.name == BLOB)))
        # One that is absent was erased, or is a fault that `verify` will name.
        copied |= {digest for digest in digests - copied if target.blobs.take(source.blobs, blob_key(digest))}


def _copy_tables(source: Backend, target: Backend, moment: _Moment) -> None:
    """Sealed rows never change, so each batch is a read of its own, and holds up no writer."""
    with writing(target) as writer:
        _refuse_used(target, source)  # Again under the lock: a service may have started on it meanwhile.
        run = writer.connection.execute
        for first in range(1, moment.position + 1, _BATCH):
            for table in _SEALED:
                batch = table.c.position.between(first, min(first + _BATCH - 1, moment.position))
                with source.db.read() as connection:
                    rows = [row._asdict() for row in connection.execute(select(table).where(batch))]
                if rows:
                    run(insert(table), rows)
        for table, rows in moment.rows.items():
            run(delete(table))
            if rows:
                run(insert(table), rows)
        steps = tables.steps
        run(update(steps).where(steps.c.state == "running").values(state="queued", due=0, fraction=0))


def _copy_keys(source: Settings, target: Settings) -> None:
    for name, given in ((_SIGNING_KEY, target.signing_key), (_ADMIN_KEY, target.admin_key)):
        if not given and (source.data_dir / name).exists() and not (target.data_dir / name).exists():
            shutil.copy(source.data_dir / name, target.data_dir / name)


def _conclude(target: Backend, mark: Checkpoint | None) -> Verification:
    """The source's checkpoint goes along as it is. Signing afresh before a check would launder a forgery."""
    if mark:
        checkpoints.store(target, mark)
    verification = verify(target)
    if verification.ok and _signing_key(target.settings):
        checkpoints.keep(target)
    return verification


def _data_folder(folder: Path, signing_key: SecretStr | None = None) -> Backend:
    """That folder alone, whatever stores and keys the environment names."""
    return Backend(Settings(data_dir=folder, database_url=None, blob_url=None, signing_key=signing_key))


def _signing_key(settings: Settings) -> str | None:
    """The key in force, without making one."""
    known = settings.signing_key or (settings.data_dir / _SIGNING_KEY).exists()
    return settings.signing_secret() if known else None
