"""Faults of `mapledger serve` with no settings: SQLite, and the worker inside it."""

import threading

import pytest

from tests.calls import ok
from tests.ops.cluster import (
    Sweep,
    assert_woken_by_messages,
    computing,
    figure_files,
    gone,
    mapledger,
    paused,
)
from tests.servers import Service, eventually


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    # A lease that never ends in a test's time: a restart must not have to wait for it.
    with Service(tmp_path_factory.mktemp("alone"), cores=1, lease_seconds=3600) as service:
        yield service


def test_whole_service_killed_mid_job(alone, embedded_api):
    with alone.calls() as api:
        figure = api.figure()
        published = figure_files(api, figure)
        sweep = Sweep(api, seeds=list(range(12))).submit()
        eventually(lambda: sweep.now()["runs"], 300)
        alone.kill()
        with alone.backend().db.read() as database:
            assert database.exec_driver_sql("SELECT count(*) FROM steps WHERE state != 'done'").scalar() > 1
        alone.start()
        sweep.ends_as_undisturbed(embedded_api)
        assert figure_files(api, figure) == published


def test_the_broker_inside_it_wakes_the_worker(alone):
    with alone.calls() as api:
        assert_woken_by_messages(api, alone)


def test_a_second_serve_on_the_folder_is_refused(alone):
    with alone.calls() as api:
        sweep = Sweep(api).submit()
        second = mapledger(alone.env, "serve", "--port", "0")
        assert second.returncode == 1
        assert f"another `mapledger serve` is using {alone.data_dir}" in second.stderr
        sweep.ends_once("succeeded")


def test_shutdown_answers_those_who_wait_and_loses_nothing(alone):
    with alone.calls() as api:
        sweep, children, events = Sweep(api), alone.children(), []
        with paused(*computing(alone)):
            sweep.submit()

            def follow():
                with api.stream("GET", f"/v1/jobs/{sweep.id}/events") as stream:
                    for line in stream.iter_lines():
                        events.append(line)
                events.append("closed cleanly")

            follower = threading.Thread(target=follow)
            follower.start()
            eventually(lambda: events)
            alone.process.terminate()
            assert alone.process.wait(60) == 0
            follower.join()
        assert events[-1] == "closed cleanly"
        eventually(lambda: all(map(gone, children)))
        alone.start()
        sweep.ends_once("succeeded")
        assert ok(api.get("/readyz"))["workers"]
