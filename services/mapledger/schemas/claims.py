"""A partition that the user brings, and its audit."""

from typing import ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from mapledger.schemas.base import Finding, Name, Prose, Request
from mapledger.schemas.evidence import Audit, Pair, Verdict
from mapledger.schemas.tasks import Task

HELD_OUT = "held_out"


class ClaimSpec(Request):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"run": "run_8c1f0a7e9b3d42c6", "column": "cell_type"}]}
    )

    run: Name
    column: Name | None = None
    """An annotation that holds the groups."""
    labels: list[Name | int | float | bool | None] | None = None
    """One label a row, in the upload's order; null leaves a row out of every group."""
    statement: Prose | None = None
    """The claim in words."""
    confirm_on: Name | None = None
    """A second dataset, or `held_out` for the rows that the job's `subsample` step left out.

    The test sees those rows alone. They keep their own `column` if they have it, and otherwise take the label of
    the nearest mapped row.
    """

    @model_validator(mode="after")
    def _one_partition(self) -> Self:
        if (self.column is None) == (self.labels is None):
            raise ValueError("give either column or labels")
        return self


class Claim(Task):
    """Its blob `labels` holds the labels given, and `groups` each row's supported group."""

    kind: ClassVar[str] = "claim"

    run: str
    column: str | None = None
    statement: str | None = None
    confirm_on: str | None = None
    other_dataset: str | None = None
    """The dataset that `confirm_on` names, if it names one."""
    stage: Literal["exploration", "confirmation"]
    """A confirmation is tested on rows that had no part in choosing the groups."""
    verdict: Verdict | None = None
    groups_supported: int | None = None
    pairs: list[Pair] = Field(default_factory=list)
    findings: list[Finding] = Field(default_factory=list)
    audit: Audit | None = None
    """The whole result."""
