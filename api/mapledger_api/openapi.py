"""What FastAPI cannot infer for the OpenAPI document: that errors are problems, and that GETs have ETags."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from mapledger.schemas.jobs import ImportSpec
from mapledger.schemas.problems import Problem
from mapledger_api.problems import MEDIA_TYPE

DESCRIPTION = """\
Seeded t-SNE and UMAP with fidelity metrics, tested cluster claims and an auditable record.

Upload a dataset, submit a job, publish one of its runs as a figure. Every `/v1` call takes
`Authorization: Bearer KEY`. Work that takes time answers 202 with its `Location`; add `Prefer: wait=N` to
wait for it. POSTs honour `Idempotency-Key`, and GETs `If-None-Match`. Errors are RFC 9457 problems.
"""

_PROBLEM = {"content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
_ERRORS = {
    "4XX": {"description": "Refused. `detail` gives the cause and the way out."} | _PROBLEM,
    "503": {"description": "A store is away. Try again after `Retry-After` seconds."} | _PROBLEM,
}
_TEXT = {"schema": {"type": "string"}}
_IF_NONE_MATCH = {
    "name": "If-None-Match",
    "in": "header",
    "description": "The `ETag` of an answer in hand.",
} | _TEXT
_STREAMED = ("/events", "/bundle.zip")


def document(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema:
        return app.openapi_schema
    spec = get_openapi(title=app.title, version=app.version, description=DESCRIPTION, routes=app.routes)
    schemas = spec["components"]["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        del schemas[unused]
    for model in (Problem, ImportSpec):
        schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
        for name, part in (schema.pop("$defs") | {model.__name__: schema}).items():
            schemas.setdefault(name, part)
    for path, operations in spec["paths"].items():
        if "get" in operations and path.startswith("/v1/") and not path.endswith(_STREAMED):
            _add_etag(operations["get"])
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] = _ERRORS | operation["responses"]
    app.openapi_schema = spec
    return spec


def _add_etag(operation: dict[str, Any]) -> None:
    operation.setdefault("parameters", []).append(_IF_NONE_MATCH)
    operation["responses"]["200"]["headers"] = {"ETag": _TEXT}
    operation["responses"]["304"] = {"description": "The answer has not changed."}
