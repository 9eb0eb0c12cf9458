"""Form fields from the schemas' own declarations, so that a new parameter needs no work here."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

Schema = dict[str, Any]

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


@dataclass(frozen=True)
class Field:
    name: str
    description: str
    default: Any
    required: bool
    textual: bool
    """Whether what is typed is always text, even where it looks like a number."""
    shape: Literal["one", "list", "sweep"]
    """A sweep takes one value or a list."""
    choices: list[Any]
    """Empty unless it takes only these."""
    bounds: str

    @property
    def hint(self) -> str:
        return "" if self.default in (None, []) else json.dumps(self.default).strip('"')


@cache
def fields(model: type[BaseModel]) -> dict[str, Field]:
    """Those that hold plain values or lists of them. A constant, such as `method`, is no field."""
    schema = model.model_json_schema()
    found = {}
    for name, declared in schema["properties"].items():
        leaves = list(_leaves(declared))
        if "const" in declared or not all("type" in leaf for leaf, _ in leaves):
            continue
        listed = {in_list for _, in_list in leaves}
        options = [[True, False] if leaf["type"] == "boolean" else leaf.get("enum") for leaf, _ in leaves]
        found[name] = Field(
            name=name,
            description=declared.get("description", ""),
            default=declared.get("default"),
            required=name in schema.get("required", ()),
            textual=all(leaf["type"] == "string" for leaf, _ in leaves),
            shape="sweep" if len(listed) == 2 else "list" if True in listed else "one",
            choices=(options[0] or []) if all(options) else [],
            bounds=bounds(leaves[0][0]),
        )
    return found


def bounds(schema: Schema) -> str:
    return ", ".join(f"{sign} {schema[name]:.12g}" for name, sign in _BOUNDS.items() if name in schema)


def _leaves(schema: Schema, in_list: bool = False) -> Iterator[tuple[Schema, bool]]:
    if "anyOf" in schema:
        for branch in schema["anyOf"]:
            yield from _leaves(branch, in_list)
    elif "items" in schema:
        yield from _leaves(schema["items"], in_list=True)
    elif schema.get("type") != "null":
        yield schema, in_list
