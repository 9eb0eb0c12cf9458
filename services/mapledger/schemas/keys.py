"""API keys and their roles."""

from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime, ConfigDict

from mapledger.schemas.base import Name, Record, Request

Role = Literal["auditor", "analyst", "admin"]
"""From the least to the most allowed."""


class KeySpec(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "imaging-lab", "role": "analyst"}]})

    name: Name
    """The author of all that the key does. Give a replacement key the same name."""
    role: Role
    """An auditor reads and replays; an analyst also uploads, submits and publishes; an admin does all."""
    expires_at: AwareDatetime | None = None


class Key(Record):
    name: str
    role: Role
    expires_at: datetime | None = None
    revoked_at: datetime | None = None


class NewKey(Key):
    key: str | None
    """The secret. It is shown once: null when a request is repeated under its `Idempotency-Key`."""
