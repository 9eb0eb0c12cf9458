"""From what a reader returned to the matrix that the options ask for."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mapledger.errors import Invalid
from mapledger.formats import readers, tables
from mapledger.formats.annotations import as_text
from mapledger.formats.parsed import (
    Parsed,
    Table,
    are_barcodes,
    are_counts,
    clean_names,
    numbered,
    select,
    text_column,
)
from mapledger.formats.upload import Upload
from mapledger.matrices import blocks, dense, is_sparse, stored, with_values
from mapledger.schemas.base import Finding
from mapledger.schemas.datasets import Column, ReadOptions, Role
from mapledger.wording import listing

MAX_ANNOTATIONS = 1000


def load(upload: Upload) -> tuple[str, Parsed]:
    """The format's name, and an array or a canonical CSR matrix: float32 if that loses nothing, else float64."""
    options = upload.options
    name, found = readers.read(upload)
    readers.check_options(name, options)
    names = found.names[1:] if isinstance(found, Table) else found.feature_names
    transpose = are_barcodes(names) if options.transpose is None else options.transpose
    if isinstance(found, Parsed):
        parsed = _chosen(_transposed(_checked(found), options) if transpose else _checked(found), options)
    elif transpose:
        # The file's columns are about to become rows, so only the options for its own columns apply yet.
        before = options.model_copy(
            update={"features": None, "annotations": None, "representation": "distances"}
        )
        after = options.model_copy(update={"id_column": None, "ignore": None})
        parsed = _chosen(_transposed(tables.split(found, replace(upload, options=before)), options), after)
    else:
        parsed = tables.split(found, upload)
    rows, features = parsed.matrix.shape
    if not features:
        kinds = [f"{column.name}: {column.reason}" for column in parsed.columns]
        raise Invalid(
            f"{upload.name} has no column of numbers to embed; it has {listing(kinds)}. "
            "Name the columns in features, or check delimiter and decimal",
            "no_features",
        )
    if not rows:
        raise Invalid(f"{upload.name} has no rows of data; export it again", "empty_file")
    upload.budget.shape(rows, features, stored(parsed.matrix).size)
    matrix = _narrowed(_without_codes(parsed.matrix, options.missing or []), upload)
    if parsed.ids is not None and are_barcodes(parsed.ids[:50].to_pylist()) and are_counts(stored(matrix)):
        parsed = replace(parsed, preset="single_cell")
    return name, replace(parsed, matrix=matrix)


def _checked(parsed: Parsed) -> Parsed:
    """SciPy's compiled code trusts a sparse matrix's indices."""
    matrix = parsed.matrix
    lengths = {len(column) for column in (parsed.ids, *parsed.annotations.values()) if column is not None}
    if lengths - {matrix.shape[0]} or len(parsed.feature_names) != matrix.shape[1]:
        raise Invalid(
            "the file's names and labels do not fit its matrix's shape; write it again", "unreadable_file"
        )
    if is_sparse(matrix) and hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return parsed


def _transposed(parsed: Parsed, options: ReadOptions) -> Parsed:
    rows = parsed.matrix.shape[0]
    findings = [finding for finding in parsed.findings if finding.code != "possible_codes"]
    if options.transpose is None:
        message = "The columns are named by cell barcodes, so each became a row. If that is wrong, set transpose=false."
        findings.append(Finding(code="transposed", message=message, severity="note"))
    lost = [
        Column(name=name, role="ignored", reason="it labels the file's rows") for name in parsed.annotations
    ]
    return Parsed(
        parsed.matrix.T,
        numbered(rows) if parsed.ids is None else clean_names(parsed.ids.to_pylist()),
        text_column(parsed.feature_names),
        keyed=parsed.feature_names != numbered(len(parsed.feature_names)),
        columns=lost,
        findings=findings,
    )


