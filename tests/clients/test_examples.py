"""The three journeys in examples/. Their data is simulated, so the right answers are known."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from tests.manual import ROOT
from tests.servers import environment, require


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("journeys")


@pytest.fixture(scope="module")
def example(embedded, client, folder):
    def run(name, *arguments, role="analyst"):
        env = environment(folder, url=embedded.url, key=client.create_key(f"{role}-example", role).key)
        env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env["PATH"]])
        program = [sys.executable if name.endswith(".py") else "bash", ROOT / "examples" / name, *arguments]
        done = subprocess.run(program, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    require("curl")
    require("jq")
    run("data.py")
    return run


@pytest.fixture(scope="module")
def answers(example):
    return dict(line.split(": ", 1) for line in example("analyst.sh").splitlines())


def test_an_analyst_with_curl(answers):
    assert "4 groups" in answers["cells.h5ad"]
    assert "explained by “export”" in answers["customers.csv"]
    assert "not shown" in answers["sentences.parquet"]


def test_an_analyst_with_the_client(example, folder):
    assert example("analyst.py").splitlines() == [
        "cell types: separated, 4 groups",
        "customers' groups are explained by: export",
        "corrected customers: not_shown",
        "sentences: not_shown",
    ]
    assert [path.read_bytes()[:4] for path in folder.glob("*.pdf")] == [b"%PDF"] * 3


def test_an_internal_tool_with_a_generated_client(example, folder):
    out = example("internal_tool.sh", "8")
    table = pd.read_parquet(folder / "runs.parquet")
    assert " runs, 0 twice, 0 missed" in out
    assert "polled: succeeded, then 304 with 0 bytes" in out
    assert "filtered: 8 runs, of perplexity [30" in out
    assert len(table) == 16
    assert pd.read_csv(folder / "runs.csv")["id"].tolist() == table["id"].tolist()


def test_an_auditor_with_a_jpeg(example, answers, client, folder):
    published = client.lookup(folder / "cells.png")
    Image.open(folder / "cells.png").convert("RGB").reduce(3).save(folder / "paper.jpg", quality=70)
    out = example("auditor.sh", "paper.jpg", role="auditor")
    assert f"{published.id}, a visual match" in out
    assert "bundle.zip: verified" in out
    assert f"{published.id}: identical" in out
