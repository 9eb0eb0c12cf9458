"""From hard data to a map or a refusal, and the steps that a job takes by default, through HTTP."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.decomposition import PCA as ExactPCA
from sklearn.preprocessing import normalize

from mapledger.formats.readers import FORMATS
from mapledger.schemas.datasets import ReadOptions
from mapledger.schemas.preprocess import Step
from tests import files
from tests.calls import PCA, TSNE, blobs, csv, npy, refusal
from tests.manual import ROOT, run_blocks

RNG = np.random.default_rng(0)
BLOBS, LABELS = blobs(seed=0)
COUNTS = RNG.poisson(RNG.gamma(1, 1, (3, 60))[LABELS])
DISTANCES = cdist(BLOBS, BLOBS)


@pytest.fixture(scope="module")
def api(embedded_api):
    return embedded_api


def npz(matrix):
    return files.written(lambda file: sparse.save_npz(file, sparse.csr_array(matrix)))


def changed(values, place, value):
    values = values.astype(float)
    values[place] = value
    return values


def findings(*records):
    return {finding["code"]: finding for record in records for finding in record["findings"]}


def steps(run):
    return [step["op"] for step in run["recipe"]["preprocess"]]


def submit(api, dataset, **spec):
    return api.post("/v1/jobs", json={"dataset": dataset["id"], "embeddings": PCA} | spec)


def keeps_groups(positions):
    return (LABELS[cdist(positions, positions).argsort()[:, 1]] == LABELS).all()


REFUSED = {
    "all rows equal": (np.ones((50, 3)), {}, "all 50 rows are equal"),
    "one row": (BLOBS[:1], {}, "at least 5 rows"),
    "four rows": (BLOBS[:4], {}, "at least 5 rows"),
    "zero row, cosine": (changed(BLOBS, [3, 8], 0), {"metric": "cosine"}, "rows 3, 8"),
    "empty row, Jaccard": (changed(COUNTS, 3, 0), {"metric": "jaccard"}, "row 3"),
    "constant row, correlation": (changed(BLOBS, 3, 2), {"metric": "correlation"}, "row 3"),
    "empty row, normalised": (
        changed(COUNTS, 3, 0),
        {"preprocess": [{"op": "normalize_total"}]},
        "drop_empty",
    ),
    "negative distance": (changed(DISTANCES, ([1, 2], [2, 1]), -1), {"metric": "precomputed"}, "is negative"),
    "asymmetry": (changed(DISTANCES, (1, 2), 1), {"metric": "precomputed"}, "not symmetric"),
    "not square": (DISTANCES[1:], {"metric": "precomputed"}, "not square"),
    "similarities": (np.exp(-DISTANCES), {"metric": "precomputed"}, "similarities"),
    "steps on distances": (DISTANCES, {"metric": "precomputed", "preprocess": [{"op": "log1p"}]}, "log1p"),
    "components": (BLOBS, {"preprocess": [{"op": "pca", "n_components": 6}]}, "use 1 to 5"),
    "unknown column": (
        BLOBS,
        {"preprocess": [{"op": "select_columns", "columns": ["x"]}]},
        "no such feature",
    ),
    "perplexity": (BLOBS, {"embeddings": [{"method": "tsne", "perplexity": 90}]}, "89"),
    "n_neighbors": (BLOBS, {"embeddings": [{"method": "umap", "n_neighbors": 91}]}, "90"),
    "t-SNE into 50": (COUNTS, {"embeddings": [{"method": "tsne", "n_components": 50}]}, "3"),
    "UMAP into n − 1": (COUNTS[:20], {"embeddings": [{"method": "umap", "n_components": 19}]}, "18"),
    "k of half the rows": (BLOBS, {"measures": [{"name": "trustworthiness", "k": 45}]}, "44"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_impossible_job_is_refused_before_it_is_queued(api, case):
    values, spec, words = REFUSED[case]
    assert words in refusal(submit(api, api.upload(values), **spec), 422)["detail"]


@pytest.mark.parametrize(("value", "preprocess"), [(np.nan, None), (np.inf, []), (-1, [{"op": "log1p"}])])
def test_a_cell_without_a_value_is_refused_with_steps_that_work(api, value, preprocess):
    dataset = api.upload(changed(COUNTS, (7, 2), value))
    problem = refusal(submit(api, dataset, preprocess=preprocess), 422)
    assert all(part in problem["detail"] for part in ("row 7", "column '2'", "impute", "drop_incomplete"))
    run = api.run(dataset, preprocess=problem["details"]["preprocess"])
    assert np.isfinite(api.coordinates(run["id"])).all()


def test_copies_and_near_copies_land_together_and_make_no_islands(api):
    distinct, copy_of = RNG.normal(size=(200, 10)).astype(np.float32), RNG.permutation(20_000) % 200
    values = distinct[copy_of] * (1 + 1e-12 * RNG.integers(2, size=(20_000, 1)))
    job = api.job(api.upload(values), TSNE)
    run = api.read(f"/v1/runs/{job['runs'][0]}")
    assert len(np.unique(np.c_[copy_of, api.coordinates(run["id"])], axis=0)) == 200
    assert findings(run, job)["duplicate_rows"]["details"] == {
        "duplicates": 19_800,
        "distinct": 200,
        "rows": 20_000,
    }
    assert job["evidence"]["verdict"] != "separated"


def test_scale_and_offset_leave_the_metrics_as_they_were(api):
    values = BLOBS.astype(float)
    runs = [
        api.run(api.upload(other), TSNE) for other in (values, values * 1e-8, values * 1e8, values + 1e11)
    ]
    for name in ("trustworthiness", "knn"):
        assert np.ptp([run["metrics"][name]["value"] for run in runs]) < 0.02


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan", "jaccard", "hamming"])
def test_sparse_rows_are_mapped_under_each_metric(api, metric):
    counts = np.random.default_rng(1).poisson(3 * (np.arange(60) % 3 == LABELS[:, None]) + 0.1)
    run = api.run(api.upload(npz(counts), "x.npz"), [{"method": "tsne", "init": "pca"}], metric=metric)
    assert keeps_groups(api.coordinates(run["id"]))


def test_a_sparse_matrix_of_4_billion_cells_is_never_made_dense(api):
    """Made dense, it would be past `max_values` and the memory of most machines."""
    rows, groups = np.arange(20_010), np.arange(20_010) % 3
    places = np.r_[rows, rows], np.r_[groups, 50 * RNG.integers(1, 4000, len(rows))]
    values = np.r_[RNG.uniform(9, 10, len(rows)), RNG.random(len(rows))]
    dataset = api.upload(npz(sparse.csr_array((values, places), shape=(len(rows), 200_000))), "x.npz")
    chain = [{"op": "log1p"}, {"op": "pca", "n_components": 2}, {"op": "subsample", "n": 200}]
    positions = api.coordinates(api.run(dataset, preprocess=chain)["id"])
    kept = np.isfinite(positions[:, 0])
    assert ((pdist(positions[kept]) < 1) == (pdist(groups[kept, None]) == 0)).all()


def test_distances_with_rounding_errors_are_mended(api):
    dataset = api.upload(changed(DISTANCES, (4, 4), -1e-7), representation="distances")
    run = api.run(dataset, TSNE)
    assert run["recipe"]["metric"] == "precomputed"
    assert findings(run)["distances_rounded"]["details"] == {"entries": 1}
    assert keeps_groups(api.coordinates(run["id"]))


def test_far_blobs_are_not_taken_for_mixed_units_and_their_gaps_are_disowned(api):
    values = RNG.normal(size=(90, 5)) + 1000 * np.eye(3, 5)[LABELS]
    table = pd.DataFrame(values, columns=list("abcde")).to_csv(index=False).encode()
    run = api.run(api.upload(table), [{"method": "tsne", "perplexity": 8}])
    assert steps(run) == []
    assert findings(run)["disconnected_graph"]["details"]["components"] == 3
    assert keeps_groups(api.coordinates(run["id"]))


def table(frame):
    return frame.to_csv(index=False).encode(), "x.csv"


SURVEY = pd.DataFrame({"income": RNG.lognormal(10, 0.5, 90), "mood": RNG.integers(1, 6, 90), "pets": LABELS})
SINGLE_CELL = ["drop_empty", "normalize_total", "log1p"]
WIDE_COUNTS = RNG.poisson(0.1, (60, 2001))
DEFAULTS = {
    "iris": (table(load_iris(as_frame=True).frame), {}, []),
    "wine": (table(load_wine(as_frame=True).frame), {}, ["standardize"]),
    "breast cancer": (table(load_breast_cancer(as_frame=True).frame), {}, ["standardize"]),
    "survey": (table(SURVEY), {}, ["standardize"]),
    "digits": (table(load_digits(as_frame=True).frame[:200]), {}, ["pca"]),
    "50 components": ((npy(RNG.normal(size=(90, 50)) * np.geomspace(30, 1, 50)), "x.npy"), {}, []),
    "10x": ((files.tenx_hdf5(WIDE_COUNTS), "x.h5"), {}, [*SINGLE_CELL, "highly_variable", "pca"]),
    "counts": ((npy(COUNTS[:, :40]), "x.npy"), {"representation": "counts"}, SINGLE_CELL),
    "FCS": ((files.fcs(BLOBS, list("ABCDE")), "x.fcs"), {}, ["arcsinh"]),
    "embeddings": ((npy(COUNTS), "x.npy"), {"representation": "embeddings"}, ["normalize_l2"]),
}


@pytest.mark.parametrize("case", DEFAULTS)
def test_default_steps_follow_the_kind_of_data(api, case):
    file, options, expected = DEFAULTS[case]
    run = api.run(api.upload(*file, **options))
    assert steps(run) == expected
    assert run["recipe"]["metric"] == ("cosine" if case == "embeddings" else "euclidean")


@pytest.mark.parametrize(
    ("preset", "values"),
    [
        ("single_cell", np.log1p(normalize(COUNTS, "l1") * np.median(COUNTS.sum(axis=1)))),
        ("cytometry", np.arcsinh(COUNTS / 5)),
        ("text_embeddings", normalize(COUNTS)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_preset_gives_the_map_of_its_plain_definition(api, preset, values):
    run = api.run(api.upload(COUNTS), preprocess=[{"op": "preset", "name": preset}])
    expected = pdist(ExactPCA(2, svd_solver="full").fit_transform(values))
    np.testing.assert_allclose(pdist(api.coordinates(run["id"])), expected, atol=1e-4)


def test_the_upload_reports_duplicates_and_constant_and_stuck_columns(api):
    values = np.c_[RNG.normal(size=(200, 4)), np.full(200, 0.1)]
    assert findings(api.upload(values[:, :4])) == {}
    values[:40, 1], values[150:] = -999, values[100:150]
    assert {code: finding["details"] for code, finding in findings(api.upload(values)).items()} == {
        "duplicate_rows": {"duplicates": 50, "distinct": 150, "rows": 200},
        "constant_columns": {"count": 1, "columns": ["4"]},
        "stuck_columns": {"columns": ["1"]},
    }


@pytest.mark.parametrize("page", ["docs/inputs.md", "docs/preprocessing.md"])
def test_the_manuals_commands_run(embedded, tmp_path, page):
    assert "standardised each feature" in run_blocks(page, "sh", embedded, tmp_path)


def test_the_manual_names_every_option_ending_step_and_parameter():
    inputs, preprocessing = ((ROOT / f"docs/{page}.md").read_text() for page in ("inputs", "preprocessing"))
    endings = [ending for _, listed in FORMATS.values() for ending in listed.split()]
    options = set(ReadOptions.model_fields) - {"annotations_filename"}
    assert [name for name in [*options, *endings] if f"`{name}`" not in inputs] == []
    kinds = get_args(get_args(Step)[0])
    names = [name for kind in kinds for name in [kind.model_fields["op"].default, *kind.model_fields]]
    assert [name for name in names if f"`{name}`" not in preprocessing] == []


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"op": "select_rows", "column": "kind", "values": ["type 9"]}, "'type 9', which no row has"),
        ({"op": "select_rows", "column": "kind", "values": ["type 0"]}, "this dataset has 30"),
        ({"op": "select_columns", "columns": ["f1", "f400"]}, "f400"),
    ],
)
def test_a_selection_that_cannot_work_is_refused_before_it_is_queued(api, step, words):
    dataset = api.upload(csv(*blobs(columns=400, seed=0)))
    response = submit(api, dataset, preprocess=[step], embeddings=[{"method": "tsne", "perplexity": 30}])
    assert words in refusal(response, 422)["detail"]


def test_the_record_of_a_table_of_distances_holds_no_row_id(api):
    names = [f"patient-{row}" for row in range(len(DISTANCES))]
    dataset = api.upload(pd.DataFrame(DISTANCES, names, names).to_csv().encode())
    assert dataset["features"] == len(names)
    assert "patient-" not in api.get(f"/v1/datasets/{dataset['id']}").text
