"""Every error leaves as an RFC 9457 problem."""

import json
import re
import reprlib
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from mapledger.errors import Invalid, MapledgerError
from mapledger.schemas.problems import FieldError, Problem

MEDIA_TYPE = "application/problem+json"

_MOST_ERRORS = 10


def install(app: FastAPI) -> None:
    for kind in (MapledgerError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _handle)


def respond(error: Exception) -> Response:
    match error:
        case MapledgerError():
            return _problem(error.status, error.code, error.message, field=error.field, details=error.details)
        case RequestValidationError():
            errors = _field_errors(error.errors())
            detail = "; ".join(f"{item.field}: {item.message}" for item in errors)
            return _problem(422, Invalid.default_code, detail, field=errors[0].field, errors=errors)
        case HTTPException():
            response = _problem(error.status_code, _CODES.get(error.status_code, "bad_request"), error.detail)
            response.headers.update(error.headers or {})
            return response
        case ClientDisconnect():
            return _problem(
                400, "upload_cut_off", "the connection closed before the body ended; send it again"
            )
    return _problem(
        500, "internal_error", "mapledger met a fault of its own; its log has it under X-Request-Id"
    )


_CODES = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}


async def _handle(request: Request, error: Exception) -> Response:
    return respond(error)


def _problem(status: int, code: str, detail: str, **more: Any) -> Response:
    problem = Problem(
        type=f"urn:mapledger:problem:{code}",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail,
        code=code,
        **more,
    )
    headers = {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if status in (429, 503):
        headers["Retry-After"] = str(problem.details.get("retry_after", 1))
    # `json` escapes half a surrogate pair, which a message may quote and Pydantic would refuse to write.
    return Response(json.dumps(problem.model_dump()), status, headers, MEDIA_TYPE)


def _field_errors(errors: Any) -> list[FieldError]:
    """A value that fits no branch of a union fails once for each. One complaint about it is enough."""
    found: dict[str, str] = {}
    for error in sorted(errors, key=lambda error: error["type"].endswith("_type")):
        if error["type"] == "json_invalid":
            return [FieldError(field="body", message=f"it is not JSON: {error['ctx']['error']}")]
        field = _field(error["loc"][1:])
        if not (error["type"].endswith("_type") and any(name.startswith(field) for name in found)):
            found.setdefault(field or error["loc"][0], _message(error))
    return [FieldError(field=field, message=message) for field, message in list(found.items())[:_MOST_ERRORS]]


_BRANCH = re.compile(r"[\[-]|^(int|float|str|bool|none)$")
_TAG = re.compile(r"^((?:embeddings|preprocess)\[\d+\])\.\w+")


def _field(location: tuple[str | int, ...]) -> str:
    """The path in the request, without Pydantic's names for a union's branches (`list[int]`, `tsne`)."""
    path = [part for part in location if not _BRANCH.search(str(part))]
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return _TAG.sub(r"\1", field.lstrip("."))


def _message(error: dict[str, Any]) -> str:
    given = error.get("input")
    if error["type"] == "extra_forbidden":
        return "nothing has this name here; check its spelling against /docs"
    if isinstance(given, bytes):
        return "send JSON, with the header `Content-Type: application/json`"
    message = str(error["msg"]).removeprefix("Value error, ")
    message = message[:1].lower() + message[1:]
    return f"{message}, not {reprlib.repr(given)}" if isinstance(given, str | int | float) else message
