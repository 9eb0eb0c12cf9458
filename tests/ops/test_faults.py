"""Each fault meets a job on PostgreSQL, Redis and a separate worker. The job must end exactly once."""

import os
import resource
import signal
import socket
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import redis

from mapledger.storage.broker import TASK
from tests.calls import PCA, blobs, npy, ok, refusal
from tests.ops import cluster
from tests.ops.cluster import QUICK, Sweep, computing, events, gone, metric, paused, readiness, retries
from tests.servers import Postgres, Redis, Service, Worker, eventually

ADMIN_KEY = "an-admin-key-that-no-log-may-hold"
PASSWORD = "a-password-that-no-log-may-hold"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    with ExitStack() as stack:
        database, broker = stack.enter_context(Postgres("fsync=off")), stack.enter_context(Redis(folder))
        url = database.new_database().replace("@", f":{PASSWORD}@")
        service = stack.enter_context(
            Service(folder, database_url=url, broker_url=broker.url, admin_key=ADMIN_KEY, **QUICK)
        )
        worker = stack.enter_context(Worker(service))
        yield SimpleNamespace(database=database, url=url, broker=broker, service=service, worker=worker)


@pytest.fixture
def worker(servers):
    return servers.worker if servers.worker.process.poll() is None else servers.worker.start()


@pytest.fixture
def no_worker(servers, admin):
    servers.worker.stop()
    eventually(lambda: metric(admin, "mapledger_workers") == 0)


@pytest.fixture
def admin(servers):
    with servers.service.calls() as calls:
        yield calls


@pytest.fixture
def sweep(admin):
    return Sweep(admin)


@pytest.fixture
def midway(servers, sweep, worker):
    return lambda: cluster.midway(sweep, worker, servers.url)


@contextmanager
def files_up_to(size, process):
    """To that process alone, the disk is full."""
    before = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_FSIZE, before)


def send_messages(servers, count):
    celery = servers.service.backend().broker.celery
    for _ in range(count):
        celery.send_task(TASK)


def test_duplicate_messages(servers, sweep, midway, embedded_api):
    with midway():
        send_messages(servers, 30)
        eventually(lambda: redis.Redis.from_url(servers.broker.url).llen("mapledger") == 0)
    send_messages(servers, 30)
    sweep.ends_as_undisturbed(embedded_api)


def test_redis_flushed(servers, admin, sweep, worker, embedded_api):
    queue = redis.Redis.from_url(servers.broker.url)
    with paused(psutil.Process(worker.process.pid)):
        sweep.submit()
        send_messages(servers, 1)  # The worker's open read takes one.
        eventually(lambda: queue.llen("mapledger"))
        queue.flushall()
    sweep.ends_as_undisturbed(embedded_api)
    cluster.assert_woken_by_messages(admin, worker)


def test_redis_restarted(servers, admin, sweep, midway, worker, embedded_api):
    with midway():
        servers.broker.kill()
        assert readiness(admin) == (503, {"broker"})
        late = Sweep(admin, embeddings=PCA).submit()
    sweep.ends_as_undisturbed(embedded_api)
    late.ends_once("succeeded")
    servers.broker.start()
    eventually(lambda: readiness(admin) == (200, set()))
    cluster.assert_woken_by_messages(admin, worker)


def test_redis_frozen(servers, admin, sweep, worker, embedded_api):
    with paused(psutil.Process(servers.broker.process.pid)):
        sweep.submit()
        assert readiness(admin) == (503, {"broker"})
        sweep.ends_as_undisturbed(embedded_api)
    eventually(lambda: readiness(admin) == (200, set()))
    cluster.assert_woken_by_messages(admin, worker)


def test_postgresql_restarted(servers, admin, sweep, midway, embedded_api):
    with midway():
        servers.database.stop()
    assert readiness(admin) == (503, {"database", "workers"})
    assert admin.get("/healthz").is_success
    assert metric(admin, "mapledger_database_up") == 0
    refused = admin.get(f"/v1/jobs/{sweep.id}")
    assert refusal(refused, 503)["code"] == "database_unavailable"
    assert refused.headers["Retry-After"]
    servers.database.start()
    sweep.ends_as_undisturbed(embedded_api)


def test_api_killed(servers, admin, sweep, midway, embedded_api):
    once = {"json": {"dataset": sweep.dataset["id"], "embeddings": PCA}, "headers": {"Idempotency-Key": "k"}}
    with midway():
        accepted = ok(admin.post("/v1/jobs", **once), 202)
        servers.service.kill()
    servers.service.start()
    assert ok(admin.post("/v1/jobs", **once), 202)["id"] == accepted["id"]
    sweep.ends_as_undisturbed(embedded_api)


