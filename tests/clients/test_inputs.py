"""Whatever the client is given arrives as the same matrix, with each label on its own row."""

import gzip

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import io, sparse

from mapledger.errors import Invalid
from tests.calls import blobs

VALUES, CODES = blobs(rows=60, seed=1)
KINDS = np.array(["a", "b", "c"])[CODES]
IDS = [f"cell-{row}" for row in range(len(VALUES))]
NAMES = list("vwxyz")


def table():
    return pd.DataFrame(VALUES, index=IDS, columns=NAMES)


def mapped(dataset, **options):
    return dataset.submit(method="pca", evidence=False, preprocess="none", **options).run()


@pytest.fixture(scope="module")
def matrix_hash(embedded_api):
    return embedded_api.upload(VALUES)["matrix_hash"]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(VALUES, id="array"),
        pytest.param(np.asfortranarray(VALUES.astype(">f8")), id="big-endian Fortran array"),
        pytest.param(VALUES.astype(object), id="object array"),
        pytest.param(VALUES.tolist(), id="lists"),
        pytest.param(table(), id="DataFrame"),
        pytest.param(pd.DataFrame(VALUES), id="DataFrame with numbered columns"),
        pytest.param(table().astype("Float32"), id="nullable DataFrame"),
        pytest.param(table().astype(pd.SparseDtype("float32", 0)), id="sparse DataFrame"),
        pytest.param(pd.DataFrame({"vector": list(VALUES)}), id="column of vectors"),
        pytest.param(pa.table(dict(zip(NAMES, VALUES.T, strict=True))), id="Arrow table"),
        pytest.param(dict(zip(NAMES, VALUES.T, strict=True)), id="dict"),
        pytest.param(sparse.csc_array(VALUES), id="sparse array"),
        pytest.param(sparse.lil_matrix(VALUES), id="sparse matrix"),
        pytest.param(anndata.AnnData(VALUES), id="AnnData"),
        pytest.param(anndata.AnnData(sparse.csr_matrix(np.vstack([VALUES, VALUES])))[:60], id="AnnData view"),
    ],
)
def test_each_kind_of_object_is_the_same_matrix(client, matrix_hash, data):
    assert client.upload(data).matrix_hash == matrix_hash


def test_a_path_is_sent_as_it_is(client, matrix_hash, tmp_path):
    np.save(tmp_path / "spectra.npy", VALUES)
    assert client.upload("spectra.npy").matrix_hash == matrix_hash
    as_bytes = client.upload((tmp_path / "spectra.npy").read_bytes(), filename="spectra.npy")
    assert as_bytes.matrix_hash == matrix_hash


def test_a_10x_folder_is_sent_without_what_else_it_holds(client, tmp_path):
    counts = np.random.default_rng(0).poisson(1, (40, 12))
    barcodes = [f"{''.join(np.random.default_rng(row).choice(list('ACGT'), 16))}-1" for row in range(40)]
    io.mmwrite(tmp_path / "matrix.mtx", sparse.coo_array(counts.T))
    (tmp_path / "barcodes.tsv.gz").write_bytes(gzip.compress("\n".join(barcodes).encode()))
    (tmp_path / "features.tsv").write_text("".join(f"G{n}\tgene{n}\tGene Expression\n" for n in range(12)))
    (tmp_path / "patients.txt").write_text("private")

    dataset = client.upload(tmp_path)

    assert dataset.sparse
    assert dataset.matrix_hash == client.upload(counts).matrix_hash
    run = mapped(dataset)
    assert list(run.points().index) == barcodes
    assert b"patients" not in run.publish().bundle("b.zip", data=True).read_bytes()


