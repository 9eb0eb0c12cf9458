"""Every setting of t-SNE, UMAP and PCA, asked for through HTTP. What each does to a map is tested under science/."""

import re

import numpy as np
import pytest
from sklearn.decomposition import PCA

from mapledger.planning.embeddings import SPECS
from tests.calls import blobs, csv, refusal
from tests.manual import ROOT, run_blocks
from tests.science.maps import purity
from tests.servers import require

VALUES, LABELS = blobs(90, columns=8, seed=5)
PAGE = (ROOT / "docs/methods.md").read_text()

# Each case is a base, and a change to it that must change the map.
LATE, DENSE, GUIDED = {"late_exaggeration": 4}, {"densmap": True}, {"supervised": "kind"}
CHANGES = {
    "tsne": [
        ({}, {"perplexity": 8}),
        ({}, {"multiscale": [5, 25]}),
        ({}, {"n_components": 3}),
        ({"perplexity": 45}, {"init": "spectral"}),
        ({}, {"init": "random"}),
        ({}, {"learning_rate": 20}),
        ({}, {"early_exaggeration": 4}),
        ({}, {"early_exaggeration_iter": 100}),
        ({}, {"early_learning_rate": 2}),
        ({}, {"n_iter": 300}),
        ({}, {"exaggeration": 2}),
        ({}, LATE),
        (LATE, {"late_exaggeration_iter": 50}),
        (LATE, {"late_learning_rate": 5}),
        ({}, {"initial_momentum": 0.5}),
        ({}, {"final_momentum": 0.5}),
        ({}, {"dof": 0.5}),
        ({}, {"schedule": "opt_sne"}),
        ({}, {"engine": "stock"}),
    ],
    "umap": [
        ({}, {"n_neighbors": 8}),
        ({}, {"min_dist": 0.5}),
        ({}, {"spread": 3}),
        ({}, {"n_components": 50}),
        ({}, {"n_epochs": 100}),
        ({}, {"init": "pca"}),
        ({}, {"init": "random"}),
        ({}, {"learning_rate": 0.5}),
        ({}, {"repulsion_strength": 2}),
        ({}, {"negative_sample_rate": 8}),
        ({}, DENSE),
        (DENSE, {"dens_lambda": 0.5}),
        (DENSE, {"dens_frac": 0.6}),
        ({}, GUIDED),
        (GUIDED, {"target_weight": 0.1}),
        ({}, {"engine": "stock"}),
    ],
}


@pytest.fixture(scope="module")
def api(embedded_api):
    return embedded_api


@pytest.fixture(scope="module")
def dataset(api):
    """A few labels are wrong, so that supervision has edges to weaken."""
    return api.upload(csv(VALUES, np.where(np.arange(90) < 3, (LABELS + 1) % 3, LABELS)))


@pytest.mark.parametrize(
    ("method", "base", "change"),
    [
        pytest.param(method, base, change, id=f"{method} {change}")
        for method, cases in CHANGES.items()
        for base, change in cases
    ],
)
def test_a_setting_is_used_and_recorded(api, dataset, method, base, change):
    base = {"method": method} | base
    before, after = api.job(dataset, [base, base | change], evidence=False)["runs"]
    run, coordinates = api.read(f"/v1/runs/{after}"), api.coordinates(after)

    assert change.items() <= run["requested"].items() and change.items() <= run["parameters"].items()
    assert coordinates.shape == (90, change.get("n_components", 2))
    assert not np.array_equal(coordinates, api.coordinates(before))
    assert purity(coordinates, LABELS) > 0.9
    assert run["saw_labels"] == (["kind"] if "supervised" in base | change else [])


def test_umap_has_a_spectral_start_only_on_a_graph_that_stays_connected(api, dataset):
    touching = api.upload(VALUES - 7 * np.eye(3, 8)[LABELS])
    umap = {"method": "umap", "n_neighbors": 35}
    before, after = api.job(touching, [umap, umap | {"init": "spectral"}], evidence=False)["runs"]
    assert api.read(f"/v1/runs/{after}")["parameters"]["init"] == "spectral"
    assert not np.array_equal(api.coordinates(after), api.coordinates(before))
    assert purity(api.coordinates(after), LABELS) > 0.9

    apart = api.run(dataset, [umap | {"init": "spectral"}])
    assert apart["parameters"]["init"] == "pca"
    assert "start_replaced" in [finding["code"] for finding in apart["findings"]]


@pytest.mark.parametrize("method", CHANGES)
def test_every_setting_has_a_case_above(method):
    tried = {name for _, change in CHANGES[method] for name in change}
    assert set(SPECS[method].model_fields) - tried == {"method", "init_run"}


@pytest.mark.parametrize(("first", "second"), [("tsne", "umap"), ("umap", "tsne")])
def test_one_method_starts_from_the_others_map_and_inherits_its_labels(api, dataset, first, second):
    earlier = api.run(dataset, [{"method": first} | (GUIDED if first == "umap" else {})])
    later = api.run(dataset, [{"method": second, "init_run": earlier["id"]}])
    assert (later["parameters"]["init"], later["saw_labels"]) == ("run", earlier["saw_labels"])


