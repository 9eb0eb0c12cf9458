"""An uploaded matrix, how to read it, and what was found in it."""

from pathlib import PurePath
from typing import Literal, Self

from pydantic import Field

from mapledger.schemas.base import Digest, Finding, Model, Name, Prose, Record, Request
from mapledger.schemas.preprocess import PresetName

Role = Literal["feature", "annotation", "id", "ignored"]


class Description(Request):
    """What the numbers are, in the user's words. The report repeats it."""

    representation: Literal["measurements", "counts", "embeddings", "distances"] | None = None
    """The kind of numbers. It sets a job's default preprocessing and metric."""
    description: Prose | None = None
    """Where the numbers come from, such as the instrument or the model and its layer."""
    trained_on: list[Name] = Field(default_factory=list)
    """The annotations on which the model that made these features was trained."""


class ReadOptions(Description):
    """How to read an upload. Each is a query parameter and a CLI option; a list is comma-separated."""

    filename: Name
    """Its ending names the format."""
    annotations: list[Name] | None = None
    """Columns to keep as labels and not embed."""
    features: list[Name] | None = None
    """The only columns to embed. `first:last` is a run of columns, and `*` matches any text."""
    ignore: list[Name] | None = None
    """Columns to leave out altogether."""
    id_column: Name | None = None
    """The column that names the rows."""
    transpose: bool | None = None
    """Whether the file's columns are the things to map. Left out: only if they are cell barcodes."""
    sheet: Name | None = None
    """The sheet of a workbook."""
    matrix: Name | None = None
    """The matrix of a file that holds several: `X`, `raw`, a layer or an `obsm` entry; an array's name."""
    header: bool | None = None
    """Whether a table has a row of column names. Left out, it is told from the cells."""
    skip_rows: int | None = Field(None, ge=0, le=100_000)
    """Lines above the table. Left out, they are told from the cells."""
    delimiter: Literal["comma", "semicolon", "tab", "pipe", "space"] | None = None
    """What separates the fields of a text table. Left out, it is told from the first lines."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark; the other one may group thousands. Left out, it is told from the numbers."""
    missing: list[Name] | None = None
    """Texts or numbers that mean "no value", such as -999. Among labels they replace NA and the like."""
    encoding: Name = "utf-8"
    """The encoding of a text table, such as `cp1252` or `utf-16`."""
    compensate: bool = False
    """Apply an FCS file's spillover matrix."""
    annotations_filename: Name | None = None
    """The name of the second file, which holds annotations. It is set when one is sent."""
    match: Literal["id", "order"] | None = None
    """How the second file's rows are matched. Left out: by id if both files have ids, else by order."""

    def for_file(self, filename: str) -> Self:
        """For the same matrix in another file. What says how to read one format does not hold for another."""
        if PurePath(filename).suffix == PurePath(self.filename).suffix:
            return self.model_copy(update={"filename": filename})
        kept = {*Description.model_fields, "annotations_filename", "match"}
        return self.model_validate(self.model_dump(include=kept) | {"filename": filename})


class Column(Model):
    name: str
    role: Role
    reason: str
    count: int = 1
    """In a wide table, one entry named `first … last` stands for this many columns with the same fate."""


class Cell(Model):
    row: int
    """Counted from 0."""
    column: str


class Cells(Cell):
    """Some cells of the matrix, given by the first of them."""

    count: int
    rows: int
    """How many rows have one."""


class Rows(Model):
    count: int
    first: list[int]
    """Up to ten of them, counted from 0."""


class Traits(Model):
    """What it takes to choose a job's defaults, and to refuse an impossible job before it is queued."""

    missing: Cells | None = None
    """Empty, NaN or infinite cells."""
    negative: Cell | None = None
    """The first negative cell."""
    without_log: Cell | None = None
    """The first cell of −1 or less, where log(1 + x) is not finite."""
    zero_rows: Rows | None = None
    constant_rows: Rows | None = None
    mixed_units: bool = False
    """The columns' spreads differ so much that they are plainly in different units."""
    not_distances: str | None = "it is not square"
    """Why the matrix cannot be used under the `precomputed` metric; null if it can."""
    preset: PresetName | None = None
    """The preset that the kind of file calls for."""
    cofactor: float = 5
    """The arcsinh cofactor of the `cytometry` preset: 150 for an FCS file from a flow cytometer."""


class Contents(Model):
    """What reading an upload gave.

    Its blobs are `upload`, `matrix`, `rows`, `feature_names` and, if one was sent, `annotations_upload`.
    """

    id: str
    """`ds_` and a hash of the values, row ids, annotations, feature names and description."""
    options: ReadOptions
    format: str
    rows: int
    features: int
    distinct_rows: int
    sparse: bool
    stored_values: int
    annotations: list[str]
    columns: list[Column]
    """What became of every column, and why."""
    traits: Traits = Field(default_factory=Traits)
    matrix_hash: Digest
    """SHA-256 of the shape and every value, blind to the file's format."""
    lineage: Digest
    """The same at float32 precision. It links everything that was tried on this data."""
    findings: list[Finding]
    blobs: dict[str, Digest]


class Dataset(Record, Contents):
    tags: list[str] = Field(default_factory=list)
    erased: bool = False
    """An admin erased its contents; only this description remains."""
