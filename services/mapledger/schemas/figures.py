"""A published run, and what may be said of it afterwards."""

from datetime import datetime
from typing import ClassVar, Literal

from pydantic import ConfigDict, Field

from mapledger.schemas.base import Model, Name, Prose, Record, Request, Values
from mapledger.schemas.tasks import State, Task

FigureLayout = Literal["map", "beside_pca", "sweep", "diagnostics", "boundaries"]
ImageFormat = Literal["png", "svg", "pdf"]

GROUP_COLUMNS = ("group", "confidence")
SUPPORTED = "supported "
"""Before one of those, it means the evidence's column even where an annotation has that name."""


def evidence_column(name: str, annotations: list[str]) -> str:
    """The `color_by` that means one of GROUP_COLUMNS."""
    return SUPPORTED + name if name in annotations else name


class FigureSpec(Request):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"run": "run_8c1f0a7e9b3d42c6", "title": "Blood cells", "color_by": "cell_type"}]
        }
    )

    run: Name
    title: Name | None = None
    """Printed above the map and at the start of the caption. Left out, the uploaded file's name."""
    color_by: Name | None = None
    """An annotation, a feature, `group`, or a row-by-row score such as `trustworthiness`."""
    layout: FigureLayout = "map"
    """The map alone, beside PCA, the job's sweep as a grid, a diagnostics sheet, or each boundary's density."""
    tags: list[Name] = Field(default_factory=list, max_length=20)
    """Words to find the figure by."""


class RetractionSpec(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"reason": "Two samples were swapped."}]})

    reason: Prose = Field(min_length=1)
    superseded_by: Name | None = None
    """The figure that takes its place."""


class Retraction(Record):
    figure: str
    reason: str
    superseded_by: str | None = None


class VisibilitySpec(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"public": True}]})

    public: bool
    """Whether anyone with the link may see the figure and its report."""


class Visibility(Record):
    figure: str
    public: bool


class Figure(Task):
    """Its blobs are `image.{png,svg,pdf}` and `report.{json,md,html}`."""

    kind: ClassVar[str] = "figure"

    run: str
    method: str
    title: str
    color_by: str | None = None
    layout: FigureLayout = "map"
    caption: str | None = None
    signature: str | None = None
    """A perceptual key of the image, by which copies are found."""
    examined_through: int | None = None
    """The report lists all that was tried up to this position in the ledger."""
    retraction: Retraction | None = None
    public: bool = False


class Match(Model):
    kind: Literal["exact", "metadata", "visual"]
    """The very file; a copy whose embedded id and picture both agree; or a copy known by its picture alone."""
    similarity: float
    also: list[str] = Field(default_factory=list)
    """Other figures that show the same picture, and that this copy cannot be told from."""


class FoundFigure(Figure):
    match: Match


class Attempt(Model):
    """One setting that someone tried on a matrix, whatever came of it."""

    job: str
    run: str | None
    dataset: str
    author: str | None
    submitted_at: datetime
    question: str | None
    state: State
    origin: Literal["observed", "declared"]
    """`declared` marks a map that was made elsewhere and imported."""
    method: str
    seed: int | None
    requested: Values
    parameters: Values
    """As used or, where no run came of it, as asked for."""
    preprocess: list[str]
    """Each step with its settings, such as `pca (n_components 50)`."""
    metric: str
    metrics: dict[str, float | None]
