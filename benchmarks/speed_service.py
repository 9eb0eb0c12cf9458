"""mapledger's side of the timings: jobs through HTTP, on a warm `mapledger serve`."""

import tempfile
import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil

from benchmarks.peers import PAST_UMAPS_THRESHOLDS, Timing
from tests.servers import Service

WAIT_SECONDS = 30


class Ours:
    def __init__(self, service):
        self._service, self._calls, self._random = service, service.calls(), np.random.default_rng(0)

    def time(self, values, embeddings, seeds=(0,)):
        """From submitting the job to the answer that it has succeeded. The result is its runs' ids."""
        # The service reuses work on data that it has seen. Shuffled columns are new data with the same distances.
        dataset = self._calls.upload(np.take(values, self._random.permutation(values.shape[1]), axis=1))
        spec = {"dataset": dataset["id"], "preprocess": [], "evidence": False}
        wait = {"Prefer": f"wait={WAIT_SECONDS}"}
        began = time.perf_counter()
        answer = self._calls.post(
            "/v1/jobs", json=spec | {"embeddings": embeddings, "seeds": seeds}, headers=wait
        )
        while (job := answer.raise_for_status().json())["state"] in ("queued", "running"):
            answer = self._calls.get(f"/v1/jobs/{job['id']}", headers=wait)
        seconds = time.perf_counter() - began
        if job["state"] != "succeeded":
            raise SystemExit(f"a job {job['state']}: {job['error']}")
        return Timing(seconds, job["runs"])

    def coordinates(self, timing):
        return self._calls.coordinates(timing.result[0])

    def metric(self, timing, name):
        return self._calls.read(f"/v1/runs/{timing.result[0]}")["metrics"][name]["value"]

    @contextmanager
    def memory(self):
        """Yields a list of samples of the resident bytes of all the service's processes together."""
        samples, done, server = [], threading.Event(), psutil.Process(self._service.process.pid)

        def watch():
            while not done.wait(0.2):
                with suppress(psutil.NoSuchProcess):
                    samples.append(
                        sum(p.memory_info().rss for p in [server, *server.children(recursive=True)])
                    )

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield samples
        finally:
            done.set()


@contextmanager
def warm_service(values):
    """A service whose every compute process has made both kinds of map from the first rows of `values`."""
    with tempfile.TemporaryDirectory() as folder, Service(folder) as service:
        ours, seeds = Ours(service), list(range(2 * psutil.cpu_count()))
        for brief in ({"method": "umap", "n_epochs": 22}, {"method": "tsne", "n_iter": 20}):
            ours.time(values[:PAST_UMAPS_THRESHOLDS], [brief], seeds)
        yield ours
