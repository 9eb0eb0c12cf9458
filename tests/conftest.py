"""Servers that the whole suite shares. A test that stops or harms one starts its own."""

import os

import pytest

from tests.servers import Postgres, Redis, Service, Worker

# Code that restores and deletes runs in this process too, and must never reach a developer's own stores.
for name in [name for name in os.environ if name.startswith("MAPLEDGER_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def postgres():
    with Postgres("fsync=off") as server:
        yield server


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """`mapledger serve` with no settings: SQLite, and the worker inside it."""
    with Service(tmp_path_factory.mktemp("embedded")) as service:
        yield service


@pytest.fixture(scope="session")
def team(tmp_path_factory, postgres):
    """The API on PostgreSQL and Redis, with a separate worker."""
    folder = tmp_path_factory.mktemp("team")
    with (
        Redis(folder) as broker,
        Service(folder, database_url=postgres.new_database(), broker_url=broker.url) as service,
        Worker(service),
    ):
        yield service


@pytest.fixture(scope="session", params=["embedded", "team"])
def service(request):
    """Runs a test on each."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def api(service):
    """The admin's HTTP calls, on each database."""
    with service.calls() as calls:
        yield calls


@pytest.fixture(scope="session")
def embedded_api(embedded):
    """The same, for what does not depend on the database."""
    with embedded.calls() as calls:
        yield calls
