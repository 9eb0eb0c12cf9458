"""Checking and queueing what is asked of a finished run: claims, replays, measures, new points, comparisons."""

import pyarrow as pa

from mapledger.errors import Invalid
from mapledger.planning import embeddings, measures, preprocess
from mapledger.records import datasets, runs, tasks
from mapledger.records.actors import Actor
from mapledger.records.backend import Backend
from mapledger.records.jobs import QUICK_MAP, is_quick
from mapledger.records.pairing import paired
from mapledger.records.tasks import Work
from mapledger.schemas.base import Values
from mapledger.schemas.claims import HELD_OUT, Claim, ClaimSpec
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.embeddings import Setting
from mapledger.schemas.inquiries import (
    ComparisonSpec,
    Measurement,
    MeasurementSpec,
    Placement,
    PlacementSpec,
    Replay,
    RunComparison,
    differences,
)
from mapledger.schemas.runs import Run
from mapledger.storage.arrays import get_feature_names, put_table

_QUICK = 100_000
"""Up to this many rows, an inquiry that makes no map is a short step."""


def claim(backend: Backend, spec: ClaimSpec, actor: Actor) -> Claim:
    run = runs.usable(backend, spec.run)
    dataset = datasets.get(backend, run.dataset)
    datasets.require_annotation(dataset, spec.column, "column")
    other = None
    if spec.confirm_on == HELD_OUT:
        if all(step.op != "subsample" for step in run.recipe.preprocess):
            raise Invalid(f"{run.id} held no rows out; give its job a `subsample` step", field="confirm_on")
    elif spec.confirm_on:
        other = _companion(backend, run, dataset, spec.confirm_on, "confirm_on")
        if other.lineage == dataset.lineage:
            raise Invalid(
                f"{other.id} holds the rows that were mapped, so it confirms nothing", field="confirm_on"
            )
    blobs = {}
    if spec.labels is not None:
        if len(spec.labels) != dataset.rows:
            raise Invalid(
                f"there are {len(spec.labels)} labels for {dataset.rows} rows; give one a row, null for none",
                field="labels",
            )
        names = pa.array([_label_text(label) for label in spec.labels], pa.string())
        blobs["labels"] = put_table(backend.blobs, pa.table({"label": names}))
    task = Claim(
        **tasks.header(Claim, actor),
        dataset=run.dataset,
        other_dataset=other.id if other else None,
        run=run.id,
        column=spec.column,
        statement=spec.statement,
        confirm_on=spec.confirm_on,
        stage="confirmation" if spec.confirm_on else "exploration",
        blobs=blobs,
    )
    return tasks.submit(backend, task, [Work("claim", "Testing the groups", dataset.rows <= _QUICK)], actor)


def replay(backend: Backend, run_id: str, actor: Actor) -> Replay:
    run = runs.usable(backend, run_id)
    _refuse_declared(run, "replayed")
    task = Replay(**tasks.header(Replay, actor), dataset=run.dataset, run=run.id)
    dataset, recipe = datasets.get(backend, run.dataset), run.recipe
    setting = Setting.model_validate(run, from_attributes=True)
    plan = preprocess.Plan(recipe.preprocess, recipe.metric, recipe.rows, recipe.dimensions)
    work = Work(
        "replay",
        "Making the map again",
        short=is_quick(run.parameters, dataset.rows),
        needs_umap=run.method == "umap",
        bytes=max(
            preprocess.estimate_bytes(dataset, plan),
            embeddings.estimate_bytes(setting, recipe.rows, recipe.dimensions),
        ),
    )
    return tasks.submit(backend, task, [work], actor)


def measure(backend: Backend, run_id: str, spec: MeasurementSpec, actor: Actor) -> Measurement:
    run = runs.usable(backend, run_id)
    label = spec.label or run.label
    datasets.require_annotation(datasets.get(backend, run.dataset), label, "label")
    measures.check(spec.measures, run.recipe.rows, label is not None)
    task = Measurement(
        **tasks.header(Measurement, actor),
        dataset=run.dataset,
        run=run.id,
        measures=spec.measures,
        label=label,
    )
    return tasks.submit(backend, task, [Work("measurement", "Measuring", run.recipe.rows <= _QUICK)], actor)


def place(backend: Backend, run_id: str, spec: PlacementSpec, actor: Actor) -> Placement:
    run = runs.usable(backend, run_id)
    _refuse_declared(run, "given new points")
    other = _companion(backend, run, datasets.get(backend, run.dataset), spec.dataset, "dataset")
    task = Placement(
        **tasks.header(Placement, actor), dataset=run.dataset, run=run.id, other_dataset=other.id
    )
    short = other.rows <= QUICK_MAP and run.recipe.rows <= _QUICK
    work = Work("placement", "Placing the new rows", short, needs_umap=run.method == "umap")
    return tasks.submit(backend, task, [work], actor)


def compare(backend: Backend, run_id: str, spec: ComparisonSpec, actor: Actor) -> RunComparison:
    run, other = runs.usable(backend, run_id), runs.usable(backend, spec.other)
    if run.dataset != other.dataset:
        paired(backend, run.dataset, other.dataset)
    task = RunComparison(
        **tasks.header(RunComparison, actor),
        dataset=run.dataset,
        run=run.id,
        other=other.id,
        other_dataset=other.dataset,
        differences=differences(_choices(run), _choices(other)),
    )
    return tasks.submit(backend, task, [Work("comparison", "Comparing", run.recipe.rows <= _QUICK)], actor)


def _choices(run: Run) -> Values:
    chosen = run.model_dump(mode="json", include={"dataset", "method", "seed", "parameters"})
    return chosen | run.recipe.model_dump(mode="json", include={"preprocess", "metric"})


def _label_text(label: str | int | float | bool | None) -> str | None:
    if isinstance(label, float) and label.is_integer():
        label = int(label)  # JSON does not tell 1 from 1.0.
    return None if label is None else str(label)


def _refuse_declared(run: Run, verb: str) -> None:
    if run.origin == "declared":
        raise Invalid(
            f"{run.id} was made elsewhere, so it cannot be {verb}; make the map here", "declared_run"
        )


def _companion(backend: Backend, run: Run, dataset: Dataset, other_id: str, field: str) -> Dataset:
    """Another dataset whose rows can go through the run's preprocessing."""
    if run.recipe.metric == "precomputed":
        raise Invalid(
            f"{run.id} was made from distances, so it has no features to read new rows by", field=field
        )
    other = datasets.usable(backend, other_id)
    theirs = set(get_feature_names(backend.blobs, other))
    if absent := [name for name in get_feature_names(backend.blobs, dataset) if name not in theirs]:
        raise Invalid(
            f"{other.id} lacks {len(absent)} of the map's {dataset.features} features, such as {absent[0]!r};"
            " upload the new rows with the same columns, and name them in `features` if need be",
            "features_differ",
            field,
        )
    return other
