"""Each format, through HTTP."""

import bz2
import gzip
import json
import lzma

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from tests import files
from tests.calls import npy
from tests.inputs.reading import IDS, KINDS, NUMBERS, TABLE, VALUES

CSV = TABLE.to_csv(index=False).encode()
LINES = TABLE.to_json(orient="records", lines=True)
ROWS = [list(TABLE), *TABLE.to_numpy().tolist()]
COUNTS = np.random.default_rng(0).poisson(0.7, (30, 12))

TABLES = {
    "DATA.CSV": CSV,
    "data.csv.gz": gzip.compress(CSV),
    "data.csv.bz2": bz2.compress(CSV),
    "data.csv.xz": lzma.compress(CSV),
    "data.zip": files.zipped({"d/data.csv": CSV, "__MACOSX/d/._data.csv": b"\0", "README.txt": b"Weights"}),
    "data.parquet": TABLE.astype({"kind": "category"}).to_parquet(),
    "data.feather": files.written(TABLE.to_feather),
    "stream.arrow": files.arrow_stream(pa.Table.from_pandas(TABLE)),
    "data.xlsx": files.xlsx(Notes=[["Weighed on Monday"]], Data=[["Weights"], [], *ROWS, [], ["n = 40"]]),
    "records.npy": npy(TABLE.to_records(index=False, column_dtypes={"kind": "U20"})),
    "data.jsonl": LINES,
    "lines.json": LINES,
    "quoted.json": TABLE.astype(str).to_json(orient="records"),
    "lists.json": json.dumps(TABLE.to_dict("list")),
    **{f"{way}.json": TABLE.to_json(orient=way) for way in ("records", "split", "index", "columns")},
    "data.h5ad": files.h5ad(NUMBERS.rename(str), obs=TABLE[["kind"]].rename(str)),
}


@pytest.mark.parametrize("filename", TABLES)
def test_a_table_is_the_same_dataset_in_every_format(read, filename):
    stored = read(TABLES[filename], filename)
    assert stored.holds(VALUES)
    assert (stored.features, stored.annotations) == (["a", "b", "c"], {"kind": KINDS})
    assert stored.dataset.id == read(CSV).dataset.id


MATRICES = {
    **{f"{kind}.npy": npy(COUNTS.astype(kind)) for kind in ("f2", "u1", "i8", ">f4", ">i2", "f8")},
    "fortran.npy": npy(np.asfortranarray(COUNTS, np.float32)),
    "dense.npz": files.written(lambda file: np.savez_compressed(file, counts=COUNTS)),
    **{
        f"{kind}.npz": files.written(
            lambda file, k=kind: sparse.save_npz(file, sparse.coo_array(COUNTS).asformat(k))
        )
        for kind in ("csr", "csc", "coo")
    },
    "data.mtx": files.mtx(COUNTS),
    "rows.json": json.dumps(COUNTS.tolist()),
    "csc.h5ad": files.h5ad(sparse.csc_matrix(COUNTS)),
    "v3.h5": files.tenx_hdf5(COUNTS),
    "v2.h5": files.tenx_hdf5(COUNTS, version=2),
    "10x.zip": files.zipped(files.tenx_folder(COUNTS)),
    "data.fcs": files.fcs(COUNTS, files.genes(12)),
}


@pytest.mark.parametrize("filename", MATRICES)
def test_a_matrix_is_stored_as_the_same_float32_in_every_format(read, filename):
    stored = read(MATRICES[filename], filename)
    assert stored.holds(COUNTS)
    assert stored.values.dtype == np.float32
    assert stored.dataset.matrix_hash == read(npy(COUNTS.astype(np.float32)), "x.npy").dataset.matrix_hash


