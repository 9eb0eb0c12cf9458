"""What holds across routes: problems, idempotency, waiting, events and ETags."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.calls import PCA, TSNE, WAIT, blobs, csv, npy, ok, refusal


@pytest.fixture(scope="module")
def dataset(embedded_api):
    return embedded_api.upload(csv(*blobs(rows=80)))


@pytest.mark.parametrize(
    ("spec", "field", "words"),
    [
        ({"embeddings": [{"method": "tsne", "perplexity": 100}]}, "perplexity", "79"),
        ({"embeddings": [{"method": "tsne", "perplexity": [5, -1]}]}, "embeddings[0].perplexity", "-1"),
        ({"preprocess": [{"op": "pca", "n_components": 0}]}, "preprocess[0].n_components", "0"),
        ({"embeddings": [{"method": "tsne", "perplexity": "high"}]}, "perplexity", "high"),
        ({"embeddings": [{"method": "tsne", "perplexity": float("nan")}]}, "perplexity", "finite"),
        ({"embeddings": [{"method": "tsne", "perplexty": 5}]}, "perplexty", "spelling"),
        ({"embeddings": [{"method": "isomap"}]}, "embeddings[0]", "umap"),
        ({"embeddings": [{"method": "umap", "supervised": "age"}]}, "embeddings", "kind"),
        ({"embeddings": [{"method": "tsne", "init_run": "run_0123456789abcdef"}]}, "init", "no run"),
        ({"embeddings": []}, "embeddings", "at least 1"),
        ({"seeds": [2**32]}, "seeds[0]", "4294967295"),
        ({"label": "age"}, "label", "kind"),
        ({"measures": [{"name": "trustworthiness", "k": 40}]}, "measures", "39"),
        ({"question": "a\0b"}, "question", "NUL"),
        ({"question": "\ud800"}, "question", "unicode"),
        ({"dataset": "ds_0"}, "dataset", "no dataset"),
        ({"datset": 1}, "datset", "spelling"),
    ],
)
def test_a_bad_job_is_refused_by_field_before_it_is_queued(embedded_api, dataset, spec, field, words):
    body = json.dumps({"dataset": dataset["id"]} | spec)
    response = embedded_api.post("/v1/jobs", content=body, headers={"Content-Type": "application/json"})
    problem = refusal(response, 404 if "dataset" in spec else 422)
    assert field in problem["field"]
    assert words in problem["detail"]
    assert embedded_api.read("/v1/jobs", dataset=dataset["id"])["items"] == []


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [("{", "application/json", "not JSON"), ("{}", "application/x-www-form-urlencoded", "Content-Type")],
)
def test_a_body_that_is_not_json_says_so(embedded_api, body, kind, words):
    assert (
        words
        in refusal(embedded_api.post("/v1/jobs", content=body, headers={"Content-Type": kind}), 422)["detail"]
    )


@pytest.mark.parametrize("kind", ["datasets", "jobs", "runs", "figures", "claims", "replays"])
@pytest.mark.parametrize("name", ["nothing", "%00", "job_%00"])
def test_an_unknown_id_is_not_found(api, kind, name):
    assert refusal(api.get(f"/v1/{kind}/{name}"), 404)["code"] == "not_found"


def test_an_id_of_another_kind_is_not_found(embedded_api):
    run = embedded_api.run()
    refusal(embedded_api.get(f"/v1/jobs/{run['id']}"), 404)
    refusal(embedded_api.get(f"/v1/runs/{run['job']}"), 404)


def test_a_known_upload_is_200_and_is_still_entered(api):
    content = csv(*blobs())
    first = ok(api.post("/v1/datasets?filename=a.csv", content=content), 201)
    assert ok(api.post("/v1/datasets", files={"file": ("b.csv", content)}), 200) == first
    actions = [entry["action"] for entry in api.read("/v1/ledger", subject=first["id"])["items"]]
    assert actions == ["dataset.uploaded", "dataset.uploaded_again"]


def test_an_upload_needs_a_filename(embedded_api):
    assert refusal(embedded_api.post("/v1/datasets", content=b"1,2\n3,4\n"), 422)["field"] == "filename"


def test_requests_that_race_under_one_idempotency_key_make_one_job(api):
    spec = {"dataset": api.upload()["id"], "embeddings": PCA}
    headers = {"Idempotency-Key": spec["dataset"]}
    with ThreadPoolExecutor(6) as pool:
        answers = list(
            pool.map(lambda _: ok(api.post("/v1/jobs", json=spec, headers=headers), 202), range(6))
        )
    assert [job["id"] for job in api.read("/v1/jobs", dataset=spec["dataset"])["items"]] == [answers[0]["id"]]
    assert len({answer["id"] for answer in answers}) == 1
    problem = refusal(api.post("/v1/jobs", json=spec | {"seeds": [1]}, headers=headers), 422)
    assert problem["code"] == "idempotency_key_reused"
    with api.as_new_key("analyst") as other:
        assert ok(other.post("/v1/jobs", json=spec, headers=headers), 202)["id"] != answers[0]["id"]


def test_a_repeated_upload_is_told_by_its_content(embedded_api):
    def send(content):
        return embedded_api.post(
            "/v1/datasets?filename=a.npy", content=content, headers={"Idempotency-Key": "u"}
        )

    content = npy(blobs()[0])
    first = ok(send(content), 201)
    assert ok(send(content), 201) == first
    assert len(embedded_api.read("/v1/ledger", subject=first["id"])["items"]) == 1
    refusal(send(npy(blobs()[0])), 422)


def test_events_follow_a_job_to_its_end(api):
    job = ok(
        api.post("/v1/jobs", json={"dataset": api.upload()["id"], "embeddings": TSNE, "seeds": [0, 1, 2]}),
        202,
    )
    with api.stream("GET", f"/v1/jobs/{job['id']}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        lines = [line.split(": ", 1) for line in stream.iter_lines() if line]
    seen = [json.loads(value) for name, value in lines if name == "data"]
    fractions = [event["progress"]["fraction"] for event in seen]
    assert [value for name, value in lines if name == "event"] == ["progress"] * (len(seen) - 1) + [
        "succeeded"
    ]
    assert fractions == sorted(fractions)
    assert (fractions[-1], len(seen[-1]["runs"])) == (1, 3)
    refusal(api.get("/v1/jobs/job_0/events"), 404)


def test_cancelling_keeps_finished_runs_and_makes_no_more(api):
    spec = {"dataset": api.upload()["id"], "embeddings": TSNE, "seeds": list(range(500))}
    address = api.post("/v1/jobs", json=spec).headers["Location"]
    while not (waited := ok(api.get(address, headers={"Prefer": "wait=1"})))["runs"]:
        assert waited["state"] in ("queued", "running")
    cancelled = ok(api.post(f"{address}/cancel"))
    assert (cancelled["state"], cancelled["progress"]["total"]) == ("cancelled", 502)
    assert set(waited["runs"]) <= set(cancelled["runs"])
    finished = api.job()
    assert {run["id"] for run in api.read("/v1/runs", job=cancelled["id"], limit=500)["items"]} == {
        *cancelled["runs"]
    }
    assert ok(api.post(f"{address}/cancel")) == ok(api.get(address, headers=WAIT)) == cancelled
    assert refusal(api.post(f"/v1/jobs/{finished['id']}/cancel"), 409)["code"] == "already_ended"


def test_a_caller_who_has_the_answer_gets_304(embedded_api):
    run = embedded_api.run()
    listing = f"/v1/runs?dataset={run['dataset']}"
    for path in (f"/v1/runs/{run['id']}", f"/v1/runs/{run['id']}/coordinates.npy", listing):
        held = {"If-None-Match": embedded_api.get(path).headers["ETag"]}
        again = embedded_api.get(path, headers=held)
        assert (again.status_code, again.content) == (304, b"")
    embedded_api.run({"id": run["dataset"]})
    assert len(ok(embedded_api.get(listing, headers=held))["items"]) == 2


@pytest.mark.parametrize(
    ("path", "spec", "file"),
    [
        ("/v1/figures", {}, "image.png"),
        ("/v1/figures", {}, "report"),
        ("/v1/claims", {"column": "kind"}, "points.csv"),
    ],
)
def test_a_task_s_file_can_be_waited_for(embedded_api, path, spec, file):
    address = embedded_api.post(path, json={"run": embedded_api.run()["id"]} | spec).headers["Location"]
    assert embedded_api.get(f"{address}/{file}", headers=WAIT).status_code == 200


def test_a_repeated_upload_of_a_known_dataset_is_200_again(embedded_api):
    content, headers = npy(blobs()[0]), {"Idempotency-Key": "known"}
    embedded_api.upload(content, "a.npy")
    for _ in range(2):
        ok(embedded_api.post("/v1/datasets?filename=a.npy", content=content, headers=headers), 200)
