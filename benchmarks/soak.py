"""Many small jobs from many clients, while workers and Redis are killed at random.

python -m benchmarks.soak [--jobs 1000]
"""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

import psutil

from tests.calls import blobs, ok
from tests.ops.cluster import assert_sound, computing, metric, retries
from tests.servers import Postgres, Redis, Service, Worker

CLIENTS, STUCK_SECONDS, KILL_EVERY = 20, 300, (4, 12)
FLAT = 1.1
"""The most that a process may grow between an early part of its life and the last."""


def client(api, number, jobs):
    """Every job has a seed of its own, so each is really computed."""
    dataset, ended = api.upload(blobs(60, seed=number)[0]), []
    spec = {"dataset": dataset["id"], "embeddings": [{"method": "tsne", "init": "random"}], "evidence": False}
    for seed in range(jobs):
        answer = api.post(
            "/v1/jobs", json=spec | {"seeds": [seed]}, headers={"Prefer": f"wait={STUCK_SECONDS}"}
        )
        ended.append(ok(answer, 202))
    return ended


def havoc(clients, victims):
    rng, kills = random.Random(0), Counter()
    while wait(clients, rng.uniform(*KILL_EVERY)).not_done:
        kind = rng.choice(list(victims))
        victims[kind].kill()
        time.sleep(rng.uniform(0, 2))
        victims[kind].start()
        kills[kind] += 1
    return kills


def watch_memory(service, spared, done, samples):
    """Only a process that is never killed can show a leak, so one worker is spared."""
    while not done.wait(1):
        watched = {"API": psutil.Process(service.process.pid), "worker": psutil.Process(spared.process.pid)}
        for kind, process in [*watched.items(), *(("compute process", it) for it in computing(spared)[:1])]:
            with suppress(psutil.NoSuchProcess):
                samples[kind].append(process.memory_info().rss / 2**20)


def everything(api, path, **params):
    page = {"next": None}
    while True:
        page = api.read(path, limit=1000, **params, **({"cursor": page["next"]} if page["next"] else {}))
        yield from page["items"]
        if not page["next"]:
            return


def judge(api, jobs, samples):
    endings = Counter(
        e["subject"] for e in everything(api, "/v1/ledger", action="job") if e["action"] != "job.submitted"
    )
    runs = Counter(run["job"] for run in everything(api, "/v1/runs"))
    faults = {
        "lost": sum(job["state"] == "failed" or not runs[job["id"]] for job in jobs),
        "doubled": sum(runs[job["id"]] > 1 or endings[job["id"]] > 1 for job in jobs),
        "stuck": sum(job["state"] in ("queued", "running") for job in jobs),
        "steps left": int(metric(api, "mapledger_queue_depth")),
    }
    assert_sound(api)
    print(f"{faults}; {retries(api):.0f} steps were tried again; the ledger verifies")
    flat = True
    for kind, sizes in samples.items():
        fifth = len(sizes) // 5
        early, late = median(sizes[fifth : 2 * fifth]), median(sizes[-fifth:])
        print(f"{kind}: {early:.0f} MiB in the second fifth of the run, {late:.0f} in the last")
        flat &= late <= FLAT * early
    return flat and not any(faults.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    each = parser.parse_args().jobs // CLIENTS
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        database, broker = stack.enter_context(Postgres()), stack.enter_context(Redis(Path(name)))
        service = Service(name, database_url=database.new_database(), broker_url=broker.url, cores=1)
        api = stack.enter_context(stack.enter_context(service).calls())
        spared, first, second = (stack.enter_context(Worker(service)) for _ in range(3))
        callers = [stack.enter_context(api.as_new_key("analyst")) for _ in range(CLIENTS)]
        done, samples, began = threading.Event(), defaultdict(list), time.monotonic()
        with ThreadPoolExecutor(CLIENTS + 1) as pool:
            watcher = pool.submit(watch_memory, service, spared, done, samples)
            clients = [pool.submit(client, caller, number, each) for number, caller in enumerate(callers)]
            try:
                kills = havoc(clients, {"worker 1": first, "worker 2": second, "Redis": broker})
            finally:
                done.set()
        watcher.result()
        jobs = [job for finished in clients for job in finished.result()]
        print(
            f"{len(jobs)} jobs from {CLIENTS} clients in {time.monotonic() - began:.0f} s; killed: {dict(kills)}"
        )
        met = judge(api, jobs, samples)
    print("met" if met else "MISSED")
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
