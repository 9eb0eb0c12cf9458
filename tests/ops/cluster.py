"""A service that a test may harm, and the checks that every fault must pass."""

import itertools
import json
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress

import psutil
import psycopg
from prometheus_client.parser import text_string_to_metric_families

from tests.calls import WAIT, blobs, ok
from tests.servers import MAPLEDGER, eventually

QUICK = {"cores": 1, "lease_seconds": 2}
RUNS = 4

_seeds = itertools.count(77_000)


class Sweep:
    """A job on data that no cache has seen."""

    def __init__(self, api, **spec):
        self.api, self.values = api, blobs(rows=200, seed=next(_seeds))[0]
        self.spec = {"embeddings": [{"method": "tsne"}], "seeds": list(range(RUNS)), "evidence": False} | spec
        self.dataset = api.upload(self.values)

    def submit(self):
        self.id = ok(self.api.post("/v1/jobs", json=self.spec | {"dataset": self.dataset["id"]}), 202)["id"]
        return self

    def now(self):
        return self.api.read(f"/v1/jobs/{self.id}")

    def cancel(self):
        return self.api.post(f"/v1/jobs/{self.id}/cancel")

    def ends_once(self, state):
        job = ok(self.api.get(f"/v1/jobs/{self.id}", headers=WAIT))
        assert job["state"] == state, job["error"]
        history = [entry["action"] for entry in self.api.read("/v1/ledger", subject=self.id)["items"]]
        assert history == ["job.submitted", f"job.{state}"]
        recorded = self.api.read("/v1/runs", job=self.id, limit=1000)["items"]
        assert Counter(run["id"] for run in recorded) == Counter(job["runs"])
        assert len({run["position"] for run in recorded}) == len(recorded)
        assert_sound(self.api)
        return job

    def ends_as_undisturbed(self, elsewhere):
        job = self.ends_once("succeeded")
        calm = elsewhere.job(elsewhere.upload(self.values), **self.spec)
        assert len(job["runs"]) == len(self.spec["seeds"])
        assert coordinates(self.api, job) == coordinates(elsewhere, calm)

    def fails(self, code):
        error = self.ends_once("failed")["error"]
        assert error["code"] == code, error
        return error["message"]


def mapledger(env, *arguments):
    return subprocess.run(
        [*MAPLEDGER, *map(str, arguments)], env=env, capture_output=True, text=True, timeout=300
    )


def coordinates(api, job):
    return [api.get(f"/v1/runs/{run}/coordinates.npy").raise_for_status().content for run in job["runs"]]


def figure_files(api, figure):
    names = ("image.png", "image.svg", "image.pdf", "report")
    return {name: api.get(f"/v1/figures/{figure['id']}/{name}").raise_for_status().content for name in names}


def assert_sound(api):
    verification = ok(api.post("/v1/ledger/verification"))
    assert verification["faults"] == []
    assert verification["checked"]["blobs"] > 0


def events(server, **fields):
    """The lines of its log that have these fields. All must be JSON, but those that `serve` prints for people."""
    for_people = ("mapledger is serving", "The admin key is in", "Sign in")
    lines = server.log.read_text().split("\n")[:-1]
    found = [json.loads(line) for line in lines if not line.startswith(for_people)]
    return [event for event in found if fields.items() <= event.items()]


def assert_woken_by_messages(api, worker):
    """The worker also looks for steps each second, which would hide a broker that delivers nothing."""
    dataset = api.upload()
    eventually(lambda: events(worker, task=api.job(dataset, evidence=False)["id"], woken_by="message"))


def metric(api, name, **labels):
    """The sum of the series that have these labels."""
    families = text_string_to_metric_families(api.get("/metrics").raise_for_status().text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def retries(api):
    return metric(api, "mapledger_step_failures_total", outcome="retried")


def readiness(api):
    response = api.get("/readyz")
    parts = response.json() if response.is_success else ok(response, 503)["details"]
    return response.status_code, {name for name, answers in parts.items() if not answers}


def computing(server):
    """The compute processes of a worker that the test started."""
    found = []
    for child in server.children():
        with suppress(psutil.NoSuchProcess):
            if "mapledger_worker.compute" in child.cmdline():
                found.append(child)
    return found


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def paused(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


@contextmanager
def midway(sweep, worker, database_url):
    """Submit it, and hold its compute process still inside a map that is not the first.

    The process runs in slices until then, so that the moment cannot be missed on a busy machine.
    """
    inside = """
        SELECT EXISTS (SELECT FROM steps WHERE task = %s AND state = 'running' AND position > 0)
        AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
                        AND pid <> pg_backend_pid() AND state <> 'idle' AND backend_type = 'client backend')
    """
    sweep.api.job(sweep.api.upload(blobs()[0]), evidence=False)  # Slices would make a cold start slow.
    (process,) = computing(worker)
    with paused(process), psycopg.connect(database_url, autocommit=True) as database:
        sweep.submit()

        def arrived():
            process.resume()
            time.sleep(0.02)
            process.suspend()
            time.sleep(0.005)
            return database.execute(inside, [sweep.id]).fetchone()[0]

        eventually(arrived, 300, "the job's second map")
        database.close()
        yield process
