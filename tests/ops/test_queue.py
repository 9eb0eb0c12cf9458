"""Which step a worker gets, and that a lease which was lost stays lost. On each database."""

import time
from dataclasses import replace

import pytest

from mapledger.records import steps, tasks, workers
from mapledger.records.actors import Actor
from mapledger.records.backend import Backend
from mapledger.records.steps import Room
from mapledger.records.tasks import Work
from mapledger.schemas.inquiries import Replay
from mapledger.schemas.tasks import Failure
from mapledger.settings import Settings

IDLE = Room(long=True, umap=True, bytes=100, free=None)


@pytest.fixture(params=["sqlite", "postgresql"])
def backend(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    backend = Backend(Settings(data_dir=tmp_path, database_url=url, lease_seconds=0.01))
    backend.db.migrate()
    yield backend
    backend.db.engine.dispose()


def queue(backend, who, count=1, short=False, **more):
    actor = Actor(f"key_{who}", who, "analyst")
    task = Replay(**tasks.header(Replay, actor), run="run_0", dataset="ds_0")
    work = [Work("replay", "A step", short, position=position, **more) for position in range(count)]
    return tasks.submit(backend, task, work, actor).id


def taken(backend, room=IDLE):
    time.sleep(0.002)  # SQLite's clock counts milliseconds.
    lease = steps.claim(backend, room)
    return lease and lease.task


def test_keys_take_turns_however_much_each_has_queued(backend):
    many = [queue(backend, "ada", 50) for _ in range(3)]
    assert taken(backend) == many[0]
    few = queue(backend, "ben", 2)
    assert [taken(backend) for _ in range(5)] == [few, many[1], few, many[2], many[0]]


def test_only_a_short_step_may_pass_long_ones(backend):
    queue(backend, "ada")
    short = queue(backend, "ada", short=True)
    busy = replace(IDLE, long=False, free=50)
    assert [taken(backend, busy), taken(backend, busy)] == [short, None]


def test_small_steps_do_not_keep_taking_the_memory_that_a_big_one_waits_for(backend):
    small = queue(backend, "ada", 10, bytes=40)
    assert taken(backend) == small
    big = queue(backend, "ben", bytes=90)
    assert taken(backend, replace(IDLE, free=60)) is None
    assert taken(backend) == big


def test_a_big_step_is_left_to_a_big_worker_while_one_is_alive(backend):
    patient = Backend(backend.settings.model_copy(update={"lease_seconds": 3600}))
    workers.report(patient, workers.WorkerState("big", 1, 1000, True))
    patient.db.engine.dispose()
    big = queue(backend, "ada", 2, bytes=500)
    assert taken(backend) is None
    assert taken(backend, replace(IDLE, bytes=1000)) == big
    workers.withdraw(backend, "big")
    assert taken(backend) == big


def test_a_stale_worker_can_do_nothing_while_its_successor_runs_the_step(backend):
    task = queue(backend, "ada")
    stale = steps.claim(backend, IDLE)
    time.sleep(0.05)
    steps.reap(backend, steps.overdue(backend))
    fresh = steps.claim(backend, IDLE)
    result, failure = tasks.get(backend, Replay, task), Failure(code="late", message="too late")

    assert not steps.heartbeat(backend, stale, 0.5)
    steps.succeed(backend, stale, result, 1)
    steps.fail(backend, stale, failure, 1)
    steps.retry(backend, stale, failure, 1)
    steps.hand_back(backend, stale)
    assert tasks.get(backend, Replay, task) == result

    assert steps.heartbeat(backend, fresh, 0.5)
    steps.succeed(backend, fresh, result, 1)
    assert tasks.get(backend, Replay, task).state == "succeeded"
