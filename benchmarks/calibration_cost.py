"""The evidence's share of a job's time, through HTTP on a warm `mapledger serve`."""

import tempfile
from datetime import datetime

import numpy as np

from benchmarks import data
from tests.servers import Service

TWO_MAPS = [{"method": "tsne"}, {"method": "umap"}]


def report(rows, name, study):
    """Without `study` the job makes two of the standard study's 13 maps, so the share is an upper bound."""
    values = data.load(name, rows)
    with tempfile.TemporaryDirectory() as folder, Service(folder) as service, service.calls() as calls:
        for seed in range(2):
            brief = [{"method": "umap", "n_epochs": 22}, {"method": "tsne", "n_iter": 20}]
            calls.job(calls.upload(np.roll(values[:300], seed + 1, axis=1)), brief, seeds=[0, 1])
        job = calls.job(calls.upload(values), None if study else TWO_MAPS)
        mapped = max(_time(calls.read(f"/v1/runs/{run}")["created_at"]) for run in job["runs"])
    whole, audit = _time(job["finished_at"]) - _time(job["created_at"]), _time(job["finished_at"]) - mapped
    print(f"| {rows:,} | {len(job['runs'])} | {whole:.1f} s | {audit:.2f} s | {audit / whole:.0%} |")
    print(job["evidence"]["summary"])


def _time(text):
    return datetime.fromisoformat(text).timestamp()
