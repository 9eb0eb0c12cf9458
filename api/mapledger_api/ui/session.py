"""Signing in and out."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from mapledger.errors import Unauthenticated
from mapledger.records import keys, signin
from mapledger.schemas import base
from mapledger.schemas.keys import Key
from mapledger_api import auth, receiving
from mapledger_api.auth import Stores
from mapledger_api.ui.pages import page_router

router = page_router(keyed=False)
calls = APIRouter()


class _Credentials(base.Request):
    key: str


@router.get("/sign-in")
async def follow_link(request: Request, backend: Stores, ticket: str = "") -> Response:
    home = RedirectResponse("/", 303)
    try:
        return _with_session(request, home, await run_in_threadpool(signin.redeem, backend, ticket))
    except Unauthenticated as spent:
        try:
            await auth.authenticate(request)
        except Unauthenticated:
            raise spent from None
        return home


@calls.post("/sign-in")
async def sign_in(request: Request, backend: Stores) -> Response:
    auth.require_own_page(request)
    request.state.body_limit = 4096
    secret = receiving.parsed(_Credentials, await request.body()).key.strip()
    key = await run_in_threadpool(keys.authenticate, backend, secret)
    return _with_session(request, Response(status_code=204), key)


@calls.post("/sign-out")
async def sign_out(request: Request) -> Response:
    auth.require_own_page(request)
    response = Response(status_code=204)
    response.delete_cookie(auth.COOKIE)
    return response


def _with_session(request: Request, response: Response, key: Key) -> Response:
    backend = request.app.state.backend
    # Behind a proxy that ends TLS, only the public address tells that browsers come by https.
    secure = request.url.scheme == "https" or (backend.settings.public_url or "").startswith("https:")
    response.set_cookie(
        auth.COOKIE,
        signin.session(backend, key),
        max_age=signin.SESSION_SECONDS,
        secure=secure,
        httponly=True,
        samesite="lax",  # Under `strict`, a link in a paper or a chat would always open signed out.
    )
    return response
