"""A map that was made elsewhere."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from mapledger.errors import Invalid
from mapledger.formats.shaping import load
from mapledger.formats.upload import Upload
from mapledger.matrices import dense
from mapledger.wording import listing

_AXIS = re.compile(r"(?i)[xyz]|(x_)?(umap|t-?sne|pc|pca|dim|axis)[ _.-]?\d+")


def coordinates(upload: Upload) -> tuple[NDArray[np.float64], list[str] | None]:
    if upload.suffix == ".h5ad" and not upload.options.matrix:
        upload = replace(upload, options=upload.options.model_copy(update={"matrix": "obsm/X_umap"}))
    _, parsed = load(upload)
    names = parsed.feature_names
    axes = [place for place, name in enumerate(names) if _AXIS.fullmatch(name)]
    if len(axes) < 2:
        axes = list(range(len(names)))
    if len(axes) < 2:
        raise Invalid(f"{upload.name} has one numeric column; send a map of two or more", field="file")
    if len(axes) > 100 or (
        len({re.sub(r"(?i)\d+|^[xyz]$", "", names[j]) for j in axes}) > 1 and len(axes) > 3
    ):
        raise Invalid(
            f"{upload.name} has the numeric columns {listing([names[j] for j in axes])}; send one map's coordinates",
            "ambiguous_file",
        )
    ids = parsed.ids.to_pylist() if parsed.ids is not None and parsed.keyed else None
    return np.array(dense(parsed.matrix[:, axes]), dtype=np.float64), ids
