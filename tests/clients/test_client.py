"""The client's calls, against the real service."""

import hashlib
import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from mapledger import Client
from mapledger.errors import ComputationFailed, Erased, Forbidden, Invalid, NotFound, Unauthenticated
from mapledger.schemas.embeddings import TsneSpec
from mapledger.schemas.preprocess import Pca
from tests.calls import blobs

ENDLESS = {"n_iter": 100_000, "seeds": range(20), "evidence": False}


def test_embed_gives_a_figure_of_the_recommended_run(made, embedded_api):
    assert (made.run.method, made.run.id, made.figure.run) == ("tsne", made.job.recommended, made.run.id)
    assert (made.figure.title, made.figure.color_by, made.run.label) == ("Three kinds", "kind", "kind")
    assert made.job.evidence.groups_supported == 3
    np.testing.assert_array_equal(made.coordinates(), embedded_api.coordinates(made.run.id))


def test_saved_files_are_those_that_were_sealed(made):
    folder = made.save("out/figure")
    for name in ("image.png", "image.svg", "image.pdf", "report.html", "report.md", "report.json"):
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == made.figure.blobs[name]
    table = pd.read_csv(folder / "coordinates.csv")
    np.testing.assert_allclose(table[["x", "y"]], made.coordinates(), rtol=1e-6)
    assert made.figure.save("Figure 1.PDF").read_bytes() == made.figure.image("pdf")
    assert made.figure.report().caption == made.figure.caption
    with pytest.raises(Invalid, match=r"\.png"):
        made.figure.save("figure.jpg")


def test_embed_colours_by_the_annotation_that_looks_like_classes(client):
    values, codes = blobs()
    names = {
        "note": [f"n{row}" for row in range(90)],
        "site": ["p", "q"] * 45,
        "cell_type": codes.astype(str),
    }
    result = client.embed(values, annotations=names, method="pca", evidence=False)
    assert (result.figure.color_by, result.run.label) == ("cell_type", None)


def test_a_figure_that_is_refused_tells_where_its_map_is(client):
    with pytest.raises(Invalid, match="can be published as run_") as refusal:
        client.embed(blobs()[0], method="pca", evidence=False, color_by="nothing")
    assert client.run(refusal.value.details["run"]).method == "pca"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"perplexity": np.array([5, 10])},
            [("tsne", 0, {"perplexity": 5}), ("tsne", 0, {"perplexity": 10})],
        ),
        ({"n_neighbors": 5, "seed": np.int64(3)}, [("umap", 3, {"n_neighbors": 5})]),
        ({"method": ["t-SNE", "PCA"], "dof": 0.5}, [("tsne", 0, {"dof": 0.5}), ("pca", 0, {})]),
        ({"embeddings": TsneSpec(method="tsne", dof=2), "seeds": range(1, 2)}, [("tsne", 1, {"dof": 2})]),
    ],
)
def test_short_forms_ask_for_just_what_they_say(made, options, expected):
    job = made.dataset.submit(wait=False, **options)
    job.cancel()
    assert [(setting.method, setting.seed, setting.requested) for setting in job.settings] == expected


def test_steps_and_measures_have_short_forms(client):
    steps = [
        'select_rows:label:["0","1"]',
        "subsample:n=50:seed=2",
        {"op": "standardize"},
        Pca(n_components=3),
    ]
    values, codes = blobs()
    job = client.upload(values, codes.astype(str)).submit(
        method="pca", preprocess=steps, measures="knn@5", evidence=False
    )
    run = job.run()
    assert [(step.rows, step.columns) for step in run.recipe.preprocessing] == [
        (60, 5),
        (50, 5),
        (50, 5),
        (50, 3),
    ]
    assert run.metrics["knn@5"].k == 5
    assert job.table().loc[run.id].tolist().count(run.metrics["knn@5"].value) >= 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"random_state": 1}, "did you mean 'seed'"),
        ({"method": "tsne", "min_dist": 0.5}, "min_dist is a parameter of umap"),
        ({"method": "isomap"}, "no method 'isomap'"),
        ({"preprocess": "whiten"}, "no step 'whiten'"),
        ({"perplexity": 5, "embeddings": [{"method": "pca"}]}, "not both"),
        ({"perplexity": 500}, "perplexity 500"),
        ({"perplexity": float("nan")}, "perplexity"),
    ],
)
def test_a_wrong_job_is_refused_before_it_is_queued(client, made, options, words):
    before = next(client.jobs()).id
    with pytest.raises(Invalid, match=words):
        made.dataset.submit(**options)
    assert next(client.jobs()).id == before


