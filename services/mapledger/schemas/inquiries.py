"""What can be asked of a finished run. Each answer is a record of its own, and the run stays as it was."""

from typing import ClassVar, Literal

from pydantic import ConfigDict, Field, JsonValue

from mapledger.schemas.base import Finding, Model, Name, Request, Values
from mapledger.schemas.measures import Comparison, Measure, MeasureSpec
from mapledger.schemas.runs import Environment
from mapledger.schemas.tasks import Task


class Difference(Model):
    name: str
    first: JsonValue
    second: JsonValue


class Check(Model):
    """One condition for `equivalent`."""

    name: str
    value: float
    bound: float
    passed: bool


class Reproduction(Model):
    """What came of making a run's map again."""

    verdict: Literal["identical", "equivalent", "different"] | None = None
    """The same bytes; the same neighbourhoods and metrics, within the bounds of `checks`; or neither."""
    summary: str | None = None
    checks: list[Check] = Field(default_factory=list)
    differences: list[Difference] = Field(default_factory=list)
    """In the environment, the preprocessing and the parameters: first the run's, second the replay's."""
    environment: Environment | None = None


class Replay(Task, Reproduction):
    kind: ClassVar[str] = "replay"

    run: str


class MeasurementSpec(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"measures": [{"name": "knn", "k": 30}]}]})

    measures: list[MeasureSpec] = Field(min_length=1, max_length=50)
    label: Name | None = None
    """The annotation for class-based measures. Left out, the run's own."""


class Measurement(Task):
    """More measures of a run. Its blob `points` holds those that have a value for each row."""

    kind: ClassVar[str] = "measurement"

    run: str
    measures: list[MeasureSpec]
    label: str | None = None
    metrics: dict[str, Measure] = Field(default_factory=dict)
    findings: list[Finding] = Field(default_factory=list)


class PlacementSpec(Request):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": "ds_0b7d2c9e41f35a68c1d2e3f4a5b6c7d8"}]}
    )

    dataset: Name
    """The new rows, uploaded like any others. They must have the features that the map was made from."""


class Placement(Task):
    """New rows in a stored map. Its blobs are `coordinates` and `points` (`distance` and `novelty`)."""

    kind: ClassVar[str] = "placement"

    run: str
    other_dataset: str
    """The new rows; `dataset` is the map's."""
    findings: list[Finding] = Field(default_factory=list)


class ComparisonSpec(Request):
    model_config = ConfigDict(json_schema_extra={"examples": [{"other": "run_2d9e8f7a6b5c4d3e"}]})

    other: Name
    """A run of the same rows. It may be of another dataset, whose rows are then matched by id."""


class RunComparison(Task):
    kind: ClassVar[str] = "comparison"

    run: str
    other: str
    other_dataset: str
    differences: list[Difference]
    """In method, seed, parameters, preprocessing and distance: first of `run`, second of `other`."""
    result: Comparison | None = None
    """Row numbers are those of `run`."""


class Row(Model):
    row: int
    """Its number in the upload, from 0."""
    id: str
    annotations: Values


class Neighbor(Row):
    distance: float
    shared: bool
    """Whether it is a neighbour in both spaces."""


class Neighborhood(Row):
    """One row of a run. Equal rows count as one neighbour, shown by the first of them."""

    coordinates: list[float] | None
    """Null if preprocessing dropped the row."""
    fidelity: Values
    features: dict[str, float | None]
    """Its uploaded values: of a wide matrix, the 100 largest in size."""
    original: list[Neighbor]
    on_map: list[Neighbor]


def differences(first: Values, second: Values, prefix: str = "") -> list[Difference]:
    """The entries that differ, with nested names joined by dots."""
    found = []
    for name in first | second:
        a, b = first.get(name), second.get(name)
        if isinstance(a, dict) and isinstance(b, dict):
            found += differences(a, b, f"{prefix}{name}.")
        elif a != b:
            found.append(Difference(name=prefix + name, first=a, second=b))
    return found
