"""Checking a job, so that what cannot work is refused before it is queued, and laying out its steps."""

from mapledger.errors import Invalid, NotFound
from mapledger.planning import embeddings, measures, preprocess
from mapledger.records import datasets, runs, tasks
from mapledger.records.actors import Actor
from mapledger.records.backend import Backend
from mapledger.records.tasks import Work
from mapledger.schemas.base import Values
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.embeddings import Setting
from mapledger.schemas.jobs import ImportSpec, Job, JobSpec, Study
from mapledger.storage.arrays import get_feature_names, get_rows
from mapledger.wording import METHOD_NAMES

QUICK_MAP = 2_000
"""Up to this many rows, making a map is a short step."""
QUICK_ITERATIONS = 1_000
"""More iterations count as more rows."""


def is_quick(parameters: Values, rows: int) -> bool:
    lengths = (value for name, value in parameters.items() if name.endswith(("_iter", "_epochs")))
    iterations = sum(length for length in lengths if isinstance(length, int))
    return rows * max(1, iterations / QUICK_ITERATIONS) <= QUICK_MAP


def submit(backend: Backend, spec: JobSpec, actor: Actor) -> Job:
    dataset, plan = check(backend, spec)
    limit = backend.settings.max_runs_per_job
    settings = embeddings.expand(spec.embeddings, spec.seeds, plan.rows, plan.dimensions, limit)
    maps = []
    for position, setting in enumerate(settings):
        parameters = embeddings.resolve(setting, plan.rows, plan.dimensions, plan.metric)
        datasets.require_annotation(dataset, embeddings.supervised_by(setting), "embeddings")
        maps.append(
            Work(
                "run",
                f"Map {position + 1} of {len(settings)} ({_name(setting)})",
                short=is_quick(parameters, plan.rows),
                stage=1,
                position=position,
                needs_umap=setting.method == "umap",
                bytes=embeddings.estimate_bytes(setting, plan.rows, plan.dimensions),
            )
        )
    for start in {embeddings.start_run(setting) for setting in settings}:
        if start:
            _check_start(backend, start, dataset)
    job = _job(spec, dataset, plan, actor).model_copy(update={"settings": settings})
    return tasks.submit(backend, job, _around(maps, dataset, plan), actor)


def submit_import(backend: Backend, spec: ImportSpec, coordinates: str, actor: Actor) -> Job:
    """`coordinates` is the blob of the map, in the dataset's row order."""
    dataset, plan = check(backend, spec)
    study = JobSpec(**{name: getattr(spec, name) for name in Study.model_fields})
    job = _job(study, dataset, plan, actor).model_copy(
        update={"declared": spec.declared, "blobs": {"imported": coordinates}}
    )
    measuring = Work("import", "Measuring the map", short=plan.rows <= QUICK_MAP, stage=1)
    return tasks.submit(backend, job, _around([measuring], dataset, plan), actor)


def check(backend: Backend, study: Study) -> tuple[Dataset, preprocess.Plan]:
    dataset = datasets.usable(backend, study.dataset)
    datasets.require_annotation(dataset, study.label, "label")
    for name in study.outcomes:
        datasets.require_annotation(dataset, name, "outcomes")
    asked = {step.op for step in study.preprocess or ()}
    names = get_feature_names(backend.blobs, dataset) if "select_columns" in asked else None
    annotations = get_rows(backend.blobs, dataset)[1] if "select_rows" in asked else None
    plan = preprocess.plan(dataset, study.preprocess, study.metric, names, annotations)
    measures.check(study.measures, plan.rows, study.label is not None)
    return dataset, plan


def _job(spec: JobSpec, dataset: Dataset, plan: preprocess.Plan, actor: Actor) -> Job:
    return Job(
        **tasks.header(Job, actor),
        dataset=dataset.id,
        lineage=dataset.lineage,
        spec=spec,
        preprocess=plan.steps,
        metric=plan.metric,
        settings=[],
        findings=dataset.findings,
        tags=spec.tags,
    )


def _around(maps: list[Work], dataset: Dataset, plan: preprocess.Plan) -> list[Work]:
    short, size = dataset.rows <= QUICK_MAP, preprocess.estimate_bytes(dataset, plan)
    return [
        Work("prepare", "Preprocessing and finding neighbours", short, bytes=size),
        *maps,
        Work("summarise", "Weighing the evidence", short, stage=2, bytes=size),
    ]


def _name(setting: Setting) -> str:
    scales = [
        f"{name} {setting.requested[name]}"
        for name in ("perplexity", "n_neighbors")
        if name in setting.requested
    ]
    return ", ".join([METHOD_NAMES[setting.method], *scales, f"seed {setting.seed}"])


def _check_start(backend: Backend, run_id: str, dataset: Dataset) -> None:
    try:
        start = runs.usable(backend, run_id)
    except NotFound as error:
        raise Invalid(f"the start is to be {run_id}, but {error.message}", field="init") from error
    if start.dataset != dataset.id:
        raise Invalid(f"{run_id} is a map of {start.dataset}; start from a run of this dataset", field="init")
