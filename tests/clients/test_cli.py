"""The commands that work through a server."""

import io
import json
import re
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests import calls
from tests.servers import MAPLEDGER, free_port

QUICK = ["--method", "pca", "--no-evidence"]


@pytest.fixture
def fresh(tmp_path):
    """A table that no other test has."""
    (tmp_path / "new cells.csv").write_bytes(calls.csv(*calls.blobs()))
    return "new cells.csv"


def test_embed_prints_the_verdict_and_where_everything_is(mapledger, cells, client):
    out = mapledger("embed", cells).out
    where = dict(re.findall(r"^(Image|Report|Coordinates|Record): +(.+)$", out, re.MULTILINE))
    figure = client.lookup(where["Image"])

    assert "separated into 3 groups" in out
    assert (figure.match.kind, figure.color_by, figure.url) == ("exact", "kind", where["Record"])
    assert Path(where["Report"]).parent == Path(f"cells-{figure.id}").absolute()
    assert figure.id in Path(where["Report"]).read_text()
    assert len(pd.read_csv(where["Coordinates"])) == 150


def test_options_reach_the_upload_the_job_and_the_figure(mapledger, tmp_path):
    values, codes = calls.blobs()
    table = pd.DataFrame(values, columns=["size, wet", "007", "c", "d", "e"])
    table.to_csv("table.csv", sep=";", decimal=",", index=False)
    pd.DataFrame({"kind": np.array(["a", "b", "c"])[codes]}).to_csv("labels.csv", index=False)
    (tmp_path / "job.json").write_text(
        json.dumps({"dataset": "ignored", "question": "Why?", "metric": "cosine"})
    )

    made = mapledger(
        *("embed", "table.csv", "--delimiter", "semicolon", "--ignore", '"size, wet",007'),
        *("--annotations-file", "labels.csv", "--spec", "job.json", "--metric", "manhattan"),
        *("--preprocess", 'select_rows:kind:["a","b"],standardize', "--measure", "knn@5", "--no-evidence"),
        *("--perplexity", "5,10", "--n-iter", 20, "--learning-rate", "auto", "--seed", 3, "--seed", 4),
        *("--title", "2024", "--tag", "x,y", "--color-by", "c", "-o", "out", "--json"),
    ).json

    job = made["job"]
    assert (made["dataset"]["features"], made["dataset"]["annotations"]) == (3, ["kind"])
    assert (job["spec"]["question"], job["metric"], job["evidence"]) == ("Why?", "manhattan", None)
    assert [(setting["seed"], setting["requested"]) for setting in job["settings"]] == [
        (seed, {"perplexity": perplexity, "n_iter": 20, "learning_rate": "auto"})
        for perplexity in (5, 10)
        for seed in (3, 4)
    ]
    assert (made["run"]["recipe"]["rows"], made["run"]["metrics"]["knn@5"]["k"]) == (60, 5)
    assert [made["figure"][name] for name in ("title", "color_by", "tags")] == ["2024", "c", ["x", "y"]]
    assert made["files"]["image"] == str(tmp_path / "out" / "image.png")


def test_a_refusal_proposes_an_option_that_works(mapledger):
    values = calls.blobs()[0]
    values[3, 1] = np.nan
    np.save("gaps.npy", values)
    proposed = re.search(r"--preprocess \S+", mapledger("embed", "gaps.npy", *QUICK, code=1).err)[0]
    assert "filled 1 missing value" in mapledger("embed", "gaps.npy", *QUICK, *shlex.split(proposed)).out


def test_the_steps_of_embed_one_by_one(mapledger, fresh, client):
    dataset = mapledger("upload", fresh, "--tag", "steps", "--json").json["id"]
    job = mapledger("submit", dataset, "--method", "pca", "--no-wait", "--json").json["id"]
    assert "separated into 3 groups" in mapledger("wait", job).out
    figure = mapledger("publish", job, "--color-by", "kind", "-o", "figure.svg", "--json").json

    assert Path("figure.svg").read_bytes() == client.figure(figure["id"]).image("svg")
    mapledger("download", figure["id"], "figure.bib")
    assert figure["id"] in Path("figure.bib").read_text()
    mapledger("download", job, "map.npy")
    np.testing.assert_array_equal(np.load("map.npy"), client.run(figure["run"]).coordinates())
    mapledger("download", figure["run"], "points.parquet", "--points")
    assert {"kind", "trustworthiness"} <= set(pd.read_parquet("points.parquet"))

    imported = mapledger("import", dataset, "map.npy", "--method", "mds", "--seed", 7, "--json").json
    assert (imported["declared"]["method"], imported["declared"]["seed"]) == ("mds", 7)
    assert mapledger("compare", job, imported["id"], "--json").json["result"]["neighbor_overlap"] == 1


