"""NumPy's .npy and .npz, and SciPy's sparse .npz."""

import math
import zipfile
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from mapledger.errors import Invalid
from mapledger.formats.parsed import Parsed, Table, choose, from_array
from mapledger.formats.upload import Upload
from mapledger.schemas.datasets import Column


def read_npy(upload: Upload) -> Parsed | Table:
    with upload.path.open("rb") as file:
        shape, dtype = _header(file)
    upload.budget.shape(math.prod(shape[:1]), math.prod(shape[1:]))
    if dtype.hasobject:
        raise _pickled("the array")
    array = np.load(upload.path, mmap_mode="r")
    if array.dtype.names:
        return Table(list(array.dtype.names), [_column(array[name]) for name in array.dtype.names])
    if array.ndim == 1:
        return Table(["0"], [_column(array)])
    return from_array(array)


def read_npz(upload: Upload) -> Parsed:
    with zipfile.ZipFile(upload.path) as archive:
        headers = {}
        for name in archive.namelist():
            with archive.open(name) as member:
                headers[name.removesuffix(".npy")] = _header(member)
    upload.budget.load(sum(math.prod(shape) * dtype.itemsize for shape, dtype in headers.values()))
    if {"format", "shape", "data"} <= set(headers):
        return _read_sparse(upload)
    matrices = [name for name, (shape, _) in headers.items() if len(shape) >= 2]
    wanted = upload.options.matrix or next((name for name in ("X", "x") if name in matrices), None)
    chosen = choose(wanted, matrices, "matrix", "2-D array")
    rows = headers[chosen][0][0]
    upload.budget.shape(rows, math.prod(headers[chosen][0][1:]))
    if headers[chosen][1].hasobject:
        raise _pickled(f"the array {chosen!r}")
    with np.load(upload.path) as arrays:
        parsed = from_array(arrays[chosen])
        annotations, ignored = {}, []
        for name, (shape, dtype) in headers.items():
            if shape == (rows,) and dtype.kind in "biufUSM":
                annotations[name] = _column(arrays[name])
            elif name != chosen:
                reason = (
                    "pickled objects, which are never loaded" if dtype.hasobject else "not one value a row"
                )
                ignored.append(Column(name=name, role="ignored", reason=reason))
    return replace(parsed, annotations=annotations, columns=ignored)


def _read_sparse(upload: Upload) -> Parsed:
    from scipy import sparse  # Slow to import.

    matrix = sparse.load_npz(upload.path)
    upload.budget.shape(matrix.shape[0], matrix.shape[-1], matrix.data.size)
    return from_array(matrix)


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    if min(shape, default=0) < 0:
        raise Invalid(f"the array declares the shape {shape}; save it again", "unreadable_file")
    return shape, dtype


def _column(values: np.ndarray[Any, Any]) -> pa.ChunkedArray:
    native = values.astype(str if values.dtype.kind == "S" else values.dtype.newbyteorder("="))
    return pa.chunked_array([pa.array(native if native.ndim == 1 else list(native))])


def _pickled(what: str) -> Invalid:
    return Invalid(
        f"{what} holds pickled Python objects, which are never loaded; save numbers, as with x.astype(float)",
        "pickled_array",
    )
