"""Times what an author and an auditor wait for.

    python -m benchmarks.verify figures       publishing, at 200, 70,000 and 1,000,000 points
    python -m benchmarks.verify ledger        `mapledger verify` on 10,000 and 100,000 entries; lookup; bundles
    python -m benchmarks.verify postgresql    the same, on PostgreSQL

Numbers after the first word take the place of those sizes.
"""

import hashlib
import io
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from base64 import b64decode, b64encode
from contextlib import ExitStack, suppress
from itertools import count, islice
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from PIL import Image
from pyarrow import parquet
from sqlalchemy import update

from mapledger.records import catalog, facets
from mapledger.reporting import bundle
from mapledger.schemas.ledger import entry_hash
from mapledger.storage import tables
from mapledger.storage.blobs import blob_key
from tests.calls import PCA, blobs, csv, ok
from tests.servers import MAPLEDGER, Postgres, Service

_ID = re.compile(r"\b((?:ds|job|run|fig)_)[0-9a-f]{8}")


def seconds(call, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - began)
    return statistics.median(times), result


def islands(rows):
    """A Parquet file of twelve round classes in the plane."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(12, size=rows)
    x, y = (rng.uniform(-30, 30, (12, 2))[kinds] + rng.normal(0, 2, (rows, 2))).T
    file = io.BytesIO()
    parquet.write_table(pa.table({"x": x, "y": y, "kind": np.char.add("kind ", kinds.astype(str))}), file)
    return file.getvalue()


def figures(folder, sizes):
    print("| Points | Publishing | PNG | SVG | PDF |\n|---|---|---|---|---|")
    with Service(folder) as service, service.calls() as api:
        for rows in sizes:
            run = api.run(api.upload(islands(rows), "islands.parquet"), preprocess=[])
            took, figure = seconds(lambda run=run: api.figure(run, color_by="kind"))
            images = (
                api.get(f"/v1/figures/{figure['id']}/image.{end}").content for end in ("png", "svg", "pdf")
            )
            print(
                f"| {rows:,} | {took:.1f} s |",
                *(f"{len(image) / 1000:,.0f} kB |" for image in images),
                flush=True,
            )


def copies(backend, study):
    """The entries of one real study again and again, each time with new ids, coordinates and picture key."""
    rng, root = (
        np.random.default_rng(0),
        backend.blobs.path(json.loads(study[0].body)["blobs"]["upload"]).parents[2],
    )
    for number in count():
        for sealed in study:
            body = _ID.sub(rf"\g<1>{number:08x}", sealed.body)
            record = json.loads(body)
            if own := record["blobs"].get("coordinates"):
                content = rng.bytes(1000)
                path = root / blob_key(digest := hashlib.sha256(content).hexdigest())
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
                body = body.replace(own, digest)
            if own := record.get("signature"):
                key = np.frombuffer(b64decode(own), np.uint8) + rng.integers(-30, 31, 96)
                body = body.replace(own, b64encode(key.clip(0, 255).astype(np.uint8)).decode())
            yield sealed.entry, record["id"], body


def fill(backend, supply, length):
    """Append in bulk what `Writer.seal` would append one by one."""
    with backend.db.write() as connection:
        if backend.db.sqlite:
            connection.exec_driver_sql("PRAGMA cache_size = -500000")
        _, position, parent = connection.execute(tables.head.select()).one()
        while position < length:
            rows = {tables.ledger: [], tables.records: [], tables.facets: []}
            for model, subject, body in islice(supply, min(1000, length - position)):
                position += 1
                entry = dict(model) | {"position": position, "parent": parent, "subject": subject}
                entry["digest"] = hashlib.sha256(body.encode()).hexdigest()
                parent = entry["hash"] = entry_hash(entry)
                rows[tables.ledger].append(tuple(entry.values()))
                rows[tables.records].append((position, body))
                rows[tables.facets] += [(position, *facet) for facet in facets.of(model.action, body)]
            for table, values in rows.items():
                if backend.db.sqlite:
                    marks = ",".join("?" * len(table.columns))
                    connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES ({marks})", values)
                else:
                    with connection.connection.cursor().copy(f"COPY {table.name} FROM STDIN") as copy:
                        for row in values:
                            copy.write_row(row)
        connection.execute(update(tables.head), {"position": position, "hash": parent})
        if not backend.db.sqlite:
            connection.exec_driver_sql("ANALYZE")


def run_verify(service):
    """What the command checked, and its peak memory in bytes."""
    command = [*MAPLEDGER, "verify", "--data-dir", service.data_dir, "--json"]
    process, peak = psutil.Popen(command, env=service.env, stdout=subprocess.PIPE), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    result = json.load(process.stdout)
    assert result["ok"], result["faults"][:3]
    return result["checked"], peak


def publish_study(api, backend):
    """The figure of one real study, and the study's entries."""
    job = api.job(api.upload(csv(*blobs(300))), [{"method": "tsne"}, *PCA], seeds=[0, 1, 2], label="kind")
    figure = api.figure({"id": job["runs"][0]}, color_by="kind")
    with backend.db.read() as connection:
        return figure["id"], [
            item for item in catalog.sealed(connection) if item.entry.action != "key.created"
        ]


def audit(service, api, figure):
    """A row of the table."""
    png, jpeg = api.get(f"/v1/figures/{figure}/image.png").content, io.BytesIO()
    Image.open(io.BytesIO(png)).reduce(3).save(jpeg, "jpeg")

    def look_up(image):
        return seconds(lambda: ok(api.post("/v1/figures/lookup", content=image)))[0]

    verifying, (checked, peak) = seconds(lambda: run_verify(service), repeats=1)
    packing, response = seconds(lambda: api.get(f"/v1/figures/{figure}/bundle.zip"))
    path = service.folder / "bundle.zip"
    path.write_bytes(response.content)
    checking, result = seconds(lambda: bundle.verify(path))
    assert result.ok
    times = look_up(png), look_up(jpeg.getvalue()), packing, checking
    row = f"| {checked['entries']:,} | {checked['blobs']:,} | {verifying:.1f} s | {peak / 1e6:.0f} MB |"
    return row + "".join(f" {took * 1000:.0f} ms |" for took in times)


def ledger(folder, sizes, **settings):
    print("| Entries | Blobs | Verify | Memory | Find the file | Find a JPEG | Make a bundle | Verify it |")
    print("|---" * 8 + "|")
    with Service(folder, **settings) as service, service.calls() as api:
        backend = service.backend()
        figure, study = publish_study(api, backend)
        supply = copies(backend, study)
        for length in sizes:
            fill(backend, supply, length)
            print(audit(service, api, figure), flush=True)


def main(what="ledger", *numbers):
    sizes = [int(number) for number in numbers]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if what == "figures":
            figures(folder, sizes or [200, 70_000, 1_000_000])
        elif what == "postgresql":
            ledger(
                folder,
                sizes or [10_000, 100_000],
                database_url=stack.enter_context(Postgres()).new_database(),
            )
        elif what == "ledger":
            ledger(folder, sizes or [10_000, 100_000])
        else:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
