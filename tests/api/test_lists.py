"""Filters, cursors and exports, on each database."""

import io

import pandas as pd
import pytest

from tests.calls import blobs, ok, refusal


@pytest.fixture(scope="module")
def study(api):
    """A dataset with two jobs, the second by another author, and a figure."""
    dataset = api.upload(tag="lists")
    first = api.job(dataset, [{"method": "tsne", "perplexity": [5, 10, 20]}], evidence=False, tags=["a", "b"])
    with api.as_new_key("analyst", "=second()") as other:
        second = other.job(dataset, evidence=False, tags=["b"])
    runs = [api.read(f"/v1/runs/{run}") for run in first["runs"] + second["runs"]]
    return dataset, first, second, runs, api.figure(runs[1], title="Größe of 100% of cells")


def ids(api, kind, **params):
    return {item["id"] for item in api.read(f"/v1/{kind}", **params)["items"]}


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, [0, 1, 2, 3]),
        ({"method": "pca"}, [3]),
        ({"where": "perplexity=10"}, [1]),
        ({"where": ["perplexity>5", "parameters.perplexity <= 20.0"]}, [1, 2]),
        ({"where": "perplexity!=10"}, [0, 2]),
        ({"where": "init=pca", "method": "tsne"}, [0, 1, 2]),
        ({"where": "init=random"}, []),
        ({"where": "seed=0"}, [0, 1, 2, 3]),
        ({"tag": ["a", "b"]}, [0, 1, 2]),
        ({"author": "=second()"}, [3]),
        ({"author": "' OR 1=1 --"}, []),
        ({"since": "2020-01-01", "until": "2999-01-01T00:00:00+05:00"}, [0, 1, 2, 3]),
        ({"until": "2020-01-01"}, []),
    ],
)
def test_runs_are_filtered(api, study, params, expected):
    dataset, _, _, runs, _ = study
    assert ids(api, "runs", dataset=dataset["id"], **params) == {runs[i]["id"] for i in expected}


def test_runs_are_filtered_by_a_range_of_a_metric(api, study):
    dataset, _, _, runs, _ = study
    ranked = sorted(runs, key=lambda run: run["metrics"]["trustworthiness"]["value"])
    low, high = (ranked[i]["metrics"]["trustworthiness"]["value"] for i in (0, 2))
    where = [f"trustworthiness>{low}", f"metrics.trustworthiness<={high}"]
    assert ids(api, "runs", dataset=dataset["id"], where=where) == {run["id"] for run in ranked[1:3]}


def test_other_lists_keep_what_has_or_shows_a_matching_run(api, study):
    dataset, first, second, runs, figure = study
    own = {"dataset": dataset["id"]}
    assert ids(api, "jobs", **own, where="perplexity=20") == {first["id"]}
    assert ids(api, "jobs", **own, method="pca", state="succeeded") == {second["id"]}
    assert ids(api, "jobs", **own, state="running") == ids(api, "jobs", **own, state="failed") == set()
    assert (
        ids(api, "figures", **own, where="perplexity=10")
        == ids(api, "figures", run=runs[1]["id"])
        == {figure["id"]}
    )
    assert ids(api, "figures", **own, where="perplexity=20") == set()
    assert ids(api, "figures", **own, text="CELLS GRÖSSE") == {figure["id"]}
    assert ids(api, "figures", **own, text="of%cells") == set()
    assert ids(api, "datasets", tag="lists", method="tsne") == {dataset["id"]}
    assert ids(api, "datasets", tag="lists", method="umap") == set()


@pytest.mark.parametrize("order", ["newest", "oldest"])
def test_pages_neither_skip_nor_repeat_while_runs_arrive(api, order):
    dataset = api.upload()
    before = api.job(dataset, seeds=[0, 1, 2, 3, 4], evidence=False)["runs"]
    query = {"dataset": dataset["id"], "limit": 2, "order": order}
    page = api.read("/v1/runs", **query)
    arrived, seen = api.run(dataset)["id"], page["items"]
    while page["next"]:
        page = api.read("/v1/runs", **query, cursor=page["next"])
        seen += page["items"]
    assert sorted(run["id"] for run in seen) == sorted(before + [arrived] * (order == "oldest"))


def test_the_run_table_exports(api, study):
    dataset, first, _, runs, _ = study
    parquet = api.get("/v1/runs.parquet", params={"dataset": dataset["id"], "limit": 1})
    table = pd.read_parquet(io.BytesIO(parquet.content)).set_index("id")
    assert list(table.loc[first["runs"], "parameters.perplexity"]) == [5, 10, 20]
    assert table.loc[runs[3]["id"], "metrics.knn"] == runs[3]["metrics"]["knn"]["value"]
    sheet = pd.read_csv(io.BytesIO(api.get("/v1/runs.csv", params={"dataset": dataset["id"]}).content))
    assert len(sheet) == 4
    assert not sheet["author"].str.startswith("=").any()


@pytest.mark.parametrize(
    "params",
    [
        {"where": "knn"},
        {"where": "knn>high"},
        {"cursor": "x"},
        {"limit": 0},
        {"methd": "pca"},
        {"author": "\0"},
    ],
)
def test_a_bad_filter_is_refused_and_not_ignored(embedded_api, params):
    assert refusal(embedded_api.get("/v1/runs", params=params), 422)["field"].startswith(next(iter(params)))


def test_a_run_leads_to_its_job_and_a_figure_to_its_corrections(api):
    figure = api.figure()
    (job,) = api.read("/v1/jobs", run=figure["run"])["items"]
    assert job["runs"] == [figure["run"]]
    ok(api.post(f"/v1/figures/{figure['id']}/retraction", json={"reason": "Wrong data"}))
    for chosen in ({"subject": figure["id"]}, {"dataset": figure["dataset"]}):
        actions = [entry["action"] for entry in api.read("/v1/ledger", **chosen)["items"]]
        assert actions[-3:] == ["figure.submitted", "figure.succeeded", "figure.retracted"]


def test_a_dataset_gains_the_tags_of_a_later_upload(api):
    values = blobs()[0]
    first, again = api.upload(values, tag="early"), api.upload(values, tag="late")
    assert (first["tags"], again["tags"]) == (["early"], ["early", "late"])
    (found,) = api.read("/v1/datasets", tag=["early", "late"])["items"]
    assert (found["id"], found["tags"]) == (first["id"], ["early", "late"])


def test_jobs_and_runs_are_found_by_their_files_name(api):
    job = api.job(api.upload(filename="Kidney-Atlas.csv"), evidence=False, question="Are there subtypes?")
    assert ids(api, "jobs", text="kidney subtypes") == {job["id"]}
    assert ids(api, "runs", text="kidney") == set(job["runs"])
    assert ids(api, "runs", text="kidney liver") == set()
