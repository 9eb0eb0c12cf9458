"""Signed statements of where the chain stood."""

from sqlalchemy import select

from mapledger.records.backend import Backend
from mapledger.records.ledger import stamp
from mapledger.schemas.base import canonical, now
from mapledger.schemas.ledger import GENESIS, Checkpoint
from mapledger.storage.tables import head, ledger

KEPT = "checkpoints/latest.json"


def sign(backend: Backend) -> Checkpoint:
    with backend.db.read() as connection:
        top = connection.execute(select(head)).one()
    unsigned = Checkpoint(
        position=top.position,
        hash=top.hash,
        at=stamp(now()),
        public_key=backend.signer.public_key,
        signature="",
    )
    return unsigned.model_copy(update={"signature": backend.signer.sign(unsigned.message())})


def holds(backend: Backend, checkpoint: Checkpoint) -> bool:
    """Whether the chain still passes through it."""
    with backend.db.read() as connection:
        found = connection.scalar(select(ledger.c.hash).where(ledger.c.position == checkpoint.position))
    return (found or GENESIS) == checkpoint.hash


def kept(backend: Backend) -> Checkpoint | None:
    """The one in the blob store, where someone who can write only to the database cannot reach it."""
    text = backend.blobs.read(KEPT)
    return Checkpoint.model_validate_json(text) if text else None


def keep(backend: Backend) -> None:
    """Bring the kept one up to date, unless the chain has left it: then it is the evidence, and stays."""
    former, current = kept(backend), sign(backend)
    if former is None or (former.position < current.position and holds(backend, former)):
        store(backend, current)


def store(backend: Backend, checkpoint: Checkpoint) -> None:
    with backend.blobs.draft() as draft:
        draft.write_bytes(canonical(checkpoint))
        backend.blobs.write(KEPT, draft, durable=True)
