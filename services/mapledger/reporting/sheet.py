"""Everything that a figure's images are drawn from."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

from mapledger.schemas.evidence import Evidence
from mapledger.schemas.figures import Figure, FigureLayout
from mapledger.schemas.measures import Measure, MeasureSpec
from mapledger.schemas.runs import Run

MEASURES_NEEDED: dict[FigureLayout, list[MeasureSpec]] = {
    "diagnostics": [MeasureSpec(name="rnx", rows=500), MeasureSpec(name="shepard")]
}
"""The measures whose `data` a layout draws."""


@dataclass(frozen=True)
class Panel:
    """Another map of the same rows."""

    title: str
    coordinates: NDArray[Any]
    metrics: dict[str, Measure]
    run: Run | None = None
    explained_variance: list[float] | None = None


@dataclass(frozen=True)
class Sheet:
    figure: Figure
    run: Run
    coordinates: NDArray[Any]
    """In the upload's order, with NaN for dropped rows. The first two dimensions are drawn."""
    color: pa.ChunkedArray | None = None
    """The column that `figure.color_by` names: text for classes, else numbers or times."""
    reference: Panel | None = None
    """The PCA map, for `beside_pca`."""
    sweep: list[Panel] = field(default_factory=list)
    """The job's maps, this one included, for `sweep`."""
    points: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Fidelity row by row, for `diagnostics`."""
    metrics: dict[str, Measure] = field(default_factory=dict)
    """The run's measures and those of `MEASURES_NEEDED`."""
    audit: Evidence | None = None
    groups: pa.ChunkedArray | None = None
    """The job's evidence and each row's supported group, for `boundaries`."""
