"""Sending data, with its annotations and the options for reading it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mapledger.client import packing, shorthand, wire
from mapledger.client.connection import Connection
from mapledger.errors import Invalid
from mapledger.schemas.datasets import ReadOptions

UPLOAD_NAMES = {*ReadOptions.model_fields, "annotations_file", "tags"} - {"annotations_filename"}
_LISTS = {"annotations", "features", "ignore", "missing", "trained_on", "tag"}


def upload(
    connection: Connection, data: Any, labels: Any, options: Mapping[str, Any], unembedded: Sequence[str] = ()
) -> bytes:
    """The dataset's JSON. `unembedded` names more columns to keep as annotations."""
    shorthand.refuse_unknown(options, UPLOAD_NAMES)
    query = {"tag" if name == "tags" else name: value for name, value in options.items() if value is not None}
    if isinstance(labels, str):
        labels, unembedded = None, [*unembedded, labels]
    second = _second(query, labels)
    if unembedded:
        query["annotations"] = [*wire.listed(query.get("annotations", [])), *unembedded]
    with TemporaryDirectory(prefix="mapledger-") as folder:
        files = {"file": packing.pack(data, Path(folder), "data", query.get("matrix"))}
        if second is not None:
            second, in_order = packing.aligned(second, data)
            files["annotations"] = packing.pack(second, Path(folder), "annotations")
            query = {"match": "order"} | query if in_order else query
        query = {"filename": files["file"].name} | wire.given(query)
        for name in _LISTS & query.keys():
            query[name] = ",".join(
                '"' + str(item).replace('"', '""') + '"' for item in wire.listed(query[name])
            )
        return connection.send("/v1/datasets", files, query, form=len(files) > 1)


def label_name(labels: Any) -> str:
    """The annotation that `labels` becomes."""
    name = labels if isinstance(labels, str) else getattr(labels, "name", None)
    return "label" if name is None else str(name)


def _second(query: dict[str, Any], labels: Any) -> Any:
    """Takes from `query` whatever gives annotations' values, and leaves the names of columns."""
    sources = [query.pop("annotations_file")] if "annotations_file" in query else []
    annotations = query.get("annotations")
    if isinstance(annotations, Mapping | os.PathLike) or packing.is_pandas(annotations):
        sources.append(query.pop("annotations"))
    if labels is not None:
        sources.append({label_name(labels): labels})
    if len(sources) < 2:
        return sources[0] if sources else None
    if not all(isinstance(source, Mapping) or hasattr(source, "columns") for source in sources):
        raise Invalid("annotations can come from one file only; put them all in it", field="annotations")
    return {name: source[name] for source in sources for name in source}
