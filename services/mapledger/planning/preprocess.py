"""A job's preprocessing and metric, spelled out and checked before anything is queued."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mapledger.errors import Invalid
from mapledger.planning import data_faults as faults
from mapledger.planning import selection
from mapledger.schemas import preprocess as ops
from mapledger.schemas.base import Metric
from mapledger.schemas.datasets import Contents, Traits
from mapledger.schemas.preprocess import PresetName, Step

COMPONENTS = 50
_METRICS: dict[str | None, Metric] = {"embeddings": "cosine", "distances": "precomputed"}
_PRESETS: dict[str | None, PresetName] = {"counts": "single_cell", "embeddings": "text_embeddings"}


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    metric: Metric
    rows: int
    """An upper bound on the distinct rows that will be embedded."""
    dimensions: int


@dataclass(frozen=True)
class _Outlook:
    """What is known of the matrix after some steps. A trait that a step may have changed is forgotten."""

    rows: int
    distinct: int
    columns: int
    names: list[str] | None
    annotations: pa.Table | None
    traits: Traits
    selected: NDArray[np.bool_] | bool = True
    """The uploaded rows that every `select_rows` so far has kept."""
    logged_at: int | None = None
    """The place of a log1p step that made a value infinite."""

    def forget(self, *traits: str) -> _Outlook:
        return replace(self, traits=self.traits.model_copy(update=dict.fromkeys(traits)))

    def keep(self, rows: int) -> _Outlook:
        return replace(self, rows=min(rows, self.rows), distinct=min(rows, self.distinct))


def plan(
    dataset: Contents,
    steps: list[Step] | None,
    metric: Metric | None,
    names: list[str] | None,
    annotations: pa.Table | None,
) -> Plan:
    """The features' `names` and the `annotations` are needed only by steps that select."""
    if metric is None:
        asks_embeddings = ops.Preset(name="text_embeddings") in (steps or [])
        metric = "cosine" if asks_embeddings else _METRICS.get(dataset.options.representation, "euclidean")
    if metric == "precomputed" and dataset.traits.not_distances:
        raise faults.not_distances(dataset.traits.not_distances)
    asked = [ops.Preset(name="auto")] if steps is None else steps
    outlook = _Outlook(
        dataset.rows, dataset.distinct_rows, dataset.features, names, annotations, dataset.traits
    )
    spelled: list[Step] = []
    outlooks = []
    for entry in asked:
        for step in (
            _expand(entry.name, dataset, outlook, metric) if isinstance(entry, ops.Preset) else [entry]
        ):
            if metric == "precomputed" and not isinstance(step, ops.SelectRows | ops.Subsample):
                message = f"{step.op} would change precomputed distances; use only select_rows and subsample"
                raise Invalid(message, field="preprocess")
            faults.check_rows(outlook.rows, outlook.distinct)
            if isinstance(step, ops.Pca):
                step = _sized(step, outlook)
            outlooks.append(outlook)
            outlook = _after(step, len(spelled), outlook, dataset)
            spelled.append(step)
    faults.check_rows(outlook.rows, outlook.distinct)
    # Only now, so that the message can show the whole list of steps with the mend in it.
    for step, before in zip(spelled, outlooks, strict=True):
        if isinstance(step, ops.FiniteStep):
            _check_finite(before, spelled, dataset)
    _check_finite(outlook, spelled, dataset)
    faults.check_columns(metric, outlook.columns)
    faults.check_metric(metric, outlook.traits.constant_rows, outlook.traits.zero_rows)
    return Plan(
        spelled, metric, outlook.distinct, outlook.distinct if metric == "precomputed" else outlook.columns
    )


def estimate_bytes(dataset: Contents, plan: Plan) -> int:
    """The most memory that preprocessing takes: two copies at a time, in float64, beside the result."""
    copy = dataset.stored_values * (12 if dataset.sparse else 8)
    reduces = any(isinstance(step, ops.Pca) for step in plan.steps)
    copies = min(2, sum(not isinstance(step, ops.Pca) for step in plan.steps))
    result = dataset.rows * plan.dimensions * 16 if reduces else copy
    basis = 8 * dataset.features * min(dataset.features, 8 * (plan.dimensions + 10)) if reduces else 0
    return (copies + dataset.sparse) * copy + result + basis + 100 * dataset.rows


