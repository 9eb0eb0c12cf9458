"""Rows that had no part in choosing the groups, sent through the preprocessing that was fitted to the map's."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mapledger.errors import Invalid
from mapledger.schemas import preprocess as ops
from mapledger.science import preprocess
from mapledger.science.preprocess import narrow, rows
from mapledger.science.preprocess.frame import Frame
from mapledger.science.space import Ints, Matrix, Prepared, Source, Space


def followed(prepared: Prepared, new: Source) -> Prepared | None:
    """None if no row is left once the job's steps have dropped theirs and the mapped rows are left out."""
    kept = np.arange(new.matrix.shape[0])
    for place, step in enumerate(prepared.steps):
        if isinstance(step, ops.RowStep) and not isinstance(step, ops.Subsample) and len(kept):
            kept = kept[_stays(prepared, place, new, kept)]
    if not len(kept):
        return None
    values = preprocess.apply(prepared, new.matrix[kept])
    unseen = _unseen(prepared, values)
    if not unseen.any():
        return None
    values, kept = values[unseen], kept[unseen]
    firsts, places = np.unique(narrow.first_equal(values), return_inverse=True)
    row_index = np.full(new.matrix.shape[0], -1)
    row_index[kept] = places
    space = Space(values[firsts], prepared.space.metric)
    return replace(prepared, space=space, row_index=row_index, held_out=np.zeros(len(row_index), bool))


def _stays(prepared: Prepared, place: int, new: Source, kept: Ints) -> NDArray[np.bool_]:
    step = prepared.steps[place]
    assert isinstance(step, ops.RowStep)
    frame = Frame(preprocess.apply(prepared, new.matrix[kept], stop=place), [], kept)
    try:
        return rows.keep(step, frame, new.annotations)[0]
    except Invalid:
        # The map's selection names a column or value that these rows lack, as when they come from another site.
        return np.ones(len(kept), bool)


def _unseen(prepared: Prepared, values: Matrix) -> NDArray[np.bool_]:
    """A row that equals a mapped one is that row again, unless the data is so coarse that as many would coincide."""
    space = prepared.space
    stack = np.vstack if isinstance(values, np.ndarray) else sparse.vstack
    unseen: NDArray[np.bool_] = narrow.first_equal(stack([space.values, values]))[space.n :] >= space.n
    # Good and Turing: a new row equals a mapped one about as often as a mapped row equals another.
    copies = np.bincount(prepared.row_index[prepared.row_index >= 0])
    twins = copies[copies > 1].sum() / copies.sum()
    coincidence = twins >= 0.05 and 1 - unseen.mean() <= twins + 0.05 + 1 / np.sqrt(len(unseen))
    return unseen | coincidence