def _chosen(parsed: Parsed, options: ReadOptions) -> Parsed:
    """Applies the column options to a matrix whose annotations came with it."""
    features, known = parsed.feature_names, parsed.feature_names + list(parsed.annotations)
    fates = {column.name: column for column in parsed.columns}

    def assign(names: list[str], role: Role, reason: str) -> None:
        fates.update((name, Column(name=name, role=role, reason=reason)) for name in names)

    if options.features:
        wanted = set(select(options.features, features, "features"))
        assign([name for name in features if name not in wanted], "ignored", "not named in features")
    assign(select(options.annotations, list(parsed.annotations)) or [], "annotation", "named in annotations")
    rest = [entry for entry in options.annotations or [] if entry not in parsed.annotations]
    assign(select(rest, features), "annotation", "named in annotations")
    assign(select(options.ignore, known, "ignore"), "ignored", "named in ignore")
    assign(
        select(list(filter(None, [options.id_column])), known, "id_column")[:1], "id", "named in id_column"
    )
    matrix = parsed.matrix.tocsr() if is_sparse(parsed.matrix) else parsed.matrix
    # A gene may share its name with a column of obs, and then the name means the latter.
    moved = {
        j: fates[name] for j, name in enumerate(features) if name in fates and name not in parsed.annotations
    }
    taken = [j for j, fate in moved.items() if fate.role != "ignored"]
    check_annotation_count(len(taken))
    labels = parsed.annotations | {
        features[j]: pa.chunked_array([dense(matrix[:, [j]]).ravel().astype(np.float64)]) for j in taken
    }
    ids = next(
        (as_text(labels[name]).fill_null("") for name in fates if fates[name].role == "id"), parsed.ids
    )
    assign([name for name in labels if name not in fates], "annotation", "stored beside the matrix")
    kept = [j for j in range(len(features)) if j not in moved] if moved else None
    return replace(
        parsed,
        matrix=matrix if kept is None else matrix[:, kept],
        feature_names=features if kept is None else [features[j] for j in kept],
        ids=ids,
        keyed=parsed.keyed or bool(options.id_column),
        annotations={name: column for name, column in labels.items() if fates[name].role == "annotation"},
        columns=list(fates.values()),
    )


def check_annotation_count(number: int) -> None:
    if number > MAX_ANNOTATIONS:
        raise Invalid(
            f"{number:,} columns would be annotations, and {MAX_ANNOTATIONS:,} is the most; name some in ignore, "
            "or check delimiter and decimal if they hold numbers",
            "too_many_annotations",
        )


def _without_codes(matrix: Any, missing: list[str]) -> Any:
    """NaN in place of each number that stands for "no value", such as −999, however the file spells or stores it."""
    codes = [float(text) for text in missing if re.fullmatch(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", text)]
    if not codes:
        return matrix
    matrix = matrix.tocsr() if is_sparse(matrix) else matrix
    values = stored(matrix)
    found = np.isin(values, np.array(codes, values.dtype if values.dtype.kind == "f" else None))
    return with_values(matrix, np.where(found, np.nan, values))


def _narrowed(matrix: Any, upload: Upload) -> Any:
    if is_sparse(matrix):
        from scipy import sparse  # Slow to import.

        if matrix.dtype.kind != "f" and not matrix.has_canonical_format:
            matrix = matrix.astype(np.float64)  # Repeated entries are added, which must not overflow.
        matrix = sparse.csr_array(matrix)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        index = np.int32 if max(matrix.nnz, *matrix.shape) < 2**31 else np.int64
        values = matrix.data.astype(_least_type(matrix.data[:, None]), copy=False)
        parts = values, matrix.indices.astype(index, copy=False), matrix.indptr.astype(index, copy=False)
        return sparse.csr_array(parts, shape=matrix.shape)
    dtype = _least_type(matrix)
    if matrix.dtype == dtype and matrix.flags.c_contiguous:
        return matrix
    # Written straight into its blob, so that converting takes no memory.
    with (path := upload.folder / "matrix").open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": matrix.shape}
        np.lib.format.write_array_header_1_0(file, header)
        for rows in blocks(matrix):
            file.write(matrix[rows].astype(dtype, order="C"))
    return np.load(path, mmap_mode="r")


def _least_type(matrix: np.ndarray[Any, Any]) -> type[np.floating[Any]]:
    if np.can_cast(matrix.dtype, np.float32):
        return np.float32
    for rows in blocks(matrix):
        block = matrix[rows].astype(np.float64, copy=False)
        if not np.all((block.astype(np.float32) == block) | np.isnan(block)):
            return np.float64
    return np.float32
