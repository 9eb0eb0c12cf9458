"""What every schema builds on."""

import hashlib
import json
import secrets
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

import rfc8785
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue


class Model(BaseModel):
    """Something that mapledger says. Unknown keys are ignored, so an old client reads a newer server."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )


class Request(Model):
    """Something that a user asks. An unknown key is refused, since it is most likely a typo."""

    model_config = ConfigDict(extra="forbid")


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("text cannot hold a NUL character; remove it")
    return text


Name = Annotated[str, Field(min_length=1, max_length=300), AfterValidator(_storable)]
Prose = Annotated[str, Field(max_length=4000), AfterValidator(_storable)]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$", description="A SHA-256 in hexadecimal.")]
Seed = Annotated[int, Field(ge=0, le=2**32 - 1)]
Values = dict[str, JsonValue]

Metric = Literal["euclidean", "cosine", "correlation", "manhattan", "jaccard", "hamming", "precomputed"]


class Finding(Model):
    """Something that a reader must know."""

    code: str
    """Stable, for programs."""
    message: str
    severity: Literal["note", "warning"] = "warning"
    """A warning changes how the map should be read, and is repeated among a figure's caveats."""
    details: Values = Field(default_factory=dict)
    """Counts, column names and row numbers; never a row's id or values, which live only in blobs."""


class Record(Model):
    """Something sealed in the ledger."""

    id: str
    author: str
    """The name of the key that asked for it."""
    created_at: datetime
    blobs: dict[str, Digest] = Field(default_factory=dict)
    """The files that belong to the record, by role."""


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(8)}"


def now() -> datetime:
    return datetime.now(UTC)


def canonical(value: Any) -> bytes:
    """RFC 8785 JSON: equal values give equal bytes."""
    plain = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    try:
        return rfc8785.dumps(plain)
    except rfc8785.IntegerDomainError:
        # The standard writes 1e20 without a point, so Python reads it back as an integer past 2^53.
        return rfc8785.dumps(json.loads(json.dumps(plain), parse_int=float))


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()
