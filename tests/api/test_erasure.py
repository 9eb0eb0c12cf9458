"""Erasure takes every row of a dataset, and nothing of any other."""

import hashlib

from tests.calls import TSNE, blobs, csv, ok, refusal
from tests.servers import Service, eventually


def test_erasure_leaves_no_row_behind_and_a_ledger_that_verifies(service, api):
    content = csv(*blobs()).replace(b"cell-", b"patient-of-erasure-")
    dataset = api.upload(content)
    api.upload(content.replace(b",", b";"))
    job = api.job(dataset, TSNE)
    run = api.read(f"/v1/runs/{job['runs'][0]}")
    figure = api.figure(run, color_by="kind")
    claim = api.finish("/v1/claims", run=run["id"], labels=[0, 1, 2] * 30)
    unfinished = ok(api.post("/v1/jobs", json={"dataset": dataset["id"], "seeds": list(range(50))}), 202)

    assert ok(api.post(f"/v1/datasets/{dataset['id']}/erasure", json={"reason": "Consent withdrawn"}))[
        "erased"
    ]

    assert api.read(f"/v1/jobs/{unfinished['id']}")["state"] == "cancelled"
    assert api.read(f"/v1/runs/{run['id']}") == run
    for path in ("coordinates.npy", "points.csv", "rows/0", "preview.png"):
        refusal(api.get(f"/v1/runs/{run['id']}/{path}"), 410)
    for path in ("image.png", "report", "bundle.zip"):
        refusal(api.get(f"/v1/figures/{figure['id']}/{path}"), 410)
    refusal(api.post("/v1/jobs", json={"dataset": dataset["id"]}), 410)
    refusal(api.post("/v1/datasets?filename=again.csv", content=content), 410)

    stored = {path.name: path for path in service.data_dir.rglob("*") if path.is_file()}
    own = [
        dataset["blobs"]["matrix"],
        run["blobs"]["coordinates"],
        figure["blobs"]["image.png"],
        *claim["blobs"].values(),
    ]
    assert not stored.keys() & {*own, hashlib.sha256(content.replace(b",", b";")).hexdigest()}
    entries = api.read("/v1/ledger", dataset=dataset["id"], limit=1000)["items"]
    assert "dataset.erased" in [entry["action"] for entry in entries]
    for entry in entries:
        assert "patient-of-erasure" not in api.read(f"/v1/ledger/entries/{entry['position']}")["body"]
    assert ok(api.post("/v1/ledger/verification"))["faults"] == []


def test_erasure_spares_a_blob_that_another_dataset_needs(embedded_api):
    values, labels = blobs()
    gone, kept = (embedded_api.upload(csv(values, labels + shift)) for shift in (0, 1))
    assert gone["blobs"]["matrix"] == kept["blobs"]["matrix"]
    embedded_api.run(gone)
    run = embedded_api.run(kept)
    ok(embedded_api.post(f"/v1/datasets/{gone['id']}/erasure", json={"reason": "Wrong labels"}))
    assert embedded_api.coordinates(run["id"]).shape == (90, 2)
    assert embedded_api.finish(f"/v1/runs/{run['id']}/replays")["verdict"] == "identical"


def test_what_interrupted_work_left_is_swept_after_an_erasure(tmp_path):
    with Service(tmp_path, tidy_seconds=1) as service, service.calls() as api:
        gone, kept = api.upload(), api.upload()
        store = service.backend().blobs
        orphan = store.put(b"coordinates of a run that was never sealed")
        ok(api.post(f"/v1/datasets/{gone['id']}/erasure", json={"reason": "Consent withdrawn"}))
        eventually(lambda: not store.holds(orphan))
        assert all(map(store.holds, kept["blobs"].values()))
