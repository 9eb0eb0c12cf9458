"""Times uploads through HTTP, each beside its format's own library, and preprocessing beside scikit-learn.

    python -m benchmarks.uploads large      a 1 GB .npy and a 200 MB CSV
    python -m benchmarks.uploads formats    every format, small and large
    python -m benchmarks.uploads steps      every preprocessing step, small and large

Names after the first word keep only those cases.
"""

import gzip
import hashlib
import http.client
import json
import os
import sys
import tempfile
import threading
import time
import zipfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import anndata
import flowio
import h5py
import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import scipy.io
from pyarrow import csv, feather, parquet
from pyarrow import json as arrow_json
from python_calamine import CalamineWorkbook
from scipy import sparse

from benchmarks.uploads_steps import time_steps
from tests import files
from tests.servers import Service

REPEATS = 3


def table(values):
    return pa.table(list(np.asfortranarray(values).T), [f"f{column}" for column in range(values.shape[1])])


def tensor(read):
    return np.concatenate([batch.to_tensor().to_numpy() for batch in read.to_batches()])


def read_tenx(path):
    with h5py.File(path) as file:
        parts = tuple(file[f"matrix/{name}"][:] for name in ("data", "indices", "indptr"))
        return sparse.csr_array(parts, shape=file["matrix/shape"][:][::-1])


def read_folder(path):
    with zipfile.ZipFile(path) as archive, gzip.open(archive.open("filtered/matrix.mtx.gz")) as member:
        return scipy.io.mmread(member, spmatrix=False).T.tocsr()


def as_csv(values):
    return files.written(lambda file: csv.write_csv(table(values), file))


def as_records(values, **options):
    return table(values).to_pandas().to_json(orient="records", **options).encode()


def measurements(rows, columns=50):
    return np.random.default_rng().standard_normal((rows, columns), np.float32)


def counts(rows, columns=20_000, per_row=1000):
    rng, gap = np.random.default_rng(), columns // per_row
    indices = np.arange(0, columns, gap, dtype=np.int32) + rng.integers(
        gap, size=(rows, per_row), dtype=np.int32
    )
    values = rng.geometric(0.5, indices.size).astype(np.float32)
    starts = np.arange(rows + 1, dtype=np.int32) * per_row
    return sparse.csr_array((values, indices.ravel(), starts), shape=(rows, columns))


# For each ending: the data, its rows in the large case, its bytes, and how its own library reads a matrix from it.
FORMATS = {
    "npy": (measurements, 500_000, lambda x: files.written(lambda file: np.save(file, x)), np.load),
    "csv": (measurements, 100_000, as_csv, lambda path: tensor(csv.read_csv(path))),
    "csv.gz": (
        measurements,
        50_000,
        lambda x: gzip.compress(as_csv(x), 1),
        lambda path: tensor(csv.read_csv(path)),
    ),
    "parquet": (
        measurements,
        500_000,
        lambda x: files.written(lambda file: parquet.write_table(table(x), file, use_dictionary=False)),
        lambda path: tensor(parquet.read_table(path)),
    ),
    "arrow": (
        measurements,
        500_000,
        lambda x: files.written(lambda file: feather.write_feather(table(x), file)),
        lambda path: tensor(feather.read_table(path)),
    ),
    "json": (measurements, 20_000, as_records, lambda path: pd.read_json(path).to_numpy()),
    "jsonl": (
        measurements,
        50_000,
        lambda x: as_records(x, lines=True),
        lambda path: tensor(arrow_json.read_json(path)),
    ),
    "xlsx": (
        measurements,
        20_000,
        lambda x: files.xlsx(data=x.tolist()),
        lambda path: np.array(
            CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
        ),
    ),
    "fcs": (
        measurements,
        200_000,
        lambda x: files.fcs(x, files.genes(x.shape[1])),
        lambda path: flowio.FlowData(str(path)).as_array(),
    ),
    "npz": (
        counts,
        20_000,
        lambda x: files.written(lambda file: sparse.save_npz(file, x, False)),
        sparse.load_npz,
    ),
    "h5ad": (counts, 20_000, files.h5ad, lambda path: anndata.read_h5ad(path).X),
    "h5": (counts, 20_000, files.tenx_hdf5, read_tenx),
    "zip": (counts, 5000, lambda x: files.zipped(files.tenx_folder(x)), read_folder),
}
LARGE = {"npy": 5_000_000, "csv": 365_000}