def test_waiting_ends_at_its_timeout_and_a_cancelled_job_raises(client):
    job = client.upload(blobs()[0]).submit(wait=False, **ENDLESS)
    with pytest.raises(TimeoutError, match=job.id):
        job.wait(timeout=0)
    assert job.cancel().state == "cancelled"
    with pytest.raises(ComputationFailed, match="was cancelled"):
        job.wait()


def test_an_interrupt_cancels_the_job_that_the_caller_never_got(client, embedded):
    def interrupt(progress):
        if progress.fraction < 1:
            raise KeyboardInterrupt

    dataset = client.upload(blobs()[0])
    with Client(embedded.url, embedded.key, progress=interrupt) as other, pytest.raises(KeyboardInterrupt):
        other.submit(dataset.id, **ENDLESS)
    assert [job.state for job in client.jobs(dataset=dataset)] == ["cancelled"]


def test_lists_cross_pages_and_stop_at_their_limit(client, monkeypatch):
    monkeypatch.setattr("mapledger.client.bound._PAGE", 2)
    job = client.upload(blobs()[0]).submit(method="pca", n_components=[2, 3, 4, 5], evidence=False)
    assert {run.id for run in client.runs(job=job)} == set(job.runs)
    assert len(list(client.runs(job=job, limit=3))) == 3
    assert [run.id for run in client.runs(job=job, where=["n_components>3", "n_components<5"])] == [
        job.runs[2]
    ]
    assert list(client.runs(job=job, since=datetime.now(UTC) + timedelta(days=1))) == []
    assert set(client.run_table(job=job).index) == set(job.runs)
    assert list(job.table().index) == job.runs


def test_questions_of_a_run(client, made, cells):
    run = made.run
    assert run.claim("kind").groups_supported == 3
    assert run.measure("knn@20").metrics["knn@20"].k == 20
    assert run.compare(run).result.neighbor_overlap == 1
    assert run.row(4).id == "cell-4"
    placed = run.place(pd.read_csv(cells).head(6)).points()
    nearest = np.linalg.norm(placed[["x", "y"]].to_numpy()[:, None] - run.coordinates(), axis=2).argmin(
        axis=1
    )
    assert (nearest % 3).tolist() == [0, 1, 2, 0, 1, 2]
    assert client.get(run.replay().id).verdict == "identical"


def test_a_figure_is_found_cited_shared_retracted_and_erased(client):
    result = client.embed(blobs()[0], method="pca", evidence=False)
    figure = result.figure
    found = client.lookup(figure.image())
    assert (found.id, found.match.kind) == (figure.id, "exact")
    assert figure.id in figure.citation()
    assert figure.id in json.dumps(figure.provenance())
    later = result.dataset.submit(method="pca", n_components=3, evidence=False)
    assert [attempt.job for attempt in figure.tried_since()] == [later.id]
    assert figure.share().url == f"{client.url}/public/figures/{figure.id}"
    assert figure.retract("Swapped samples").retraction.reason == "Swapped samples"
    assert result.dataset.erase("Consent was withdrawn").erased
    with pytest.raises(Erased):
        result.run.save("coordinates.csv")
    entries = list(client.ledger(subject=result.run.id))
    assert json.loads(client.entry(entries[0].position).body)["id"] == result.run.id


def test_refusals_arrive_as_the_errors_that_they_are(client, embedded, made):
    key = client.create_key("journal", "auditor")
    with Client(embedded.url, key.key) as auditor:
        assert auditor.me().role == "auditor"
        with pytest.raises(NotFound):
            auditor.get("run_0000000000000000")
        with pytest.raises(Forbidden):
            auditor.run(made.run.id).publish()
        with pytest.raises(Invalid, match="by its id"):
            client.revoke_key(key.key)
        client.revoke_key(key)
        with pytest.raises(Unauthenticated):
            auditor.me()
