"""From a picture in a paper to proof of how it was made, with only an auditor's key, on each database."""

import hashlib
import io
import json
import subprocess
from types import SimpleNamespace
from zipfile import ZipFile

import httpx2
import numpy as np
import pytest
from PIL import Image
from prov.model import ProvDerivation, ProvDocument

from mapledger.records import attempts
from mapledger.reporting import bundle
from tests.calls import PCA, WAIT, blobs, csv, npy, ok, refusal
from tests.manual import run_blocks
from tests.servers import MAPLEDGER, environment

QUESTION, OTHERS_QUESTION, OTHERS_CLAIM = (
    "Are there three kinds?",
    "Which donor relapsed?",
    "Odd rows relapse",
)
RANDOM_START = {"method": "tsne", "init": "random", "perplexity": 12}


@pytest.fixture(scope="module")
def paper(api):
    """What happened before the auditor came. Tests take `png`, and compare what they find with the rest."""
    values, labels = blobs()
    table = csv(values, labels).replace(b"cell-", b"patient-")
    author, colleague = api.as_new_key("analyst"), api.as_new_key("analyst")

    renamed = colleague.upload(npy(values), "other name.npy")
    steps = [{"op": "pca", "n_components": 3}]
    earlier = colleague.job(renamed, PCA, preprocess=steps, question=OTHERS_QUESTION, evidence=False)
    colleague.finish("/v1/claims", run=earlier["runs"][0], labels=[0, 1] * 45, statement=OTHERS_CLAIM)
    # It has no position for the first row, which shows only once it is measured.
    holed = np.vstack([[np.nan, np.nan], values[1:, :2]])
    form = {"spec": json.dumps({"dataset": renamed["id"], "declared": {"method": "PHATE"}})}
    failed = ok(
        colleague.post("/v1/imports", data=form, files={"file": ("m.npy", npy(holed))}, headers=WAIT), 202
    )
    assert failed["state"] == "failed"

    dataset = author.upload(table, "cells.csv")
    endless = {
        "dataset": dataset["id"],
        "embeddings": [{"method": "tsne", "n_iter": 100_000}],
        "seeds": [1, 2],
    }
    cancelled = ok(author.post("/v1/jobs", json=endless), 202)
    ok(author.post(f"/v1/jobs/{cancelled['id']}/cancel"))
    job = author.job(dataset, [RANDOM_START], seeds=[0, 1], preprocess=[], question=QUESTION, label="kind")
    run, other_seed = ({"id": run} for run in job["runs"])
    figure = author.figure(run, title="Three kinds", color_by="kind")
    return SimpleNamespace(
        png=author.get(f"/v1/figures/{figure['id']}/image.png").content,
        figure=figure,
        other_seed=author.figure(other_seed, title="Three kinds", color_by="kind"),
        other_colours=author.figure(run, title="Three kinds", color_by="f0"),
        later=colleague.job(renamed, PCA, evidence=False),
        table=table,
        dataset=dataset,
        job=job,
        author=author,
        colleague=colleague,
    )


@pytest.fixture(scope="module")
def auditor(api):
    with api.as_new_key("auditor") as calls:
        yield calls


@pytest.fixture(scope="module")
def found(auditor, paper):
    return ok(look_up(auditor, paper.png))


def look_up(calls, image):
    return calls.post("/v1/figures/lookup", content=image)


