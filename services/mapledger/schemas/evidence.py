"""The answer to "are these islands groups?".

It is sealed in the ledger, so it holds nothing row by row, and every list has a bound.
"""

from typing import Literal

from pydantic import Field

from mapledger.schemas.base import Model

Verdict = Literal["separated", "not_shown", "too_few_points", "not_examined"]
PairVerdict = Literal["gap", "valley", "not_shown", "too_few_points"]
Stability = Literal["stable", "parameter_sensitive", "not_examined"]
Test = Literal["projection", "ball", "radial"]
Cause = Literal["annotation", "training", "missingness", "total_counts", "duplicates", "stuck_value"]

MAX_GROUPS = 40
MAX_PAIRS = 120
MAX_PROFILES = 16
MAX_SETTINGS = 40
MAX_ASSOCIATIONS = 20


class Feature(Model):
    name: str
    difference: float
    """The group's mean less the other rows', in standard deviations of the feature before any PCA."""


class Group(Model):
    """What is left of the offered groups once unseparated ones are merged."""

    name: str
    rows: int
    parts: list[str] = Field(default_factory=list)
    """The largest of the classes that it is made of: a claim's, or those of a job's label."""
    confidence: float | None = None
    """Mean share of a row's nearest neighbours that are in the group."""
    resampling: float | None = None
    """Mean Jaccard overlap with the group as found again from a bootstrap sample."""
    features: list[Feature] = Field(default_factory=list)
    """Those that most distinguish it."""
    maps: int | None = None
    """How many of the compared maps show it as an island. None of them, if the maps hide it."""


class Profile(Model):
    """Counts of rows across a boundary in the original space, in equal bins from `start` to `stop`."""

    axis: str
    """What position along the profile means, as an axis title."""
    start: float
    stop: float
    a: list[int]
    b: list[int]
    others: list[int]
    """Rows of third groups that lie in the way."""
    valley: tuple[float, float] | None = None
    """The stretch that was found to be thinly filled."""


class Pair(Model):
    """A boundary between two supported groups, or one that was not shown, so that its sides were merged."""

    a: str
    b: str
    verdict: PairVerdict
    """`gap`: nearly empty between them. `valley`: a real dip, which may be a thinly sampled transition."""
    test: Test | None = None
    """The test that showed the boundary."""
    density_ratio: float | None = None
    """Rows in the emptiest stretch ÷ rows in an equal stretch of the sparser side."""
    crossing_edges: dict[int, int] = Field(default_factory=dict)
    """Edges of the k-nearest-neighbour graph that cross it, by k."""
    profile: Profile | None = None


class Variant(Model):
    """The same groups, tested in a changed space."""

    change: str
    groups_supported: int
    survives: bool


class Description(Model):
    """Scores that pass on data without groups too. They describe a partition and never decide the verdict."""

    of: Literal["supported", "offered"]
    """The supported groups or, where there is only one, those that were offered."""
    rows_sampled: int
    silhouette: float
    within_distance: float
    """Mean distance between two rows of one group."""
    between_distance: float
    probe_accuracy: float
    """Cross-validated balanced accuracy of a linear classifier; chance is 1 ÷ groups."""
    mixture_gain: float
    """Fall in BIC per row from one Gaussian to a Gaussian for each group."""
    community_agreement: float
    """Adjusted Rand index between the groups and communities of the original neighbour graph."""
    resampling: float
    """Mean over groups of the Jaccard overlap with the group as found again from a bootstrap sample."""
    confidence: float
    """Mean share of a row's nearest neighbours that are in its group."""
    crossing_share: dict[int, float]
    """Share of the k-nearest-neighbour graph's edges that cross a boundary, by k."""
    variants: list[Variant] = Field(default_factory=list)


class Association(Model):
    """Something other than the features' values that follows the groups."""

    kind: Cause
    name: str | None = None
    """The annotation or feature."""
    strength: float
    """From 0, no better than chance, to 1: how well it tells the two sides of its best boundary apart."""
    groups: list[str] = Field(default_factory=list)
    """The groups on the two sides of that boundary."""
    boundaries: int = 0
    """How many boundaries between supported groups it accounts for."""
    summary: str


class Audit(Model):
    """One partition, tested in the original space."""

    verdict: Verdict
    groups_supported: int | None
    """Groups left once unseparated pairs are merged; 1 when none is shown. Null if no audit was made."""
    reason: str | None = None
    """Why it was not examined."""
    summary: str
    """The result in words that a manager can read."""
    next_steps: list[str] = Field(default_factory=list)
    groups_offered: int | None = None
    """A claim's classes, or the islands of a job's typical map."""
    rows_tested: int | None = None
    """Distinct rows that the tests drew on."""
    space: str | None = None
    """Where the tests ran, in words."""
    groups: list[Group] = Field(default_factory=list, max_length=MAX_GROUPS)
    """Largest first."""
    pairs: list[Pair] = Field(default_factory=list, max_length=MAX_PAIRS)
    """The least clear boundaries between supported groups, then those that were merged away."""
    valleys: int = 0
    """How many boundaries are only valleys."""
    description: Description | None = None
    explanations: list[Association] = Field(default_factory=list, max_length=MAX_ASSOCIATIONS)
    """Those with `boundaries` above 0 are confounders. The others were noticed and account for none."""
    agreements: list[Association] = Field(default_factory=list, max_length=MAX_ASSOCIATIONS)
    """How far the label, the declared outcomes and stored clusterings follow the groups."""
    annotations_tested: int = 0


class Islands(Model):
    """The maps of one setting, which differ only in their seed."""

    setting: str
    maps: int
    fewest: int
    most: int
    """The range of their numbers of islands."""
    agreement: float | None = None
    """Their lowest adjusted Rand index with the typical map. Null for PCA, which is a reference only."""


class Sweep(Model):
    """How the maps' islands compare."""

    maps: int
    """Maps whose islands were compared."""
    settings: int
    typical_run: str
    """The map that agrees best with the others."""
    agreement: float | None = None
    """Mean adjusted Rand index between two maps' islands."""
    surviving: int
    """The typical map's islands that every compared map shows."""
    by_setting: list[Islands] = Field(default_factory=list, max_length=MAX_SETTINGS)


class Evidence(Audit):
    """A job's audit: of its maps' islands, and of groups that the maps hide."""

    stability: Stability
    stability_summary: str
    sweep: Sweep | None = None
    consistent: bool = False
    """Whether the groups are separated, stable and not explained by anything else."""
    statement: str = ""
    """The one sentence that a caption may use. It says "consistent evidence" only when `consistent`."""
