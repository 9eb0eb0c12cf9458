"""What can be asked of a finished run: more measures, neighbours, new points, comparisons; and imports."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.manifold import trustworthiness

from tests.calls import TSNE, WAIT, blobs, csv, npy, ok, refusal

VALUES, LABELS = blobs(rows=120, seed=2)


@pytest.fixture(scope="module")
def api(embedded_api):
    return embedded_api


@pytest.fixture(scope="module")
def dataset(api):
    return api.upload(csv(VALUES, LABELS))


@pytest.fixture(scope="module")
def run(api, dataset):
    return api.run(dataset, TSNE, preprocess=[])


def points(api, path):
    return pd.read_parquet(io.BytesIO(api.get(f"{path}/points.parquet").raise_for_status().content))


def test_a_measure_added_later_is_a_record_of_its_own(api, run):
    added = api.finish(f"/v1/runs/{run['id']}/measurements", measures=[{"name": "trustworthiness", "k": 25}])
    expected = trustworthiness(VALUES, api.coordinates(run["id"]), n_neighbors=25)
    assert added["metrics"]["trustworthiness@25"]["value"] == pytest.approx(expected, abs=1e-6)
    assert points(api, f"/v1/measurements/{added['id']}")["trustworthiness@25"].mean() == pytest.approx(
        expected, abs=1e-5
    )
    assert api.read(f"/v1/runs/{run['id']}") == run


def test_points_hold_scores_that_average_to_the_metrics(api, run):
    table = points(api, f"/v1/runs/{run['id']}")
    assert list(table["kind"]) == [f"type {label}" for label in LABELS]
    for name in ("trustworthiness", "continuity", "knn"):
        assert table[name].mean() == pytest.approx(run["metrics"][name]["value"], abs=1e-5)


def test_a_row_has_its_true_neighbours_in_both_spaces(api, run):
    found = api.read(f"/v1/runs/{run['id']}/rows/7", k=5)
    for key, space in (("original", VALUES), ("on_map", api.coordinates(run["id"]))):
        nearest = np.argsort(cdist(space[[7]], space)[0])[1:6]
        assert [neighbour["id"] for neighbour in found[key]] == [f"cell-{row}" for row in nearest]
    assert found["annotations"] == {"kind": "type 1"}
    assert list(found["features"].values()) == VALUES[7].tolist()
    refusal(api.get(f"/v1/runs/{run['id']}/rows/120"), 404)


def test_dropped_rows_keep_their_place_and_equal_rows_share_one(api):
    values = blobs()[0]
    values[3, 1], values[10] = np.nan, values[20]
    run = api.run(api.upload(values), TSNE, preprocess=[{"op": "drop_incomplete"}])
    positions, table = api.coordinates(run["id"]), points(api, f"/v1/runs/{run['id']}")
    assert (
        np.flatnonzero(np.isnan(positions[:, 0])).tolist() == np.flatnonzero(table["dropped"]).tolist() == [3]
    )
    assert positions[10].tolist() == positions[20].tolist()
    assert api.read(f"/v1/runs/{run['id']}/rows/3")["coordinates"] is None
    assert api.finish(f"/v1/runs/{run['id']}/replays")["verdict"] == "identical"


@pytest.mark.parametrize("method", ["tsne", "umap", "pca"])
def test_new_points_land_by_their_kind_alone_or_in_a_batch(api, dataset, method):
    run = api.run(dataset, [{"method": method}], preprocess=[{"op": "standardize"}])
    before = api.coordinates(run["id"])
    values, labels = blobs(rows=9)
    values[8] += 100

    def place(rows):
        table = pd.DataFrame(values[rows], columns=[f"f{i}" for i in range(5)]).iloc[:, ::-1]
        new = api.upload(table.to_csv(index=False, float_format="%.17g").encode())
        placement = api.finish(f"/v1/runs/{run['id']}/placements", dataset=new["id"])
        return points(api, f"/v1/placements/{placement['id']}")

    batch, alone = place(slice(None)), place([4])
    assert LABELS[cdist(batch[["x", "y"]], before).argmin(axis=1)][:8].tolist() == labels[:8].tolist()
    assert alone.loc[0, ["x", "y"]].tolist() == batch.loc[4, ["x", "y"]].tolist()
    assert batch["distance"].idxmax() == 8
    assert api.coordinates(run["id"]).tobytes() == before.tobytes()


def test_new_points_need_the_features_of_the_map(api, run):
    narrow = api.upload(csv(*blobs(columns=4)))
    assert (
        "f4"
        in refusal(api.post(f"/v1/runs/{run['id']}/placements", json={"dataset": narrow["id"]}), 422)[
            "detail"
        ]
    )


def test_a_map_starts_from_an_earlier_run_and_replays(api, dataset, run):
    later = api.run(dataset, [{"method": "tsne", "init_run": run["id"], "perplexity": 10}], preprocess=[])
    assert (later["parameters"]["init"], later["blobs"]["start"]) == ("run", run["blobs"]["coordinates"])
    assert api.finish(f"/v1/runs/{later['id']}/replays")["verdict"] == "identical"


def test_a_run_that_saw_labels_is_marked_and_is_no_evidence(api):
    noise = np.random.default_rng(3).normal(size=(150, 8))
    job = api.job(api.upload(csv(noise, np.arange(150) % 3)), [{"method": "umap", "supervised": "kind"}])
    run = api.read(f"/v1/runs/{job['runs'][0]}")
    assert run["saw_labels"] == ["kind"]
    assert job["evidence"]["verdict"] != "separated"
    assert "no evidence" in api.figure(run, color_by="kind")["caption"]


def test_runs_of_two_representations_are_compared_by_row_id(api, dataset):
    header, *lines = csv(VALUES * 3, LABELS).splitlines()
    shuffled = api.upload(b"\n".join([header, *lines[::-1]]))
    first, second = api.run(dataset, preprocess=[]), api.run(shuffled, preprocess=[], seeds=[5])
    comparison = api.finish(f"/v1/runs/{first['id']}/comparisons", other=second["id"])
    assert comparison["result"]["neighbor_overlap"] > 0.99
    assert comparison["result"]["procrustes_disparity"] < 1e-6
    assert {difference["name"] for difference in comparison["differences"]} == {"dataset", "seed"}


def send_map(api, dataset, name, content, **spec):
    form = {"spec": json.dumps({"dataset": dataset["id"], "preprocess": []} | spec)}
    return api.post("/v1/imports", data=form, files={"file": (name, content)}, headers=WAIT)


def test_a_map_made_elsewhere_is_measured_and_marked_as_declared(api, dataset, run):
    positions = api.coordinates(run["id"])
    table = pd.DataFrame(
        {"id": [f"cell-{i}" for i in range(120)], "x": positions[:, 0], "y": positions[:, 1]}
    )
    declared = {"method": "PHATE", "parameters": {"t": 1e20, "note": "a\0b"}}
    job = ok(send_map(api, dataset, "map.csv", table[::-1].to_csv(index=False), declared=declared), 202)
    imported = api.read(f"/v1/runs/{job['runs'][0]}")
    assert (imported["origin"], imported["method"]) == ("declared", "PHATE")
    assert imported["metrics"]["knn"]["value"] == run["metrics"]["knn"]["value"]
    assert refusal(api.post(f"/v1/runs/{imported['id']}/replays"), 422)["code"] == "declared_run"
    assert "declared" in api.figure(imported)["caption"]
    assert api.get("/v1/runs.parquet", params={"dataset": dataset["id"]}).is_success


def test_a_map_of_other_rows_is_refused(api, dataset):
    assert "119 rows" in refusal(send_map(api, dataset, "map.npy", npy(VALUES[1:, :2])), 422)["detail"]
    assert (
        "one numeric column" in refusal(send_map(api, dataset, "map.npy", npy(VALUES[:, :1])), 422)["detail"]
    )


@pytest.mark.parametrize(
    ("spec", "words"), [({"color_by": "age"}, "kind"), ({"color_by": "group"}, "evidence")]
)
def test_a_figure_of_what_is_not_there_is_refused(api, run, spec, words):
    assert words in refusal(api.post("/v1/figures", json={"run": run["id"]} | spec), 422)["detail"]


def test_rows_without_ids_are_paired_by_order_only_when_there_are_as_many(api, run):
    whole, part = (api.run(api.upload(values), preprocess=[]) for values in (VALUES, VALUES[20:]))
    address = f"/v1/runs/{whole['id']}/comparisons"
    assert (
        api.finish(address, other=api.run({"id": run["dataset"]}, preprocess=[])["id"])["result"][
            "neighbor_overlap"
        ]
        == 1
    )
    assert refusal(api.post(address, json={"other": part["id"]}), 422)["code"] == "rows_differ"


def test_an_import_with_a_wrong_file_name_or_an_endless_number_is_refused(api, dataset):
    content = npy(VALUES[:, :2])
    assert refusal(send_map(api, dataset, "m" * 300 + ".npy", content), 422)["field"] == "file"
    declared = {"parameters": {"t": 10**400}}
    assert (
        refusal(send_map(api, dataset, "m.npy", content, declared=declared), 422)["field"]
        == "declared.parameters"
    )


def test_the_supported_groups_can_be_drawn_beside_an_annotation_named_group(api):
    values, _ = blobs()
    table = csv(values, np.arange(len(values)) % 2).replace(b",kind", b",group")
    (run,) = api.job(api.upload(table), preprocess=[])["runs"]
    page = api.get(f"/runs/{run}").text
    assert re.search(r'value="supported group"\s+selected', page)
    figure = api.figure({"id": run}, color_by="supported group")
    assert "type 0" not in api.get(f"/v1/figures/{figure['id']}/image.svg").text
    assert (
        "type 0" in api.get(f"/v1/figures/{api.figure({'id': run}, color_by='group')['id']}/image.svg").text
    )
