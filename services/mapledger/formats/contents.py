"""Reads a dataset, writes its blobs into the upload's folder, and describes it."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import parquet

from mapledger.formats.annotations import stored_form
from mapledger.formats.join import join
from mapledger.formats.parsed import Parsed, select
from mapledger.formats.shaping import check_annotation_count, load
from mapledger.formats.survey import survey
from mapledger.formats.upload import Upload, flushing
from mapledger.matrices import is_sparse, stored
from mapledger.schemas.base import Finding, digest
from mapledger.schemas.datasets import Column, Contents, Description
from mapledger.storage.arrays import write_arrays
from mapledger.storage.blobs import file_digest

LISTED_COLUMNS = 300


def describe(upload: Upload, second: Upload | None) -> Contents:
    """Each blob that is not an uploaded file is written to `upload.folder`, named by its role."""
    options = upload.options
    name, parsed = load(upload)
    if second:
        parsed = join(parsed, second, options)
    check_annotation_count(len(parsed.annotations))
    known = [*parsed.annotations, *(column.name for column in parsed.columns), *parsed.feature_names]
    select(options.annotations, list(dict.fromkeys(known)), "annotations")
    matrix = parsed.matrix
    with ThreadPoolExecutor(2) as pool:
        matrix_blob = pool.submit(_write_matrix, matrix, upload)
        rows = pool.submit(_write_rows, parsed, upload.folder / "rows")
        found = survey(parsed)
    (upload.folder / "feature_names").write_text(json.dumps(parsed.feature_names))
    blobs = {role: file_digest(upload.folder / role) for role in ("rows", "feature_names")}
    blobs |= {"upload": upload.digest, "matrix": matrix_blob.result()}
    if second:
        blobs["annotations_upload"] = second.digest
    description = options.model_dump(include=set(Description.model_fields))
    # The traits set a job's defaults, so datasets that differ in them must not pass for each other.
    defaults = found.traits.model_dump(include={"preset", "cofactor", "mixed_units"})
    identity = digest([found.matrix_hash, rows.result(), blobs["feature_names"], description, defaults])
    return Contents(
        id=f"ds_{identity[:32]}",
        options=options,
        format=name,
        rows=matrix.shape[0],
        features=matrix.shape[1],
        distinct_rows=found.distinct_rows,
        sparse=is_sparse(matrix),
        stored_values=stored(matrix).size,
        annotations=list(parsed.annotations),
        columns=_columns(parsed, options.representation == "distances" or not found.traits.not_distances),
        traits=found.traits,
        matrix_hash=found.matrix_hash,
        lineage=found.lineage,
        findings=parsed.findings + _repeated_ids(parsed.ids) + found.findings,
        blobs=blobs,
    )


def _write_matrix(matrix: Any, upload: Upload) -> str:
    path = upload.folder / "matrix"
    if is_sparse(matrix):
        write_arrays(path, {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr})
    elif _is_upload(matrix, upload):
        return upload.digest
    elif not path.exists():
        with path.open("wb") as file:
            np.save(file, matrix)
    with flushing(path):
        return file_digest(path)


def _is_upload(matrix: Any, upload: Upload) -> bool:
    """An .npy that is already as a matrix is stored need not be stored twice."""
    if (
        upload.suffix != ".npy"
        or not isinstance(matrix, np.memmap)
        or str(matrix.filename) != str(upload.path.resolve())
    ):
        return False
    sent = np.load(upload.path, mmap_mode="r")
    return bool((sent.shape, sent.strides) == (matrix.shape, matrix.strides)) and not upload.options.transpose


def _write_rows(parsed: Parsed, path: Path) -> str:
    """Returns a hash of the ids and annotations, which unlike the file's does not depend on the library."""
    ids = pa.array(np.arange(parsed.matrix.shape[0])) if parsed.ids is None else parsed.ids.combine_chunks()
    key = "_" * (1 + max(map(len, parsed.annotations), default=0))
    columns = {key: ids.cast(pa.string())}
    columns |= {name: stored_form(name, column) for name, column in parsed.annotations.items()}
    parquet.write_table(
        pa.table(columns),
        path,
        use_dictionary=list(parsed.annotations),
        column_encoding={key: "DELTA_LENGTH_BYTE_ARRAY"},
        write_statistics=False,
    )
    return digest([[name, _column_digest(column)] for name, column in columns.items()])


def _column_digest(column: pa.Array) -> str:
    hasher = hashlib.sha256(str(column.type).encode())
    hasher.update(np.packbits(column.is_null().to_numpy(zero_copy_only=False)).data)
    column = column.drop_null()
    if pa.types.is_dictionary(column.type):
        hasher.update(column.indices.to_numpy())
        column = column.dictionary
    if pa.types.is_string(column.type):
        lengths = pc.binary_length(column).to_numpy()
        hasher.update(lengths)
        if lengths.any():
            start = np.frombuffer(column.buffers()[1], np.int32)[column.offset]
            hasher.update(column.buffers()[2][start : start + int(lengths.sum(dtype=np.int64))])
    else:
        hasher.update(column.to_numpy().view(np.int64))
    return hasher.hexdigest()


def _repeated_ids(ids: pa.ChunkedArray | None) -> list[Finding]:
    repeats = 0 if ids is None else len(ids) - pc.count_distinct(ids).as_py()
    message = (
        f"The row ids are not unique: {repeats:,} of them repeat an earlier one. Match results by position."
    )
    return (
        [Finding(code="repeated_ids", message=message, severity="note", details={"count": repeats})]
        if repeats
        else []
    )


def _columns(parsed: Parsed, distances: bool) -> list[Column]:
    """In a wide table, neighbours with one fate share an entry."""
    fates = [(column.name, column.role, column.reason) for column in parsed.columns]
    if not any(role == "feature" for _, role, _ in fates):
        fates = [(name, "feature", "a column of the matrix") for name in parsed.feature_names] + fates
    if distances:  # These columns are named after the rows, whose ids a record must not hold.
        reason, count = "distances between the rows", len(parsed.feature_names)
        others = [Column(name=name, role=role, reason=why) for name, role, why in fates if role != "feature"]
        return [Column(name="one for each row", role="feature", reason=reason, count=count), *others]
    if len(fates) <= LISTED_COLUMNS:
        return [Column(name=name, role=role, reason=reason) for name, role, reason in fates]
    if sum(a[1:] != b[1:] for a, b in pairwise(fates)) > LISTED_COLUMNS:
        fates.sort(key=lambda fate: fate[1:])
    columns = []
    for (role, reason), group in groupby(fates, key=lambda fate: fate[1:]):
        names = [name for name, _, _ in group]
        if role == "annotation" or len(names) <= 3:
            columns += [Column(name=name, role=role, reason=reason) for name in names]
        else:
            columns.append(
                Column(name=f"{names[0]} … {names[-1]}", role=role, reason=reason, count=len(names))
            )
    return columns