def test_submit_alone_is_the_standard_study_and_can_be_cancelled(mapledger, fresh):
    dataset = mapledger("upload", fresh, "--json").json["id"]
    job = mapledger("submit", dataset, "--no-wait", "--json").json
    assert f"{job['id']}: cancelled" in mapledger("cancel", job["id"]).out
    assert {setting["method"] for setting in job["settings"]} == {"tsne", "umap", "pca"}
    assert "was cancelled" in mapledger("wait", job["id"], code=1).err


def test_ctrl_c_cancels_the_job_without_a_traceback(mapledger, fresh, client):
    dataset = client.upload(fresh)
    arguments = ["submit", dataset.id, "--n-iter", "100000", "--seed", ",".join(map(str, range(50)))]
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore it.
    with subprocess.Popen(
        [*MAPLEDGER, *arguments], stderr=subprocess.PIPE, text=True, preexec_fn=heed
    ) as process:
        next(line for line in process.stderr if "%" in line and "Trying again" not in line)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert [job.state for job in client.jobs(dataset=dataset)] == ["cancelled"]


def test_questions_of_a_map(mapledger, made, cells):
    assert "separated into 3 groups" in mapledger("claim", made.figure.id, "kind").out
    Path("labels.txt").write_bytes(b"\xef\xbb\xbf" + b"a\r\nb\r\n\r\n" * 50)
    assert mapledger("claim", made.run.id, "--labels", "labels.txt", "--json").json["groups_supported"] == 2
    assert {"knn@20", "stress"} <= set(
        mapledger("measure", made.run.id, "knn@20,stress", "--json").json["metrics"]
    )
    pd.read_csv(cells).head(9).to_csv("more.csv", index=False)
    placement = mapledger("place", made.run.id, "more.csv", "--json").json
    mapledger("download", placement["id"], "placed.csv")
    assert pd.read_csv("placed.csv")["id"].tolist() == [f"cell-{row}" for row in range(9)]
    assert "identical" in mapledger("replay", made.figure.id).out


def test_lists_filter_and_say_when_there_is_more(mapledger, client):
    job = client.upload(calls.blobs()[0]).submit(method="pca", n_components=[2, 3, 4], evidence=False)
    some = mapledger("list", "runs", "--job", job.id, "--where", "n_components>2", "--json")
    assert {run["id"] for run in some.lines} == set(job.runs[1:])
    cut = mapledger("list", "runs", "--job", job.id, "--limit", 2)
    assert sum(run in cut.out for run in job.runs) == 2
    assert "--limit 0" in cut.err
    assert "Nothing" in mapledger("list", "figures", "--job", job.id).err
    mapledger("list", "runs", "--job", job.id, "--out", "runs.csv")
    assert set(pd.read_csv("runs.csv")["id"]) == set(job.runs)
    assert [entry["action"] for entry in mapledger("ledger", "--subject", job.id, "--json").lines] == [
        "job.submitted",
        "job.succeeded",
    ]


def test_a_figure_is_found_shared_retracted_and_erased(mapledger, fresh, client, monkeypatch):
    made = mapledger("embed", fresh, *QUICK, "--json").json
    figure, dataset = made["figure"]["id"], made["dataset"]["id"]
    Image.open(made["files"]["image"]).convert("RGB").reduce(2).save("paper.jpg")

    assert re.search(rf"{figure}.*Match +visual", mapledger("lookup", "paper.jpg").out, re.DOTALL)
    assert mapledger("share", figure).out == f"{client.url}/public/figures/{figure}\n"
    mapledger("share", figure, "--stop")
    assert not client.figure(figure).public
    mapledger("retract", figure, "--reason", "Swapped samples")
    assert re.search("RETRACTED +Swapped samples", mapledger("show", figure).out)

    monkeypatch.setattr(sys, "stdin", io.StringIO(""))
    mapledger("erase", dataset, "--reason", "Consent", code=1)
    assert not client.dataset(dataset).erased
    mapledger("erase", dataset, "--reason", "Consent", "--yes")
    assert client.dataset(dataset).erased


