"""Which reader a file gets."""

import bz2
import gzip
import importlib
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from mapledger.errors import Invalid
from mapledger.formats.parsed import Parsed, Table
from mapledger.formats.upload import Upload
from mapledger.schemas.datasets import ReadOptions
from mapledger.wording import listing, quoted

FORMATS = {
    "csv": ("delimited:read", ".csv .tsv .tab .txt .dat .data"),
    "npy": ("arrays:read_npy", ".npy"),
    "npz": ("arrays:read_npz", ".npz"),
    "parquet": ("columnar:read_parquet", ".parquet .pq"),
    "arrow": ("columnar:read_arrow", ".arrow .arrows .feather .ipc"),
    "spreadsheet": ("spreadsheet:read", ".xlsx .xlsm .xlsb .xls .ods"),
    "json": ("records:read_json", ".json"),
    "jsonl": ("records:read_lines", ".jsonl .ndjson"),
    "h5ad": ("h5ad:read", ".h5ad"),
    "10x_hdf5": ("tenx:read_hdf5", ".h5 .hdf5"),
    "matrix_market": ("tenx:read_mtx", ".mtx"),
    "fcs": ("fcs:read", ".fcs"),
}
"""Each format's reader, imported when first needed, and its file endings."""
_BY_SUFFIX = {suffix: name for name, (_, suffixes) in FORMATS.items() for suffix in suffixes.split()}
_ONLY_FOR = {
    "sheet": ("spreadsheet",),
    "matrix": ("npz", "h5ad"),
    "compensate": ("fcs",),
    "header": ("csv", "spreadsheet"),
    "skip_rows": ("csv", "spreadsheet"),
    "delimiter": ("csv",),
}
_UNPACKERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read(upload: Upload) -> tuple[str, Table | Parsed]:
    """The format's name, and what the file holds."""
    if upload.suffix == ".zip":
        return _read_zip(upload)
    upload = _unpacked(upload)
    name = _BY_SUFFIX.get(upload.suffix)
    if name is None:
        raise Invalid(
            f"the ending of {quoted(upload.name)} names no format that mapledger reads; "
            f"use one of {' '.join(_BY_SUFFIX)}, as it is or in a .gz, .bz2, .xz or .zip",
            "unknown_format",
            "filename",
        )
    if not upload.path.stat().st_size:
        raise Invalid(f"{upload.name} is empty; export it again", "empty_file")
    module, function = FORMATS[name][0].split(":")
    reader: Callable[[Upload], Table | Parsed] = getattr(
        importlib.import_module(f"{__package__}.{module}"), function
    )
    return name, reader(upload)


def check_options(name: str, options: ReadOptions) -> None:
    """An option that would have no effect shows a misunderstanding."""
    for option, formats in _ONLY_FOR.items():
        if name not in formats and getattr(options, option) != ReadOptions.model_fields[option].default:
            raise Invalid(f"{option} does not apply to the format {name}; leave it out", field=option)


def _unpacked(upload: Upload) -> Upload:
    if upload.suffix not in _UNPACKERS:
        return upload
    with _UNPACKERS[upload.suffix](upload.path) as stream:
        return upload.unpacked(stream, upload.name[: -len(upload.suffix)])


def _read_zip(upload: Upload) -> tuple[str, Table | Parsed]:
    """A 10x folder, or one file of any other format."""
    with zipfile.ZipFile(upload.path) as archive:
        upload.budget.expand(sum(member.file_size for member in archive.infolist()))
        # macOS adds a hidden twin of every file.
        names = [name for name in archive.namelist() if not PurePosixPath(name).name.startswith(".")]

        def member(name: str) -> Upload:
            with archive.open(name) as stream:
                return _unpacked(upload.unpacked(stream, name))

        def ending(*suffixes: str) -> list[str]:
            return [name for name in names if name.lower().removesuffix(".gz").endswith(suffixes)]

        found = ending(".mtx") or ending(*_BY_SUFFIX)
        found = [name for name in found if "readme" not in name.lower()]
        if len(found) != 1:
            raise Invalid(
                f"a zip must hold one data file or one 10x folder, and this one holds {listing(found)}",
                "ambiguous_file",
            )
        genes, barcodes = ending("features.tsv", "genes.tsv"), ending("barcodes.tsv")
        if not (ending(".mtx") and (genes or barcodes)):
            return read(member(found[0]))
        if len(genes) != 1 or len(barcodes) != 1:
            raise Invalid(
                "a 10x folder holds matrix.mtx, barcodes.tsv and features.tsv (or genes.tsv), one of each; "
                f"this one holds {listing(names)}"
            )
        from mapledger.formats.tenx import read_folder  # It needs SciPy, which is slow to import.

        return "10x_folder", read_folder(member(found[0]), member(genes[0]), member(barcodes[0]))