def resaved(png, kind, width=None, **options):
    image, file = Image.open(io.BytesIO(png)), io.BytesIO()
    image = image.resize((width, image.height * width // image.width)) if width else image
    image.save(file, kind, compress_level=1, **options)
    return file.getvalue()


def test_the_file_and_its_copies_lead_to_the_figure(auditor, paper, found):
    assert (found["id"], found["match"]["kind"]) == (paper.figure["id"], "exact")
    assert found["id"].encode() in paper.png
    stripped = resaved(paper.png, "png")
    assert found["id"].encode() not in stripped
    copies = {
        "metadata": [paper.png + b"\n"],
        "visual": [stripped, resaved(paper.png, "jpeg", 500, quality=60)],
    }
    for kind, images in copies.items():
        for image in images:
            again = ok(look_up(auditor, image))
            assert (again["id"], again["match"]["kind"], again["match"]["also"]) == (found["id"], kind, [])


def test_another_seed_or_colouring_is_never_passed_off_as_the_figure(auditor, paper, found):
    for other in (paper.other_seed, paper.other_colours):
        png = auditor.get(f"/v1/figures/{other['id']}/image.png").content
        borrowed_id = f"mapledger figure {found['id']}"
        match = ok(look_up(auditor, resaved(png, "jpeg", 500, comment=borrowed_id)))
        assert (match["id"], match["match"]["kind"], match["match"]["also"]) == (other["id"], "visual", [])

    doctored, file = Image.open(io.BytesIO(paper.png)), io.BytesIO()
    doctored.paste(doctored.crop((60, 150, 1750, 1800)).rotate(180), (60, 150))
    doctored.reduce(3).save(file, "jpeg", comment=borrowed_id)
    assert refusal(look_up(auditor, file.getvalue()), 404)["details"] == {"names": found["id"]}


def test_the_report_shows_the_whole_search_and_what_came_after(auditor, paper, found):
    report = auditor.read(f"/v1/figures/{found['id']}/report")
    author, colleague = paper.author.key["name"], paper.colleague.key["name"]
    tried = report["settings_examined"]
    assert [(item["author"], item["method"], item["state"]) for item in tried] == [
        (colleague, "pca", "succeeded"),
        (colleague, "PHATE", "failed"),
        *[(author, "tsne", "cancelled")] * 2,
        *[(author, "tsne", "succeeded")] * 2,
    ]
    assert (tried[0]["preprocess"], tried[0]["question"]) == (["pca (n_components 3)"], OTHERS_QUESTION)
    assert (report["search"]["jobs"], report["search"]["uploads"]) == (4, 2)
    assert (report["question"]["text"], report["question"]["earlier_maps"]) == (QUESTION, 1)
    assert [(claim["statement"], claim["verdict"]) for claim in report["validation"]["claims"]] == [
        (OTHERS_CLAIM, "not_shown")
    ]

    scores = {
        item["run"]: auditor.read(f"/v1/runs/{item['run']}")["metrics"] for item in tried if item["run"]
    }
    for rank in report["search"]["ranks"]:
        best_first = sorted((metrics[rank["measure"]]["value"] for metrics in scores.values()), reverse=True)
        own = scores[found["run"]][rank["measure"]]["value"]
        assert (rank["rank"], rank["of"]) == (best_first.index(own) + 1, 3)
    assert len(report["search"]["ranks"]) == 4

    since = auditor.read(f"/v1/figures/{found['id']}/tried-since")["items"]
    assert [item["run"] for item in since] == paper.later["runs"]


def test_a_map_that_ends_after_publication_counts_as_tried_since(service, auditor, paper):
    first, second = (
        entry for entry in auditor.read("/v1/ledger", dataset=paper.dataset["id"], action="run")["items"]
    )
    since, _ = attempts.on(service.backend(), paper.job["lineage"], after=first["position"])
    assert [attempt.run for attempt in since] == [second["subject"], *paper.later["runs"]]


def test_the_ledger_says_who_did_what_and_holds_without_trusting_the_server(auditor, paper, found):
    checkpoint = auditor.read("/v1/ledger/checkpoint")
    entries = auditor.read("/v1/ledger", dataset=found["dataset"], limit=1000)["items"]
    story = [(entry["action"], entry["actor"]) for entry in entries]
    actions = "dataset.uploaded job.submitted job.cancelled job.submitted run.recorded run.recorded"
    actions += " job.succeeded figure.submitted figure.succeeded"
    assert story[:9] == [(action, paper.author.key["name"]) for action in actions.split()]

    sealed = auditor.read(f"/v1/ledger/entries/{entries[8]['position']}")
    entry = sealed["entry"]
    assert json.loads(sealed["body"])["blobs"]["image.png"] == hashlib.sha256(paper.png).hexdigest()
    assert hashlib.sha256(sealed["body"].encode()).hexdigest() == entry["digest"]
    claimed = entry.pop("hash")
    assert (
        hashlib.sha256(json.dumps(entry, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
        == claimed
    )
    assert auditor.read(f"/v1/ledger/entries/{entry['position'] + 1}")["entry"]["parent"] == claimed

    result = ok(auditor.post("/v1/ledger/verification", json={"checkpoints": [checkpoint]}))
    assert result["faults"] == [] and result["checked"]["entries"] >= checkpoint["position"]


def test_a_swapped_image_is_named_and_never_signed(service, auditor, paper, found):
    path = service.backend().blobs.path(found["blobs"]["image.png"])
    try:
        path.write_bytes(resaved(paper.png, "png", 100))
        (fault,) = ok(auditor.post("/v1/ledger/verification"))["faults"]
        assert (fault["code"], fault["subject"]) == ("blob_altered", found["id"])
        assert refusal(auditor.get(f"/v1/figures/{found['id']}/bundle.zip"), 503)["code"] == "blob_altered"
    finally:
        path.write_bytes(paper.png)


def test_the_server_makes_the_same_bytes_again_and_records_who_asked(auditor, found):
    replay = auditor.finish(f"/v1/runs/{found['run']}/replays")
    assert replay["verdict"] == "identical"
    assert [(e["action"], e["actor"]) for e in auditor.read("/v1/ledger", subject=replay["id"])["items"]] == [
        (action, auditor.key["name"]) for action in ("replay.submitted", "replay.succeeded")
    ]


def test_the_bundle_is_checked_and_replayed_with_no_server(auditor, paper, found, tmp_path):
    def download(name, **params):
        response = auditor.get(f"/v1/figures/{found['id']}/bundle.zip", params=params)
        (tmp_path / name).write_bytes(response.raise_for_status().content)
        with ZipFile(tmp_path / name) as archive:
            return {member: archive.read(member) for member in archive.namelist()}

    without, whole = download("without.zip"), download("whole.zip", data=True)
    assert without["image.png"] == paper.png
    assert not any(b"patient-" in content for content in without.values())
    assert {name: whole[name] for name in whole.keys() - without.keys()} == {"data-cells.csv": paper.table}

    key = auditor.read("/v1/ledger/checkpoint")["public_key"]
    assert bundle.verify(tmp_path / "without.zip", key).faults == []
    with ZipFile(tmp_path / "changed.zip", "w") as archive:
        for name, content in (without | {"report.md": b"All is well.", "extra.txt": b""}).items():
            if name != "coordinates.npy":
                archive.writestr(name, content)
    assert {(fault.code, fault.subject) for fault in bundle.verify(tmp_path / "changed.zip").faults} == {
        ("member_altered", "report.md"),
        ("member_added", "extra.txt"),
        ("member_missing", "coordinates.npy"),
    }

    command = [*MAPLEDGER, "replay", "whole.zip", "--public-key", key, "--json"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(tmp_path), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["verdict"] == "identical"


def test_provenance_and_citation_lead_back_to_the_upload(auditor, paper, found):
    document = ProvDocument.deserialize(content=auditor.get(f"/v1/figures/{found['id']}/prov.json").text)
    source = {link.args[0].localpart: link.args[1].localpart for link in document.get_records(ProvDerivation)}
    assert source == {found["id"]: found["run"], found["run"]: found["dataset"]}
    (upload,) = document.get_record(f"ml:{found['dataset']}")
    assert upload.get_attribute("ml:sha256") == {hashlib.sha256(paper.table).hexdigest()}
    assert auditor.get(f"/v1/figures/{found['id']}/citation.bib").text.startswith(f"@misc{{{found['id']},")


def test_a_public_link_shows_one_figure_and_leaks_nothing(service, paper):
    figure, private = paper.figure["id"], paper.other_seed["id"]
    addresses = [f"{service.url}/public/figures/{figure}{end}" for end in ("", "/report", "/image.svg")]
    unknown = refusal(httpx2.get(f"{service.url}/public/figures/fig_0000000000000000/report"), 404)
    assert refusal(httpx2.get(addresses[1]), 404)["detail"] == unknown["detail"]

    ok(paper.author.post(f"/v1/figures/{figure}/visibility", json={"public": True}))
    texts = [httpx2.get(address).raise_for_status().text for address in addresses]
    secrets = paper.author.key["name"], paper.colleague.key["name"], OTHERS_QUESTION, OTHERS_CLAIM, "patient-"
    assert [secret for secret in (*secrets, "other name", private) if secret in " ".join(texts)] == []
    assert QUESTION in texts[0] and len(json.loads(texts[1])["settings_examined"]) == 6
    for path in (f"public/figures/{private}/image.png", f"public/figures/{figure}/bundle.zip"):
        assert httpx2.get(f"{service.url}/{path}").status_code == 404
    assert httpx2.get(f"{service.url}/v1/figures/{figure}").status_code == 401

    ok(paper.author.post(f"/v1/figures/{figure}/visibility", json={"public": False}))
    assert [httpx2.get(address).status_code for address in addresses] == [404] * 3


def test_rows_that_were_left_out_by_name_stay_unnamed_in_public(embedded, embedded_api):
    api, (values, labels) = embedded_api, blobs()
    dataset = api.upload(csv(values, ["of Ms Example", *labels[1:]]))
    steps = [{"op": "select_rows", "column": "kind", "values": ["type of Ms Example"], "exclude": True}]
    run = api.run(dataset, preprocess=steps)
    api.finish(f"/v1/runs/{run['id']}/measurements", measures=[{"name": "knn", "k": 20}])
    figure = api.figure(run, color_by="knn@20")["id"]
    ok(api.post(f"/v1/figures/{figure}/visibility", json={"public": True}))
    assert "Ms Example" in api.get(f"/v1/figures/{figure}/report").text
    public = httpx2.get(f"{embedded.url}/public/figures/{figure}/report").text
    assert "89 of 90 rows" in public and "Ms Example" not in public


def test_a_superseded_figure_keeps_answering_and_says_so(auditor, paper, tmp_path):
    old, new = paper.other_colours["id"], paper.other_seed["id"]
    png, report = (auditor.get(f"/v1/figures/{old}/{name}").content for name in ("image.png", "report"))
    spec = {"reason": "The wrong feature", "superseded_by": new}
    refusal(auditor.post(f"/v1/figures/{old}/retraction", json=spec), 403)
    ok(paper.author.post(f"/v1/figures/{old}/retraction", json=spec))
    refusal(paper.author.post(f"/v1/figures/{old}/retraction", json=spec), 409)
    refusal(paper.author.post(f"/v1/figures/{new}/retraction", json=spec | {"superseded_by": old}), 422)

    retraction = ok(look_up(auditor, png))["retraction"]
    assert retraction.items() >= spec.items()
    frozen = auditor.get(f"/v1/figures/{old}/report")
    assert (frozen.content, frozen.headers["Mapledger-Retracted"]) == (report, retraction["id"])
    assert "The wrong feature" in auditor.get(f"/figures/{old}").text
    assert "Superseded by" in auditor.get(f"/v1/figures/{old}/citation.bib").text
    (tmp_path / "old.zip").write_bytes(auditor.get(f"/v1/figures/{old}/bundle.zip").content)
    result = bundle.verify(tmp_path / "old.zip")
    assert (result.faults, result.checked["retractions"]) == ([], 1)


def test_an_erased_figure_leaves_a_tombstone_that_its_png_still_finds(api, auditor):
    figure = api.figure()
    png = api.get(f"/v1/figures/{figure['id']}/image.png").content
    erasure = f"/v1/datasets/{figure['dataset']}/erasure"
    refusal(auditor.post(erasure, json={"reason": "Consent was withdrawn"}), 403)
    ok(api.post(erasure, json={"reason": "Consent was withdrawn"}))

    assert ok(look_up(auditor, png))["id"] == figure["id"]
    refusal(look_up(auditor, resaved(png, "jpeg", 500)), 404)
    refusal(auditor.get(f"/v1/figures/{figure['id']}/image.png"), 410)
    refusal(auditor.post(f"/v1/runs/{figure['run']}/replays"), 410)
    (entry,) = auditor.read("/v1/ledger", subject=figure["dataset"], action="dataset.erased")["items"]
    assert "Consent was withdrawn" in auditor.read(f"/v1/ledger/entries/{entry['position']}")["body"]
    assert ok(auditor.post("/v1/ledger/verification"))["faults"] == []


@pytest.mark.parametrize(
    ("page", "printed"), [("figures", "The title was unclear."), ("auditing", "identical")]
)
def test_the_manuals_commands_run(embedded, tmp_path, page, printed):
    assert printed in run_blocks(f"docs/{page}.md", "sh", embedded, tmp_path)