@pytest.mark.parametrize(
    "filename", [name for name in TABLES | MATRICES if "CSV" not in name and "json" not in name]
)
def test_a_file_that_was_cut_short_is_refused(read, filename):
    content = (TABLES | MATRICES)[filename]
    problem = read.refusal(content[: len(content) * 2 // 3], filename)
    assert problem["code"] == "unreadable_file"
    assert "drafts" not in problem["detail"]


def test_an_unknown_ending_is_refused_with_those_that_work(read):
    assert ".h5ad" in read.refusal(CSV, "data.rds")["detail"]


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return type(self.path).touch, (self.path,)


def test_nothing_is_unpickled(read, tmp_path):
    objects = np.full((40, 2), Trap(tmp_path / "sprung"))
    assert read.refusal(npy(objects), "x.npy")["code"] == "pickled_array"
    assert (
        read.refusal(files.written(lambda file: np.savez(file, X=objects)), "x.npz")["code"]
        == "pickled_array"
    )
    beside = read(files.written(lambda file: np.savez(file, X=VALUES, y=objects[:, 0], kind=KINDS)), "x.npz")
    assert (beside.roles["y"], beside.annotations) == ("ignored", {"kind": KINDS})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("array", "words"),
    [(np.zeros((9, 2, 2)), "reshape"), (VALUES + 0j, "complex"), (np.zeros((0, 3)), "no rows")],
)
def test_an_array_that_is_no_matrix_of_numbers_is_refused(read, array, words):
    assert words in read.refusal(npy(array), "x.npy")["detail"]


def test_sparse_indices_outside_the_matrix_are_refused(read):
    parts = {"data": [1.0, 2], "indices": [0, 10**6], "indptr": [0, 1, 2], "shape": [2, 3], "format": "csr"}
    assert (
        read.refusal(files.written(lambda file: np.savez(file, **parts)), "x.npz")["code"]
        == "unreadable_file"
    )


@pytest.mark.parametrize(
    ("content", "filename", "option"),
    [
        (files.xlsx(first=ROWS[:9], second=ROWS), "x.xlsx", "sheet"),
        (files.written(lambda file: np.savez(file, first=COUNTS, second=VALUES)), "x.npz", "matrix"),
        (
            pd.DataFrame({"first": list(-VALUES), "second": list(VALUES)}).to_parquet(),
            "x.parquet",
            "features",
        ),
    ],
    ids=["xlsx", "npz", "parquet"],
)
def test_a_file_with_two_matrices_asks_which(read, content, filename, option):
    assert f"set {option} to one of 'first', 'second'" in read.refusal(content, filename)["detail"]
    assert read(content, filename, **{option: "second"}).holds(VALUES)


VECTORS = pd.DataFrame({"text": IDS, "embedding": VALUES.tolist(), "score": VALUES[:, 0]})


@pytest.mark.parametrize(
    ("content", "filename"),
    [
        (VECTORS.assign(tokens=[[7] * (row % 5) for row in range(40)]).to_parquet(), "x.parquet"),
        (VECTORS.to_json(orient="records", lines=True), "x.jsonl"),
        (json.dumps({"model": "m", "data": VECTORS.to_dict("records")}), "x.json"),
        (VECTORS, "x.csv"),
    ],
    ids=["parquet", "jsonl", "json", "csv"],
)
def test_a_column_of_vectors_is_the_matrix(read, content, filename):
    stored = read(content, filename)
    assert stored.holds(VALUES)
    assert (stored.ids, list(stored.annotations), stored.dataset.traits.mixed_units) == (
        IDS,
        ["score"],
        False,
    )


def test_vectors_of_unequal_length_are_refused_with_the_row(read):
    ragged = pd.DataFrame({"embedding": [[0.5, 1], [1.5, 2], [2.5]]})
    assert "row 2" in read.refusal(ragged.to_parquet(), "x.parquet")["detail"]


def test_parquet_keeps_what_pandas_knew_of_its_columns(read):
    table = NUMBERS.assign(arm=pd.Categorical([1, 2] * 20), quarter=pd.Period("2024Q1"), note="0.5")
    stored = read(table.set_axis(IDS).to_parquet(), "x.parquet")
    assert (stored.features, stored.ids, stored.annotations["arm"][:2]) == (["a", "b", "c"], IDS, ["1", "2"])
    assert stored.findings["numbers_as_text"].details == {"columns": ["note"]}


def test_json_keeps_a_row_without_values_and_names_a_broken_line(read):
    lines = '{"a": 1, "b": NaN}\n{"a": null}\n{"a": "n/a", "b": 2}\n{"a": 3, "b": 4}\n'
    assert read(lines, "x.jsonl").holds([[1, np.nan], [np.nan, np.nan], [np.nan, 2], [3, 4]])
    assert "line 5" in read.refusal(lines + '{"a": 5,', "x.jsonl")["detail"]


def test_json_keys_that_may_name_rows_draw_a_warning(read):
    words = json.dumps(dict(zip(IDS, VALUES.tolist(), strict=True)))
    assert "transpose=true" in read(words, "x.json").findings["keys_as_columns"].message
    stored = read(words, "x.json", transpose=True)
    assert stored.holds(VALUES)
    assert (stored.ids, stored.findings) == (IDS, {})


ANNDATA = files.h5ad(
    np.log1p(COUNTS),
    obs=pd.DataFrame({"kind": pd.Categorical([*KINDS[:29], None]), "depth": VALUES[:30, 0]}, IDS[:30]),
    var=pd.DataFrame(index=files.genes(12)),
    layers={"counts": sparse.csr_matrix(COUNTS)},
    obsm={"X_pca": VALUES[:30]},
    raw={"X": 2 * COUNTS},
)


@pytest.mark.parametrize(
    ("options", "values", "preset"),
    [
        ({}, np.log1p(COUNTS), None),
        ({"matrix": "counts"}, COUNTS, "single_cell"),
        ({"matrix": "raw"}, 2 * COUNTS, "single_cell"),
        ({"matrix": "obsm/X_pca"}, VALUES[:30], None),
    ],
)
def test_anndata_gives_any_of_its_matrices_with_obs(read, options, values, preset):
    stored = read(ANNDATA, "x.h5ad", **options)
    assert stored.holds(values)
    assert (stored.ids, stored.dataset.traits.preset) == (IDS[:30], preset)
    assert stored.annotations == {"kind": [*KINDS[:29], None], "depth": VALUES[:30, 0].tolist()}


def test_anndata_lists_its_matrices_for_a_wrong_name(read):
    assert (
        "'X', 'raw', 'layers/counts', 'obsm/X_pca'" in read.refusal(ANNDATA, "x.h5ad", matrix="pca")["detail"]
    )


def test_anndata_in_the_layout_before_version_0_7(read):
    obs = np.rec.fromarrays([np.array(IDS, "S"), np.arange(40, dtype=np.int8) % 2], names="index,kind")
    var = np.rec.fromarrays([np.array(list("abc"), "S")], names="index")
    legacy = files.hdf5(
        {"X": VALUES, "obs": obs, "var": var, "uns/kind_categories": np.array(["B", "T"], "S")}
    )
    stored = read(legacy, "x.h5ad")
    assert stored.holds(VALUES)
    assert (stored.ids, stored.annotations) == (IDS, {"kind": ["B", "T"] * 20})


def test_hdf5_that_refers_to_another_file_is_refused(read, tmp_path):
    (other := tmp_path / "other.h5").write_bytes(files.hdf5({"X": VALUES}))
    linked = files.hdf5({"X": h5py.ExternalLink(str(other), "X"), "obs/_index": IDS})
    assert read.refusal(linked, "x.h5ad")["code"] == "external_reference"


@pytest.mark.parametrize("filename", ["v3.h5", "v2.h5", "10x.zip"])
def test_10x_counts_stay_sparse_with_cells_as_rows(read, filename):
    stored = read(MATRICES[filename], filename)
    assert (stored.ids, stored.features) == (files.barcodes(30), files.genes(12))
    assert (stored.dataset.sparse, stored.dataset.traits.preset) == (True, "single_cell")


def test_10x_antibodies_are_left_out_unless_asked_for(read):
    content = files.tenx_hdf5(COUNTS, ["Gene Expression"] * 10 + ["Antibody Capture"] * 2)
    assert read(content, "x.h5").holds(COUNTS[:, :10])
    assert read(content, "x.h5", features="GENE10:GENE11").holds(COUNTS[:, 10:])


def test_a_10x_folder_must_be_whole_and_of_one_run(read):
    folder, barcodes = files.tenx_folder(COUNTS), "filtered/barcodes.tsv.gz"
    mixed = folder | {barcodes: files.tenx_folder(COUNTS[:20])[barcodes]}
    assert "20 barcodes" in read.refusal(files.zipped(mixed), "x.zip")["detail"]
    del folder[barcodes]
    assert "barcodes.tsv" in read.refusal(files.zipped(folder), "x.zip")["detail"]


@pytest.mark.parametrize(("channels", "cofactor"), [(["FL1-A", "FL2-A"], 150), (["Nd142Di", "Nd143Di"], 5)])
def test_fcs_names_markers_and_keeps_time_out(read, channels, cofactor):
    stored = read(files.fcs(COUNTS[:, :3], ["Time", *channels], ["", "CD3", ""]), "x.fcs")
    assert stored.holds(COUNTS[:, 1:3])
    assert (stored.features, list(stored.annotations)) == (["CD3", channels[1]], ["Time"])
    assert (stored.dataset.traits.preset, stored.dataset.traits.cofactor) == ("cytometry", cofactor)


def test_fcs_is_compensated_only_when_asked(read):
    true = COUNTS[:, :2]
    seen = true @ [[1, 0.25], [0.5, 1]]
    content = files.fcs(seen, ["FL1-A", "FL2-A"], spillover="2,FL1-A,FL2-A,1,0.25,0.5,1")
    plain = read(content, "x.fcs")
    assert plain.holds(seen)
    assert "not_compensated" in plain.findings
    np.testing.assert_allclose(read(content, "x.fcs", compensate=True).values, true, atol=1e-12)
