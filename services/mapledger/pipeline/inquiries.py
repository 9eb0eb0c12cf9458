"""The steps that answer a question about a finished run."""

import numpy as np
import pyarrow as pa

from mapledger.pipeline import points
from mapledger.pipeline.context import Context
from mapledger.pipeline.maps import on_space, put_points
from mapledger.pipeline.spaces import Subject
from mapledger.records import datasets, runs, tasks
from mapledger.records.backend import Backend
from mapledger.records.pairing import paired
from mapledger.schemas.base import Finding
from mapledger.schemas.claims import HELD_OUT, Claim
from mapledger.schemas.inquiries import Measurement, Placement, RunComparison
from mapledger.schemas.jobs import Job
from mapledger.schemas.runs import Run
from mapledger.science import preprocess
from mapledger.science.compare import compare
from mapledger.science.evidence import audit_claim
from mapledger.science.measures import measure
from mapledger.science.methods import place
from mapledger.science.space import Floats, Labels, Source
from mapledger.storage.arrays import get_array, get_table, put_array, put_table

_FAR = 0.99
"""A new row is far when it lies further from the mapped rows than this share of them lie from each other."""


def audit(context: Context, claim: Claim) -> Claim:
    backend = context.backend
    run = runs.get(backend, claim.run)
    subject, spec = Subject.of_run(backend, run), tasks.get(backend, Job, run.job).spec
    source, prepared = subject.source, subject.as_fitted_for(run)
    given = (
        source.annotations[claim.column]
        if claim.column
        else get_table(backend.blobs, claim.blobs["labels"])[0]
    )
    confirm = None
    if claim.confirm_on == HELD_OUT:
        rows = np.flatnonzero(prepared.held_out)
        annotations = source.annotations.take(rows) if source.annotations.num_columns else source.annotations
        confirm = Source(source.matrix[rows], source.feature_names, annotations)
    elif claim.other_dataset:
        confirm = subject.companion(datasets.usable(backend, claim.other_dataset))
    labelled = confirm is not None and claim.column in confirm.annotations.column_names
    audited = audit_claim(
        source,
        prepared,
        Labels.of(given),
        {name for name in (claim.column, spec.label, *spec.outcomes) if name},
        column=claim.column,
        confirm=confirm,
        confirm_labels=Labels.of(confirm.annotations[claim.column]) if confirm and labelled else None,
        progress=context.progress,
        trained_on=set(subject.dataset.options.trained_on),
    )
    result = audited.audit
    groups = points.put_groups(backend.blobs, audited.groups, audited.confidence)
    headline = {"verdict": result.verdict, "groups_supported": result.groups_supported, "pairs": result.pairs}
    rest = {"audit": result, "findings": audited.findings, "blobs": claim.blobs | {"groups": groups}}
    return claim.model_copy(update=headline | rest)


def measure_more(context: Context, task: Measurement) -> Measurement:
    backend = context.backend
    run = runs.get(backend, task.run)
    subject = Subject.of_run(backend, run)
    positions = on_space(subject.prepared, _coordinates(backend, run))
    measured = measure(
        subject.prepared.space, positions, task.measures, subject.labels(task.label), defaults=False
    )
    blobs = {"points": put_points(backend.blobs, subject.prepared, measured.points)}
    return task.model_copy(
        update={"metrics": measured.metrics, "findings": measured.findings, "blobs": blobs}
    )


def place_rows(context: Context, task: Placement) -> Placement:
    backend = context.backend
    run = runs.get(backend, task.run)
    subject = Subject.of_run(backend, run)
    prepared = subject.as_fitted_for(run)
    values = preprocess.apply(
        prepared, subject.companion(datasets.usable(backend, task.other_dataset)).matrix
    )
    positions = on_space(prepared, _coordinates(backend, run))
    placed = place(prepared.space, run.method, run.parameters, positions, values)
    far, findings = int((placed.novelty > _FAR).sum()), []
    if far > 3 * (1 - _FAR) * len(placed.novelty):
        message = (
            f"{far} of the {len(placed.novelty)} new rows lie further from the mapped data than {_FAR:.0%} of its own"
            " rows do. The map has no place for what it never saw, so their positions say little."
        )
        findings.append(Finding(code="far_from_data", message=message, details={"rows": far}))
    blobs = {
        "coordinates": put_array(backend.blobs, placed.coordinates),
        "points": put_table(
            backend.blobs, pa.table({"distance": placed.distance, "novelty": placed.novelty})
        ),
    }
    return task.model_copy(update={"blobs": blobs, "findings": findings})


def compare_runs(context: Context, task: RunComparison) -> RunComparison:
    backend = context.backend
    first, second = (_coordinates(backend, runs.get(backend, run_id)) for run_id in (task.run, task.other))
    rows = paired(backend, *task.datasets)
    return task.model_copy(
        update={"result": compare(first, np.where(rows[:, None] >= 0, second[rows], np.nan))}
    )


def _coordinates(backend: Backend, run: Run) -> Floats:
    return get_array(backend.blobs, run.blobs["coordinates"])
