"""One map, and everything that it takes to make it again."""

from typing import Literal

from pydantic import Field

from mapledger.schemas.base import Digest, Finding, Metric, Model, Record, Values
from mapledger.schemas.embeddings import Diagnostics, Engine
from mapledger.schemas.measures import Measure, NeighborSearch
from mapledger.schemas.preprocess import AppliedStep, Step


class Environment(Model):
    mapledger: str
    source: Digest
    """Of mapledger's numeric code, which tells apart two builds that carry one version."""
    python: str
    platform: str
    cpu: str
    cpu_features: list[str]
    blas: list[str]
    libraries: dict[str, str]
    threads: int
    """The most threads that the run could use. Its bytes do not depend on this."""


class Recipe(Model):
    """From the upload to the space that was embedded."""

    matrix_hash: Digest
    preprocess: list[Step]
    """The steps as a job would ask for them, with defaults and presets spelled out."""
    preprocessing: list[AppliedStep]
    """What each step did."""
    metric: Metric
    rows: int
    """Distinct rows embedded. Equal rows are embedded once and share a position."""
    dimensions: int
    neighbors: NeighborSearch | None = None


class Run(Record):
    """Its blobs are `coordinates`, `points` (fidelity row by row), `preprocessing` (the fitted state) and,
    if it began from an earlier run, `start`.
    """

    job: str
    dataset: str
    position: int
    """Its place in the job's sweep, from 0."""
    origin: Literal["observed", "declared"] = "observed"
    """`declared` marks a map made elsewhere: mapledger measured it, but did not see it being made."""
    method: str
    seed: int | None
    requested: Values
    parameters: Values
    """The values really used."""
    recipe: Recipe
    engine: Engine
    environment: Environment
    label: str | None = None
    saw_labels: list[str] = Field(default_factory=list)
    """Annotations that shaped the map or its features. The map is no evidence that they separate."""
    metrics: dict[str, Measure]
    diagnostics: Diagnostics = Field(default_factory=Diagnostics)
    findings: list[Finding]
    tags: list[str] = Field(default_factory=list)
    seconds: float
