"""Which rows of two datasets are the same rows."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from mapledger.errors import Invalid
from mapledger.records.backend import Backend
from mapledger.records.datasets import usable
from mapledger.storage.arrays import get_ids


def paired(backend: Backend, *datasets: str) -> NDArray[np.int64]:
    """For each row of one dataset, its row in another, or -1. A dataset without ids has its rows' numbers."""
    ours, theirs = (get_ids(backend.blobs, usable(backend, name)).combine_chunks() for name in datasets)
    rows: NDArray[np.int64] = compute.index_in(ours, theirs).fill_null(-1).to_numpy()
    shared = np.count_nonzero(rows >= 0)
    numbered = sum(ids.equals(pa.array(np.arange(len(ids))).cast(ids.type)) for ids in (ours, theirs))
    if ours.equals(theirs) or (numbered and len(ours) == len(theirs) > shared):
        return np.arange(len(ours))
    repeated = any(len(ids.unique()) < len(ids) for ids in (ours, theirs))
    if repeated or numbered == 2 or shared < (min(len(ours), len(theirs)) if numbered else 3):
        raise Invalid(
            "the two datasets' rows cannot be paired; upload both with the same column of unique ids",
            "rows_differ",
            "other",
        )
    return rows
