"""The short path: data in, a published figure out."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from mapledger.client import notebook, shorthand, summaries, uploading, wire
from mapledger.client.connection import Connection
from mapledger.client.records import Dataset, Figure, Job, Location, Run
from mapledger.errors import Invalid
from mapledger.schemas.figures import FigureSpec, evidence_column

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FIGURE_NAMES = set(FigureSpec.model_fields) - {"run"}

_MOST_COLORS = 40
_LABEL_NAMES = (
    re.compile(r"(?i)cell.?type|label|class|species|digit|target|population|category|diagnosis|topic|kind"),
    re.compile(r"(?i)cluster|leiden|louvain|group|type|condition|treatment|segment"),
)


@dataclass(frozen=True, repr=False)
class Embedding:
    """All that `Client.embed` recorded."""

    dataset: Dataset
    job: Job
    run: Run
    """The job's recommended run, which the figure shows."""
    figure: Figure

    def coordinates(self) -> NDArray[np.floating[Any]]:
        """In the data's row order. A row that preprocessing dropped is NaN."""
        return self.run.coordinates()

    def save(self, folder: Location) -> Path:
        """The figure's images and reports, and coordinates.csv."""
        self.run.save(Path(folder) / "coordinates.csv")
        return self.figure.save(folder)

    def overview(self) -> summaries.Summary:
        return summaries.of_result(self.dataset, self.job, self.run, self.figure)

    def _repr_html_(self) -> str:
        return notebook.html(self.overview(), self.figure._pictures())

    def __repr__(self) -> str:
        return f"<Embedding: {summaries.headline(self.run)}; {summaries.headline(self.figure)}>"


def prepare(connection: Connection, data: Any, labels: Any, options: dict[str, Any]) -> Dataset:
    """Upload, and see to it that a column which serves as a label is not also embedded."""
    shorthand.refuse_unknown(options, uploading.UPLOAD_NAMES | shorthand.JOB_NAMES | FIGURE_NAMES | {"study"})
    spec = _job_spec(options)
    _drawing(options)
    reading = {name: options[name] for name in uploading.UPLOAD_NAMES & options.keys()}
    if isinstance(data, Dataset):
        if reading.keys() - {"tags"} or not isinstance(labels, str | None):
            raise Invalid("a dataset has been read already; upload the data again to read it otherwise")
        return data
    named = labels if isinstance(labels, str) else None
    values = None if named else labels
    dataset = Dataset._of(connection, uploading.upload(connection, data, values, reading))
    supervised = [
        setting.get("supervised") for setting in spec.get("embeddings", []) if isinstance(setting, dict)
    ]
    wanted = [named, spec.get("label"), *spec.get("outcomes", []), *supervised]
    if lacking := [name for name in wanted if name and name not in dataset.annotations]:
        return Dataset._of(connection, uploading.upload(connection, data, values, reading, lacking))
    return dataset


def embed(dataset: Dataset, labels: Any, options: dict[str, Any]) -> Embedding:
    spec = _job_spec(options)
    if labels is not None:
        spec.setdefault("label", uploading.label_name(labels))
    job = dataset.submit(**spec)
    run = job.run()
    drawing = _drawing(options)
    color_by = drawing.pop("color_by") if "color_by" in drawing else run.label or _obvious(dataset, job, run)
    try:
        return Embedding(dataset, job, run, run.publish(color_by=color_by or None, **drawing))
    except Invalid as error:
        kept = f"{error.message}. The map is kept, and can be published as {run.id}"
        raise Invalid(kept, error.code, error.field, error.details | {"run": run.id}) from error


def _job_spec(options: dict[str, Any]) -> dict[str, Any]:
    """One t-SNE map unless more is asked for: it is ready in seconds, where UMAP must first compile."""
    spec = shorthand.job_spec({name: options[name] for name in shorthand.JOB_NAMES & options.keys()})
    if not options.get("study"):
        return {"embeddings": [{"method": "tsne"}]} | spec
    if "embeddings" in spec:
        raise Invalid(
            "the standard study chooses its own methods and parameters; leave them out", field="study"
        )
    return spec


def _drawing(options: dict[str, Any]) -> dict[str, Any]:
    """The figure's options. They are checked here too, as the server sees them only after the job."""
    drawing = wire.given({name: options[name] for name in FIGURE_NAMES & options.keys()})
    try:
        FigureSpec.model_validate(drawing | {"run": "run", "color_by": None, "tags": []})
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid(f"{first['loc'][0]}: {first['msg']}", field=str(first["loc"][0])) from error
    return drawing


def _obvious(dataset: Dataset, job: Job, run: Run) -> str | None:
    """The annotation that looks most like a set of classes, or else the groups that were found.

    It only colours the figure. As the job's `label` it would be excused from the search for confounders.
    """
    if dataset.annotations:
        import pyarrow as pa
        from pyarrow import parquet

        points = parquet.ParquetFile(io.BytesIO(run._connection.get(f"{run._path}/points.parquet"))).read()
        columns = dict(zip(dataset.annotations, points.columns[-len(dataset.annotations) :], strict=True))
        for name in sorted(columns, key=lambda name: [not pattern.search(name) for pattern in _LABEL_NAMES]):
            if not pa.types.is_temporal(columns[name].type):
                classes = len(columns[name].drop_null().unique())
                if 2 <= classes <= min(_MOST_COLORS, dataset.rows // 2):
                    return name
    grouped = job.evidence and (job.evidence.groups_supported or 0) > 1
    return evidence_column("group", dataset.annotations) if grouped else None
