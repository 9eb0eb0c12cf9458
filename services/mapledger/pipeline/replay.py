"""Making a map again from the uploaded file alone, and judging how near it comes."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mapledger import formats
from mapledger.errors import Invalid
from mapledger.pipeline.context import Context
from mapledger.pipeline.environment import environment
from mapledger.pipeline.maps import lay_out, on_space
from mapledger.pipeline.spaces import Subject
from mapledger.planning.embeddings import pinned, supervised_by
from mapledger.records import datasets, runs
from mapledger.schemas.base import Values
from mapledger.schemas.datasets import Contents
from mapledger.schemas.embeddings import Setting
from mapledger.schemas.inquiries import Check, Replay, Reproduction, differences
from mapledger.schemas.limits import Limits
from mapledger.schemas.measures import Measure
from mapledger.schemas.runs import Environment, Run
from mapledger.science.compare import compare
from mapledger.science.measures import measure
from mapledger.science.space import Floats, Prepared, Progress, no_progress
from mapledger.storage.arrays import get_array
from mapledger.storage.blobs import Blobs

BOUNDS = {"trustworthiness": 0.01, "continuity": 0.01, "knn": 0.03, "cpd": 0.1}
"""How far each metric may move in an equivalent map."""

OVERLAP = 0.75
"""Equivalent maps share at least this fraction of as many neighbours as the new one shares with its data."""


def replay(context: Context, task: Replay) -> Replay:
    backend, blobs = context.backend, context.backend.blobs
    run, dataset = runs.get(backend, task.run), datasets.usable(backend, task.dataset)
    second = dataset.blobs.get("annotations_upload")
    # A replay that is killed leaves copies of the data, which are cleaned away only among the store's drafts.
    with blobs.draft() as draft:
        result = reproduce(
            run,
            dataset,
            get_array(blobs, run.blobs["coordinates"]),
            upload=blobs.path(dataset.blobs["upload"]),
            second=blobs.path(second) if second else None,
            start=get_array(blobs, run.blobs["start"]) if "start" in run.blobs else None,
            limits=backend.settings,
            progress=context.progress,
            scratch=draft.parent,
        )
    return task.model_copy(update=dict(result))


def reproduce(
    run: Run,
    dataset: Contents,
    published: Floats,
    *,
    upload: Path,
    second: Path | None,
    start: Floats | None,
    limits: Limits,
    progress: Progress = no_progress,
    scratch: Path | None = None,
) -> Reproduction:
    """It works in an empty store of its own, so no cached step can take part."""
    with TemporaryDirectory(dir=scratch) as folder:
        blobs, options = Blobs(Path(folder).as_uri(), Path(folder)), dataset.options
        labels = (second, options.annotations_filename) if second and options.annotations_filename else None
        contents = formats.ingest(upload, options, limits, blobs, second=labels)
        if contents.matrix_hash != run.recipe.matrix_hash:
            summary = (
                f"The file holds other data than the run's: its matrix hashes to {contents.matrix_hash}."
            )
            return Reproduction(verdict="different", summary=summary, environment=environment())
        subject = Subject(blobs, contents, run.recipe.preprocess, run.recipe.metric)
        setting = Setting.model_validate(run, from_attributes=True)
        setting = setting.model_copy(update={"requested": pinned(setting.method, run.parameters)})
        if (label := supervised_by(setting)) and label not in contents.annotations:
            source = options.annotations_filename or "the file that was uploaded"
            raise Invalid(f"the map was made with the labels {label!r}, and they are not here; give {source}")
        layout, prepared = lay_out(subject, setting, start, progress), subject.prepared
        again = prepared.expand(layout.coordinates)
        outputs = [step.output_hash for step in prepared.applied]
        changed = differences(
            _circumstances(
                run.environment, run.parameters, [step.output_hash for step in run.recipe.preprocessing]
            ),
            _circumstances(environment(), layout.parameters, outputs),
        )
        if again.shape == published.shape and again.tobytes() == published.tobytes():
            summary = "The map was made again from the uploaded file, and every byte is the same."
            return Reproduction(
                verdict="identical", summary=summary, differences=changed, environment=environment()
            )
        checks = _checks(run.metrics, prepared, published, again)
    failed = [check.name for check in checks if not check.passed]
    return Reproduction(
        verdict="different" if failed else "equivalent",
        summary=f"The map differs in {', '.join(failed)}."
        if failed
        else "The bytes differ, but the neighbourhoods and metrics agree within their bounds.",
        checks=checks,
        differences=changed,
        environment=environment(),
    )


def _circumstances(where: Environment, parameters: Values, outputs: list[str]) -> Values:
    return {
        "environment": where.model_dump(mode="json", exclude={"threads"}),
        "parameters": parameters,
        "preprocessing": {str(number): output for number, output in enumerate(outputs, 1)},
    }


def _checks(
    recorded: dict[str, Measure], prepared: Prepared, published: Floats, again: Floats
) -> list[Check]:
    if not np.array_equal(np.isnan(published), np.isnan(again)):
        placed = [float(np.isfinite(positions).sum()) for positions in (again, published)]
        return [Check(name="coordinates", value=placed[0], bound=placed[1], passed=False)]
    # The published map is measured anew, or islands that were moved by hand would pass on its old scores.
    shown, remade = (
        measure(prepared.space, on_space(prepared, positions), [], None).metrics
        for positions in (published, again)
    )
    overlap, floor = compare(published, again).neighbor_overlap, OVERLAP * (remade["knn"].value or 1)
    checks = [Check(name="neighbour overlap", value=overlap, bound=floor, passed=overlap >= floor)]
    for name, bound in BOUNDS.items():
        scores = [value for side in (recorded, shown, remade) if (value := side[name].value) is not None]
        if scores:
            moved = max(scores) - min(scores)
            checks.append(Check(name=name, value=moved, bound=bound, passed=moved <= bound))
    return checks
