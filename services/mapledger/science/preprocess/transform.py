"""Sends rows through one fitted column-wise step. A row's result never depends on the rows that come with it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mapledger import matrices
from mapledger.planning import data_faults as faults
from mapledger.schemas import preprocess as ops
from mapledger.science.pca import Components
from mapledger.science.preprocess import statistics
from mapledger.science.preprocess.frame import Frame
from mapledger.science.space import Arrays, Floats, Matrix

Change = Callable[[Floats, Any, Any], Floats]
"""Gets values in float64, and indexes that fetch each value's entry from an array over the rows or the columns."""


def each_value(matrix: Matrix, change: Change, dtype: Any = None) -> Matrix:
    """Computed in float64 and kept in the matrix's own type. Zeros that a sparse matrix omits stay zero."""
    changed = np.empty(matrices.stored(matrix).shape, dtype or matrix.dtype)
    with np.errstate(all="ignore"):
        for rows in matrices.blocks(matrix):
            if isinstance(matrix, np.ndarray):
                changed[rows] = change(matrix[rows].astype(np.float64), (rows, None), slice(None))
            else:
                starts = matrix.indptr[rows.start : rows.stop + 1]
                part = slice(starts[0], starts[-1])
                owners = np.repeat(np.arange(rows.start, rows.stop), np.diff(starts))
                changed[part] = change(matrix.data[part].astype(np.float64), owners, matrix.indices[part])
    return matrices.with_values(matrix, changed)


def renamed(step: ops.ColumnStep, state: Arrays, names: list[str]) -> list[str]:
    if isinstance(step, ops.Pca):
        return [f"PC{number + 1}" for number in range(len(state["axes"]))]
    return [names[column] for column in state["columns"]] if "columns" in state else names


def transform(step: ops.ColumnStep, state: Arrays, frame: Frame) -> Frame:
    keeps_scale = isinstance(step, ops.SelectColumns | ops.HighlyVariable | ops.Impute)
    return replace(
        frame,
        matrix=_values(step, state, frame),
        names=renamed(step, state, frame.names),
        logged=frame.logged if keeps_scale else isinstance(step, ops.Log1p),
    )


def _values(step: ops.ColumnStep, state: Arrays, frame: Frame) -> Matrix:
    matrix = frame.matrix
    match step:
        case ops.SelectColumns() | ops.HighlyVariable():
            return (
                matrix.take(state["columns"], axis=1)
                if isinstance(matrix, np.ndarray)
                else matrix[:, state["columns"]]
            )
        case ops.Impute():
            return each_value(matrix, lambda x, _, j: np.where(np.isfinite(x), x, state["fill"][j]))
        case ops.Standardize() | ops.RobustScale():
            if "centre" not in state:
                return each_value(matrix, lambda x, _, j: x * state["factor"][j])
            return each_value(matrices.dense(matrix), lambda x, _, j: (x - state["centre"]) * state["factor"])
        case ops.Log1p():
            return each_value(matrix, lambda x, *_: np.log1p(x))
        case ops.Arcsinh():
            return each_value(matrix, lambda x, *_: np.arcsinh(x / step.cofactor))
        case ops.NormalizeTotal():
            if cell := matrices.find_cells(matrix, lambda values: values < 0, frame.names, frame.rows):
                raise faults.negative(cell)
            return _rows_to(float(state["total"]), statistics.row_sums(matrix), frame, step.op)
        case ops.NormalizeL2():
            return _rows_to(1, np.sqrt(statistics.row_sums(matrix, 2)), frame, step.op)
        case ops.Pca():
            return Components(state["mean"], state["axes"], state["explained_variance"]).project(matrix)


def _rows_to(target: float, sizes: Floats, frame: Frame, op: str) -> Matrix:
    if rows := matrices.find_rows(sizes == 0, frame.rows):
        raise faults.zero_rows(rows, op)
    return each_value(frame.matrix, lambda x, i, _: x / sizes[i] * target)
