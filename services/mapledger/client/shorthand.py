"""Short ways to write a job: `method="umap", n_neighbors=[5, 50], seed=1, preprocess=["log1p", "pca:20"]`."""

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, get_args

from mapledger.client.wire import given, listed
from mapledger.errors import Invalid
from mapledger.schemas.base import Request
from mapledger.schemas.embeddings import PcaSpec, TsneSpec, UmapSpec
from mapledger.schemas.jobs import JobSpec
from mapledger.schemas.preprocess import ColumnStep, PresetName, RowStep

METHODS: dict[str, type[Request]] = {"tsne": TsneSpec, "umap": UmapSpec, "pca": PcaSpec}
PARAMETERS = {name for spec in METHODS.values() for name in spec.model_fields} - {"method"}
JOB_NAMES = {*JobSpec.model_fields, *PARAMETERS, "method", "seed"} - {"dataset"}
STEPS = {step.model_fields["op"].default: step for step in (*get_args(RowStep), *get_args(ColumnStep))}
PRESETS = get_args(PresetName)


def job_spec(options: Mapping[str, Any]) -> dict[str, Any]:
    """The body of `POST /v1/jobs`, less its dataset. Values are left for the server to check."""
    refuse_unknown(options, JOB_NAMES)
    spec = given(options)
    parameters = {name: spec.pop(name) for name in list(spec) if name in PARAMETERS}
    if "method" in spec or parameters:
        _refuse_both("embeddings", "a method or its parameters", spec)
        spec["embeddings"] = _embeddings(listed(spec.pop("method", [])), parameters)
    if "seed" in spec:
        _refuse_both("seeds", "seed", spec)
        spec["seeds"] = spec.pop("seed")
    for name in spec.keys() & {"embeddings", "seeds", "outcomes", "tags"}:
        spec[name] = listed(spec[name])
    if "preprocess" in spec:
        spec["preprocess"] = [_step(step) for step in listed(spec["preprocess"]) if step != "none"]
    if "measures" in spec:
        spec["measures"] = measures(spec["measures"])
    return spec


def measures(wanted: Any) -> list[Any]:
    """`knn@30` is `knn` at k = 30."""

    def spelled(text: str) -> dict[str, Any]:
        name, _, k = text.partition("@")
        return {"name": name, "k": scalar(k)} if k else {"name": name}

    return [spelled(item) if isinstance(item, str) else item for item in listed(wanted)]


def split(text: str, separator: str) -> list[str]:
    """At each separator that is not in quotes or brackets."""
    return re.findall(rf'(?:"[^"]*"|\[[^\]]*\]|[^{separator}])+', text)


def scalar(text: str) -> Any:
    """A number, a truth value or other JSON; anything else is text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def written(step: Mapping[str, Any]) -> str:
    """A step's short form, without its defaults."""
    if step["op"] == "preset":
        return str(step["name"])
    fields = STEPS[step["op"]].model_fields
    chosen = [f"{name}={json.dumps(value)}" for name, value in step.items() if value != fields[name].default]
    return ":".join([step["op"], *chosen])


def refuse_unknown(names: Iterable[str], known: Iterable[str]) -> None:
    for name in sorted(set(names) - set(known)):
        near = _OTHERS_NAMES.get(name) or next(iter(difflib.get_close_matches(name, known, 1)), None)
        hint = f"did you mean {near!r}?" if near else f"use {', '.join(sorted(known))}"
        raise Invalid(f"nothing is called {name!r} here; {hint}", field=name)


_OTHERS_NAMES = {"random_state": "seed", "max_iter": "n_iter"}


def _refuse_both(name: str, other: str, spec: Mapping[str, Any]) -> None:
    if name in spec:
        raise Invalid(f"give either {name} or {other}, not both", field=name)


def _embeddings(methods: list[Any], parameters: dict[str, Any]) -> list[dict[str, Any]]:
    """Each parameter goes to the methods that have it. With no method, the parameters tell which."""
    methods = [str(method).lower().replace("-", "") for method in methods]
    if unknown := set(methods) - set(METHODS):
        raise Invalid(f"there is no method {min(unknown)!r}; use {', '.join(METHODS)}", field="method")
    owners = {
        name: [method for method, spec in METHODS.items() if name in spec.model_fields] for name in parameters
    }
    methods = methods or list(dict.fromkeys(own[0] for own in owners.values() if len(own) == 1)) or ["tsne"]
    for name, own in owners.items():
        if not set(own) & set(methods):
            raise Invalid(
                f"{name} is a parameter of {' and '.join(own)}; add that method, or leave it out", field=name
            )
    return [
        {"method": method} | {name: value for name, value in parameters.items() if method in owners[name]}
        for method in methods
    ]


def _step(step: Any) -> Any:
    """`pca:20` sets a step's first parameter, and `subsample:n=500:seed=1` sets them by name."""
    if not isinstance(step, str):
        return step
    if step in PRESETS:
        return {"op": "preset", "name": step}
    op, *arguments = split(step, ":") or [""]
    if op not in STEPS:
        raise Invalid(
            f"there is no step {op!r}; use none, {', '.join([*PRESETS, *STEPS])}", field="preprocess"
        )
    names = [name for name in STEPS[op].model_fields if name != "op"]
    if len(arguments) > len(names):
        raise Invalid(
            f"{op} takes {', '.join(names) or 'no parameter'}; correct {step!r}", field="preprocess"
        )
    pairs = [
        text.split("=", 1) if re.match(r"\w+=", text) else [name, text]
        for name, text in zip(names, arguments, strict=False)
    ]
    return {"op": op} | {name: scalar(text) for name, text in pairs}
