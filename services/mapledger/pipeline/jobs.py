"""The steps of a job: prepare, one for each run, summarise."""

import time
from collections.abc import Iterable
from typing import Any

from mapledger.pipeline import points
from mapledger.pipeline.context import Context
from mapledger.pipeline.environment import environment
from mapledger.pipeline.maps import lay_out, on_space, put_points
from mapledger.pipeline.spaces import Subject
from mapledger.planning import embeddings
from mapledger.records import datasets, runs
from mapledger.schemas.base import Finding, new_id, now
from mapledger.schemas.embeddings import Diagnostics, Engine, Setting
from mapledger.schemas.jobs import Job
from mapledger.schemas.runs import Recipe, Run
from mapledger.science import neighbors
from mapledger.science.evidence import Map, audit_job
from mapledger.science.measures import measure
from mapledger.science.methods import Layout
from mapledger.storage.arrays import get_array, put_array, put_arrays

_DECLARED = Finding(
    code="declared_recipe",
    message="This map was made elsewhere. Its fidelity was measured here; its recipe is declared, not observed.",
)


def prepare(context: Context, job: Job) -> None:
    """Everything that it makes goes to the cache, where each run finds it."""
    space = _subject(context, job).prepared.space
    context.progress(0.3)
    settings = _settings(job, space.n)
    for setting in settings:
        embeddings.resolve(setting, space.n, space.values.shape[1], space.metric)
    if k := max((embeddings.neighbors_needed(setting, space.n) for setting in settings), default=0):
        neighbors.graph(space, k)


def make_run(context: Context, job: Job) -> Run:
    began, blobs = time.monotonic(), context.backend.blobs
    subject = _subject(context, job)
    setting = _settings(job, subject.prepared.space.n)[context.position]
    files = {}
    if earlier := embeddings.start_run(setting):
        files["start"] = runs.usable(context.backend, earlier).blobs["coordinates"]
    start = get_array(blobs, files["start"]) if files else None
    layout = lay_out(subject, setting, start, lambda fraction: context.progress(0.9 * fraction))
    files["coordinates"] = put_array(blobs, subject.prepared.expand(layout.coordinates))
    # A map that begins from one that saw labels has seen them too.
    saw = [
        embeddings.supervised_by(setting),
        *(runs.get(context.backend, earlier).saw_labels if earlier else []),
    ]
    return _run(
        context, job, subject, layout, files, began, saw_labels=saw, origin="observed", **dict(setting)
    )


def import_run(context: Context, job: Job) -> Run:
    assert job.declared
    began, subject, declared = time.monotonic(), _subject(context, job), job.declared
    files = {"coordinates": job.blobs["imported"]}
    layout = Layout(
        coordinates=on_space(subject.prepared, get_array(context.backend.blobs, files["coordinates"])),
        parameters=declared.parameters,
        diagnostics=Diagnostics(),
        findings=[_DECLARED],
        engine=Engine(library=declared.library, version=declared.version),
        neighbors=None,
    )
    said = {"method": declared.method, "seed": declared.seed, "requested": declared.parameters}
    return _run(context, job, subject, layout, files, began, saw_labels=[], origin="declared", **said)


def summarise(context: Context, job: Job) -> Job:
    made, blobs = runs.of_job(context.backend, job.id), context.backend.blobs
    # Beside other maps PCA is only the reference, and its faults are no warning about the job.
    studied = [run for run in made if run.method != "pca"] or made
    findings = [finding for run in studied for finding in run.findings]
    settings = _settings(job, made[0].recipe.rows)
    first = embeddings.recommended(settings, made[0].recipe.rows) if settings else 0
    changes: dict[str, object] = {"recommended": made[first].id, "settings": settings}
    if job.spec.evidence:
        subject = _subject(context, job)
        trained_on = set(subject.dataset.options.trained_on)
        maps = [
            Map(
                run.id,
                run.method,
                run.seed,
                run.parameters,
                on_space(subject.prepared, get_array(blobs, run.blobs["coordinates"])),
            )
            for run in made
            if set(run.saw_labels) <= trained_on  # A supervised map's islands are its labels, not a finding.
        ]
        expected = {name for name in (job.spec.label, *job.spec.outcomes) if name}
        audited = audit_job(
            subject.source, subject.prepared, maps, expected, context.progress, trained_on=trained_on
        )
        findings += audited.findings
        groups = points.put_groups(blobs, audited.groups, audited.confidence)
        changes |= {"evidence": audited.audit, "blobs": job.blobs | {"groups": groups}}
    return job.model_copy(update=changes | {"findings": _distinct(findings)})


def _settings(job: Job, rows: int) -> list[Setting]:
    """Only after preprocessing is the number of distinct rows known for certain."""
    return (
        job.settings if job.spec.embeddings else embeddings.resized_study(job.settings, job.spec.seeds, rows)
    )


def _subject(context: Context, job: Job) -> Subject:
    return Subject(
        context.backend.blobs, datasets.usable(context.backend, job.dataset), job.preprocess, job.metric
    )


def _run(
    context: Context,
    job: Job,
    subject: Subject,
    layout: Layout,
    files: dict[str, str],
    began: float,
    saw_labels: list[str | None],
    **setting: Any,
) -> Run:
    prepared, dataset, blobs = subject.prepared, subject.dataset, context.backend.blobs
    measured = measure(prepared.space, layout.coordinates, job.spec.measures, subject.labels(job.spec.label))
    saw = sorted({name for name in (*saw_labels, *dataset.options.trained_on) if name})
    findings = [*dataset.findings, *prepared.findings, *layout.findings, *measured.findings]
    if saw:
        message = (
            f"The map or its features were made with {', '.join(saw)}: it is no evidence that those separate."
        )
        findings.append(Finding(code="saw_labels", message=message, details={"labels": list(saw)}))
    files = files | {
        "points": put_points(blobs, prepared, measured.points),
        "preprocessing": put_arrays(blobs, prepared.state),
    }
    return Run(
        **setting,
        id=new_id("run"),
        author=job.author,
        created_at=now(),
        blobs=files,
        job=job.id,
        dataset=job.dataset,
        position=context.position,
        parameters=layout.parameters,
        recipe=Recipe(
            matrix_hash=dataset.matrix_hash,
            preprocess=job.preprocess,
            preprocessing=prepared.applied,
            metric=job.metric,
            rows=prepared.space.n,
            dimensions=prepared.space.values.shape[1],
            neighbors=layout.neighbors,
        ),
        engine=layout.engine,
        environment=environment(),
        label=job.spec.label,
        saw_labels=saw,
        metrics=measured.metrics,
        diagnostics=layout.diagnostics,
        findings=_distinct(findings),
        tags=job.tags,
        seconds=round(time.monotonic() - began, 3),
    )


def _distinct(findings: Iterable[Finding]) -> list[Finding]:
    return list({(finding.code, finding.message): finding for finding in findings}.values())
