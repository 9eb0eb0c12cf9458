"""Who may call what. A request is authenticated before its body is read, and authorised by its route."""

import hashlib
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Header, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from mapledger.errors import Forbidden, Invalid, Throttled, Unauthenticated
from mapledger.records import keys, signin
from mapledger.records.actors import Actor, Once
from mapledger.records.backend import Backend
from mapledger.schemas.keys import Key, Role

COOKIE = "mapledger_session"

_bearer = HTTPBearer(auto_error=False, description="An API key.")


class RateLimit:
    """A token bucket for each key, which holds a minute's requests."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self._full_at: dict[str, float] = {}

    def spend(self, key: Key) -> None:
        now = time.monotonic()
        full_at = max(self._full_at.get(key.id, now), now) + 60 / self.per_minute
        if key.role != "admin" and full_at - now > 60 + 1e-6:
            wait = math.ceil(full_at - now - 60)
            message = f"this key may make {self.per_minute} requests a minute; try again in {wait} s"
            raise Throttled(message, "rate_limited", details={"retry_after": wait})
        self._full_at[key.id] = full_at


async def authenticate(request: Request) -> Key:
    """By the bearer key or, without one, by a browser's session."""
    backend = request.app.state.backend
    if credentials := await _bearer(request):
        key = await run_in_threadpool(keys.authenticate, backend, credentials.credentials)
    elif token := request.cookies.get(COOKIE):
        if request.method not in ("GET", "HEAD"):
            require_own_page(request)
        key = await run_in_threadpool(signin.key_of, backend, token)
    else:
        raise Unauthenticated("send your key in the header `Authorization: Bearer KEY`")
    request.app.state.rate_limit.spend(key)
    return key


def require_own_page(request: Request) -> None:
    """SameSite is not enough: another port or subdomain is the same site, and its pages get the cookie too.

    No page can forge either header. Browsers leave out the first on plain HTTP, except to loopback.
    """
    if site := request.headers.get("sec-fetch-site"):
        own = site == "same-origin"
    else:
        addresses = (str(request.base_url), request.app.state.backend.settings.public_url)
        hosts = [urlsplit(address).netloc for address in addresses if address]
        own = request.headers.get("origin", "").partition("://")[2] in hosts
    if not own:
        raise Forbidden(
            "this did not come from mapledger's own pages; from elsewhere, send `Authorization: Bearer KEY`",
            "cross_site",
        )


def _with_role(needed: Role) -> Callable[..., Awaitable[Actor]]:
    async def actor(request: Request, _: Annotated[object, Depends(_bearer)]) -> Actor:
        return keys.authorize(request.state.key, needed)

    return actor


def _acting_as(needed: Role) -> Callable[..., Awaitable[Actor]]:
    async def actor(
        request: Request,
        actor: Annotated[Actor, Depends(_with_role(needed))],
        idempotency_key: Annotated[
            str | None, Header(description="Makes a retry safe: the same request gets the same resource.")
        ] = None,
    ) -> Actor:
        if not idempotency_key:
            return actor
        if len(idempotency_key) > 255:
            raise Invalid(
                "an Idempotency-Key has at most 255 characters; use a UUID", field="Idempotency-Key"
            )
        # An upload has not been read yet; `with_files` adds it.
        body = await request.body() if request.scope["route"].body_field else b""
        asked = hashlib.sha256(f"{request.url.path}?{request.url.query} ".encode() + body).hexdigest()
        return replace(actor, once=Once(idempotency_key, asked))

    return actor


def with_files(actor: Actor, *contents: str) -> Actor:
    """Let what was uploaded count towards whether a request is a repeat."""
    if actor.once is None:
        return actor
    asked = hashlib.sha256(" ".join([actor.once.request, *contents]).encode()).hexdigest()
    return replace(actor, once=Once(actor.once.key, asked))


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


Stores = Annotated[Backend, Depends(_backend)]

ANY_KEY = Depends(_with_role("auditor"))
ADMIN_KEY = Depends(_with_role("admin"))

Auditor = Annotated[Actor, Depends(_acting_as("auditor"))]
Analyst = Annotated[Actor, Depends(_acting_as("analyst"))]
Admin = Annotated[Actor, Depends(_acting_as("admin"))]
