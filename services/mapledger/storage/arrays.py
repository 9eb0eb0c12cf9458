"""How arrays and tables lie in blobs. Equal values give equal bytes, and nothing is ever pickled."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from mapledger.schemas.datasets import Contents
from mapledger.storage.blobs import Blobs


def write_arrays(path: Path, arrays: dict[str, NDArray[Any]]) -> None:
    """An `.npz` without the time stamps that `numpy.savez` would put in it."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in sorted(arrays):
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, arrays[name], allow_pickle=False)


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with np.load(path) as archive:
        return dict(archive)


def put_arrays(blobs: Blobs, arrays: dict[str, NDArray[Any]]) -> str:
    with blobs.draft() as draft:
        write_arrays(draft, arrays)
        return blobs.put_draft(draft)


def put_array(blobs: Blobs, array: NDArray[Any]) -> str:
    with blobs.draft() as draft:
        with draft.open("wb") as file:
            np.save(file, np.ascontiguousarray(array), allow_pickle=False)
        return blobs.put_draft(draft)


def get_array(blobs: Blobs, digest: str) -> NDArray[Any]:
    """Mapped from disk, and so read-only."""
    return np.asarray(np.load(blobs.path(digest), mmap_mode="r"))


def put_table(blobs: Blobs, table: pa.Table) -> str:
    with blobs.draft() as draft:
        parquet.write_table(table, draft)
        return blobs.put_draft(draft)


def get_table(blobs: Blobs, digest: str) -> pa.Table:
    return parquet.ParquetFile(blobs.path(digest)).read()


def get_matrix(blobs: Blobs, dataset: Contents) -> Any:
    """An array or a SciPy `csr_array` of shape (rows, features): float32 where that loses nothing, else float64."""
    if not dataset.sparse:
        return get_array(blobs, dataset.blobs["matrix"])
    from scipy import sparse  # Slow to import, and most processes never meet a sparse matrix.

    parts = read_arrays(blobs.path(dataset.blobs["matrix"]))
    shape = (dataset.rows, dataset.features)
    return sparse.csr_array((parts["data"], parts["indices"], parts["indptr"]), shape=shape)


def get_rows(blobs: Blobs, dataset: Contents) -> tuple[pa.ChunkedArray, pa.Table]:
    """Each row's id as text, and its annotations.

    A categorical annotation is dictionary-encoded text; any other is float64 or a timestamp.
    """
    table = get_table(blobs, dataset.blobs["rows"])
    return table.column(0), table.remove_column(0)


def get_ids(blobs: Blobs, dataset: Contents) -> pa.ChunkedArray:
    """The first half of `get_rows`, without reading the annotations."""
    file = parquet.ParquetFile(blobs.path(dataset.blobs["rows"]))
    return file.read(file.schema_arrow.names[:1]).column(0)


def get_feature_names(blobs: Blobs, dataset: Contents) -> list[str]:
    names: list[str] = json.loads(blobs.get(dataset.blobs["feature_names"]))
    return names
