import json
import os
from dataclasses import dataclass

import pytest

from mapledger import Client, cli
from tests import calls


@pytest.fixture(autouse=True)
def alone(monkeypatch, tmp_path):
    """No setting, server or data folder of whoever runs the tests, and a folder to write in."""
    for name in [name for name in os.environ if name.startswith("MAPLEDGER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def client(embedded):
    with Client(embedded.url, embedded.key, progress=None) as client:
        yield client


@pytest.fixture(scope="session")
def cells(tmp_path_factory):
    path = tmp_path_factory.mktemp("cells") / "cells.csv"
    path.write_bytes(calls.csv(*calls.blobs(rows=150)))
    return path


@pytest.fixture(scope="session")
def made(client, cells):
    """A t-SNE figure of three groups. Tests leave it as it is."""
    return client.embed(cells, "kind", title="Three kinds")


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def command(capsys):
    """Runs `mapledger` in this process, and checks its exit code."""

    def run(*arguments, code=0):
        capsys.readouterr()
        outcome = Outcome(cli.run([str(argument) for argument in arguments]), *capsys.readouterr())
        assert outcome.code == code, outcome.out + outcome.err
        return outcome

    return run


@pytest.fixture
def mapledger(command, embedded, monkeypatch):
    """The same, with the shared server's address and key in the environment."""
    monkeypatch.setenv("MAPLEDGER_URL", embedded.url)
    monkeypatch.setenv("MAPLEDGER_KEY", embedded.key)
    return command
