"""Records and maps to report on, made by hand so that these tests need no engine and no database."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from mapledger.planning.measures import about
from mapledger.reporting.sheet import Sheet
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.evidence import Evidence
from mapledger.schemas.figures import Attempt, Figure
from mapledger.schemas.jobs import Job
from mapledger.schemas.measures import Measure
from mapledger.schemas.runs import Run

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
HASH = "ab" * 32
AWKWARD = ["<OOV>", "=1+1", "$x^$", "細胞", "a|b *c* _d_ [e](f) `g` & \\h", "<script>alert(1)</script>"]


def measure(name, value, **changes):
    return Measure(**{"value": value, "k": about(name).k, "meaning": about(name).meaning} | changes)


def a_dataset(**changes):
    fields = {
        "id": "ds_cells",
        "author": "uploader-key",
        "created_at": NOON,
        "options": {"filename": "my cells.csv", "representation": "measurements"},
        "format": "csv",
        "rows": 1200,
        "features": 64,
        "distinct_rows": 1200,
        "sparse": False,
        "stored_values": 76800,
        "annotations": ["kind"],
        "columns": [],
        "matrix_hash": HASH,
        "lineage": HASH,
        "findings": [],
        "blobs": {"upload": HASH},
    }
    return Dataset(**fields | changes)


def a_job(question=None, audited=True, **changes):
    fields = {
        "id": "job_one",
        "author": "ada-key",
        "created_at": NOON + timedelta(hours=1),
        "dataset": "ds_cells",
        "state": "succeeded",
        "spec": {"dataset": "ds_cells", "question": question, "evidence": audited},
        "preprocess": [{"op": "standardize"}],
        "metric": "euclidean",
        "settings": [],
        "lineage": HASH,
    }
    return Job(**fields | changes)


def a_run(**changes):
    step = {"op": "standardize", "parameters": {}, "summary": "standardised each column"}
    fields = {
        "id": "run_one",
        "author": "ada-key",
        "created_at": NOON + timedelta(hours=2),
        "job": "job_one",
        "dataset": "ds_cells",
        "position": 0,
        "method": "tsne",
        "seed": 7,
        "requested": {},
        "parameters": {"perplexity": 30.0, "init": "pca", "n_iter": 500},
        "recipe": {
            "matrix_hash": HASH,
            "preprocess": [{"op": "standardize"}],
            "preprocessing": [step | {"rows": 1200, "columns": 64, "output_hash": HASH}],
            "metric": "euclidean",
            "rows": 1200,
            "dimensions": 64,
        },
        "engine": {"library": "openTSNE", "version": "1.0.4"},
        "environment": {
            "mapledger": "0.1.0",
            "source": HASH,
            "python": "3.11.2",
            "platform": "Linux",
            "cpu": "x86_64",
            "cpu_features": [],
            "blas": [],
            "libraries": {"numpy": "2.4.6", "openTSNE": "1.0.4"},
            "threads": 2,
        },
        "metrics": {
            "trustworthiness": measure("trustworthiness", 0.99, pca=0.83, chance=0.5),
            "knn": measure("knn", 0.58, pca=0.12, chance=0.01),
            "cpd": measure("cpd", 0.47, pca=0.61, chance=0, exact=False, stderr=0.01),
        },
        "findings": [],
        "seconds": 1,
        "blobs": {"coordinates": HASH},
    }
    return Run(**fields | changes)


def a_figure(**changes):
    fields = {
        "id": "fig_0123456789abcdef",
        "author": "ada-key",
        "created_at": NOON + timedelta(hours=3),
        "state": "succeeded",
        "dataset": "ds_cells",
        "run": "run_one",
        "method": "tsne",
        "title": "Blood cells",
        "color_by": "kind",
    }
    return Figure(**fields | changes)


def an_attempt(run="run_one", knn=0.58, **changes):
    fields = {
        "job": "job_one",
        "run": run,
        "dataset": "ds_cells",
        "author": "ada-key",
        "submitted_at": NOON + timedelta(hours=1),
        "question": None,
        "state": "succeeded",
        "origin": "observed",
        "method": "tsne",
        "seed": 7,
        "requested": changes.get("parameters", {}),
        "parameters": a_run().parameters,
        "preprocess": ["standardize"],
        "metric": "euclidean",
        "metrics": {"knn": knn} if run else {},
    }
    return Attempt(**fields | changes)


def some_evidence(**changes):
    counts = [0, 9, 40, 12, 1, 0, 0, 0]
    profile = {"axis": "position", "start": -1, "stop": 2, "a": counts, "b": counts[::-1], "others": [1] * 8}
    fields = {
        "verdict": "separated",
        "groups_supported": 2,
        "summary": "Two groups are separated in the original space.",
        "pairs": [{"a": "$x^$", "b": "2", "verdict": "valley", "profile": profile | {"valley": (0.3, 0.7)}}],
        "stability": "stable",
        "stability_summary": "Every map shows the same two islands.",
        "consistent": True,
        "statement": "There is consistent evidence of 2 groups.",
    }
    return Evidence(**fields | changes)


def islands(rows=1200, count=5, seed=0):
    """A map of round islands, and each row's island."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) * count // rows
    points = rng.uniform(-30, 30, (count, 2))[labels] + rng.normal(0, 8 / np.sqrt(count), (rows, 2))
    return points.astype(np.float32), labels


def classes(labels, names=None):
    return pa.chunked_array(
        [pa.array([names[i] if names else f"kind {i}" for i in labels]).dictionary_encode()]
    )


def a_sheet(**changes):
    points, labels = islands()
    fields = {
        "figure": a_figure(),
        "run": a_run(),
        "coordinates": points,
        "color": classes(labels),
    }
    return Sheet(**fields | changes)
