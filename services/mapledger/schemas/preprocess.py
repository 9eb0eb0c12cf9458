"""Preprocessing steps, as asked for and as applied."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from mapledger.schemas.base import Digest, Model, Name, Request, Seed, Values

PresetName = Literal["auto", "single_cell", "cytometry", "text_embeddings"]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]


class SelectColumns(Request):
    """Keep some features."""

    op: Literal["select_columns"] = "select_columns"
    columns: list[Name] = Field(min_length=1, max_length=100_000)
    """The features' names."""
    exclude: bool = False
    """Keep all the others instead."""


class SelectRows(Request):
    """Keep the rows whose annotation has one of some values, or lies in a range."""

    op: Literal["select_rows"] = "select_rows"
    column: Name
    """The annotation."""
    values: list[Name | bool | float] | None = Field(None, min_length=1, max_length=10_000)
    """The values to keep."""
    minimum: float | None = None
    """The least value to keep."""
    maximum: float | None = None
    """The greatest value to keep."""
    exclude: bool = False
    """Keep all the others instead."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.values is None) == (self.minimum is None and self.maximum is None):
            raise ValueError("give either values, or a minimum or maximum")
        return self


class Impute(Request):
    """Fill empty, NaN and infinite cells."""

    op: Literal["impute"] = "impute"
    strategy: Literal["median", "mean", "zero"] = "median"
    """The column's median or mean, or zero."""


class DropIncomplete(Request):
    """Drop the rows that have an empty, NaN or infinite cell."""

    op: Literal["drop_incomplete"] = "drop_incomplete"


class DropEmpty(Request):
    """Drop the rows that are all zeros, or nearly."""

    op: Literal["drop_empty"] = "drop_empty"
    min_features: Count = 1
    """The non-zero values that a row needs in order to stay."""


class Subsample(Request):
    """Keep a random set of rows. A claim can be confirmed on the others."""

    op: Literal["subsample"] = "subsample"
    n: Count
    """Rows to keep. With no more than this, all are kept."""
    seed: Seed = 0
    """Decides which."""


class Standardize(Request):
    """Give each column mean 0 and standard deviation 1. Sparse data is scaled but not centred."""

    op: Literal["standardize"] = "standardize"


class RobustScale(Request):
    """Give each column median 0 and interquartile range 1. Sparse data is scaled but not centred."""

    op: Literal["robust_scale"] = "robust_scale"


class Log1p(Request):
    """Take log(1 + x)."""

    op: Literal["log1p"] = "log1p"


class Arcsinh(Request):
    """Take arcsinh(x / cofactor)."""

    op: Literal["arcsinh"] = "arcsinh"
    cofactor: float = Field(5, ge=1e-12)
    """5 is usual for mass cytometry and 150 for flow cytometry."""


class NormalizeTotal(Request):
    """Scale each row of counts to the same sum."""

    op: Literal["normalize_total"] = "normalize_total"
    target_sum: float | None = Field(None, ge=1e-12, le=1e12)
    """Left out, the median of the rows' sums."""


class NormalizeL2(Request):
    """Scale each row to length 1."""

    op: Literal["normalize_l2"] = "normalize_l2"


class HighlyVariable(Request):
    """Keep the features whose dispersion is highest for their mean."""

    op: Literal["highly_variable"] = "highly_variable"
    n_features: Count = 2000
    """Features to keep. With no more than this, all are kept."""


class Pca(Request):
    """Project on the leading principal components."""

    op: Literal["pca"] = "pca"
    n_components: Count | None = None
    """At most the number of rows and of columns. Left out: 50, or as many as there are."""


class Preset(Request):
    """A named list of steps, spelled out in the job's record."""

    op: Literal["preset"] = "preset"
    name: PresetName
    """`auto` is what the dataset gets when `preprocess` is left out."""


RowStep = SelectRows | DropIncomplete | DropEmpty | Subsample
ColumnStep = (
    SelectColumns
    | Impute
    | Standardize
    | RobustScale
    | Log1p
    | Arcsinh
    | NormalizeTotal
    | NormalizeL2
    | HighlyVariable
    | Pca
)
FiniteStep = Standardize | RobustScale | NormalizeTotal | NormalizeL2 | HighlyVariable | Pca
"""The steps in which one missing value would spoil others."""
Step = Annotated[RowStep | ColumnStep | Preset, Field(discriminator="op")]


class AppliedStep(Model):
    op: str
    parameters: Values
    summary: str
    """What it did, as a clause for the report."""
    rows: int
    columns: int
    output_hash: Digest
