"""How two maps of the same rows differ."""

import numpy as np
from scipy.spatial import procrustes

from mapledger.errors import Invalid
from mapledger.planning.measures import MEASURES
from mapledger.schemas.measures import Comparison
from mapledger.science.distances import map_space
from mapledger.science.measures.local import knn
from mapledger.science.measures.subject import Side, Subject
from mapledger.science.space import Floats

LISTED_ROWS = 20


def compare(a: Floats, b: Floats) -> Comparison:
    """Both maps are in upload order, with NaN for dropped rows; they may differ in dimensions."""
    if len(a) != len(b):
        raise Invalid(f"the maps have {len(a)} and {len(b)} rows; compare runs of the same rows")
    shared = np.flatnonzero(np.isfinite(a).all(axis=1) & np.isfinite(b).all(axis=1))
    # Equal rows share a position in any map, so counting their copies would make any two maps agree.
    both = np.ascontiguousarray(np.hstack([a[shared], b[shared]]) + 0.0)
    _, first = np.unique(both.view(f"V{both.shape[1] * both.itemsize}"), return_index=True)
    rows = shared[np.sort(first)]
    if len(rows) < 3:
        raise Invalid(f"the maps have {len(rows)} distinct rows in common; comparing them takes at least 3")
    a, b = a[rows], b[rows]
    if (a == a[0]).all() or (b == b[0]).all():
        raise Invalid("one map puts all the rows that they share on one point, so it has no shape to compare")

    k = MEASURES["knn"].default_k(len(rows))
    second = Side(map_space(b))
    overlap = knn(Subject(Side(map_space(a)), second, (second,)), k, None)

    dimensions = max(a.shape[1], b.shape[1])
    target, fitted, disparity = procrustes(
        *(np.pad(m, ((0, 0), (0, dimensions - m.shape[1]))) for m in (a, b))
    )
    moved = np.linalg.norm(target - fitted, axis=1) * np.sqrt(len(rows))
    most = np.argsort(-moved, kind="stable")[:LISTED_ROWS]
    return Comparison(
        rows=len(shared),
        k=k,
        neighbor_overlap=overlap.value,
        neighbor_overlap_stderr=overlap.stderr,
        neighbor_overlap_chance=k / (len(rows) - 1),
        procrustes_disparity=float(disparity),
        moved_most=rows[most].tolist(),
        moved_by=moved[most].tolist(),
    )
