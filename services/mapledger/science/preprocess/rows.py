"""The steps that drop rows."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapledger.matrices import blocks, not_finite, per_row, stored
from mapledger.planning import selection
from mapledger.schemas import preprocess as ops
from mapledger.science.preprocess.frame import Frame
from mapledger.wording import count, quoted

Mask = NDArray[np.bool_]


def keep(step: ops.RowStep, frame: Frame, annotations: pa.Table) -> tuple[Mask, str]:
    """The rows that stay, and what was done as a clause."""
    matrix, n = frame.matrix, len(frame.rows)
    if isinstance(step, ops.Subsample):
        kept = np.zeros(n, bool)
        # NumPy keeps a bit generator's stream from release to release, but not what `choice` makes of it.
        kept[np.argsort(np.random.PCG64(step.seed).random_raw(n), kind="stable")[: step.n]] = True
        return kept, f"kept a random {kept.sum():,} of {count(n, 'row')} (seed {step.seed})"
    if isinstance(step, ops.SelectRows):
        kept = selection.kept(step, annotations)[frame.rows]
        return kept, f"kept {kept.sum():,} of {count(n, 'row')}, chosen by {quoted(step.column)}"
    incomplete = isinstance(step, ops.DropIncomplete)
    counts = np.empty(n, np.int64)
    for rows in blocks(matrix):
        block = matrix[rows]
        counts[rows] = per_row(block, not_finite(stored(block)) if incomplete else stored(block) != 0)
    if isinstance(step, ops.DropIncomplete):
        kept, kind = counts == 0, "missing values"
    else:
        kept = counts >= step.min_features
        kind = "only zeros" if step.min_features == 1 else f"fewer than {step.min_features} non-zero values"
    done = "found no row" if kept.all() else f"dropped {count(n - int(kept.sum()), 'row')}"
    return kept, f"{done} with {kind}"
