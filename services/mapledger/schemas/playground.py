"""One try in the playground, and the film of it. The ranges keep every try to a fraction of a second."""

from typing import Literal

from pydantic import Field

from mapledger.schemas.base import Model, Request

ExampleName = Literal[
    "clusters",
    "chain",
    "mixed",
    "two_clusters",
    "different_sizes",
    "three_clusters",
    "one_gaussian",
    "subset",
    "trefoil",
]

KEPT_NEIGHBORS = 10


class Trial(Request):
    example: ExampleName = "clusters"
    method: Literal["tsne", "umap"] = "tsne"
    perplexity: int = Field(30, ge=2, le=99)
    """About how many neighbours each point heeds."""
    n_neighbors: int = Field(15, ge=3, le=50)
    """How many neighbours each point is tied to."""
    learning_rate: int | None = Field(None, ge=10, le=500)
    """The size of t-SNE's steps. Left out, it follows the number of rows."""
    seed: int = Field(1, ge=1, le=99)
    """Draws the data again, and seeds the method."""


class Still(Model):
    iteration: int
    exaggerated: bool
    points: list[int]
    """x and y of each row in turn, scaled to lie within ±1000."""
    width: float
    """Of the map before that scaling."""
    kept: float
    """Mean share of a row's nearest neighbours that are its nearest on the map too."""


class Film(Model):
    stills: list[Still]
    pca: Still
    neighbors: list[list[int]]
    """Each row's nearest rows in the data."""
    features: int
    labels: list[str]
    colors: dict[str, str]
    lesson: str
