"""Fetching a run and filtered pages of runs: with many stored against few, and against MLflow's server.

python -m benchmarks.records --mlflow PATH/bin/mlflow [--sqlite] [--runs 100000]
"""

import argparse
import json
import tempfile
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from benchmarks.records_stores import Mlflow, fill_mlflow, fill_ours, mlflow_id, name, runs
from tests.calls import TSNE
from tests.servers import Postgres, Redis, Service

FEW, PAGE = 1000, 50
AGAINST_MLFLOW, AGAINST_FEW = 0.5, 1.5


def pages(count):
    """Each filter in both servers' words. Each finds about as many runs in a small store as in a large one."""
    dataset, job, best = name("ds", 1), name("job", 3), 1 - 30 / count
    return {
        "page: method, parameter, metric": (
            {"method": "tsne", "where": ["perplexity=30", "knn>=0.4"]},
            "params.method = 'tsne' and params.perplexity = '30' and metrics.knn >= 0.4",
        ),
        "page: an old dataset, method": (
            {"dataset": dataset, "method": "umap"},
            f"tags.dataset = '{dataset}' and params.method = 'umap'",
        ),
        "page: an old job": ({"job": job}, f"tags.job = '{job}'"),
        "page: a rare metric value": ({"where": f"knn>={best:.7f}"}, f"metrics.knn >= {best:.7f}"),
    }


def ask(connection, path, body=None, key=None):
    """The seconds until the last byte, and the answer."""
    headers = {"Authorization": f"Bearer {key}"} if key else {"Content-Type": "application/json"}
    began = time.perf_counter()
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    response = connection.getresponse()
    content = response.read()
    seconds = time.perf_counter() - began
    assert response.status == 200, content
    return seconds, json.loads(content)


def ours(service, count):
    connection, key = HTTPConnection("127.0.0.1", service.port), service.key

    def call(work, turn):
        if work not in pages(count):
            seconds, run = ask(connection, f"/v1/runs/{name('run', turn * 7919 % count)}", key=key)
            return seconds, [run["id"]]
        query = urlencode(pages(count)[work][0] | {"limit": PAGE}, doseq=True)
        seconds, page = ask(connection, f"/v1/runs?{query}", key=key)
        return seconds, [run["id"] for run in page["items"]]

    return call


def theirs(server, count):
    connection, api = HTTPConnection("127.0.0.1", server.port), "/api/2.0/mlflow/runs"

    def call(work, turn):
        if work not in pages(count):
            seconds, found = ask(
                connection, f"{api}/get?run_id={mlflow_id(name('run', turn * 7919 % count))}"
            )
            return seconds, [found["run"]["info"]["run_name"]]
        body = {"experiment_ids": ["0"], "filter": pages(count)[work][1], "max_results": PAGE}
        seconds, found = ask(connection, f"{api}/search", body)
        return seconds, [run["info"]["run_name"] for run in found["runs"]]

    return call


def start(stack, folder, program, count, sqlite):
    """The small store's service, the large one's, and MLflow."""
    with Service(folder / "real") as service, service.calls() as api:
        real = api.run(embeddings=TSNE)
    postgres = (
        None
        if sqlite
        else stack.enter_context(Postgres("fsync=off", "full_page_writes=off", "max_wal_size=2GB"))
    )
    urls = [postgres.new_database() if postgres else f"sqlite:///{folder}/{n}.db" for n in range(3)]
    mlflow = stack.enter_context(Mlflow(program, urls[2], folder))
    broker, services = stack.enter_context(Redis(folder)), []
    for url, size in zip(urls[:2], (FEW, count), strict=True):
        service = Service(folder / f"ours-{len(services)}", database_url=url, broker_url=broker.url)
        services.append(stack.enter_context(service))
        fill_ours(url, runs(real, size))
    fill_mlflow(urls[2], runs(real, count))
    return [*services, mlflow]


def measure(small, large, mlflow, count):
    print(f"{'median ms':32} {FEW:>8,} {count:>8,} {'MLflow':>8}  to few  to MLflow")
    met = True
    for work in ["one run", *pages(count)]:
        few, many, peer = ours(small, FEW), ours(large, count), theirs(mlflow, count)
        # By turns, so that both meet the same noise. The first twenty warm caches and prepared statements.
        turns = [(few(work, turn), many(work, turn)) for turn in range(120)]
        answers, began = [peer(work, 0)], time.monotonic()
        while len(answers) < 4 or (len(answers) < len(turns) and time.monotonic() - began < 4):
            answers.append(peer(work, len(answers)))
        assert all(it[1] == turn[1][1] != [] for it, turn in zip(answers, turns, strict=False)), work
        few_ms, many_ms = (1000 * median(turn[side][0] for turn in turns[20:]) for side in (0, 1))
        peer_ms = 1000 * median(seconds for seconds, _ in answers[1:])
        good = many_ms <= AGAINST_FEW * few_ms and many_ms <= AGAINST_MLFLOW * peer_ms
        ratios = f"{many_ms / few_ms:7.2f} {many_ms / peer_ms:10.3f}  {'met' if good else 'MISSED'}"
        print(f"{work:32} {few_ms:8.2f} {many_ms:8.2f} {peer_ms:8.1f} {ratios}", flush=True)
        met &= good
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mlflow", required=True, help="the program, in an environment with psycopg2")
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--sqlite", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        servers = start(stack, Path(folder), given.mlflow, given.runs, given.sqlite)
        raise SystemExit(not measure(*servers, given.runs))


if __name__ == "__main__":
    main()
