"""Tables with one row for each uploaded row: positions, annotations, groups and scores. It needs no engine."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from mapledger.errors import NotFound
from mapledger.planning.measures import about
from mapledger.records import datasets, tasks
from mapledger.records.backend import Backend
from mapledger.reporting.preview import preview as draw_preview
from mapledger.schemas.claims import Claim
from mapledger.schemas.figures import SUPPORTED
from mapledger.schemas.inquiries import Measurement, Placement
from mapledger.schemas.jobs import Job
from mapledger.schemas.queries import TaskQuery
from mapledger.schemas.runs import Run
from mapledger.storage.arrays import (
    get_array,
    get_feature_names,
    get_ids,
    get_matrix,
    get_rows,
    get_table,
    put_table,
)
from mapledger.storage.blobs import Blobs

if TYPE_CHECKING:
    from mapledger.science.space import Labels

Columns = dict[str, Any]


def coordinates(backend: Backend, run: Run) -> pa.Table:
    """Each row's id and position and, once the job has weighed its evidence, its group."""
    ids = get_ids(backend.blobs, datasets.get(backend, run.dataset))
    groups = {name: column for name, column in _groups(backend, run).items() if name == "group"}
    return pa.table({"id": ids} | _axes(get_array(backend.blobs, run.blobs["coordinates"])) | groups)


def everything(backend: Backend, run: Run) -> pa.Table:
    """An annotation that has the name of another column gets `annotation.` before it."""
    ids, annotations = get_rows(backend.blobs, datasets.get(backend, run.dataset))
    axes = _axes(get_array(backend.blobs, run.blobs["coordinates"]))
    columns = {"id": ids} | axes | _groups(backend, run) | _stored(backend.blobs, run.blobs["points"])
    for name in annotations.column_names:
        columns[f"annotation.{name}" if name in columns else name] = annotations[name]
    return pa.table(columns)


def of_task(backend: Backend, task: Claim | Measurement | Placement) -> pa.Table:
    """A claim's groups, a measurement's scores, or the positions of placed rows."""
    dataset = task.other_dataset if isinstance(task, Placement) else task.dataset
    columns: Columns = {"id": get_ids(backend.blobs, datasets.get(backend, dataset))}
    if isinstance(task, Placement):
        columns |= _axes(get_array(backend.blobs, task.blobs["coordinates"]))
    return pa.table(
        columns | _stored(backend.blobs, task.blobs["groups" if isinstance(task, Claim) else "points"])
    )


def column(backend: Backend, run: Run, name: str) -> pa.ChunkedArray:
    """What `color_by` names: an annotation, else a group or score, else a feature."""
    dataset = datasets.get(backend, run.dataset)
    if name in dataset.annotations:
        return get_rows(backend.blobs, dataset)[1][name]
    groups = _groups(backend, run)
    derived = groups | {SUPPORTED + key: found for key, found in groups.items()} | scores(backend, run)
    if name in derived:
        return derived[name]
    features = get_feature_names(backend.blobs, dataset)
    if name not in features:
        raise NotFound(f"{run.id} has no annotation, score or feature named {name!r}")
    values = get_matrix(backend.blobs, dataset)[:, [features.index(name)]]
    return pa.chunked_array([np.ravel(values.toarray() if dataset.sparse else values)])


def scores(backend: Backend, run: Run) -> Columns:
    """The run's own, with what later measurements add: other scores, and rows that its sample left out."""
    found = _stored(backend.blobs, run.blobs["points"])
    query = TaskQuery(run=run.id, state="succeeded", order="oldest", limit=1000)
    for later in tasks.page(backend, Measurement, query).items:
        for name, added in _stored(backend.blobs, later.blobs["points"]).items():
            if name not in found:
                found[name] = added
            elif not about(name).needs_label or (run.label and later.label == run.label):
                found[name] = compute.if_else(compute.is_nan(found[name]), added, found[name])
    return found


def preview(backend: Backend, run: Run, color_by: str | None, size: int) -> bytes:
    color = column(backend, run, color_by) if color_by else None
    return draw_preview(get_array(backend.blobs, run.blobs["coordinates"]), color, size)


def put_groups(blobs: Blobs, groups: Labels, confidence: NDArray[Any]) -> str:
    codes = pa.array(groups.codes, pa.int32(), mask=groups.codes < 0)
    names = pa.DictionaryArray.from_arrays(codes, pa.array(groups.names, pa.string()))
    return put_table(blobs, pa.table({"group": names, "confidence": confidence}))


def _axes(positions: NDArray[Any]) -> Columns:
    count = positions.shape[1]
    names = "xyz"[:count] if count <= 3 else [f"dim_{axis + 1}" for axis in range(count)]
    columns: Columns = {
        name: pa.array(positions[:, axis], from_pandas=True) for axis, name in enumerate(names)
    }
    dropped = np.isnan(positions[:, 0])
    return columns | {"dropped": dropped} if dropped.any() else columns


def _groups(backend: Backend, run: Run) -> Columns:
    groups = tasks.get(backend, Job, run.job).blobs.get("groups")
    return _stored(backend.blobs, groups) if groups else {}


def _stored(blobs: Blobs, digest: str) -> Columns:
    table = get_table(blobs, digest)
    return dict(zip(table.column_names, table.columns, strict=True))
