"""AnnData: X, raw, a layer or an `obsm` entry, with `obs` as annotations."""

from dataclasses import replace
from typing import Any

import anndata
import h5py
import pandas as pd
import pyarrow as pa

from mapledger.errors import Invalid
from mapledger.formats import hdf5
from mapledger.formats.parsed import Parsed, are_counts, choose, clean_names, from_array, text_column
from mapledger.formats.upload import Upload
from mapledger.matrices import stored


def read(upload: Upload) -> Parsed:
    with hdf5.open_hdf5(upload) as file:
        if "obs" not in file:
            raise Invalid(f"{upload.name} has no obs, so it is no AnnData file; write it with write_h5ad")
        places = _matrices(file)
        key = _choose(list(places), upload.options.matrix)
        # Before version 0.7 tables were single datasets, and only the reader of whole files knows them.
        read_parts = _read_legacy if isinstance(file["obs"], h5py.Dataset) else _read_parts
        matrix, obs, var = read_parts(file, places[key], upload)
    if isinstance(matrix, pd.DataFrame):
        matrix, var = matrix.to_numpy(), pd.DataFrame(index=matrix.columns)
    parsed = from_array(matrix)
    is_genes = not key.startswith("obsm/")
    return replace(
        parsed,
        feature_names=parsed.feature_names if var is None else clean_names(var.index),
        ids=text_column(obs.index.astype(str).tolist()),
        annotations={
            name: pa.chunked_array([pa.array(column, from_pandas=True)])
            for name, (_, column) in zip(clean_names(obs.columns), obs.items(), strict=True)
        },
        one_unit=not is_genes or matrix.shape[1] > 100,
        preset="single_cell" if is_genes and are_counts(stored(matrix)) else None,
    )


def _matrices(file: Any) -> dict[str, str]:
    """Each matrix's name, and its place in the file."""
    places = {"X": "X"} if "X" in file else {}
    places |= {"raw": "raw"} if "raw/X" in file or "raw.X" in file else {}
    for group in filter(file.__contains__, ("layers", "obsm")):
        places |= {f"{group}/{name}": f"{group}/{child}" for name, child in _children(file[group]).items()}
    return places


def _children(mapping: Any) -> dict[str, str]:
    # In this layout children are numbered, so that any text can be a name.
    if mapping.attrs.get("encoding-version") == "0.2.0":
        names = mapping.attrs["keys"] if "keys" in mapping.attrs else anndata.io.read_elem(mapping["keys"])
        return {name: f"item_{number}" for number, name in enumerate(names)}
    return {name: name for name in (mapping.dtype.names if isinstance(mapping, h5py.Dataset) else mapping)}


def _choose(keys: list[str], wanted: str | None) -> str:
    wanted = wanted or ("X" if "X" in keys else None)
    return choose(
        next((key for key in keys if wanted in (key, key.partition("/")[2])), wanted),
        keys,
        "matrix",
        "matrix",
    )


def _read_parts(file: Any, key: str, upload: Upload) -> tuple[Any, Any, Any]:
    item = file["raw/X" if key == "raw" else key]
    var = None if key.startswith("obsm/") else file["raw/var" if key == "raw" else "var"]
    if isinstance(item, h5py.Dataset):
        upload.budget.shape(item.shape[0], item.size // max(item.shape[0], 1))
    elif "shape" in item.attrs:
        rows, columns = map(int, item.attrs["shape"])
        upload.budget.shape(rows, columns, item["data"].size)
    parts = item, file["obs"], var
    upload.budget.load(sum(hdf5.size(part) for part in parts if part is not None))
    matrix, obs, var = (None if part is None else anndata.io.read_elem(part) for part in parts)
    return matrix, obs, var


def _read_legacy(file: Any, key: str, upload: Upload) -> tuple[Any, Any, Any]:
    upload.budget.load(hdf5.size(file))
    data = anndata.read_h5ad(upload.path)
    group, _, name = key.partition("/")
    if group == "obsm":
        return data.obsm[name], data.obs, None
    source = data.raw if key == "raw" else data
    return data.layers[name] if name else source.X, data.obs, source.var
