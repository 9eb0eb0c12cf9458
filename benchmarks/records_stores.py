"""The same made-up runs, loaded in bulk into mapledger's tables and into MLflow's."""

import hashlib
import json
import os
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import httpx2
from sqlalchemy import select, update

from mapledger.records import facets
from mapledger.records.ledger import stamp
from mapledger.schemas.ledger import entry_hash
from mapledger.storage import tables
from mapledger.storage.database import Database
from tests.servers import Server, eventually, free_port

RUNS_A_JOB, RUNS_A_DATASET = 20, 200
START = datetime(2025, 1, 1, tzinfo=UTC)


class Mlflow(Server):
    """One server process, as mapledger has, with no telemetry and nothing fetched."""

    def __init__(self, program, database_url, folder):
        self.port = free_port()
        quiet = {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "DO_NOT_TRACK": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        store = database_url.replace("postgresql:", "postgresql+psycopg2:")
        flags = ["--backend-store-uri", store, "--host", "127.0.0.1", "--port", self.port, "--workers", 1]
        env = {"PATH": os.environ["PATH"], "HOME": str(folder)} | quiet
        super().__init__(
            [Path(program).absolute(), "server", *flags], folder / "mlflow.log", env=env, cwd=folder
        )

    def answers(self):
        """Its first start, which makes its tables, may take longer than a server is given."""
        return eventually(lambda: self.process.poll() is not None or self._healthy(), 300)

    def _healthy(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{self.port}/health").is_success


def name(prefix, number):
    return f"{prefix}_{hashlib.sha256(f'{prefix}{number}'.encode()).hexdigest()[:16]}"


def runs(real, count):
    """Variations on a real run's record, a minute apart. A smaller count gives the first of the same."""
    rng = random.Random(0)
    for number in range(count):
        method, scale = rng.choice([("tsne", "perplexity"), ("umap", "n_neighbors")])
        parameters = {key: value for key, value in real["parameters"].items() if key != "perplexity"}
        yield real | {
            "id": name("run", number),
            "job": name("job", number // RUNS_A_JOB),
            "dataset": name("ds", number // RUNS_A_DATASET),
            "created_at": stamp(START + timedelta(minutes=number)),
            "method": method,
            "seed": rng.randrange(5),
            "parameters": parameters | {scale: rng.choice([10, 30, 100])},
            "metrics": {key: old | {"value": round(rng.random(), 6)} for key, old in real["metrics"].items()},
        }


def fill_ours(url, made):
    db = Database(url)
    db.migrate()
    while batch := list(islice(made, 2000)):
        with db.write() as connection:
            position, parent = connection.execute(select(tables.head.c.position, tables.head.c.hash)).one()
            entries, bodies, index = [], [], []
            for run in batch:
                position, body = position + 1, json.dumps(run, sort_keys=True, separators=(",", ":"))
                entry = {
                    "position": position,
                    "parent": parent,
                    "action": "run.recorded",
                    "subject": run["id"],
                    "actor": run["author"],
                    "at": run["created_at"],
                    "digest": hashlib.sha256(body.encode()).hexdigest(),
                }
                parent = entry_hash(entry)
                entries.append((*entry.values(), parent))
                bodies.append((position, body))
                index += [(position, *facet) for facet in facets.of("run.recorded", body)]
            _load(connection, "ledger", [*entry, "hash"], entries)
            _load(connection, "records", ["position", "body"], bodies)
            _load(connection, "facets", ["position", "name", "text", "number"], index)
            connection.execute(update(tables.head).values(position=position, hash=parent))
    _settle(db)


def fill_mlflow(url, made):
    """One experiment. It gets each run's parameters, metric values and links, and not the rest of the record."""
    db = Database(url)
    while batch := list(islice(made, 2000)):
        with db.write() as connection:
            heads, parameters, metrics, tags = [], [], [], []
            for run in batch:
                uuid, at = (
                    mlflow_id(run["id"]),
                    int(datetime.fromisoformat(run["created_at"]).timestamp() * 1000),
                )
                heads.append((uuid, run["id"], run["author"], "FINISHED", at, at, "active", "/none", 0))
                used = run["parameters"] | {"seed": run["seed"], "method": run["method"]}
                parameters += [(uuid, key, str(value)) for key, value in used.items()]
                metrics += [(uuid, key, it["value"], at, 0, False) for key, it in run["metrics"].items()]
                tags += [(uuid, key, run[key]) for key in ("job", "dataset")]
            columns = (
                "run_uuid name user_id status start_time end_time lifecycle_stage artifact_uri experiment_id"
            )
            _load(connection, "runs", columns.split(), heads)
            pair = ["run_uuid", "key", "value"]
            _load(connection, "params", pair, parameters)
            _load(connection, "latest_metrics", [*pair, "timestamp", "step", "is_nan"], metrics)
            _load(connection, "tags", pair, tags)
    _settle(db)


def mlflow_id(run_id):
    return run_id.removeprefix("run_") * 2


def _load(connection, table, columns, rows):
    cursor, target = connection.connection.cursor(), f"{table} ({', '.join(columns)})"
    if connection.dialect.name == "sqlite":
        cursor.execute("PRAGMA cache_size = -1000000")
        cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
        return
    # Checking foreign keys would only slow the load.
    cursor.execute("SET LOCAL session_replication_role = replica")
    with cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def _settle(db):
    """What PostgreSQL's autovacuum would soon do by itself. Nothing does it for SQLite."""
    if not db.sqlite:
        with db.read() as connection:
            connection.exec_driver_sql("VACUUM ANALYZE")
    db.engine.dispose()
