"""The commands that need no running server."""

import json
import os
import pty
import re
import shutil
import subprocess
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from mapledger import Client
from mapledger.errors import Unavailable
from tests import calls
from tests.servers import MAPLEDGER, environment


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The folder that `mapledger demo` ran in, at a terminal, and what it printed."""
    folder = tmp_path_factory.mktemp("demo")
    screen, terminal = pty.openpty()
    env = environment(folder) | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        [*MAPLEDGER, "demo"], cwd=folder, env=env, stdout=subprocess.PIPE, stderr=terminal
    ) as run:
        os.close(terminal)
        drawn = b""
        with (
            os.fdopen(screen, "rb", buffering=0) as shown,
            suppress(OSError),
        ):  # It ends when no process is left.
            while chunk := shown.read(4096):
                drawn += chunk
        out = run.stdout.read().decode()
    assert run.returncode == 0, drawn
    return folder, out, drawn.decode()


@pytest.fixture
def data_dir(demo, tmp_path):
    return shutil.copytree(demo[0] / "share" / "mapledger", tmp_path / "data")


def test_the_demo_shows_progress_publishes_and_leaves_a_ledger_that_verifies(demo, data_dir, command):
    _, out, drawn = demo
    image = Path(re.search("^Image: +(.+)$", out, re.MULTILINE)[1])
    report = json.loads(image.with_name("report.json").read_text())

    assert re.search(r"━.*\d+%.*Map \d of 3", drawn)
    assert image.read_bytes().startswith(b"\x89PNG")
    assert "1,797 rows" in report["caption"]
    assert len(report["settings_examined"]) == 3
    assert command("verify", "--data-dir", data_dir, "--json").json["checked"]["entries"] >= 8


def test_verify_names_an_altered_blob(demo, data_dir, command):
    image = next(demo[0].glob("digits-*/image.png"))
    stored = next(
        path for path in data_dir.rglob("*") if path.is_file() and path.read_bytes() == image.read_bytes()
    )
    stored.unlink()
    stored.write_bytes(b"another picture")
    out = command("verify", "--data-dir", data_dir, code=1).out
    assert re.search(f"FAILED.*blob_altered +{image.parent.name.partition('-')[2]}", out, re.DOTALL)


def test_verify_holds_a_ledger_to_a_kept_checkpoint(data_dir, mapledger):
    Path("kept.json").write_text(mapledger("checkpoint").out)
    mapledger("verify", "--checkpoint", "kept.json")
    assert (
        "checkpoint_mismatch"
        in mapledger("verify", "--data-dir", data_dir, "--checkpoint", "kept.json", code=1).out
    )


def test_verify_does_not_pass_a_folder_without_a_ledger(command):
    assert "holds no ledger" in command("verify", "--data-dir", "mistyped", code=1).err
    assert not Path("mistyped").exists()


def test_a_service_that_a_client_started_is_shared_by_folder_and_by_nothing_else(data_dir, command):
    with Client.local(data_dir, progress=None) as client:
        figure = next(client.figures())
        assert figure.title in command("show", figure.id, "--data-dir", data_dir).out
        assert client.url == figure.url.partition("/figures")[0]
        with pytest.raises(Unavailable, match="no server is running"):
            Client()
        assert "no data folder" in command("list", "figures", code=1).err
    assert list(Path("state").rglob("*.json")) == []


def test_verify_checks_a_bundle_and_its_signer(made, client, command):
    made.figure.bundle("bundle.zip")
    assert "Anyone can sign" in command("verify", "bundle.zip").out
    command("verify", "bundle.zip", "--public-key", client.checkpoint().public_key)
    assert "wrong_signer" in command("verify", "bundle.zip", "--public-key", "0" * 64, code=1).out
    assert "does not verify" in command("replay", "bundle.zip", "--public-key", "0" * 64, code=1).err
    assert "leave out --key" in command("verify", "bundle.zip", "--key", "0" * 64, code=1).err
    assert "give cells.csv with --data" in command("replay", "bundle.zip", code=1).err

    with zipfile.ZipFile("bundle.zip", "a") as archive:
        archive.writestr("extra.txt", "added")
    assert re.search("member_added +extra.txt", command("verify", "bundle.zip", code=1).out)
    assert "does not verify" in command("replay", "bundle.zip", code=1).err


def test_replay_takes_the_same_matrix_in_any_format_and_no_other(client):
    values = calls.blobs(columns=80)[0]
    np.savez("first.npz", wanted=values, other=values.T)
    dataset = client.upload("first.npz", matrix="wanted")
    dataset.submit(method="tsne", evidence=False).run().publish().bundle("bundle.zip")
    np.save("same.npy", values)
    values[-1, -1] += 1
    np.save("other.npy", values)

    def replay(file):
        done = subprocess.run(
            [*MAPLEDGER, "replay", "bundle.zip", "--data", file, "--json"], capture_output=True
        )
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout)["verdict"]

    assert replay("same.npy") == (0, "identical")
    assert replay("other.npy") == (1, "different")
