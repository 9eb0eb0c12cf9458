"""What the scripts that draw a map ask for: its points in few bytes, and the names of its rows."""

import json
import math
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from fastapi import Query, Response
from numpy.typing import NDArray
from pyarrow import compute

from mapledger.errors import Invalid, NotFound
from mapledger.pipeline import points
from mapledger.records import datasets, runs
from mapledger.records.backend import Backend
from mapledger.reporting import palette
from mapledger.reporting.alignment import align
from mapledger.reporting.coloring import color_rows
from mapledger.reporting.dots import Window
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.figures import GROUP_COLUMNS, evidence_column
from mapledger.schemas.jobs import Job
from mapledger.schemas.runs import Run
from mapledger.storage.arrays import get_array, get_feature_names, get_ids
from mapledger_api.auth import Stores
from mapledger_api.ui.pages import data_router

data = data_router()

_LISTED_FEATURES = 100
_MATCHES = 6


def colorings(backend: Backend, job: Job, dataset: Dataset, run: Run | None = None) -> dict[str, list[str]]:
    """What maps can be coloured by, under headings. A wide matrix's other features are found by search."""
    if dataset.erased:
        return {}
    offered = {
        "Annotations": dataset.annotations,
        "Supported groups": [evidence_column(name, dataset.annotations) for name in GROUP_COLUMNS]
        if "groups" in job.blobs
        else [],
        "Fidelity, row by row": list(points.scores(backend, run)) if run else [],
        "Features": get_feature_names(backend.blobs, dataset)[:_LISTED_FEATURES],
    }
    # A name stands for the first thing that has it, as in `points.column`.
    taken: set[str] = set()
    for heading, names in offered.items():
        offered[heading] = [name for name in names if name not in taken]
        taken.update(names)
    return offered


def first_coloring(job: Job, dataset: Dataset) -> str:
    """The job's label, else the groups that it found, else any annotation."""
    grouped = job.evidence is not None and job.evidence.verdict == "separated"
    return job.spec.label or (
        evidence_column("group", dataset.annotations) if grouped else next(iter(dataset.annotations), "")
    )


@data.get("/runs/{id}/map")
def get_map(
    id: str,
    backend: Stores,
    color_by: str = "",
    like: str = "",
    most: Annotated[int | None, Query(ge=1)] = None,
    rows: Annotated[str, Query(pattern=r"^(\d{1,10}(,\d{1,10})*)?$")] = "",
) -> Response:
    """The points in drawing order, within ±1: all, the `most`, or these `rows`.

    With `like`, they are turned to fit that run and take its colours, so that one key serves both.

    Little-endian: a uint32 length, that many bytes of JSON, then for all points float32 x, float32 y,
    uint32 row and uint8 colour.
    """
    run = runs.usable(backend, id)
    reference, positions = run, _positions(backend, run)
    if like:
        reference = runs.usable(backend, like)
        if reference.dataset != run.dataset:
            raise Invalid(f"{like} is a map of other rows, so {id} cannot be turned to fit it", field="like")
        positions = align(_positions(backend, reference), positions)
    coloring = color_rows(points.column(backend, reference, color_by) if color_by else None, positions)
    order = coloring.order
    window = Window.around(positions[order])
    if rows:
        order = order[np.isin(order, np.array(rows.split(","), dtype=np.int64))]
    if most:
        order = order[:: max(1, math.ceil(len(order) / most))]
    scaled = 2 * (positions[order] - (window.left, window.bottom)) / window.side - 1
    header = json.dumps(
        {
            "count": len(order),
            "rows": len(positions),
            "colors": [palette.hex_code(color) for color in coloring.colors],
            "classes": [asdict(swatch) for swatch in coloring.classes],
            "rest": [asdict(swatch) for swatch in coloring.rest],
            "scale": coloring.scale and asdict(coloring.scale),
        }
    ).encode()
    header += b" " * (-len(header) % 4)  # A typed array must begin at a multiple of its item's size.
    arrays = (scaled.T.astype("<f4"), order.astype("<u4"), coloring.codes[order].astype("u1"))
    body = b"".join([len(header).to_bytes(4, "little"), header, *(array.tobytes() for array in arrays)])
    return Response(body, media_type="application/octet-stream")


@data.get("/runs/{id}/name")
def get_row_name(id: str, row: int, backend: Stores) -> str:
    ids = get_ids(backend.blobs, datasets.get(backend, runs.usable(backend, id).dataset))
    if not 0 <= row < len(ids):
        raise NotFound(f"there is no row {row}; rows are numbered 0 to {len(ids) - 1}", field="row")
    return str(ids[row].as_py())


@data.get("/runs/{id}/matches")
def find_names(id: str, text: str, backend: Stores) -> dict[str, Any]:
    """Rows and features whose names hold the text. The shortest come first, and so any that is the text."""
    dataset = datasets.get(backend, runs.usable(backend, id).dataset)
    ids = get_ids(backend.blobs, dataset)
    found = np.flatnonzero(compute.match_substring(ids, text, ignore_case=True).to_numpy())
    shortest = np.argsort(compute.utf8_length(ids).to_numpy()[found], kind="stable")[:_MATCHES]
    features = [name for name in get_feature_names(backend.blobs, dataset) if text.lower() in name.lower()]
    return {
        "rows": [{"row": row, "id": ids[row].as_py()} for row in found[shortest].tolist()],
        "features": sorted(features, key=len)[:_MATCHES],
    }


def _positions(backend: Backend, run: Run) -> NDArray[np.float64]:
    return get_array(backend.blobs, run.blobs["coordinates"])[:, :2].astype(np.float64)