def test_store_full_for_a_while(admin, sweep, midway, embedded_api):
    before = retries(admin)
    with midway() as process, files_up_to(100, process):
        process.resume()
        eventually(lambda: retries(admin) > before)
    sweep.ends_as_undisturbed(embedded_api)


def test_store_full_refuses_an_upload(servers, admin):
    content = npy(np.random.default_rng(0).normal(size=(100_000, 10)))
    with files_up_to(len(content) // 2, psutil.Process(servers.service.process.pid)):
        refused = refusal(admin.post("/v1/datasets?filename=big.npy", content=content), 503)
    assert refused["code"] == "blob_store_unavailable"
    assert list(servers.service.data_dir.glob("blobs/drafts/*")) == []
    ok(admin.post("/v1/datasets?filename=big.npy", content=content), 201)


def test_store_away_for_a_while(servers, admin, sweep, midway, embedded_api):
    store, before = servers.service.data_dir / "blobs", retries(admin)
    with midway():
        moved = store.rename(store.with_name("elsewhere"))
    try:
        assert readiness(admin) == (503, {"blobs"})
        eventually(lambda: retries(admin) > before)
    finally:
        moved.rename(store)
    sweep.ends_as_undisturbed(embedded_api)


def test_upload_cut_off(servers, admin):
    content, drafts = npy(blobs(rows=5000)[0]), servers.service.data_dir / "blobs" / "drafts"
    entries = metric(admin, "mapledger_ledger_entries_total")
    head = (
        f"POST /v1/datasets?filename=cut.npy HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {ADMIN_KEY}\r\n"
        f"Content-Length: {len(content)}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", servers.service.port)) as connection:
        connection.sendall(head.encode() + content[: len(content) // 2])
        eventually(lambda: list(drafts.iterdir()))
    eventually(lambda: not list(drafts.iterdir()))
    assert metric(admin, "mapledger_ledger_entries_total") == entries
    assert ok(admin.post("/v1/datasets?filename=cut.npy", content=content), 201)["rows"] == 5000
    cluster.assert_sound(admin)


def test_a_long_sweep_does_not_hold_up_another_key(admin, worker):
    with admin.as_new_key("analyst") as ada, admin.as_new_key("analyst") as ben:
        long, single = Sweep(ada, seeds=list(range(500))).submit(), Sweep(ben, seeds=[0])
        eventually(lambda: long.now()["runs"], 300)
        single.submit().ends_once("succeeded")
        ok(long.cancel())
        long.ends_once("cancelled")
    first, last = admin.read("/v1/ledger", subject=single.id)["items"]
    between = admin.read("/v1/ledger", cursor=first["position"], action="run", limit=1000)["items"]
    ahead = [run for run in between if run["position"] < last["position"] and run["actor"] != first["actor"]]
    assert 1 <= len(ahead) <= 4  # One turn for each of its three steps, and the map that was in hand.


def test_cancel_while_running(admin, sweep, midway):
    with midway() as process:
        kept = ok(sweep.cancel())["runs"]
        eventually(lambda: gone(process), what="the kill of a process that does not give up its step")
    assert 0 < len(kept) < cluster.RUNS
    assert sweep.ends_once("cancelled")["runs"] == kept
    assert ok(sweep.cancel())["state"] == "cancelled"
    sweep.ends_once("cancelled")


def test_cancel_after_success(admin, worker):
    done = Sweep(admin, embeddings=PCA).submit()
    done.ends_once("succeeded")
    assert refusal(done.cancel(), 409)["code"] == "already_ended"
    done.ends_once("succeeded")


def test_compute_process_killed(admin, sweep, midway, embedded_api):
    before = retries(admin)
    with midway() as process:
        process.kill()
    sweep.ends_as_undisturbed(embedded_api)
    assert retries(admin) > before


def test_worker_paused_past_its_lease(servers, admin, sweep, midway, worker, embedded_api):
    with (
        midway() as process,
        paused(psutil.Process(worker.process.pid)),
        Worker(servers.service) as successor,
    ):
        job = sweep.ends_once("succeeded")
        assert events(successor, event="leases_expired")
        # Its process wakes first, so that no supervisor can stop it before it tries to seal its map.
        process.resume()
        eventually(lambda: process.status() == psutil.STATUS_SLEEPING)
    assert sweep.now() == job
    Sweep(admin, embeddings=PCA).submit().ends_once("succeeded")  # The woken worker still works.
    sweep.ends_as_undisturbed(embedded_api)


def test_worker_killed(admin, sweep, midway, worker, embedded_api):
    with midway() as process:
        worker.process.kill()
        worker.process.wait()
    eventually(lambda: gone(process), what="the orphan's end")
    worker.start()
    sweep.ends_as_undisturbed(embedded_api)


def test_a_stopping_worker_hands_its_step_back(admin, sweep, midway, worker, embedded_api):
    with midway() as process:
        before = retries(admin)
        os.killpg(worker.process.pid, signal.SIGTERM)  # To all its processes, as systemd does.
        assert worker.process.wait(60) == 0
    assert gone(process)
    assert metric(admin, "mapledger_queue_depth", state="running") == 0
    assert readiness(admin) == (200, {"workers"})
    assert sweep.now()["progress"]["message"] == "Waiting for a worker; none is running"
    worker.start()
    sweep.ends_as_undisturbed(embedded_api)
    assert retries(admin) == before


def test_logs_and_metrics(servers, admin, worker):
    before = metric(admin, "mapledger_step_seconds_count", kind="run", outcome="succeeded")
    with admin.as_new_key("analyst") as analyst:
        body = {"dataset": analyst.upload()["id"], "embeddings": PCA, "evidence": False}
        response = analyst.post("/v1/jobs", json=body, headers={"Prefer": "wait=300"})
    job, request = ok(response, 202)["id"], response.headers["X-Request-Id"]
    assert metric(admin, "mapledger_step_seconds_count", kind="run", outcome="succeeded") == before + 1
    assert metric(admin, "mapledger_request_seconds_count", route="submit_job", status="202") >= 1
    assert metric(admin, "mapledger_workers") == 1

    (asked,) = eventually(lambda: events(servers.service, request=request, event="request"))
    assert (asked["location"], asked["key"]) == (f"/v1/jobs/{job}", analyst.key["id"])
    eventually(lambda: len(events(worker, task=job, event="step_ended")) == 3)
    logs = [servers.service.log, worker.log]
    for secret in (ADMIN_KEY, PASSWORD, analyst.key["key"]):
        assert not any(secret in log.read_text() for log in logs)


def test_a_stopping_worker_finishes_its_step_if_it_has_time(servers, admin, sweep, no_worker):
    with Worker(servers.service, shutdown_seconds=60) as patient:
        with cluster.midway(sweep, patient, servers.url):
            made = len(sweep.now()["runs"])
            patient.process.terminate()
            eventually(lambda: b"worker_stopping" in patient.log.read_bytes())
        assert patient.process.wait(60) == 0
    assert len(ok(sweep.cancel())["runs"]) == made + 1


def test_cancel_while_queued(admin, sweep, no_worker):
    assert sweep.submit().now()["state"] == "queued"
    assert metric(admin, "mapledger_queue_depth", state="queued") == 1
    assert metric(admin, "mapledger_queue_depth", state="waiting") == cluster.RUNS + 1
    ok(sweep.cancel())
    assert sweep.ends_once("cancelled")["runs"] == []
    assert metric(admin, "mapledger_queue_depth") == 0


def test_a_step_that_always_needs_too_much_memory(servers, admin, sweep, no_worker):
    sweep.submit()  # With no worker alive to say what it has, it is accepted.
    with Worker(servers.service, max_step_bytes=30 * 2**20):
        assert "MAPLEDGER_MAX_STEP_BYTES" in sweep.fails("out_of_memory")
        assert refusal(sweep.cancel(), 409)["code"] == "already_ended"
        refused = refusal(admin.post("/v1/jobs", json={"dataset": sweep.dataset["id"]}), 422)
    assert refused["code"] == "too_big_for_workers"
    assert refused["details"]["estimated_bytes"] > refused["details"]["available_bytes"] == 30 * 2**20


def test_a_step_that_takes_too_long(servers, admin, no_worker):
    endless = Sweep(admin, embeddings=[{"method": "tsne", "n_iter": 10_000}]).submit()
    with Worker(servers.service, max_step_seconds=0.1):
        assert "limit of 0.1 s" in endless.fails("time_limit")


def test_a_step_whose_process_dies_every_time(servers, admin, sweep, no_worker):
    """As when the kernel runs out of memory. Between tries, another job is cancelled."""

    def after_killing(check):
        def look():
            for process in computing(doomed):
                process.kill()
            return check()

        eventually(look)

    with Worker(servers.service, max_attempts=3) as doomed:
        sweep.submit()
        after_killing(lambda: sweep.now()["state"] == "failed")
        other = Sweep(admin).submit()
        after_killing(lambda: other.now()["progress"]["message"] == "Waiting to try again")
        ok(other.cancel())
    assert "tried 3 times; the last time, its process was ended by SIGKILL" in sweep.fails("process_died")
    other.ends_once("cancelled")


def test_store_full_for_good(servers, admin, sweep, no_worker):
    with (
        Worker(servers.service, max_attempts=2) as cramped,
        cluster.midway(sweep, cramped, servers.url) as process,
        files_up_to(100, process),
    ):
        process.resume()
        assert "File too large" in sweep.fails("blob_store_unavailable")
