"""The measures through HTTP, and the distortions of Wattenberg, Viégas & Johnson (2016) that they catch."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from mapledger import examples
from mapledger.planning.measures import MEASURES
from tests.calls import PCA, blobs, csv, refusal
from tests.manual import ROOT, run_blocks
from tests.measures.oracles import METRICS, distances, ranks, space_in, trustworthiness

EVERY = [{"name": name} for name in MEASURES]


@pytest.fixture(scope="module")
def api(embedded_api):
    return embedded_api


def points(api, run):
    return pd.read_parquet(io.BytesIO(api.get(f"/v1/runs/{run['id']}/points.parquet").content))


def test_every_measure_has_its_baseline_chance_and_meaning_in_a_job_or_later(api):
    dataset = api.upload(csv(*blobs(rows=120, columns=8, groups=6, seed=0)))
    embeddings = [{"method": "tsne", "n_iter": 100}]
    asked = api.run(dataset, embeddings, label="kind", measures=EVERY)["metrics"]
    assert asked.keys() == MEASURES.keys()
    for name, metric in asked.items():
        assert None not in (metric["value"], metric["pca"]), name
        assert metric["meaning"] and metric["exact"], name
        assert (metric["chance"] is None) == (name in ("distance_ratio", "jl_dimension")), name

    plain = api.run(dataset, embeddings)
    assert plain["metrics"].keys() == {
        n for n, about in MEASURES.items() if about.default and not about.needs_label
    }
    assert (
        api.finish(f"/v1/runs/{plain['id']}/measurements", measures=EVERY, label="kind")["metrics"] == asked
    )


@pytest.mark.parametrize("metric", METRICS)
def test_a_run_is_measured_in_its_jobs_distance(api, metric):
    values = space_in(metric, "dense" if metric == "precomputed" else "thin", rows=80)[0].values
    run = api.run(api.upload(values), [{"method": "tsne", "n_iter": 100}], preprocess=[], metric=metric)
    true, shown = distances(values, metric), ranks(distances(api.coordinates(run["id"])))
    best, worst = (
        trustworthiness(ranks(true.astype("f4"), sign * shown), shown, 10).mean() for sign in (1, -1)
    )
    assert worst - 1e-6 <= run["metrics"]["trustworthiness"]["value"] <= best + 1e-6
    listed = api.read(f"/v1/runs/{run['id']}/rows/5", k=7)["original"]
    assert [row["distance"] for row in listed] == pytest.approx(np.sort(true[5])[1:8], rel=1e-5)


def test_copies_of_rows_change_no_measure(api):
    values, labels = blobs(seed=5)
    copied = np.concatenate([np.arange(90), np.zeros(40, int), np.arange(30)])
    once, again = (
        api.run(api.upload(csv(values[rows], labels[rows])), label="kind", preprocess=[], measures=EVERY)
        for rows in (np.arange(90), copied)
    )
    assert again["metrics"] == once["metrics"]
    assert points(api, again)["knn"].tolist() == points(api, once)["knn"][copied].tolist()


def test_equal_rows_with_different_labels_are_reported(api):
    values, labels = blobs(seed=6)
    values[[0, 4]] = values[1]
    run = api.run(api.upload(csv(values, labels)), label="kind")
    [finding] = [finding for finding in run["findings"] if finding["code"] == "equal_rows_differ_in_label"]
    assert finding["details"] == {"rows": 1, "first_rows": [0]}


def test_later_measurements_colour_the_map_and_fill_in_what_a_sample_left_out(api):
    dataset = api.upload(blobs(rows=300)[0])
    sampled, whole = api.run(dataset, measures=[{"name": "knn", "rows": 100}]), api.run(dataset)

    def picture(run, name):
        return api.get(f"/v1/runs/{run['id']}/preview.png", params={"color_by": name})

    assert points(api, sampled)["knn"].count() == 100
    assert picture(sampled, "knn").content != picture(whole, "knn").content
    refusal(picture(sampled, "knn@30"), 404)
    api.finish(f"/v1/runs/{sampled['id']}/measurements", measures=[{"name": "knn"}, {"name": "knn", "k": 30}])
    assert picture(sampled, "knn").content == picture(whole, "knn").content
    assert api.figure(sampled, color_by="knn@30")["color_by"] == "knn@30"


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"name": "trustworthiness", "k": 10_001}, "10000"),
        ({"name": "knc"}, "set `label`"),
        ({"name": "cpd", "k": 5}, "leave out k"),
        ({"name": "jl_dimension", "rows": 500}, "leave out rows"),
        ({"name": "cpd", "rows": 5000}, "100 to 4000"),
        ({"name": "rnx", "rows": 120_000}, "83333 rows or fewer"),
    ],
)
def test_what_cannot_be_measured_is_refused(api, spec, words):
    dataset = api.upload(np.arange(240_000, dtype=np.float32).reshape(-1, 2) ** 0.5)
    job = {"dataset": dataset["id"], "embeddings": PCA, "measures": [spec]}
    assert words in refusal(api.post("/v1/jobs", json=job), 422)["detail"]


def test_too_large_a_k_is_refused_with_the_range(api):
    job = {"dataset": api.upload()["id"], "measures": [{"name": "continuity", "k": 45}]}
    assert "1 to 44" in refusal(api.post("/v1/jobs", json=job), 422)["detail"]


def maps_of(api, example, perplexity, *measures, seeds=(0,), **settings):
    sample = examples.generate(example)
    job = api.job(
        api.upload(csv(sample.values, sample.labels)),
        [{"method": "tsne", "init": "random", "perplexity": perplexity} | settings],
        preprocess=[],
        label="kind",
        seeds=seeds,
        measures=list(measures),
        evidence=False,
    )
    return [api.read(f"/v1/runs/{run}") for run in job["runs"]]


def value(run, name):
    return run["metrics"][name]["value"]


def test_fragments_lower_continuity(api):
    torn, whole = maps_of(api, "two_clusters", [2, 30])
    assert 1 - value(torn, "continuity") > 3 * (1 - value(whole, "continuity"))


@pytest.mark.parametrize(("example", "true_ratio"), [("different_sizes", 10), ("subset", 50)])
def test_clusters_drawn_at_the_wrong_size_show_in_class_sizes(api, example, true_ratio):
    [run] = maps_of(api, example, 30, {"name": "class_sizes"})
    sizes = run["metrics"]["class_sizes"]
    wide, tight = sorted((entry["spread"] for entry in sizes["data"]["classes"]), reverse=True)
    assert wide / tight == pytest.approx(true_ratio, rel=0.2)
    assert sizes["value"] > 8 > 2 > sizes["pca"]


def test_gaps_drawn_equal_show_in_stress_and_shepard(api):
    local, wide = maps_of(api, "three_clusters", [5, 100], {"name": "stress"})
    assert value(local, "stress") > 0.3 > 0.1 > value(wide, "stress")
    assert value(local, "shepard") < 0.85 < 0.95 < value(wide, "shepard")


def test_clumps_in_noise_inflate_the_distance_ratio_and_score_near_chance(api):
    [run] = maps_of(api, "one_gaussian", 2, {"name": "distance_ratio"})
    assert value(run, "distance_ratio") > 500
    assert value(run, "cpd") < 0.1
    assert value(run, "trustworthiness") < 0.7


def test_continuity_points_at_the_false_breaks_of_a_knot(api):
    short = {
        "early_exaggeration": 4,
        "early_exaggeration_iter": 100,
        "initial_momentum": 0.5,
        "learning_rate": 40,
    }
    runs = maps_of(api, "trefoil", [2, 50], {"name": "continuity", "k": 2}, seeds=list(range(5)), **short)
    broken = []
    for run in runs:
        positions = api.coordinates(run["id"])
        steps = cdist(positions, np.roll(positions, 1, axis=0)).diagonal()
        gaps = steps > 10 * np.median(steps)
        ends = gaps | np.roll(gaps, -1)
        scores = points(api, run)["continuity@2"].to_numpy()
        assert (scores[ends] < 0.97).all() and (scores[~ends] > 0.97).all()
        broken.append(gaps.any())
    assert any(broken[:5]) and not any(broken[5:])


def test_the_manual_defines_every_measure():
    page = (ROOT / "docs/measures.md").read_text()
    assert [name for name in MEASURES if f"| `{name}`" not in page] == []


@pytest.mark.parametrize("page", ["docs/measures.md", "docs/reading-a-map.md"])
def test_the_manuals_commands_run(embedded, tmp_path, page):
    assert run_blocks(page, "sh", embedded, tmp_path)
