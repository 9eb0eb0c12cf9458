"""Who is asking."""

from dataclasses import dataclass

from mapledger.errors import Forbidden
from mapledger.schemas.base import Record
from mapledger.schemas.keys import Role


@dataclass(frozen=True)
class Once:
    """An `Idempotency-Key`, and a hash of the request that carried it."""

    key: str
    request: str


@dataclass(frozen=True)
class Actor:
    key: str
    """The id of the key."""
    name: str
    role: Role
    once: Once | None = None

    def must_own(self, record: Record, verb: str) -> None:
        if self.role != "admin" and self.name != record.author:
            raise Forbidden(f"only its author, {record.author}, or an admin can {verb} {record.id}")


SERVICE = Actor("", "mapledger", "admin")
"""The author of what the service does unasked."""