def test_the_kl_curve_is_kept_and_a_run_cut_short_says_so(api, dataset):
    whole, cut = (api.run(dataset, [{"method": "tsne", "n_iter": count}]) for count in (500, 5))
    assert (whole["diagnostics"]["kl_curve"][-1][0], whole["diagnostics"]["converged"]) == (750, True)
    assert (cut["diagnostics"]["kl_curve"][-1][0], cut["diagnostics"]["converged"]) == (255, False)
    assert "not_converged" in [finding["code"] for finding in cut["findings"]]


@pytest.mark.parametrize("preprocess", [[], [{"op": "pca", "n_components": 4}]], ids=["plain", "reduced"])
def test_pca_gives_scikit_learns_variance_and_loadings_by_feature(api, dataset, preprocess):
    run = api.run(dataset, [{"method": "pca", "n_components": 3}], preprocess=preprocess)
    oracle = PCA(3).fit(VALUES.astype(np.float64))

    np.testing.assert_allclose(abs(api.coordinates(run["id"])), abs(oracle.transform(VALUES)), atol=1e-3)
    assert run["diagnostics"]["explained_variance"] == pytest.approx(oracle.explained_variance_ratio_, 1e-4)
    for listed, axis in zip(run["diagnostics"]["loadings"], abs(oracle.components_), strict=True):
        assert [loading["feature"] for loading in listed] == [f"f{column}" for column in np.argsort(-axis)]
        assert abs(listed[0]["weight"]) == pytest.approx(axis.max(), 1e-4)


def test_a_sweep_gives_the_bytes_of_single_jobs(api):
    values, _ = blobs(400)
    specs = [{"method": "tsne", "perplexity": 10}, {"method": "umap", "n_epochs": 30}]
    # A constant column changes no distance, and keeps the two datasets from sharing a cache.
    tables = (np.column_stack([values, np.full(400, level, np.float32)]) for level in (0, 1))
    kept = [{"op": "select_columns", "columns": list("01234")}]
    alone, together = (api.upload(table) for table in tables)

    singles = [api.run(alone, [spec], preprocess=kept)["blobs"]["coordinates"] for spec in specs]
    sweep = api.job(
        together, [{"method": "tsne", "perplexity": 100}, *specs], preprocess=kept, evidence=False
    )

    assert [api.read(f"/v1/runs/{run}")["blobs"]["coordinates"] for run in sweep["runs"][1:]] == singles


def test_a_job_does_not_warn_of_its_pca_references_faults(api):
    corners = np.random.default_rng(0).normal(size=(600, 40)) + 8 * np.eye(40)[np.arange(600) % 40]
    job = api.job(
        api.upload(corners), [{"method": "tsne", "perplexity": 10}, {"method": "pca"}], evidence=False
    )
    reference = api.read(f"/v1/runs/{job['runs'][1]}")
    assert "misplaced_rows" in [finding["code"] for finding in reference["findings"]]
    assert "misplaced_rows" not in [finding["code"] for finding in job["findings"]]


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ({"method": "tsne", "perplexity": 100}, "use 1 to 89"),
        ({"method": "tsne", "n_components": 4}, "less than or equal to 3, not 4$"),
        ({"method": "tsne", "perplexity": [5, -1]}, "greater than or equal to 1, not -1$"),
        ({"method": "tsne", "n_components": 3, "engine": "accelerated"}, "2-D maps only"),
        ({"method": "tsne", "late_exaggeration_iter": 100}, "late_exaggeration"),
        ({"method": "umap", "n_neighbors": 90}, "use 2 to 89"),
        ({"method": "umap", "min_dist": 2}, "a larger spread"),
        ({"method": "umap", "dens_lambda": 1}, "densmap"),
        ({"method": "umap", "target_weight": 0.9}, "supervised"),
        ({"method": "umap", "supervised": "nothing"}, "not an annotation"),
        ({"method": "pca", "n_components": 9}, "use 2 to 8"),
    ],
)
def test_an_impossible_setting_is_refused_with_the_way_out(api, dataset, spec, advice):
    answer = api.post("/v1/jobs", json={"dataset": dataset["id"], "embeddings": [spec]})
    assert re.search(advice, refusal(answer, 422)["detail"])


@pytest.mark.parametrize(("method", "heading"), [("tsne", "t-SNE"), ("umap", "UMAP"), ("pca", "PCA")])
def test_the_manual_names_every_setting(method, heading):
    section = re.search(rf"^## {heading}\n(.*?)^## ", PAGE, re.MULTILINE | re.DOTALL)[1]
    assert [name for name in SPECS[method].model_fields if f"`{name}`" not in section] == ["method"]


def test_the_commands_of_the_manual_run(embedded, tmp_path):
    require("curl"), require("jq")
    assert run_blocks("docs/methods.md", "sh", embedded, tmp_path).split() == ["10", "10", "30", "30"]
