"""Reads from several clients while a sweep keeps every core computing.

python -m benchmarks.reads [--team] [--seconds 20]
"""

import argparse
import itertools
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from mapledger.machine import cores
from tests.calls import TSNE, blobs, ok
from tests.ops.cluster import metric
from tests.servers import Postgres, Redis, Service, Worker, eventually

TARGET_MS, READERS, PAUSE = 250, 4, 0.05


def read(service, paths, seconds):
    timings, end = [], time.monotonic() + seconds
    with service.calls() as api:
        for kind in itertools.cycle(paths):
            began = time.monotonic()
            if began > end:
                break
            api.get(paths[kind]).raise_for_status()
            timings.append((kind, 1000 * (time.monotonic() - began)))
            time.sleep(PAUSE)
    return timings


def measure(service, api, seconds):
    dataset = api.upload(blobs(3000, 50, 10)[0])
    run = api.run(dataset, TSNE)
    figure = api.figure(run)
    spec = {
        "dataset": dataset["id"],
        "embeddings": [TSNE[0] | {"init": "random"}],
        "seeds": list(range(1000)),
    }
    job = ok(api.post("/v1/jobs", json=spec), 202)["id"]
    eventually(lambda: len(api.read(f"/v1/jobs/{job}")["runs"]) >= cores(), 600)
    paths = {
        "a run": f"/v1/runs/{run['id']}",
        "a filtered page": "/v1/runs?method=tsne&where=knn>0",
        "the running job": f"/v1/jobs/{job}",
        "coordinates": f"/v1/runs/{run['id']}/coordinates.npy",
        "an image": f"/v1/figures/{figure['id']}/image.png",
        "a report": f"/v1/figures/{figure['id']}/report",
    }
    psutil.cpu_percent()
    with ThreadPoolExecutor(READERS) as pool:
        readers = [pool.submit(read, service, paths, seconds) for _ in range(READERS)]
    print(f"The processors were {psutil.cpu_percent():.0f}% busy")
    assert metric(api, "mapledger_queue_depth", state="queued"), "the sweep ended before the reads did"
    timings = defaultdict(list)
    for kind, ms in (timing for reader in readers for timing in reader.result()):
        timings[kind].append(ms)
    return timings | {"all": [ms for some in timings.values() for ms in some]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--team", action="store_true", help="PostgreSQL, Redis and a separate worker")
    parser.add_argument("--seconds", type=float, default=20)
    given, stores = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        if given.team:
            database, broker = stack.enter_context(Postgres()), stack.enter_context(Redis(Path(name)))
            stores = {"database_url": database.new_database(), "broker_url": broker.url}
        service = stack.enter_context(Service(name, **stores))
        if given.team:
            stack.enter_context(Worker(service))
        timings = measure(service, stack.enter_context(service.calls()), given.seconds)
    for kind, ms in timings.items():
        print(
            f"{kind:16} {len(ms):5} reads, median {np.median(ms):6.1f} ms, p99 {np.percentile(ms, 99):6.1f} ms"
        )
    met = np.percentile(timings["all"], 99) <= TARGET_MS
    print(f"For a target of {TARGET_MS} ms: {'met' if met else 'MISSED'}")
    raise SystemExit(not met)


if __name__ == "__main__":
    main()
