"""Fidelity measures, and the neighbour search that they rest on."""

from typing import Literal

from pydantic import Field

from mapledger.schemas.base import Model, Request, Values

MeasureName = Literal[
    "trustworthiness",
    "continuity",
    "knn",
    "misplaced",
    "rnx",
    "jaccard",
    "mrre_false",
    "mrre_missing",
    "cpd",
    "shepard",
    "triplets",
    "stress",
    "distance_ratio",
    "jl_dimension",
    "density",
    "knc",
    "label_agreement",
    "label_conflicts",
    "class_ranking",
    "class_sizes",
]


class NeighborSearch(Model):
    method: str
    k: int
    exact: bool
    recall: float
    """Share of the true neighbours found, measured on sampled rows; 1 when the search is exact."""
    settings: Values = Field(default_factory=dict)


class MeasureSpec(Request):
    """A measure beyond the defaults, or a default one at another k or on more rows."""

    name: MeasureName
    k: int | None = Field(None, ge=1, le=10_000)
    """How many neighbours count, for the measures that look at neighbours."""
    rows: int | None = Field(None, ge=100, le=1_000_000_000)
    """How many rows to sample; the dataset's size or more means all. Left out, all while that is cheap."""


class Measure(Model):
    value: float | None
    k: int | None = None
    exact: bool = True
    """False where the value was estimated from a sample or from an approximate search."""
    stderr: float | None = None
    reason: str | None = None
    """Why the value is undefined."""
    pca: float | None = None
    """The same measure for the PCA map of the same data."""
    chance: float | None = None
    """What a map of shuffled rows would score."""
    meaning: str = ""
    """What the number does and does not license."""
    data: Values | None = None
    """The curve, table or diagram behind the number."""


class Comparison(Model):
    """How two maps of the same rows differ."""

    rows: int
    """Rows that both maps hold."""
    k: int
    neighbor_overlap: float
    """Mean share of a row's k nearest neighbours that the maps have in common."""
    neighbor_overlap_stderr: float | None = None
    """Set where the overlap was estimated from sampled rows."""
    neighbor_overlap_chance: float
    """The overlap of two unrelated maps."""
    procrustes_disparity: float
    """What is left after the best shift, rotation, reflection and scaling: 0 is the same shape, 1 unrelated."""
    moved_most: list[int]
    """Row numbers, from 0, furthest first."""
    moved_by: list[float]
    """How far each of those rows moved after that fit, in root-mean-square radii of the first map."""
