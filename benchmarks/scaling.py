"""A sweep on two one-core workers against one: the medians of three.

python -m benchmarks.scaling [--rows 3000] [--runs 16]
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.calls import TSNE, blobs
from tests.servers import Postgres, Redis, Service, Worker

TARGET = 1.8
REPEATS = 3


def sweep(api, rows, runs):
    """Seconds from submitting to success, on data that no cache has seen."""
    dataset = api.upload(blobs(rows, 50, 10)[0])
    began = time.perf_counter()
    api.job(dataset, [TSNE[0] | {"init": "random"}], seeds=list(range(runs)), evidence=False)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--runs", type=int, default=16)
    given, seconds = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        database, broker = stack.enter_context(Postgres()), stack.enter_context(Redis(Path(name)))
        service = Service(name, database_url=database.new_database(), broker_url=broker.url, cores=1)
        api = stack.enter_context(stack.enter_context(service).calls())
        for workers in (1, 2):
            stack.enter_context(Worker(service))
            sweep(api, given.rows, 3 * workers)  # A new worker takes seconds to get warm.
            times = [sweep(api, given.rows, given.runs) for _ in range(REPEATS)]
            seconds.append(statistics.median(times))
            listed = ", ".join(f"{took:.1f}" for took in times)
            print(f"{given.runs} maps of {given.rows:,} rows on {workers}: {listed} s", flush=True)
    gain = seconds[0] / seconds[1]
    print(f"{gain:.2f}×, for a target of {TARGET}×: {'met' if gain >= TARGET else 'MISSED'}")
    raise SystemExit(gain < TARGET)


if __name__ == "__main__":
    main()
