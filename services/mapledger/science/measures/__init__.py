"""How faithful a map is to its space. Each measure stands beside the PCA map's and its chance level."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from mapledger.errors import Invalid
from mapledger.planning.measures import MEASURES
from mapledger.schemas.base import Finding, Values, digest
from mapledger.schemas.measures import Measure, MeasureName, MeasureSpec
from mapledger.science.distances import map_space
from mapledger.science.measures import classes, curves, local, overall
from mapledger.science.measures.findings import findings
from mapledger.science.measures.scores import Score, Undefined
from mapledger.science.measures.subject import Classes, Side, Subject
from mapledger.science.reference import pca_map
from mapledger.science.space import Arrays, Floats, Labels, Space

AT_K: dict[MeasureName, Callable[[Subject, int, int | None], Score]] = {
    "trustworthiness": local.trustworthiness,
    "continuity": local.continuity,
    "knn": local.knn,
    "misplaced": local.misplaced,
    "jaccard": local.jaccard,
    "mrre_false": local.mrre_false,
    "mrre_missing": local.mrre_missing,
    "density": local.density,
    "label_agreement": local.label_agreement,
    "label_conflicts": classes.label_conflicts,
    "knc": classes.knc,
}
WITHOUT_K: dict[MeasureName, Callable[[Subject, int | None], Score]] = {
    "rnx": curves.rnx,
    "triplets": curves.triplets,
    "cpd": overall.cpd,
    "shepard": overall.shepard,
    "stress": overall.stress,
    "distance_ratio": overall.distance_ratio,
    "jl_dimension": overall.jl_dimension,
    "class_ranking": classes.class_ranking,
    "class_sizes": classes.class_sizes,
}


@dataclass(frozen=True)
class Measured:
    metrics: dict[str, Measure]
    """By name, with `@k` added where k is not the default."""
    points: Arrays
    """Under the same keys, one float32 a row; NaN where the row was not measured."""
    findings: list[Finding]


def measure(
    space: Space,
    coordinates: Floats,
    specs: list[MeasureSpec],
    labels: Labels | None,
    *,
    defaults: bool = True,
) -> Measured:
    """`coordinates` has a row for each row of the space. A spec takes the place of the default with its key."""
    if not np.isfinite(coordinates).all():
        raise Invalid("the map has coordinates that are NaN or infinite; give every embedded row a position")
    original, known = Side(space, "in the data"), Classes.of(labels) if labels else None
    if defaults:
        usual = [
            name for name, about in MEASURES.items() if about.default and (labels or not about.needs_label)
        ]
        rows = {"rnx": curves.glance(space.n)}
        specs = [*(MeasureSpec(name=name, rows=rows.get(name)) for name in usual), *specs]
    wanted = dict(_resolved(spec, space.n, known) for spec in specs)

    recipe = [
        coordinates.shape[1],
        {key: spec.model_dump() for key, spec in wanted.items()},
        known and hashlib.sha256(known.codes.tobytes()).hexdigest(),
    ]
    name = f"pca-measures-{digest(recipe)}"
    baseline, layouts = space.memo.get(name), [coordinates]
    if baseline is None:
        principal = pca_map(space, coordinates.shape[1]).coordinates
        if not np.array_equal(principal, coordinates):
            layouts.append(principal)
    maps = tuple(Side(map_space(layout)) for layout in layouts)
    subjects = [Subject(original, side, maps, known) for side in maps]
    by_map = [{key: _score(subject, spec) for key, spec in wanted.items()} for subject in subjects]
    if baseline is None:
        space.memo[name] = baseline = _flat(by_map[-1])
    scores = by_map[0]
    metrics = {key: _record(key, wanted[key], score, baseline) for key, score in scores.items()}
    points = {key: s.points for key, s in scores.items() if isinstance(s, Score) and s.points is not None}
    return Measured(metrics, points, list(findings(metrics, labels)))


def _resolved(spec: MeasureSpec, n: int, known: Classes | None) -> tuple[str, MeasureSpec]:
    """Its key, and the spec with k filled in."""
    about = MEASURES[spec.name]
    if about.k is None:
        return spec.name, spec
    usual = about.default_k(len(known.sizes) if spec.name == "knc" and known else n)
    k = spec.k or usual
    return spec.name if k == usual else f"{spec.name}@{k}", spec.model_copy(update={"k": k})


def _score(subject: Subject, spec: MeasureSpec) -> Score | Undefined:
    if spec.k is not None and spec.k > MEASURES[spec.name].largest_k(subject.n):
        return Undefined(f"{subject.n} distinct rows are too few for k = {spec.k}")
    try:
        if spec.k is None:
            return WITHOUT_K[spec.name](subject, spec.rows)
        return AT_K[spec.name](subject, spec.k, spec.rows)
    except Undefined as undefined:
        return Undefined(str(undefined))  # Without the traceback, which would keep the arrays alive.


def _flat(scores: dict[str, Score | Undefined]) -> Arrays:
    arrays: Arrays = {}
    for key, score in scores.items():
        if isinstance(score, Score):
            arrays[key] = np.array([score.value], np.float64)
            arrays |= {f"{key}.{name}": curve for name, curve in score.curves.items()}
    return arrays


def _record(key: str, spec: MeasureSpec, score: Score | Undefined, baseline: Arrays) -> Measure:
    meaning = MEASURES[spec.name].meaning
    pca = float(baseline[key][0]) if key in baseline else None
    if isinstance(score, Undefined):
        return Measure(value=None, k=spec.k, reason=str(score), pca=pca, meaning=meaning)
    data: Values = {**(score.data or {}), **{name: _listed(curve) for name, curve in score.curves.items()}}
    if score.curves:
        data["pca"] = {name: _listed(baseline[f"{key}.{name}"]) for name in score.curves}
    return Measure(
        value=score.value,
        k=spec.k,
        exact=score.exact,
        stderr=score.stderr,
        pca=pca,
        chance=score.chance,
        meaning=meaning,
        data=data or None,
    )


def _listed(curve: Floats) -> list[JsonValue]:
    return [None if np.isnan(value) else round(value, 5) for value in curve.tolist()]
