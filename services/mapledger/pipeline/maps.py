"""Making one map of a prepared dataset, and measuring it. Jobs and replays both come through here."""

import hashlib
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mapledger.errors import Invalid
from mapledger.pipeline.cache import pack, unpack
from mapledger.pipeline.spaces import Subject
from mapledger.planning.embeddings import resolve, supervised_by
from mapledger.schemas.base import Finding, Model, Values, digest
from mapledger.schemas.embeddings import Diagnostics, Engine, Setting
from mapledger.schemas.measures import NeighborSearch
from mapledger.science.methods import Layout, embed, pca
from mapledger.science.space import Arrays, Floats, Prepared, Progress
from mapledger.storage.arrays import put_table
from mapledger.storage.blobs import Blobs


class _Notes(Model):
    """The part of a `Layout` that is not arrays."""

    parameters: Values
    diagnostics: Diagnostics
    findings: list[Finding]
    engine: Engine
    neighbors: NeighborSearch | None


def lay_out(subject: Subject, setting: Setting, start: Floats | None, progress: Progress) -> Layout:
    """An identical recipe is computed once. `start` is an earlier map, in upload order."""
    prepared, space = subject.prepared, subject.prepared.space
    start = None if start is None else on_space(prepared, start, "the starting map")
    labels = subject.labels(supervised_by(setting))

    def compute() -> Arrays:
        layout = embed(space, setting, start=start, labels=labels, progress=progress)
        notes = _Notes(**{name: getattr(layout, name) for name in _Notes.model_fields})
        return pack(notes) | {"coordinates": layout.coordinates}

    inputs = (start, labels.codes if labels else None)
    hashes = [None if array is None else hashlib.sha256(array.tobytes()).hexdigest() for array in inputs]
    parameters = resolve(setting, space.n, space.values.shape[1], space.metric)
    arrays = space.shared(f"layout {digest([setting.method, setting.seed, parameters, hashes])}", compute)
    layout = Layout(coordinates=arrays["coordinates"], **dict(unpack(_Notes, arrays)))
    if setting.method != "pca":
        return layout
    return replace(
        layout, diagnostics=pca.diagnose(prepared, subject.feature_names, layout.coordinates.shape[1])
    )


def on_space(prepared: Prepared, coordinates: Floats, name: str = "the map") -> Floats:
    """From a position for each uploaded row to one for each row of the space."""
    positions = coordinates[prepared.first_rows]
    absent = np.flatnonzero(~np.isfinite(positions).all(axis=1))
    if absent.size:
        raise Invalid(
            f"{name} has no position for {absent.size} of the rows, such as row"
            f" {prepared.first_rows[absent[0]]} (counted from 0); use preprocessing that drops the same rows"
        )
    return positions


def put_points(blobs: Blobs, prepared: Prepared, points: Arrays) -> str:
    """Row-by-row scores of a space, stored in upload order."""
    return put_table(blobs, pa.table({name: prepared.expand(scores) for name, scores in points.items()}))
