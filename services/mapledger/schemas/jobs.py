"""A request for maps."""

from typing import ClassVar

from pydantic import ConfigDict, Field, field_validator

from mapledger.schemas.base import Digest, Finding, Metric, Name, Prose, Request, Seed, Values, canonical
from mapledger.schemas.embeddings import EmbeddingSpec, Setting
from mapledger.schemas.evidence import Evidence
from mapledger.schemas.measures import MeasureSpec
from mapledger.schemas.preprocess import Step
from mapledger.schemas.tasks import Task


class Study(Request):
    """What to ask of a dataset, whoever makes the maps."""

    dataset: Name
    question: Prose | None = None
    """What you want to learn. It is sealed before any map is made, and figures repeat it."""
    preprocess: list[Step] | None = Field(None, max_length=50)
    """`[]` means none. Left out, it follows from the data, and the steps taken are recorded."""
    metric: Metric | None = None
    """The distance between rows. Left out: Euclidean, unless the dataset's representation calls for another."""
    label: Name | None = None
    """The annotation for class-based metrics."""
    outcomes: list[Name] = Field(default_factory=list, max_length=100)
    """Annotations that groups are expected to follow: reported as agreement, not as confounders."""
    measures: list[MeasureSpec] = Field(default_factory=list, max_length=50)
    """Measures beyond the defaults."""
    evidence: bool = True
    """Whether to audit the islands."""
    tags: list[Name] = Field(default_factory=list, max_length=20)
    """Words to find the job and its runs by."""


class JobSpec(Study):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "dataset": "ds_5f1c0a7e9b3d42c68e0f1a2b3c4d5e6f",
                    "question": "Do the treated cells form their own population?",
                    "preprocess": [{"op": "standardize"}, {"op": "pca", "n_components": 50}],
                    "embeddings": [
                        {"method": "tsne", "perplexity": [5, 30, 100], "init": "pca"},
                        {"method": "umap", "n_neighbors": [5, 15, 50], "min_dist": 0.1},
                        {"method": "pca"},
                    ],
                    "seeds": [0, 1],
                    "label": "cell_type",
                }
            ]
        }
    )

    embeddings: list[EmbeddingSpec] | None = Field(None, min_length=1, max_length=1000)
    """Left out, the standard study: t-SNE and UMAP at three scales each, twice over, and PCA."""
    seeds: list[Seed] | None = Field(None, min_length=1, max_length=1000)
    """Each setting is run with each seed. Left out beside `embeddings`, it is `[0]`."""


class Declared(Request):
    """How a map was made elsewhere, on its author's word."""

    method: Name = "unknown"
    """Such as `tsne`, `umap` or `phate`."""
    seed: Seed | None = None
    """The seed that it was made with."""
    parameters: Values = Field(default_factory=dict)
    library: Name = "unknown"
    """The program that made it."""
    version: Name = "unknown"
    """That program's version."""

    @field_validator("parameters")
    @classmethod
    def _sealable(cls, parameters: Values) -> Values:
        canonical(parameters)  # Its ValueError names a number that JSON cannot hold.
        return parameters


class ImportSpec(Study):
    """A map made elsewhere, to be measured against the dataset that it shows."""

    declared: Declared = Field(default_factory=Declared)
    obsm: Name | None = None
    """The entry of an `.h5ad` that holds the map: of the file sent or, without one, of the dataset's own."""


class Job(Task):
    """Its blob `groups` holds each row's supported group; `imported` holds a map made elsewhere."""

    kind: ClassVar[str] = "job"

    lineage: Digest
    """The dataset's, which links this job to all others on the same matrix."""
    spec: JobSpec
    """The request as it came."""
    preprocess: list[Step]
    """The steps to take, with defaults and presets spelled out."""
    metric: Metric
    settings: list[Setting]
    """The sweep, one entry a run."""
    declared: Declared | None = None
    """Set when the job measures a map that was made elsewhere."""
    runs: list[str] = Field(default_factory=list)
    """The finished runs, in the order of `settings`."""
    recommended: str | None = None
    """The run to show first: the most conventional setting, chosen without looking at the pictures."""
    findings: list[Finding] = Field(default_factory=list)
    evidence: Evidence | None = None
