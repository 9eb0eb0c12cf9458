"""What every page has: a key behind it, a content security policy, and errors that are pages too."""

import json
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import cache
from typing import Any

import pyarrow as pa
import structlog
from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.background import BackgroundTask

from mapledger.errors import Unauthenticated
from mapledger.reporting import outline, wording
from mapledger_api import auth, problems
from mapledger_api.ui import charts, forms

log = structlog.get_logger(__name__)

_POLICY = (
    "default-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'; connect-src 'self';"
    " img-src 'self'; font-src 'self'; style-src 'self'; script-src 'self'"
)
_SENTENCE_END = re.compile(r"(?<=\.) (?![^“]*”)")
"""Outside quotation marks, since a user's names may hold full stops."""


def _with_code(text: str) -> Markup:
    """For mapledger's own descriptions, which put names in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


_TEMPLATES = Environment(
    loader=PackageLoader("mapledger_api.ui"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(wording=wording, charts=charts, forms=forms)
_TEMPLATES.filters.update(
    code=_with_code,
    first_sentence=lambda text: _SENTENCE_END.split(text, maxsplit=1)[0],
    moment=outline.moment,
    score=wording.score,
    counted=wording.count,
    number="{:,}".format,
    words=lambda code: code.replace("_", " "),
    opening=lambda text: text[:1].upper() + text[1:],
)


def render(request: Request, name: str, status: int = 200, *, webgl: bool = False, **values: Any) -> Response:
    """regl compiles its drawing commands with `Function`, so a page with a `webgl` map must allow that."""
    key = getattr(request.state, "key", None)
    text = _TEMPLATES.get_template(f"{name}.html").render(values, key=key, path=request.url.path)
    headers = {
        "Content-Security-Policy": _POLICY + (" 'unsafe-eval'" if webgl else ""),
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return HTMLResponse(text, status, headers, background=BackgroundTask(_expect_maps) if key else None)


@cache
def _expect_maps() -> None:
    """Arrow imports pandas on first use. Half a second is better spent while a person reads the first page."""
    pa.array([0])


def failure(request: Request, error: Exception) -> Response:
    problem = json.loads(bytes(problems.respond(error).body))
    if problem["status"] == 500:
        log.error("page_crashed", exc_info=error)
    request_id = structlog.contextvars.get_contextvars().get("request")
    return render(request, "error", problem["status"], problem=problem, request_id=request_id)


async def nowhere(request: Request, error: Exception) -> Response:
    """An address that no route has: a page for a browser, and a problem for a program."""
    browsing = "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/v1/")
    return failure(request, error) if browsing else problems.respond(error)


class _Page(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                return await handle(request)
            except Unauthenticated as error:
                offered = "authorization" in request.headers or "ticket" in request.query_params
                status = 401 if offered or request.path_params else 200
                reason = error.message if offered or auth.COOKIE in request.cookies else None
                return render(request, "sign_in", status, reason=reason)
            except Exception as error:
                return failure(request, error)

        return answer


async def _identify(request: Request) -> None:
    request.state.key = await auth.authenticate(request)


async def recognise(request: Request) -> None:
    """For a page that anyone may see."""
    with suppress(Unauthenticated):
        await _identify(request)


def page_router(*, keyed: bool = True) -> APIRouter:
    return APIRouter(route_class=_Page, dependencies=[Depends(_identify)] if keyed else [])


def data_router() -> APIRouter:
    """For what only the pages' scripts ask for. Its errors are problems, as those of `/v1` are."""
    return APIRouter(dependencies=[Depends(_identify)])
