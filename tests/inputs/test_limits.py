"""Uploads past a limit, on servers whose parser has little memory and time."""

import gzip
import http.client
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import h5py
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from mapledger import formats
from mapledger.errors import TooLarge
from mapledger.schemas.datasets import ReadOptions
from mapledger.schemas.limits import Limits
from mapledger.storage.blobs import Blobs
from tests import files
from tests.calls import npy, refusal
from tests.inputs.reading import TABLE, VALUES, Reader
from tests.servers import Service, eventually

MB = 2**20
LIMITS = {
    "max_upload_bytes": 30 * MB,
    "max_expanded_bytes": 40 * MB,
    "max_values": 20_000_000,
    "max_rows": 2_000_000,
    "max_columns": 1000,
    "max_parse_bytes": 100 * MB,
    "max_parse_seconds": 60,
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("capped"), cores=1, **LIMITS) as service:
        yield service


@pytest.fixture(scope="module")
def read(capped):
    with capped.calls() as calls:
        yield Reader(calls, capped.backend().blobs)


def npy_header(*shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    return files.written(lambda file: np.lib.format.write_array_header_1_0(file, header))


def mtx_header(rows, columns, entries):
    return f"%%MatrixMarket matrix coordinate real general\n{rows} {columns} {entries}\n1 1 1\n"


def hollow_h5ad(buffer):
    with h5py.File(buffer, "w") as file:
        file.create_dataset("X", (10**6, 10**6), np.float32, chunks=True)
        file.create_group("obs")
        file.create_group("var")


def zeros_parquet(file):
    parquet.write_table(pa.table({"a": np.zeros(2_000_001, np.int8)}), file)


PAST = {
    "rows.npy": (lambda: npy_header(2_000_001, 2), "max_rows"),
    "columns.npy": (lambda: npy_header(2, 1001), "max_columns"),
    "values.npy": (lambda: npy_header(10**6, 21), "max_values"),
    "values.npz": (lambda: files.zipped({"X.npy": npy_header(10**9, 10**9)}), "max_expanded_bytes"),
    "values.mtx": (lambda: mtx_header(1000, 1000, 10**12), "max_values"),
    "empty rows.mtx": (lambda: mtx_header(2_000_000, 10, 1), "only 1 values"),
    "hollow.h5ad": (lambda: files.written(hollow_h5ad), "max_values"),
    "rows.parquet": (lambda: files.written(zeros_parquet), "max_rows"),
    "columns.csv": (lambda: (",".join(["1.5"] * 1001) + "\n") * 5, "max_columns"),
    "bomb.csv.gz": (lambda: gzip.compress(b"0,0\n" * MB) * 1000, "max_expanded_bytes"),
    "bomb.zip": (lambda: files.zipped({"x.csv": bytes(41 * MB)}), "max_expanded_bytes"),
    "bomb.xlsx": (lambda: files.zipped({"xl/workbook.xml": bytes(41 * MB)}), "max_expanded_bytes"),
    "greedy.json": (lambda: "[" + "[]," * 8_000_000 + "[]]", "max_parse_bytes"),
}


@pytest.mark.parametrize("filename", PAST)
def test_a_file_past_a_limit_is_refused_by_that_limit_and_leaves_nothing(read, capped, filename):
    write, limit = PAST[filename]
    assert limit in read.refusal(write(), filename, 413)["detail"]
    assert not list(capped.data_dir.glob("blobs/drafts/*"))
    assert read(TABLE).holds(VALUES)


def test_a_file_at_a_limit_is_taken(read):
    assert read(npy(np.eye(5, 1000)), "x.npy").dataset.features == 1000


def test_a_body_that_declares_too_much_is_refused_before_it_is_sent(capped):
    with closing(http.client.HTTPConnection("127.0.0.1", capped.port, timeout=60)) as connection:
        headers = {"Authorization": f"Bearer {capped.key}", "Content-Length": 30 * MB + 1}
        connection.request("POST", "/v1/datasets?filename=x.csv", headers=headers)
        assert connection.getresponse().status == 413


def test_a_body_of_undeclared_length_is_cut_off(read):
    chunks = (bytes(MB) for _ in range(31))
    assert (
        "31,457,280" in refusal(read.api.post("/v1/datasets?filename=x.csv", content=chunks), 413)["detail"]
    )


def test_the_api_answers_while_more_uploads_wait_than_it_has_threads(read, capped):
    """The parsers are paused, so no upload can have ended by the time of the answer."""

    def parsers():
        return [child for child in capped.children() if "mapledger.formats.parser" in child.cmdline()]

    def waiting():
        for parser in parsers():
            parser.suspend()
        return len(list(capped.data_dir.glob("blobs/drafts/*/draft"))) == 45 and len(parsers()) == 8

    read(TABLE)
    waiting()
    with ThreadPoolExecutor(45) as pool:
        uploads = [pool.submit(read.post, TABLE, "x.csv") for _ in range(45)]
        try:
            eventually(waiting)
            assert read.api.get("/v1/datasets", timeout=30).json()["items"]
            assert not any(upload.done() for upload in uploads)
        finally:
            for parser in parsers():
                parser.resume()
    assert {upload.result().status_code for upload in uploads} == {200}


@pytest.mark.parametrize(
    ("limits", "content", "filename"),
    [
        ({"max_parse_seconds": 0.01}, lambda: b"[" + b"[1,2]," * 3_000_000 + b"[1,2]]", "x.json"),
        ({"max_expansion": 400}, lambda: gzip.compress(bytes(16 * MB)) * 100, "x.csv.gz"),
    ],
    ids=["time", "expansion"],
)
def test_time_and_expansion_are_limited_too(tmp_path, limits, content, filename):
    (path := tmp_path / filename).write_bytes(content())
    with pytest.raises(TooLarge, match=next(iter(limits))):
        formats.ingest(
            path, ReadOptions(filename=filename), Limits(**limits), Blobs(tmp_path.as_uri(), tmp_path)
        )


def test_the_default_limits_admit_a_million_cells():
    limits, cells, genes, genes_in_a_cell = Limits(), 10**6, 36_601, 2000
    assert cells <= limits.max_rows
    assert genes <= limits.max_columns
    assert cells * genes_in_a_cell <= limits.max_values
    assert 8 * cells * genes_in_a_cell <= min(limits.max_upload_bytes, limits.max_expanded_bytes)