def test_a_key_is_printed_alone_and_works_until_it_is_revoked(mapledger, made):
    secret = mapledger("keys", "create", "reviewer", "--role", "auditor", "--days", 30).out.removesuffix("\n")
    key = next(key for key in mapledger("keys", "list", "--json").lines if key["name"] == "reviewer")
    assert re.search(f"{key['id']} +reviewer +auditor .* expires", mapledger("keys", "list").out)
    mapledger("show", made.run.id, "--key", secret)
    mapledger("publish", made.run.id, "--key", secret, code=1)
    mapledger("keys", "revoke", key["id"])
    mapledger("show", made.run.id, "--key", secret, code=1)


def test_users_text_cannot_drive_the_terminal(mapledger, fresh):
    made = mapledger("embed", fresh, *QUICK, "--title", "[bold]a[/]\x1b[2J\x9b b", "--json").json
    for out in (
        mapledger("show", made["figure"]["id"]).out,
        mapledger("list", "figures", "--dataset", made["dataset"]["id"]).out,
    ):
        assert "[bold]a[/]" in out
        assert not re.search("[\x1b\x9b]", out)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("embd", 2, "Did you mean 'embed'"),
        ("embed absent.csv", 2, "'absent.csv' does not exist"),
        ("embed {cells} --perplexty 5", 2, "--perplexity"),
        ("embed {cells} --perplexity 500", 1, "perplexity 500"),
        ("embed {cells} --perplexity many", 1, "'many'"),
        ("embed {cells} --perplexity NaN", 1, "perplexity"),
        ("embed {cells} --study --perplexity 5", 1, "chooses its own"),
        ("embed {cells} --layout wide", 1, "'beside_pca'"),
        ("embed {cells} --label absent", 1, "'absent'"),
        ("embed {cells} --spec {cells}", 1, "is not JSON"),
        ("download {run} {cells}/under-a-file.csv", 1, "cells.csv"),
        ("download {run} map.xlsx", 1, ".csv, .parquet"),
        ("show 17", 1, "'17' is not an id"),
        ("show run_0000000000000000", 1, "run_0000000000000000"),
        ("cancel {run}", 1, "is a run"),
        ("claim {run}", 1, "either a column or --labels"),
        ("list maps", 1, "no list of 'maps'"),
        ("list runs --since yesterday", 1, "since"),
        ("list runs --url maps.example", 1, "is not an address"),
        ("list runs --url http://127.0.0.1:{port}", 1, "no answer from 127.0.0.1"),
        ("list runs --key wrong", 1, "key"),
        ("list runs --data-dir mistyped", 1, "no data folder mistyped"),
    ],
)
def test_an_error_is_one_line_that_names_its_cause(mapledger, made, cells, arguments, code, words):
    filled = [part.format(cells=cells, run=made.run.id, port=free_port()) for part in arguments.split()]
    lines = [line for line in mapledger(*filled, code=code).err.splitlines() if not re.match(r" *\d+%", line)]
    assert len(lines) == 1
    assert lines[0].startswith("error: ")
    assert words in lines[0]


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ([sys.executable, "-c", "import mapledger"], {"pydantic", "typer", "httpx2", "numpy"}),
        ([*MAPLEDGER, "--help"], {"pydantic", "rich", "httpx2", "numpy", "sqlalchemy"}),
        ([*MAPLEDGER, "embed", "--help"], {"rich", "httpx2", "numpy", "sqlalchemy"}),
        ([sys.executable, "-c", "from mapledger import Client"], {"numpy", "pandas", "sqlalchemy"}),
    ],
)
def test_starting_loads_nothing_heavy(program, unwanted):
    done = subprocess.run(
        [program[0], "-X", "importtime", *program[1:]], capture_output=True, check=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "mapledger" in loaded
    assert not loaded & unwanted
