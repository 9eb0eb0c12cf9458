"""How long the command line and the client take: `python -m benchmarks.clients [cold]`."""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_digits

from mapledger import Client
from tests.servers import MAPLEDGER, Service, environment


def report(name, work, times=1):
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    print(f"{name:56}{statistics.median(seconds):7.2f} s", flush=True)


def command(name, program, folder, times=1, **env):
    env = environment(folder) | env
    report(name, lambda: subprocess.run(program, cwd=folder, env=env, check=True, capture_output=True), times)


def commands(folder):
    for code in ("import mapledger", "from mapledger import Client"):
        command(code, [sys.executable, "-c", code], folder, 5)
    for words in ("--help", "embed --help"):
        command(words, [*MAPLEDGER, *words.split()], folder, 5)
    load_digits(as_frame=True).frame.to_csv(folder / "digits.csv", index=False)
    embed = [*MAPLEDGER, "embed", "digits.csv", "--label", "target", "--seed"]
    command("embed, no server", [*embed, "0"], folder)
    with Service(folder) as service, Client(service.url, service.key, progress=None) as client:
        client.embed(folder / "digits.csv", "target", seed=1).figure.bundle(folder / "bundle.zip", data=True)
        command("embed, running server", [*embed, "2"], folder)
        for words in ("list runs", "verify bundle.zip", "replay bundle.zip"):
            command(words, [*MAPLEDGER, *words.split()], folder)
        uploads(client)


def uploads(client):
    rng = np.random.default_rng(0)
    for kind in (np.asarray, pd.DataFrame, sparse.csr_array, anndata.AnnData):
        for rows in (20_000, 200_000):
            data = kind(rng.random((rows, 50), np.float32))
            report(f"upload {type(data).__name__}, {rows:,} × 50", lambda data=data: client.upload(data))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        if sys.argv[1:] == ["cold"]:
            caches = {"NUMBA_CACHE_DIR": f"{scratch}/numba", "MPLCONFIGDIR": f"{scratch}/matplotlib"}
            command("demo, nothing compiled", [*MAPLEDGER, "demo"], scratch, **caches)
        else:
            commands(Path(scratch))
