"""Signing a browser in: sessions, which stand for a key, and links that start one."""

import hashlib
import hmac
import secrets
import time
from pathlib import Path

from mapledger.errors import Unauthenticated
from mapledger.records import keys
from mapledger.records.backend import Backend
from mapledger.schemas.keys import Key

SESSION_SECONDS = 24 * 3600
LINK_SECONDS = 10 * 60


def session(backend: Backend, key: Key, seconds: int = SESSION_SECONDS) -> str:
    """It names the key and holds no secret. Every process that has the service's signing key accepts it."""
    claim = f"{key.id}.{int(time.time()) + seconds}"
    return f"{claim}.{_seal(backend, claim)}"


def key_of(backend: Backend, token: str) -> Key:
    claim, _, seal = token.rpartition(".")
    if not hmac.compare_digest(seal.encode(), _seal(backend, claim).encode()):
        raise Unauthenticated("this session is not from this service; sign in again", "session_invalid")
    key_id, _, ends = claim.partition(".")
    if int(ends) <= time.time():
        raise Unauthenticated("this session has ended; sign in again", "session_ended")
    return keys.current(backend, key_id)


def link(backend: Backend, url: str, seconds: int = LINK_SECONDS) -> str:
    """An address that signs one browser in as the admin, once. `url` is where the service listens."""
    admin = keys.authenticate(backend, backend.settings.admin_secret())
    ticket = secrets.token_urlsafe(24)
    path = _stub(backend, ticket)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    for earlier in path.parent.iterdir():
        earlier.unlink(missing_ok=True)
    path.write_text(session(backend, admin, seconds))
    return f"{(backend.settings.public_url or url).rstrip('/')}/sign-in?ticket={ticket}"


def redeem(backend: Backend, ticket: str) -> Key:
    path = _stub(backend, ticket)
    try:
        token = path.read_text()
        path.unlink()  # Of two requests that race, only one gets past this.
        return key_of(backend, token)
    except (FileNotFoundError, Unauthenticated) as error:
        raise Unauthenticated(
            "this link was used, replaced or left too long; sign in with a key", "link_spent"
        ) from error


def _stub(backend: Backend, ticket: str) -> Path:
    return backend.settings.data_dir / "tickets" / hashlib.sha256(ticket.encode()).hexdigest()


def _seal(backend: Backend, claim: str) -> str:
    secret = bytes.fromhex(backend.settings.signing_secret())
    return hmac.new(secret, f"session {claim}".encode(), "sha256").hexdigest()
