"""The reporting template of a published figure. It is filled from the record, and never typed in."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from mapledger.schemas.base import Digest, Metric, Model, Values
from mapledger.schemas.embeddings import Engine
from mapledger.schemas.evidence import Audit, Stability, Sweep, Verdict
from mapledger.schemas.figures import Attempt
from mapledger.schemas.measures import Measure, NeighborSearch
from mapledger.schemas.preprocess import AppliedStep
from mapledger.schemas.runs import Environment
from mapledger.schemas.tasks import State


class Representation(Model):
    """What the numbers were, as uploaded."""

    summary: str
    dataset: str
    rows: int
    features: int
    kind: str | None
    description: str | None
    """In the uploader's words."""
    trained_on: list[str]
    matrix_hash: Digest


class Algorithm(Engine):
    method: str
    name: str
    """As the literature writes it."""
    origin: Literal["observed", "declared"]
    neighbors: NeighborSearch | None
    environment: Environment
    """Versions and machine. For a declared map, those that measured it."""


class Question(Model):
    """What the job's author wanted to learn, sealed before the job made any map."""

    text: str
    author: str | None
    declared_at: datetime
    earlier_maps: int
    """Maps of the same data from jobs that were submitted before it."""


class Rank(Model):
    measure: str
    rank: int
    """1 is the best; equal scores share a rank."""
    of: int


class Search(Model):
    """What `settings_examined` adds up to."""

    summary: str
    attempts: int
    maps: int
    jobs: int
    uploads: int
    ranks: list[Rank]
    """Where the published map stands. Each map is scored against the space that it was made from."""


class StabilityReport(Model):
    verdict: Stability
    summary: str
    sweep: Sweep | None = None


class ClaimReport(Model):
    """A partition that someone put to the test, whatever came of it."""

    id: str
    run: str
    """It may be any map of the same data."""
    author: str | None
    column: str | None
    statement: str | None
    stage: Literal["exploration", "confirmation"]
    state: State
    verdict: Verdict | None
    groups_supported: int | None
    explained_by: list[str]


class Validation(Audit):
    """What was tested outside the map: the job's evidence, and any claims."""

    consistent: bool = False
    """Whether the groups are separated, stable and not explained by anything else."""
    statement: str
    claims: list[ClaimReport] = Field(default_factory=list)


class Reference(Model):
    authors: str
    year: int
    title: str
    venue: str
    url: str


class Report(Model):
    figure: str
    title: str
    run: str
    job: str
    author: str | None
    """The key that published it. Null in a public copy, as every other key's name is."""
    published_at: datetime
    caption: str
    """Ready to paste."""
    question: Question | None

    representation: Representation
    preprocessing: list[AppliedStep]
    metric: Metric
    algorithm: Algorithm
    parameters: Values
    """The values really used."""
    initialization: str | None
    """The start really used. Null for PCA, and for a declared map whose author gave none."""
    seed: int | None
    settings_examined: list[Attempt]
    """Everything that was tried on this matrix before publication, by anyone, whatever came of it."""
    search: Search
    stability: StabilityReport
    validation: Validation
    fidelity: dict[str, Measure]
    caveats: list[str]

    methods: str
    """A paragraph for a paper's methods section."""
    references: list[Reference]
