"""Data on which a plausible map, or a plausible record, would be wrong."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tests.calls import PCA, WAIT, blobs, csv, refusal


@pytest.fixture(scope="module")
def api(embedded_api):
    return embedded_api


def test_the_standard_study_is_sized_to_the_rows_that_preprocessing_leaves(api):
    dataset = api.upload(csv(*blobs(rows=400, columns=10, groups=10)))
    job = api.finish(
        "/v1/jobs",
        dataset=dataset["id"],
        preprocess=[{"op": "select_rows", "column": "kind", "values": ["type 0"]}],
    )
    scales = [api.read(f"/v1/runs/{run}")["parameters"]["perplexity"] for run in job["runs"][:6]]
    assert (len(job["runs"]), max(scales)) == (13, 13)
    assert scales == [setting["requested"]["perplexity"] for setting in job["settings"][:6]]


def test_umap_counts_the_components_that_are_left_once_weak_edges_are_dropped(api):
    values, labels = blobs()
    run = api.run(
        api.upload(values + 100 * np.eye(3, 5)[labels]),
        [{"method": "umap", "n_neighbors": 50}],
        preprocess=[],
    )
    assert run["diagnostics"]["graph_components"] == 3


def test_one_wild_row_does_not_decide_the_pca_baseline(api):
    values = blobs(rows=300, columns=8)[0]
    plain, wild = (
        api.run(api.upload(rows), preprocess=[]) for rows in (values, np.r_[values, [1e8 * np.eye(8)[7]]])
    )
    assert wild["metrics"]["knn"]["value"] == pytest.approx(plain["metrics"]["knn"]["value"], abs=0.01)
    assert wild["engine"]["parts"]["projection"] == "exact principal components, fitted without 1 extreme row"


def test_one_far_row_does_not_pass_a_negative_distance_off_as_rounding(api):
    values = np.r_[blobs()[0], np.full((1, 5), 1e8)]
    distances = cdist(values, values)
    distances[3, 4] = distances[4, 3] = -5
    spec = {"dataset": api.upload(distances)["id"], "metric": "precomputed", "embeddings": PCA}
    assert "is negative" in api.post("/v1/jobs", json=spec, headers=WAIT).text


@pytest.mark.parametrize(("metric", "columns"), [("cosine", 1), ("correlation", 2)])
def test_an_angle_needs_enough_columns(api, metric, columns):
    spec = {"dataset": api.upload(blobs()[0][:, :columns])["id"], "metric": metric}
    assert refusal(api.post("/v1/jobs", json=spec), 422)["code"] == "too_few_columns"


def test_a_label_that_names_a_spreadsheet_cell_stays_text(api):
    run = api.run(api.upload(csv(*blobs()).replace(b"type 0", b"+E2")))
    assert "'+E2" in api.get(f"/v1/runs/{run['id']}/points.csv").text
