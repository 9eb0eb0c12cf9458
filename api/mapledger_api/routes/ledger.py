"""Reading and checking the ledger."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from mapledger.records import checkpoints, search, verify
from mapledger.schemas.ledger import Checkpoint, Entry, Sealed, Verification, VerificationSpec
from mapledger.schemas.queries import LedgerQuery, Page
from mapledger_api.auth import Stores

router = APIRouter(tags=["ledger"])


@router.get("/ledger")
def list_entries(query: Annotated[LedgerQuery, Query()], backend: Stores) -> Page[Entry]:
    """Oldest first, unless `order` says otherwise. `author` is the entry's actor."""
    return search.entries(backend, query)


@router.get("/ledger/checkpoint")
def get_checkpoint(backend: Stores) -> Checkpoint:
    """The head of the chain, signed. Keep it elsewhere: it exposes a chain that is later cut or rewritten."""
    return checkpoints.sign(backend)


@router.get("/ledger/entries/{position}")
def get_entry(position: Annotated[int, Path(ge=1, lt=2**53)], backend: Stores) -> Sealed:
    """An entry, with the very text that it hashes."""
    return search.entry(backend, position)


@router.post("/ledger/verification")
def verify_ledger(backend: Stores, spec: VerificationSpec | None = None) -> Verification:
    """Have the server check its chain, records and blobs. It takes as long as reading them all."""
    return verify.verify(backend, spec.checkpoints if spec else [])
