"""Python objects and folders as files that the API reads. A library is known by its objects, and not imported."""

import os
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mapledger.client.connection import File
from mapledger.errors import Invalid

_TENX = (".mtx", "barcodes.tsv", "features.tsv", "genes.tsv")


def pack(data: Any, folder: Path, stem: str, matrix: str | None = None) -> File:
    """A file is sent as it is. Anything else is written into `folder`, under the name `stem`."""
    if isinstance(data, str | os.PathLike):
        return _pack_path(Path(data).expanduser(), folder)
    if isinstance(data, bytes):
        path = folder / stem
        path.write_bytes(data)
    elif _is(data, "anndata", "AnnData"):
        _write_anndata(data, matrix, path := folder / f"{stem}.h5ad")
    elif _is(data, "scipy.sparse", "sparray", "spmatrix"):
        sys.modules["scipy.sparse"].save_npz(path := folder / f"{stem}.npz", data.tocsr(), compressed=False)
    elif is_pandas(data) or isinstance(data, Mapping) or hasattr(data, "__arrow_c_stream__"):
        _write_table(data, path := folder / f"{stem}.parquet")
    else:
        _write_array(data, path := folder / f"{stem}.npy")
    return File(path, path.name)


def is_pandas(data: Any) -> bool:
    return _is(data, "pandas", "DataFrame", "Series")


def aligned(columns: Any, data: Any) -> tuple[Any, bool]:
    """Annotations as a table, and whether its rows are known to be in the data's order.

    Where both sides have an index, it decides, as it does in pandas. Values without one are taken in order.
    """
    if isinstance(columns, Mapping):
        indexed = [name for name, values in columns.items() if is_pandas(values)]
        if not indexed:
            return columns, True
        first = _frame(columns[indexed[0]]).index
        rows = _row_names(data) if len(indexed) < len(columns) else None
        columns = sys.modules["pandas"].DataFrame(columns, index=first if rows is None else rows)
    if not is_pandas(columns):
        return columns, False
    frame, rows = _frame(columns), _row_names(data)
    if rows is None:
        has_ids = isinstance(data, str | os.PathLike | bytes)
        return (frame, False) if has_ids else (frame.reset_index(drop=True), True)
    if not rows.equals(frame.index):
        if not (frame.index.is_unique and rows.isin(frame.index).all()):
            return frame, False
        frame = frame.reindex(rows)
    return frame.reset_index(drop=True), True


def _row_names(data: Any) -> Any:
    return data.index if is_pandas(data) else data.obs_names if _is(data, "anndata", "AnnData") else None


def _frame(data: Any) -> Any:
    return data.to_frame("label" if data.name is None else data.name) if data.ndim == 1 else data


def _is(data: Any, module: str, *names: str) -> bool:
    return module in sys.modules and isinstance(
        data, tuple(getattr(sys.modules[module], name) for name in names)
    )


def _pack_path(path: Path, folder: Path) -> File:
    if path.is_file():
        return File(path, path.name)
    if not path.is_dir():
        raise Invalid(f"there is no file or folder {path}; check the path", field="file")
    members = sorted(file for file in path.iterdir() if file.name.lower().removesuffix(".gz").endswith(_TENX))
    if not members:
        raise Invalid(f"{path} is a folder with no 10x matrix.mtx in it; name one file", field="file")
    target = folder / f"{path.resolve().name}.zip"
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:
        for member in members:
            archive.write(member, member.name)
    return File(target, target.name)


def _write_array(data: Any, path: Path) -> None:
    import numpy as np

    try:
        array = data.astype(float).filled(np.nan) if np.ma.is_masked(data) else np.asarray(data)
        if array.ndim == 0:
            raise TypeError("it has no rows")
        np.save(path, array.astype(float) if array.dtype == object else array, allow_pickle=False)
    except (TypeError, ValueError) as error:
        raise Invalid(
            f"this {type(data).__name__} is not a matrix of numbers ({error}); "
            "give an array, a DataFrame, a sparse matrix, an AnnData or a path",
            field="data",
        ) from error


def _write_table(data: Any, path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        if is_pandas(data):
            table = pa.Table.from_pandas(_arrow_ready(_frame(data)))
        elif isinstance(data, Mapping):
            table = pa.table({str(name): _arrow_column(values) for name, values in data.items()})
        else:
            table = pa.table(data)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise Invalid(f"the table cannot be sent: {error}; correct it and try again", field="data") from error
    parquet.write_table(table, path, write_statistics=False, use_dictionary=False)


def _arrow_ready(frame: Any) -> Any:
    """Arrow wants text for names, one type a column, and no sparse ones."""
    pandas = sys.modules["pandas"]
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    changes = {}
    for place, (name, kind) in enumerate(zip(names, frame.dtypes, strict=True)):
        if isinstance(kind, pandas.SparseDtype):
            changes[name] = kind.subtype
        elif kind == "object" and _is_mixed(frame.iloc[:, place]):
            changes[name] = "string"
    frame = frame.set_axis(names, axis="columns")
    return frame.astype(changes) if changes else frame


def _is_mixed(values: Any) -> bool:
    """Whether there is text among values of other types."""
    kinds = {type(value) for value in values if value is not None}
    return str in kinds and len(kinds) > 1


def _arrow_column(values: Any) -> Any:
    import pyarrow as pa

    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException:
        return pa.array([None if value is None or value != value else str(value) for value in values])


def _write_anndata(data: Any, matrix: str | None, path: Path) -> None:
    """A copy, since writing changes an object. It holds the chosen matrix, `obs` and `obsm`, and nothing else."""
    anndata, data = sys.modules["anndata"], data.to_memory() if data.isbacked else data
    held = ["X"] * (data.X is not None) + ["raw"] * (data.raw is not None)
    held += [f"{group}/{name}" for group in ("layers", "obsm") for name in getattr(data, group) if name]
    chosen = next((key for key in held if (matrix or "X") in (key, key.partition("/")[2])), None)
    if chosen is None:
        raise Invalid(f"this AnnData has no {matrix or 'X'!r}; set matrix to one of {held}", field="matrix")
    group, _, name = chosen.partition("/")
    slim = anndata.AnnData(
        data.X if chosen == "X" else None,
        _arrow_ready(data.obs),
        data.var[[]],
        obsm=dict(data.obsm),
        layers={name: data.layers[name]} if group == "layers" else None,
        raw=data.raw.to_adata() if chosen == "raw" else None,
    )
    slim.write_h5ad(path, compat="0.14")  # The older layout refuses a name such as CD4/CD8.
