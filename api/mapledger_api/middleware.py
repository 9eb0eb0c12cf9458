"""What is done for every request: an id, a log line, authentication, a cap on its body, and ETags."""

import hashlib
import time
from typing import Any

import structlog
from fastapi import Request
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mapledger.errors import MapledgerError
from mapledger.schemas.base import new_id
from mapledger_api import auth, problems

log = structlog.get_logger(__name__)

BODY_BYTES = 64 * 2**20
"""The cap on a body, unless its route sets `request.state.body_limit`. It holds a claim's million labels."""


class _Middleware:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.handle if scope["type"] == "http" else self.app)(scope, receive, send)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        raise NotImplementedError


class Observed(_Middleware):
    """Logs and counts each request. The query is left out, since it may hold a sign-in token or row names."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request_id, began = new_id("req"), time.monotonic()
        seen: dict[str, Any] = {}

        async def labelled(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update({"X-Request-Id": request_id, "X-Content-Type-Options": "nosniff"})
                seen["status"] = message["status"]
                if "location" in headers:
                    seen["location"] = headers["location"]
            await send(message)

        with structlog.contextvars.bound_contextvars(request=request_id):
            try:
                await self.app(scope, receive, labelled)
            except Exception as error:
                if not isinstance(error, MapledgerError):
                    log.exception("request_crashed")
                if not seen:
                    await problems.respond(error)(scope, receive, labelled)
            seconds = time.monotonic() - began
            scope["app"].state.metrics.request(scope, seen.get("status", 499), seconds)
            key = getattr(scope["state"].get("key"), "id", None)
            log.info(
                "request",
                method=scope["method"],
                path=scope["path"],
                key=key,
                seconds=round(seconds, 4),
                **seen,
            )


class Guarded(_Middleware):
    """FastAPI reads a body before it asks a route's dependencies, so keys and sizes are checked here."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, received = Request(scope), 0
        request.state.body_limit = BODY_BYTES
        if scope["path"].removeprefix(scope.get("root_path", "")).startswith("/v1/"):
            request.state.key = await auth.authenticate(request)

        def check(size: int) -> None:
            if size > (limit := request.state.body_limit):
                raise HTTPException(413, f"the body is larger than the limit of {limit:,} bytes; send less")

        async def capped() -> Message:
            nonlocal received
            check(int(request.headers.get("content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        await self.app(scope, capped, send)


class Conditional(_Middleware):
    """Gives an ETag to each GET whose answer comes in one piece, and a 304 to a caller who has it."""

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "GET":
            await self.app(scope, receive, send)
            return
        held = {
            tag.strip().removeprefix("W/") for tag in Headers(scope=scope).get("if-none-match", "").split(",")
        }
        start: Message | None = None
        unchanged = False

        async def tagged(message: Message) -> None:
            nonlocal start, unchanged
            if message["type"] == "http.response.start" and message["status"] == 200:
                start = message
                return
            if start:
                headers = MutableHeaders(scope=start)
                if not message.get("more_body"):
                    headers.setdefault("ETag", f'"{hashlib.sha256(message["body"]).hexdigest()}"')
                headers.setdefault(
                    "Cache-Control", "private, no-cache"
                )  # A figure may be retracted or erased.
                if unchanged := headers.get("etag") in held:
                    del headers["content-length"]
                    start["status"] = 304
                await send(start)
                start = None
            if not (unchanged and message.get("more_body")):
                await send({**message, "body": b""} if unchanged else message)

        await self.app(scope, receive, tagged)
