"""Matrix Market, and the counts that 10x Genomics' Cell Ranger writes: genes × cells, in HDF5 or a folder."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import scipy.io
from scipy import sparse

from mapledger.errors import Invalid
from mapledger.formats import hdf5
from mapledger.formats.parsed import Parsed, clean_names, from_array, text_column
from mapledger.formats.upload import Upload
from mapledger.schemas.datasets import Column
from mapledger.wording import listing

GENES = "Gene Expression"


def read_mtx(upload: Upload) -> Parsed:
    return from_array(_mtx(upload))


def read_folder(matrix: Upload, features: Upload, barcodes: Upload) -> Parsed:
    genes = [line.split("\t") for line in features.path.read_text("utf-8-sig").splitlines() if line]
    cells = [line.split("\t")[0] for line in barcodes.path.read_text("utf-8-sig").splitlines() if line]
    names = [fields[min(1, len(fields) - 1)] for fields in genes]
    kinds = [fields[2] if len(fields) > 2 else GENES for fields in genes]
    return _cells_by_genes(_mtx(matrix), names, kinds, cells, matrix)


def read_hdf5(upload: Upload) -> Parsed:
    with hdf5.open_hdf5(upload) as file:
        # Version 3 calls the group `matrix`; version 2 names it after the genome.
        groups = [name for name in file if f"{name}/barcodes" in file]
        if len(groups) != 1:
            raise Invalid(
                f"{upload.name} holds {listing(list(file))}, not one 10x count matrix; "
                "if it is AnnData, name it .h5ad, and otherwise save the matrix as .npy"
            )
        group = file[groups[0]]
        genes, cells = map(int, group["shape"][:2])
        upload.budget.shape(cells, genes, group["data"].size)
        upload.budget.load(hdf5.size(group))
        counts = sparse.csc_array(
            (group["data"][:], group["indices"][:], group["indptr"][:]), shape=(genes, cells)
        )
        names = _texts(group["features/name" if "features" in group else "gene_names"])
        kinds = _texts(group["features/feature_type"]) if "features" in group else [GENES] * len(names)
        return _cells_by_genes(counts, names, kinds, _texts(group["barcodes"]), upload)


def _mtx(upload: Upload) -> Any:
    rows, columns, entries, *_ = scipy.io.mminfo(upload.path)
    upload.budget.shape(max(rows, columns), min(rows, columns), entries)
    upload.budget.load(16 * entries)
    return scipy.io.mmread(upload.path, spmatrix=False)


def _texts(dataset: Any) -> list[str]:
    return list(dataset.asstr("utf-8")[:])


def _cells_by_genes(
    counts: Any, names: Sequence[str], kinds: Sequence[str], cells: Sequence[str], upload: Upload
) -> Parsed:
    if counts.shape != (len(names), len(cells)):
        raise Invalid(
            f"the matrix is {counts.shape[0]:,} × {counts.shape[1]:,}, but there are {len(names):,} features "
            f"and {len(cells):,} barcodes; send the files of one run"
        )
    names = clean_names(names)
    # Antibody and guide counts are on scales of their own, and would swamp a cell's total.
    others = [
        Column(name=name, role="ignored", reason=f"{kind[:60]}, not gene expression")
        for name, kind in zip(names, kinds, strict=True)
        if kind != GENES
    ]
    return replace(
        from_array(counts.T),
        feature_names=names,
        ids=text_column(cells),
        columns=others if GENES in kinds and not upload.options.features else [],
        preset="single_cell",
    )
