"""Commands that look after the stores. They take the same settings as `serve`, and need no running service."""

from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mapledger.cli.options import DataDir, settings_for
from mapledger.errors import Conflict

if TYPE_CHECKING:
    from mapledger.records.backend import Backend
    from mapledger.schemas.ledger import Verification


def migrate(data_dir: DataDir = None) -> None:
    """Make the database's tables, or bring them up to this release."""
    db = _backend(data_dir).db
    db.migrate()
    print(f"The database is at revision {db.revision()}")


def backup(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="A new or empty folder.")],
    data_dir: DataDir = None,
) -> None:
    """Copy the ledger, its blobs and the queue to a folder, and verify the copy. The service may keep running."""
    from mapledger.records.backup import back_up

    _conclude(back_up(_backend(data_dir), folder))


def restore(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="A backup, or a data folder.")],
    data_dir: DataDir = None,
    new_signing_key: Annotated[
        bool,
        typer.Option("--new-signing-key", help="Go on although the key that signed the ledger is not set."),
    ] = False,
) -> None:
    """Fill empty stores from a folder, and verify them. This is also how to move to PostgreSQL or S3."""
    from mapledger.records import backup

    _conclude(backup.restore(folder, _backend(data_dir), new_signing_key=new_signing_key))


def clean(
    data_dir: DataDir = None,
    hours: Annotated[int, typer.Option(min=0, max=876_000, help="Leave what is younger than this.")] = 24,
) -> None:
    """Delete cached steps, orphaned blobs, abandoned drafts and old idempotency keys. No record is touched."""
    from mapledger.records import cleaning

    for name, count in asdict(cleaning.clean(_backend(data_dir), timedelta(hours=hours))).items():
        print(f"{name.replace('_', ' ').capitalize()} deleted: {count}")


def _backend(data_dir: Path | None) -> Backend:
    from mapledger.records.backend import Backend

    return Backend(settings_for(data_dir))


def _conclude(verification: Verification) -> None:
    for fault in verification.faults:
        print(f"{fault.code}: {fault.subject}: {fault.message}")
    if not verification.ok:
        raise Conflict("the copy was made but does not verify; run `mapledger verify` on its source")
    print(
        f"Copied and verified {verification.checked['entries']} entries and {verification.checked['blobs']} blobs"
    )
