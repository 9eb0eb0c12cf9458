"""One row's neighbours, in the original space and on the map. It needs no engine."""

import json
import math
from typing import Any

import numpy as np
import pyarrow as pa

from mapledger.errors import NotFound
from mapledger.pipeline.spaces import Subject
from mapledger.records import runs
from mapledger.records.backend import Backend
from mapledger.schemas.base import Values
from mapledger.schemas.inquiries import Neighbor, Neighborhood
from mapledger.science.distances import nearest
from mapledger.science.space import Source, Space
from mapledger.storage.arrays import get_array, get_rows, get_table

_MOST_FEATURES = 100


def of_row(backend: Backend, run_id: str, row: int, k: int) -> Neighborhood:
    run = runs.usable(backend, run_id)
    subject = Subject.of_run(backend, run, apart="api")
    if not 0 <= row < subject.dataset.rows:
        raise NotFound(
            f"there is no row {row}; rows are numbered 0 to {subject.dataset.rows - 1}", field="row"
        )
    ids, annotations = get_rows(backend.blobs, subject.dataset)
    positions, prepared = get_array(backend.blobs, run.blobs["coordinates"]), subject.prepared
    own = int(prepared.row_index[row])
    spaces = (prepared.space, Space(positions[prepared.first_rows]))
    found: list[Any] = [
        nearest(space, own, min(k, space.n - 1)) if own >= 0 else ([], []) for space in spaces
    ]
    in_both = set(found[0][0]) & set(found[1][0])

    def identity(number: int) -> dict[str, Any]:
        return {"row": number, "id": ids[number].as_py(), "annotations": _cells(annotations, number)}

    original, on_map = (
        [
            Neighbor(**identity(int(prepared.first_rows[index])), distance=distance, shared=index in in_both)
            for index, distance in zip(indices, distances, strict=True)
        ]
        for indices, distances in found
    )
    return Neighborhood(
        **identity(row),
        coordinates=positions[row].tolist() if own >= 0 else None,
        fidelity=_cells(get_table(backend.blobs, run.blobs["points"]), row),
        features=_features(subject.source, row),
        original=original,
        on_map=on_map,
    )


def _cells(table: pa.Table, row: int) -> Values:
    cells = {name: table[name][row].as_py() for name in table.column_names}
    plain: Values = json.loads(json.dumps(cells, default=str), parse_constant=lambda _: None)
    return plain


def _features(source: Source, row: int) -> dict[str, float | None]:
    picked = source.matrix[[row]]
    values = np.ravel(picked if isinstance(picked, np.ndarray) else picked.toarray())
    largest = np.sort(np.argsort(-np.abs(values), kind="stable")[:_MOST_FEATURES])
    return {source.feature_names[i]: float(values[i]) if math.isfinite(values[i]) else None for i in largest}
