"""Taking in files: datasets, and maps that were made elsewhere. It needs no engine."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pydantic import TypeAdapter, ValidationError

from mapledger import formats
from mapledger.errors import Erased, Invalid
from mapledger.records import datasets, erasure, jobs
from mapledger.records.actors import Actor
from mapledger.records.backend import Backend
from mapledger.schemas.base import Name
from mapledger.schemas.datasets import Dataset, ReadOptions
from mapledger.schemas.jobs import ImportSpec, Job
from mapledger.storage.arrays import get_ids, put_array


@dataclass(frozen=True)
class Upload:
    """A file that has been received into a draft."""

    path: Path
    filename: str
    digest: str

    def named(self, part: str) -> tuple[Path, str]:
        """For a file whose format only its own name tells."""
        try:
            return self.path, TypeAdapter(Name).validate_python(self.filename)
        except ValidationError as error:
            message = f"the part {part!r} needs a file name such as {part}.csv, of at most 300 characters"
            raise Invalid(message, field=part) from error


def add_dataset(
    backend: Backend, file: Upload, second: Upload | None, options: ReadOptions, tags: list[str], actor: Actor
) -> tuple[Dataset, bool]:
    """The dataset, and whether it is new."""
    labels = second.named("annotations") if second else None
    contents = formats.ingest(
        file.path, options, backend.settings, backend.blobs, digest=file.digest, second=labels
    )
    try:
        dataset, new = datasets.register(backend, contents, tags, actor)
    except Erased:
        erasure.discard(backend, contents.blobs.values())  # Reading it has just put them back.
        raise
    # Another file may have given the same dataset, with other columns or lines left out.
    return dataset.model_copy(update={"columns": contents.columns, "findings": contents.findings}), new


def add_map(backend: Backend, spec: ImportSpec, file: Upload | None, actor: Actor) -> Job:
    dataset, _ = jobs.check(backend, spec)
    if file:
        path, filename = file.named("file")
    elif dataset.format == "h5ad":
        path, filename = backend.blobs.path(dataset.blobs["upload"]), dataset.options.filename
    else:
        raise Invalid("there is no map to import; send one as the part `file`", field="file")
    positions, ids = formats.read_map(path, filename, backend.settings, obsm=spec.obsm)
    if len(positions) != dataset.rows:
        raise Invalid(
            f"the map has {len(positions)} rows and the dataset {dataset.rows}; give one a row", field="file"
        )
    if ids is not None:
        positions = positions[_order(get_ids(backend.blobs, dataset), pa.array(ids, pa.string()))]
    return jobs.submit_import(backend, spec, put_array(backend.blobs, positions), actor)


def _order(wanted: pa.ChunkedArray, given: pa.Array) -> np.ndarray:
    """For each row of the dataset, its row in the map."""
    if wanted.combine_chunks().cast(pa.string()).equals(given):
        return np.arange(len(given))
    found = compute.index_in(wanted, given)
    if found.null_count or compute.count_distinct(found).as_py() < len(given):
        raise Invalid(
            "the map's row ids are not the dataset's, each once; correct them, or leave them out to match by order",
            field="file",
        )
    return np.asarray(found)
