"""A job's evidence and claims, through HTTP."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from tests.calls import PCA, blobs, refusal
from tests.manual import blocks, run_blocks
from tests.servers import require

SWEEP = [{"method": "tsne", "perplexity": [15, 30]}]
VALUES, KIND = blobs(rows=240, seed=61)


def table(values, **annotations):
    columns = {f"f{j}": column for j, column in enumerate(values.T)}
    return pd.DataFrame(columns | annotations).to_csv(index=False).encode()


def named(codes, prefix="type"):
    return [f"{prefix} {code}" for code in codes]


def groups(api, path):
    return pd.read_csv(io.BytesIO(api.get(path).raise_for_status().content))["group"]


def result(audit):
    return audit["verdict"], audit["groups_supported"]


def blamed(audit):
    return [(found["kind"], found["name"]) for found in audit["explanations"] if found["boundaries"]]


@pytest.fixture(scope="module")
def api(embedded_api):
    return embedded_api


@pytest.fixture(scope="module")
def job(api):
    shuffled = np.random.default_rng(0).permutation(KIND)
    content = table(VALUES, kind=named(KIND), ward=named(shuffled, "ward"), leiden=named(KIND, "cluster"))
    return api.job(api.upload(content), SWEEP, label="kind")


@pytest.fixture(scope="module")
def claim(api, job):
    return lambda **spec: api.finish("/v1/claims", run=job["runs"][0], **spec)


def test_plain_groups_are_consistent_evidence_and_download_with_the_map(api, job):
    evidence = job["evidence"]
    assert (*result(evidence), evidence["stability"]) == ("separated", 3, "stable")
    assert evidence["statement"] == "There is consistent evidence of 3 groups."
    assert [pair["verdict"] for pair in evidence["pairs"][:3]] == ["gap"] * 3
    assert sorted(group["parts"] for group in evidence["groups"]) == [["type 0"], ["type 1"], ["type 2"]]
    assert evidence["explanations"] == []
    assert [found["name"] for found in evidence["agreements"]] == ["kind", "leiden"]
    downloaded = groups(api, f"/v1/runs/{job['runs'][0]}/coordinates.csv")
    assert set(downloaded) == {"A", "B", "C"}
    assert adjusted_rand_score(KIND, downloaded) == 1


def test_two_laboratories_are_not_two_subtypes(api):
    values, lab = blobs(rows=200, groups=2, seed=62)
    order = np.argsort(lab)
    mostly = np.where(np.arange(200) % 9, lab[order], 1 - lab[order])
    content = table(
        values[order],
        lab=named(lab[order], "lab"),
        shift=named(mostly, "shift"),
        tube=named(range(200), "tube"),
    )
    dataset = api.upload(content, annotations="lab,shift,tube")
    job = api.job(dataset, SWEEP)
    evidence = job["evidence"]
    assert (*result(evidence), evidence["consistent"]) == ("separated", 2, False)
    assert blamed(evidence) == [("annotation", "lab")]
    assert "explained by “lab”" in evidence["statement"]
    assert "“shift” also differs" in evidence["summary"]
    assert "confounded_groups" in [finding["code"] for finding in job["findings"]]
    assert api.job(dataset, SWEEP, outcomes=["lab"])["evidence"]["consistent"]


def test_classes_that_the_features_were_trained_on_prove_nothing(api):
    job = api.job(api.upload(table(VALUES, kind=named(KIND)), trained_on="kind"), SWEEP, label="kind")
    assert not job["evidence"]["consistent"]
    assert blamed(job["evidence"]) == [("training", "kind")]
    assert blamed(api.finish("/v1/claims", run=job["runs"][0], column="kind")["audit"]) == [
        ("training", "kind")
    ]


def test_the_pieces_of_a_broken_curve_are_not_groups(api):
    t = np.random.default_rng(0).uniform(0, 5, 300)
    values = np.column_stack([np.cos(t), np.sin(t)]) + 0.03 * np.random.default_rng(1).normal(size=(300, 2))
    job = api.job(api.upload(values), [{"method": "tsne", "perplexity": [3, 80], "init": "random"}])
    evidence = job["evidence"]
    assert (*result(evidence), evidence["stability"]) == ("not_shown", 1, "parameter_sensitive")
    assert evidence["next_steps"]
    cut = api.finish("/v1/claims", run=job["runs"][0], labels=t.astype(int).tolist())
    assert result(cut) == ("not_shown", 1)
    assert cut["audit"]["description"]["silhouette"] > 0.4


def test_a_claim_is_sealed_as_exploration(api, claim):
    made = claim(column="kind")
    assert (*result(made), made["stage"], len(made["pairs"])) == ("separated", 3, "exploration", 3)
    assert list(groups(api, f"/v1/claims/{made['id']}/points.csv")) == named(KIND)


def test_a_class_that_is_cut_in_two_is_merged_again(claim):
    halves = np.where((KIND == 0) & (VALUES[:, 4] > 0), 3, KIND)
    made = claim(labels=halves.tolist())
    assert result(made) == ("separated", 3)
    assert [{pair["a"], pair["b"]} for pair in made["pairs"] if pair["verdict"] == "not_shown"] == [
        {"0", "3"}
    ]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["in" if kind == 0 else None for kind in KIND], ("separated", 2)),
        (["in" if value > 0 else None for value in VALUES[:, 4]], ("not_shown", 1)),
        ([int(kind) if kind < 2 else None for kind in KIND], ("separated", 2)),
        ([int(kind) if row % 4 == 0 else None for row, kind in enumerate(KIND)], ("separated", 3)),
        (np.random.default_rng(0).integers(3, size=240).tolist(), ("not_shown", 1)),
        (list(range(240)), ("too_few_points", 1)),
        (["all"] * 240, ("not_examined", 1)),
        ([None] * 240, ("not_examined", 1)),
    ],
    ids=["an island", "a slice", "two of three", "a few labelled", "random", "ids", "one label", "none"],
)
def test_claims_of_every_form(claim, labels, expected):
    assert result(claim(labels=labels)) == expected


def test_a_second_dataset_confirms_or_does_not(api, claim):
    again, kind = blobs(rows=210, seed=63)
    blurred = 4 + 4 * np.random.default_rng(0).normal(size=(210, 5))
    held = claim(column="kind", confirm_on=api.upload(table(again))["id"])
    assert (*result(held), held["stage"], held["audit"]["rows_tested"]) == (
        "separated",
        3,
        "confirmation",
        210,
    )
    for other in (table(blurred), table(again, kind=named(np.sort(kind)))):
        assert result(claim(column="kind", confirm_on=api.upload(other)["id"])) == ("not_shown", 1)


def test_mapped_rows_confirm_nothing(api, job, claim):
    refusal(
        api.post("/v1/claims", json={"run": job["runs"][0], "column": "kind", "confirm_on": job["dataset"]}),
        422,
    )
    assert claim(column="kind", confirm_on=api.upload(table(VALUES[:200]))["id"])["verdict"] == "not_examined"
    mixed = api.upload(table(np.vstack([VALUES[:100], blobs(rows=150, seed=64)[0]])))
    assert claim(column="kind", confirm_on=mixed["id"])["audit"]["rows_tested"] == 150


def test_held_out_rows_confirm_and_dropped_rows_have_no_group(api):
    values, kind = blobs(rows=410, columns=60, seed=65)
    values[:10, 0] = np.nan
    steps = [{"op": "drop_incomplete"}, {"op": "subsample", "n": 220}, {"op": "pca", "n_components": 10}]
    job = api.job(api.upload(values), PCA, preprocess=steps)
    found = groups(api, f"/v1/runs/{job['runs'][0]}/coordinates.csv")
    assert (found.notna().sum(), found[:10].notna().sum()) == (220, 0)
    assert adjusted_rand_score(kind[found.notna()], found.dropna()) == 1
    labels = [None if pd.isna(group) else group for group in found]
    held = api.finish("/v1/claims", run=job["runs"][0], labels=labels, confirm_on="held_out")
    assert (*result(held), held["audit"]["rows_tested"]) == ("separated", 3, 180)


@pytest.mark.parametrize("metric", ["manhattan", "cosine", "correlation", "jaccard", "hamming"])
def test_sparse_groups_are_found_under_every_distance(api, metric):
    random = np.random.default_rng(66)
    values = (random.random((3, 80)) < 0.3)[KIND] ^ (random.random((240, 80)) < 0.04)
    buffer = io.BytesIO()
    sparse.save_npz(buffer, sparse.csr_array(values.astype(np.float32)))
    job = api.job(api.upload(buffer.getvalue(), "binary.npz"), PCA, metric=metric, preprocess=[])
    assert (*result(job["evidence"]), job["evidence"]["stability"]) == ("separated", 3, "not_examined")


def test_distances_alone_are_not_examined_but_their_maps_are_compared(api):
    job = api.job(api.upload(cdist(VALUES, VALUES)), SWEEP, metric="precomputed")
    evidence = job["evidence"]
    assert (evidence["verdict"], evidence["stability"], evidence["consistent"]) == (
        "not_examined",
        "stable",
        False,
    )
    assert "distances" in evidence["reason"]
    assert api.finish("/v1/claims", run=job["runs"][0], labels=KIND.tolist())["verdict"] == "not_examined"


@pytest.mark.parametrize(("distinct", "copies"), [(5, 1), (19, 1), (30, 1), (30, 40)])
def test_few_distinct_rows_are_too_few_however_often_they_repeat(api, distinct, copies):
    values = np.repeat(np.random.default_rng(67).normal(size=(distinct, 4)), copies, axis=0)
    assert result(api.job(api.upload(values))["evidence"]) == ("too_few_points", 1)


def test_a_map_that_saw_labels_has_no_say(api):
    values = np.random.default_rng(68).normal(size=(240, 5))
    job = api.job(api.upload(table(values, kind=named(KIND))), [{"method": "umap", "supervised": "kind"}])
    assert (*result(job["evidence"]), job["evidence"]["sweep"]) == ("not_shown", 1, None)


def test_the_manual_prints_what_it_says(embedded, tmp_path):
    require("curl"), require("jq")
    assert run_blocks("docs/evidence.md", "sh", embedded, tmp_path) == blocks("docs/evidence.md", "text")[0]