def test_anndata_gives_obs_layers_and_obsm_and_is_left_unchanged(client):
    cells = anndata.AnnData(
        VALUES * 2,
        pd.DataFrame({"kind": KINDS, "CD4/CD8": KINDS}, index=IDS),
        layers={"half": VALUES},
        obsm={"X_pca": VALUES[:, :3], "X_umap": VALUES[:, :2]},
        uns={"unwritable": object()},
    )
    cells.raw = anndata.AnnData(np.hstack([VALUES, VALUES]), cells.obs[[]])
    before = cells.obs.dtypes.copy()

    dataset = client.upload(cells, matrix="half")

    assert dataset.matrix_hash == client.upload(VALUES).matrix_hash
    assert dataset.annotations == ["kind", "CD4/CD8"]
    assert client.upload(cells, matrix="X_pca").features == 3
    assert client.upload(cells, matrix="raw").features == 10
    with pytest.raises(Invalid, match=r"\['X', 'raw', 'layers/half', "):
        client.upload(cells, matrix="halve")
    assert mapped(dataset).points()["kind"].to_dict() == dict(zip(IDS, KINDS, strict=True))
    imported = dataset.import_map(obsm="X_umap", evidence=False).run()
    np.testing.assert_array_equal(imported.coordinates(), VALUES[:, :2])
    assert cells.obs.dtypes.equals(before)


SHUFFLED = pd.Series(KINDS, index=IDS, name="label").sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("data", "labels", "options"),
    [
        pytest.param(VALUES, KINDS, {}, id="array"),
        pytest.param(sparse.csr_array(VALUES), list(KINDS), {}, id="list"),
        pytest.param(VALUES, pd.Categorical(KINDS), {}, id="categorical"),
        pytest.param(VALUES, pd.Series(KINDS, index=np.arange(60)[::-1]), {}, id="index beside an array"),
        pytest.param(table(), SHUFFLED, {}, id="Series in another order"),
        pytest.param(table().assign(label=KINDS), "label", {}, id="column"),
        pytest.param(table(), None, {"annotations": SHUFFLED.to_frame()}, id="DataFrame in another order"),
        pytest.param(table(), SHUFFLED, {"annotations": {"site": KINDS}}, id="Series beside a dict"),
        pytest.param(anndata.AnnData(table()), SHUFFLED, {}, id="Series beside AnnData"),
    ],
)
def test_labels_stay_on_their_rows(client, data, labels, options):
    assert list(mapped(client.upload(data, labels, **options)).points()["label"]) == list(KINDS)


def test_a_numeric_column_that_serves_as_the_label_is_not_embedded(client):
    result = client.embed(table().assign(dose=CODES / 2 + 0.25), label="dose", method="pca", evidence=False)
    assert (result.dataset.features, result.dataset.annotations) == (5, ["dose"])
    assert result.figure.color_by == "dose"


def test_names_with_commas_and_quotes_can_be_chosen(client):
    odd = table().set_axis(['size, "wet"', "b", "c", "d", "e"], axis="columns")
    assert client.upload(odd, annotations='size, "wet"').annotations == ['size, "wet"']


def test_a_masked_cell_is_missing_and_its_row_keeps_its_place(client):
    masked = np.ma.array(VALUES)
    masked[7, 2] = np.ma.masked
    result = client.embed(masked, method="pca", preprocess="drop_incomplete", evidence=False)
    assert np.flatnonzero(np.isnan(result.coordinates()[:, 0])).tolist() == [7]


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (None, {}, "NoneType is not a matrix"),
        ([[1, 2], [3]], {}, "list is not a matrix"),
        ("absent.csv", {}, "no file or folder absent.csv"),
        (".", {}, "no 10x matrix"),
        ({"a": [1, 2], "b": [1]}, {}, "table cannot be sent"),
        (VALUES, {"labels": KINDS[:-1]}, "59"),
        (VALUES, {"anotations": ["a"]}, "did you mean 'annotations'"),
    ],
)
def test_what_is_not_data_is_refused_with_the_cause(client, data, options, words):
    with pytest.raises(Invalid, match=words):
        client.upload(data, **options)


def test_a_claim_matches_a_series_by_row_id(client):
    run = mapped(client.upload(table()))
    truth = run.claim(KINDS)
    assert truth.groups_supported == 3
    assert run.claim(SHUFFLED).points().equals(truth.points())
    assert run.claim(SHUFFLED[SHUFFLED != "c"]).audit.groups_offered == 2
    assert run.claim(SHUFFLED.to_numpy()).verdict != "separated"


def test_a_claim_refuses_an_index_that_could_be_ids_or_row_numbers(client):
    run = mapped(client.upload(pd.DataFrame(VALUES, columns=NAMES).sample(frac=1, random_state=0)))
    with pytest.raises(Invalid, match="row ids or row numbers"):
        run.claim(pd.Series(KINDS))
    assert run.claim(pd.Series(KINDS).rename(str)).groups_supported == 3