def _expand(name: PresetName, dataset: Contents, outlook: _Outlook, metric: Metric) -> list[Step]:
    traits, representation = dataset.traits, dataset.options.representation
    reduce: list[Step] = [ops.Pca()] if outlook.columns > COMPONENTS else []
    match name:
        case "single_cell":
            select: list[Step] = (
                [ops.HighlyVariable()] if outlook.columns > ops.HighlyVariable().n_features else []
            )
            return [ops.DropEmpty(), ops.NormalizeTotal(), ops.Log1p(), *select, *reduce]
        case "cytometry":
            return [ops.Arcsinh(cofactor=traits.cofactor)]
        case "text_embeddings":
            return [ops.NormalizeL2()]
    if metric in ("jaccard", "hamming", "precomputed"):
        return []
    preset = _PRESETS.get(representation, traits.preset)
    if preset and not (preset == "single_cell" and representation == "measurements"):
        return _expand(preset, dataset, outlook, metric)
    scale: list[Step] = [ops.Standardize()] if traits.mixed_units else []
    # PCA keeps Euclidean distances only.
    return scale + (reduce if metric == "euclidean" else [])


def _sized(step: ops.Pca, outlook: _Outlook) -> ops.Pca:
    most = min(outlook.rows, outlook.columns)
    if step.n_components is None:
        return ops.Pca(n_components=min(COMPONENTS, most))
    if step.n_components > most:
        raise Invalid(
            f"pca with n_components {step.n_components} needs as many rows and columns, and it gets "
            f"{outlook.rows:,} × {outlook.columns:,}; use 1 to {most}",
            field="preprocess",
        )
    return step


def _check_finite(outlook: _Outlook, steps: list[Step], dataset: Contents) -> None:
    if outlook.logged_at is not None and dataset.traits.without_log:
        raise faults.not_finite(dataset.traits.without_log, steps, outlook.logged_at + 1, made_by="log1p")
    if outlook.traits.missing:
        raise faults.not_finite(outlook.traits.missing, steps, 0)


def _after(step: Step, place: int, outlook: _Outlook, dataset: Contents) -> _Outlook:
    traits = outlook.traits
    unknown = outlook.forget("missing", "negative", "without_log", "zero_rows", "constant_rows")
    changed = replace(unknown, traits=Traits(missing=traits.missing))
    match step:
        case ops.SelectColumns():
            return _selected(step, replace(unknown, logged_at=None), traits)
        case ops.SelectRows():
            selected = selection.kept(step, outlook.annotations) & outlook.selected
            return replace(unknown, selected=selected, logged_at=None).keep(int(selected.sum()))
        case ops.Subsample():
            return outlook.keep(step.n)
        case ops.Impute():
            return replace(outlook.forget("missing"), logged_at=None)
        case ops.DropIncomplete():
            complete = dataset.rows - (traits.missing.rows if traits.missing else 0)
            known = outlook.forget("missing", "negative", "without_log")
            return replace(unknown if outlook.logged_at is not None else known, logged_at=None).keep(complete)
        case ops.DropEmpty():
            filled = dataset.rows - (traits.zero_rows.count if traits.zero_rows else 0)
            return (outlook.forget("zero_rows", "constant_rows") if step.min_features == 1 else unknown).keep(
                filled
            )
        case ops.Log1p() if traits.without_log:
            return replace(outlook.forget("without_log"), logged_at=place)
        case ops.Log1p() | ops.Arcsinh():
            return outlook.forget("without_log")
        case ops.NormalizeTotal() if traits.negative:
            raise faults.negative(traits.negative)
        case ops.NormalizeTotal() | ops.NormalizeL2():
            if traits.zero_rows:
                raise faults.zero_rows(traits.zero_rows, step.op)
            return outlook.forget("without_log")
        case ops.HighlyVariable():
            return replace(changed, columns=min(step.n_features, outlook.columns), names=None)
        case ops.Pca(n_components=int(components)):
            return replace(changed, columns=components, names=None)
    return changed


def _selected(step: ops.SelectColumns, outlook: _Outlook, before: Traits) -> _Outlook:
    named = set(step.columns)
    if outlook.names is not None:
        faults.check_names(step.columns, outlook.names, step.op, "feature")
        outlook = replace(outlook, names=[name for name in outlook.names if (name in named) != step.exclude])
    columns = outlook.columns - len(named) if step.exclude else min(len(named), outlook.columns)
    if columns < 1:
        raise faults.no_columns()
    return replace(
        outlook,
        columns=columns,
        traits=Traits(zero_rows=before.zero_rows, constant_rows=before.constant_rows),
    )
