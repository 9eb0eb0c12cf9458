"""The hash chain, its signed checkpoints, and the result of checking them."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, Field, computed_field

from mapledger.schemas.base import Digest, Model, Name, Prose, Record, Request, canonical

GENESIS = "0" * 64

_FLAT_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode
"""For ASCII names with texts and whole numbers this is RFC 8785, in a third of the time."""


class Entry(Model):
    """`hash` is the SHA-256 of the RFC 8785 form of the other fields."""

    position: int
    """From 1, without gaps."""
    parent: Digest
    """The hash of the entry before."""
    action: str
    """What happened, such as `run.recorded`."""
    subject: str
    """The id of what it happened to."""
    actor: str
    at: str
    """RFC 3339, in UTC."""
    digest: Digest
    """The SHA-256 of the sealed record."""
    hash: Digest

    def computed_hash(self) -> str:
        return entry_hash(dict(self))


def entry_hash(fields: Mapping[str, Any]) -> str:
    text = _FLAT_JSON({name: value for name, value in fields.items() if name != "hash"})
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


class Sealed(Model):
    """An entry, with the very text that it hashes."""

    entry: Entry
    body: str


class Checkpoint(Model):
    """The head of the chain at one moment. Kept elsewhere, it exposes a chain that was rewritten or cut."""

    position: int = Field(ge=0, lt=2**53)
    hash: Digest
    at: Name
    public_key: str = Field(pattern="^[0-9a-f]{64}$")
    """Ed25519, in hexadecimal."""
    signature: str
    """Of the RFC 8785 form of `position`, `hash` and `at`."""

    def message(self) -> bytes:
        return canonical({"position": self.position, "hash": self.hash, "at": self.at})


class Fault(Model):
    code: str
    subject: str
    message: str


class Verification(Model):
    checked: dict[str, int]
    """How many of each thing."""
    faults: list[Fault] = Field(default_factory=list)
    signer: str | None = None
    """The fingerprint of the key that signed it."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.faults


class VerificationSpec(Request):
    checkpoints: list[Checkpoint] = Field(default_factory=list, max_length=1000)
    """Checkpoints that you kept. The chain must still pass through each."""


class ErasureSpec(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"reason": "Consent was withdrawn."}]})

    reason: Prose = Field(min_length=1)
    """It stays in the ledger for good, so name no person in it."""


class Erasure(Record):
    """The tombstone of a dataset."""

    dataset: str
    reason: str
