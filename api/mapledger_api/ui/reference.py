"""The OpenAPI document, as a page to read."""

import json
from collections import defaultdict
from typing import Any

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from markupsafe import Markup

from mapledger_api.ui import forms
from mapledger_api.ui.forms import Schema
from mapledger_api.ui.pages import page_router, recognise, render

router = page_router(keyed=False)


@router.get("/docs", dependencies=[Depends(recognise)])
def show_reference(request: Request) -> Response:
    """It needs no key, as the document itself needs none."""
    document = request.app.openapi()
    sections: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            call = {"method": method.upper(), "path": path}
            example = _curl(str(request.base_url).rstrip("/"), call | operation, document)
            sections[operation["tags"][0]].append(operation | call | {"example": example})
    return render(request, "reference", document=document, sections=sections, type_of=_type_of)


@router.get("/favicon.ico")
async def get_icon() -> Response:
    """A browser asks for it when it shows a record's JSON."""
    return RedirectResponse("/static/logo.svg")


def _type_of(schema: Schema) -> Markup:
    if "$ref" in schema:
        return Markup('<a href="#{0}">{0}</a>').format(_name(schema))
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return Markup(" | ").join(_type_of(branch) for branch in branches if branch != {"type": "null"})
    if "enum" in schema or "const" in schema:
        return Markup(" | ").join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if "items" in schema:
        return Markup("[{}]").format(_type_of(schema["items"]))
    if isinstance(values := schema.get("additionalProperties"), dict):
        return Markup("{{name: {}}}").format(_type_of(values))
    if parts := schema.get("properties"):
        return Markup(", ").join(Markup("{}: {}").format(name, _type_of(parts[name])) for name in parts)
    return (
        Markup("{} {}")
        .format(schema.get("format") or schema.get("type", "any"), forms.bounds(schema))
        .strip()
    )


def _curl(base: str, operation: dict[str, Any], document: dict[str, Any]) -> str:
    method = "" if operation["method"] == "GET" else f" -X {operation['method']}"
    lines = [f"curl{method} '{base}{operation['path']}'"]
    if "security" in operation:
        lines.append('-H "Authorization: Bearer $KEY"')
    content = operation.get("requestBody", {}).get("content", {})
    if "application/octet-stream" in content:
        lines.append("--data-binary @FILE")
    elif "multipart/form-data" in content:
        lines.append("-F spec='{…}' -F file=@FILE")
    elif "$ref" in (body := content.get("application/json", {}).get("schema", {})):
        model = document["components"]["schemas"][_name(body)]
        example = model.get("examples", [dict.fromkeys(model.get("required", ()), "…")])[0]
        lines.append(f"--json '{json.dumps(example, ensure_ascii=False)}'")
    return " \\\n  ".join(lines)


def _name(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]
