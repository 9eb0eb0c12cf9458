"""A file goes in, and a published figure with its report comes out: on each database and kind of worker."""

import hashlib
import io
import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.manifold import trustworthiness
from sklearn.neighbors import NearestNeighbors

from tests.calls import WAIT, blobs, csv, ok

VALUES, LABELS = blobs(rows=150, columns=6, seed=1)

TEMPLATE = {
    "representation",
    "preprocessing",
    "metric",
    "algorithm",
    "parameters",
    "initialization",
    "seed",
    "settings_examined",
    "stability",
    "validation",
    "fidelity",
    "caveats",
    "caption",
}


@pytest.fixture(scope="module")
def job(api):
    return api.job(
        api.upload(csv(VALUES, LABELS)),
        [{"method": "tsne", "perplexity": [10, 30]}, {"method": "umap"}, {"method": "pca"}],
        seeds=[0, 2**32 - 1],
        preprocess=[],
        label="kind",
        question="Are there three kinds?",
    )


@pytest.fixture(scope="module")
def runs(api, job):
    return [api.read(f"/v1/runs/{run}") for run in job["runs"]]


def test_a_sweep_gives_its_settings_by_seeds_in_order(runs):
    asked = [("tsne", 10), ("tsne", 30), ("umap", None), ("pca", None)]
    assert [(run["method"], run["parameters"].get("perplexity"), run["seed"]) for run in runs] == [
        (*setting, seed) for setting in asked for seed in (0, 2**32 - 1)
    ]


def test_a_run_records_what_was_asked_and_what_was_used(runs):
    run = runs[4]
    assert "n_neighbors" not in run["requested"]
    assert (run["parameters"]["n_neighbors"], run["parameters"]["min_dist"]) == (15, 0.1)
    assert run["engine"]["version"] == run["environment"]["libraries"]["umap-learn"]
    assert run["recipe"]["neighbors"]["exact"]
    assert "auto" not in [value for run in runs for value in run["parameters"].values()]


def test_metrics_equal_independent_oracles(api, runs):
    def neighbours(values):
        return NearestNeighbors(n_neighbors=10).fit(values).kneighbors(return_distance=False)

    for run in runs[::2]:
        positions = api.coordinates(run["id"]).astype(np.float64)
        kept = np.mean(
            [len({*a} & {*b}) for a, b in zip(neighbours(VALUES), neighbours(positions), strict=True)]
        )
        expected = {
            "trustworthiness": trustworthiness(VALUES, positions, n_neighbors=10),
            "continuity": trustworthiness(positions, VALUES, n_neighbors=10),
            "knn": kept / 10,
        }
        assert {name: run["metrics"][name]["value"] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_the_job_finds_the_groups(job):
    assert (job["evidence"]["verdict"], job["evidence"]["groups_supported"]) == ("separated", 3)
    assert job["recommended"] == job["runs"][2]


def test_coordinates_agree_in_every_format(api, runs):
    def download(ending):
        return io.BytesIO(api.get(f"/v1/runs/{runs[0]['id']}/coordinates.{ending}").content)

    tables = pd.read_csv(download("csv")), pd.read_parquet(download("parquet")), json.load(download("json"))
    for table in map(pd.DataFrame, tables):
        assert list(table["id"]) == [f"cell-{i}" for i in range(150)]
        np.testing.assert_array_equal(table[["x", "y"]].to_numpy(np.float32), np.load(download("npy")))
        assert len(set(zip(table["group"], LABELS, strict=True))) == 3


def test_a_figure_has_its_images_and_a_filled_template(api, runs):
    accepted = api.post(
        "/v1/figures", json={"run": runs[2]["id"], "title": "Three kinds", "color_by": "kind"}
    )
    assert ok(accepted, 202)["state"] == "queued"
    address = accepted.headers["Location"]
    assert ok(api.get(address, headers=WAIT))["state"] == "succeeded"
    assert Image.open(io.BytesIO(api.get(f"{address}/image.png").content)).width > 1000
    assert b"<svg" in api.get(f"{address}/image.svg").content
    assert api.get(f"{address}/image.pdf").content.startswith(b"%PDF")
    report = api.read(f"{address}/report")
    assert set(report) >= TEMPLATE
    assert len(report["settings_examined"]) == 8
    for ending in ("md", "html"):
        assert "Are there three kinds?" in api.get(f"{address}/report.{ending}").text


def test_a_run_is_served_as_it_was_sealed(api, runs):
    (entry,) = api.read("/v1/ledger", subject=runs[0]["id"])["items"]
    assert hashlib.sha256(api.get(f"/v1/runs/{runs[0]['id']}").content).hexdigest() == entry["digest"]


def test_the_standard_study_needs_only_a_dataset(embedded_api):
    job = embedded_api.finish("/v1/jobs", dataset=embedded_api.upload()["id"])
    assert sorted(setting["method"] for setting in job["settings"]) == ["pca", *["tsne"] * 6, *["umap"] * 6]
    assert len(set(job["runs"])) == 13


def test_a_recipe_gives_the_same_bytes_in_another_store_alone_or_in_a_sweep(embedded, team):
    values = blobs(rows=300)[0]
    alone = [{"method": "tsne", "perplexity": 12, "init": "random"}], [{"method": "umap", "n_neighbors": 8}]
    sweep = [alone[0][0] | {"perplexity": [60, 12]}, alone[1][0] | {"n_neighbors": [40, 8]}]
    with embedded.calls() as here, team.calls() as there:
        singles = [here.coordinates(here.run(here.upload(values), one, seeds=[7])["id"]) for one in alone]
        swept = [
            there.coordinates(run) for run in there.job(there.upload(values), sweep, seeds=[3, 7])["runs"]
        ]
    assert [single.tobytes() for single in singles] == [swept[3].tobytes(), swept[7].tobytes()]
    assert swept[2].tobytes() != swept[3].tobytes()