def by_library(read, path):
    """Seconds to read, hash and write the matrix; the same until it is on the disk, as an upload is; its bytes."""
    began = time.perf_counter()
    matrix = read(path)
    parts = [matrix.data, matrix.indices, matrix.indptr] if sparse.issparse(matrix) else [matrix]
    with tempfile.TemporaryFile(dir=path.parent) as file:
        for part in map(np.ascontiguousarray, parts):
            hashlib.sha256(part)
            np.save(file, part)
        file.flush()
        written = time.perf_counter()
        os.fsync(file.fileno())
        return written - began, time.perf_counter() - began, sum(part.nbytes for part in parts)


def by_upload(service, path):
    """Seconds from the first byte to the answer. The kernel sends the file, so the caller costs next to nothing."""
    began = time.perf_counter()
    with (
        closing(http.client.HTTPConnection("127.0.0.1", service.port)) as connection,
        path.open("rb") as file,
    ):
        headers = {"Authorization": f"Bearer {service.key}", "Content-Length": path.stat().st_size}
        connection.request("POST", f"/v1/datasets?filename={path.name}", headers=headers)
        connection.sock.sendfile(file)
        answer = json.load(connection.getresponse())
    seconds = time.perf_counter() - began
    # So that the next repeat has to store it all again.
    backend = service.backend()
    for digest in set(answer["blobs"].values()):
        backend.blobs.path(digest).unlink()
    return seconds


@contextmanager
def memory_growth(service):
    """Yields samples of what the service's processes hold beyond what they held, mapped files apart."""
    processes = [psutil.Process(service.process.pid), *service.children()]
    samples, done = [0], threading.Event()

    def held():
        return sum(used.rss - used.shared for used in map(psutil.Process.memory_info, processes))

    def watch(before):
        with suppress(psutil.NoSuchProcess):
            while not done.wait(0.02):
                samples.append(held() - before)

    threading.Thread(target=watch, args=[held()], daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def settle(service):
    """Until nothing is starting up, such as the worker or a new parser."""
    while True:
        with suppress(psutil.NoSuchProcess):
            processes = service.children()
            before = sum(sum(process.cpu_times()[:2]) for process in processes)
            time.sleep(0.15)
            if sum(sum(process.cpu_times()[:2]) for process in processes) - before < 0.02:
                return


def time_uploads(cases):
    print(
        "| Format | Rows | File MB | Matrix MB | Library s | With fsync s | Upload s | Ratio | Memory MB |\n"
        + "|---" * 9
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder, Service(folder, cores=1) as service:
        for ending, rows in cases:
            data, _, write, read = FORMATS[ending]
            path = Path(folder) / f"data.{ending}"
            path.write_bytes(write(data(rows)))
            os.sync()
            theirs, ours, peaks = [], [], []
            for _ in range(REPEATS):
                settle(service)
                theirs.append(by_library(read, path))
                with memory_growth(service) as samples:
                    ours.append(by_upload(service, path))
                peaks.append(max(samples))
            (unsynced, library, size), upload = np.median(theirs, axis=0), np.median(ours)
            print(
                f"| {ending} | {rows:,} | {path.stat().st_size / 1e6:.1f} | {size / 1e6:.1f} | {unsynced:.3f} "
                f"| {library:.3f} | {upload:.3f} | {upload / library:.2f} | {max(peaks) / 1e6:.0f} |",
                flush=True,
            )
            path.unlink()


def main(part="large", *names):
    if part == "steps":
        time_steps(measurements, counts, names)
        return
    both = [(ending, rows) for ending, (_, large, *_) in FORMATS.items() for rows in (200, large)]
    cases = {"large": LARGE.items(), "formats": both}[part]
    time_uploads([case for case in cases if not names or case[0] in names])


if __name__ == "__main__":
    main(*sys.argv[1:])
