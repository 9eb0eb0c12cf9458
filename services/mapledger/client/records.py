"""The API's records, each with the calls that concern it. Work is waited for, unless `wait=False`."""

import io
import json
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, Self

from mapledger.client import packing, shorthand, summaries, uploading, wire
from mapledger.client.bound import Bound, Followed, frame, parse
from mapledger.errors import Conflict, Invalid
from mapledger.schemas import claims, datasets, figures, inquiries, jobs, runs
from mapledger.schemas.queries import Page
from mapledger.schemas.report import Report

if TYPE_CHECKING:
    import numpy as np
    import pandas
    from numpy.typing import NDArray

Location = str | os.PathLike[str]

FIGURE_FILES = ("image.png", "image.svg", "image.pdf", "report.html", "report.md", "report.json")
_MOST_PREVIEWS = 16


class Dataset(datasets.Dataset, Bound):
    kind: ClassVar[str] = "dataset"

    def submit(self, *, wait: bool = True, **options: Any) -> Job:
        """Make maps. `options` are the keys of a job, or `method`, `seed` and a method's parameters.

        With no method, parameter or `embeddings`, it is the standard study.
        """
        body = shorthand.job_spec(options) | {"dataset": self.id}
        return Job._started(self._connection, self._connection.post("/v1/jobs", body), wait)

    def import_map(
        self,
        coordinates: Any = None,
        *,
        obsm: str | None = None,
        declared: jobs.Declared | dict[str, Any] | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Job:
        """Measure a map that was made elsewhere: an array, a DataFrame, a file, or an AnnData's `obsm` entry."""
        spec = shorthand.job_spec(options) | wire.given({"dataset": self, "obsm": obsm, "declared": declared})
        with TemporaryDirectory(prefix="mapledger-") as folder:
            files = {"spec": packing.pack(json.dumps(spec).encode(), Path(folder), "spec.json")}
            if coordinates is not None:
                files["file"] = packing.pack(coordinates, Path(folder), "map")
            answer = self._connection.send("/v1/imports", files, form=True)
        return Job._started(self._connection, answer, wait)

    def erase(self, reason: str) -> Self:
        """Delete its contents for good, with all that was derived from them row by row. The records stay."""
        return self._become(self._connection.post(f"{self._path}/erasure", {"reason": reason}))


class Job(jobs.Job, Followed):
    def run(self, position: int | None = None) -> Run:
        """The recommended run, or the one at this place in `runs`."""
        chosen = self.recommended if position is None else self.runs[position]
        if chosen is None:
            raise Conflict(f"{self.id} recommends no run, as it is {self.state}", "not_finished")
        return Run._fetch(self._connection, chosen)

    def table(self) -> pandas.DataFrame:
        """Its runs, one a row, with a column for each parameter and metric."""
        return frame(self._connection.get("/v1/runs.parquet", {"job": self.id})).loc[self.runs]

    def overview(self) -> summaries.Summary:
        return summaries.of_job(self, self._runs())

    def _runs(self) -> list[Run]:
        return sorted(Run._search(self._connection, {"job": self.id}), key=lambda run: run.position)

    def _pictures(self) -> list[tuple[bytes, str]]:
        shown = self._runs()[:_MOST_PREVIEWS]
        return [(run.preview(run.label, size=220), summaries.setting(run)) for run in shown]


class Run(runs.Run, Bound):
    kind: ClassVar[str] = "run"

    def coordinates(self) -> NDArray[np.floating[Any]]:
        """In the upload's row order. A row that preprocessing dropped is NaN."""
        import numpy as np

        return np.array(np.load(io.BytesIO(self._connection.get(f"{self._path}/coordinates.npy"))))

    def points(self) -> pandas.DataFrame:
        """By row id: the coordinates, with each row's fidelity, group, confidence and annotations."""
        return frame(self._connection.get(f"{self._path}/points.parquet"))

    def row(self, number: int, k: int = 10) -> inquiries.Neighborhood:
        """One row, counted from 0, with its k nearest neighbours in the original space and on the map."""
        return parse(inquiries.Neighborhood, self._connection.get(f"{self._path}/rows/{number:d}", {"k": k}))

    def preview(self, color_by: str | None = None, size: int = 480) -> bytes:
        """A PNG. It is not a figure, and nothing is recorded."""
        return self._connection.get(f"{self._path}/preview.png", {"color_by": color_by, "size": size})

    def save(self, path: Location, *, points: bool = False) -> Path:
        """The coordinates, or all of `points()`, as .csv, .parquet or .json. Coordinates may also be .npy."""
        ending = ending_of(path, "csv", "parquet", "json", *([] if points else ["npy"]))
        name = "points" if points else "coordinates"
        return self._connection.download(f"{self._path}/{name}.{ending}", Path(path))

    def publish(
        self,
        title: str | None = None,
        color_by: str | None = None,
        layout: figures.FigureLayout = "map",
        tags: Sequence[str] = (),
        *,
        wait: bool = True,
    ) -> Figure:
        """Draw it, fill in its reporting template from the record, and freeze both."""
        body = {
            "run": self,
            "title": title,
            "color_by": color_by,
            "layout": layout,
            "tags": wire.listed(tags),
        }
        return Figure._started(self._connection, self._connection.post("/v1/figures", body), wait)

    def claim(
        self,
        groups: Any,
        statement: str | None = None,
        confirm_on: Dataset | str | None = None,
        *,
        wait: bool = True,
    ) -> Claim:
        """Test a partition in the original space. `groups` is an annotation's name, or one label a row.

        A Series that is indexed by the dataset's row ids is matched by them, and may leave rows out.
        """
        if packing.is_pandas(groups):
            groups = self._by_row(groups)
        body: dict[str, Any] = {"run": self, "statement": statement, "confirm_on": confirm_on}
        body |= {"column": groups} if isinstance(groups, str) else {"labels": _labels(groups)}
        return Claim._started(self._connection, self._connection.post("/v1/claims", body), wait)

    def measure(self, *measures: Any, label: str | None = None, wait: bool = True) -> Measurement:
        """More measures, such as `"knn@30"` or `{"name": "stress", "rows": 5000}`."""
        body = {"measures": shorthand.measures(measures), "label": label}
        answer = self._connection.post(f"{self._path}/measurements", body)
        return Measurement._started(self._connection, answer, wait)

    def place(self, data: Any, *, wait: bool = True, **options: Any) -> Placement:
        """Place new rows into the map. `data` is a dataset, or what `Client.upload` takes, with its options."""
        if not isinstance(data, Dataset):
            data = Dataset._of(self._connection, uploading.upload(self._connection, data, None, options))
        answer = self._connection.post(f"{self._path}/placements", {"dataset": data})
        return Placement._started(self._connection, answer, wait)

    def compare(self, other: Run | str, *, wait: bool = True) -> Comparison:
        """With another map of the same rows."""
        answer = self._connection.post(f"{self._path}/comparisons", {"other": other})
        return Comparison._started(self._connection, answer, wait)

    def replay(self, *, wait: bool = True) -> Replay:
        """Have the server make the map again from the stored upload, with no cached step."""
        return Replay._started(self._connection, self._connection.post(f"{self._path}/replays"), wait)

    def _by_row(self, labels: Any) -> Any:
        import pandas

        labels = labels.squeeze("columns") if labels.ndim == 2 else labels
        if not any(column.role == "id" for column in Dataset._fetch(self._connection, self.dataset).columns):
            return labels
        ids = frame(self._connection.get(f"{self._path}/coordinates.parquet")).index
        named = labels.set_axis(labels.index.astype(str))
        if named.index.equals(ids) or not (named.index.is_unique and named.index.isin(ids).all()):
            return labels
        if isinstance(labels.index, pandas.RangeIndex) and len(labels) == len(ids):
            raise Invalid(
                "the labels' index could be row ids or row numbers, which differ here; "
                "give labels.to_numpy() for their order, or labels.rename(str) for ids",
                field="labels",
            )
        return named.astype(object).reindex(ids)

    def _pictures(self) -> list[tuple[bytes, str]]:
        return [(self.preview(self.label), f"Coloured by {self.label}" if self.label else "")]


class Figure(figures.Figure, Followed):
    match: figures.Match | None = None
    """How an image was known for it, if it came from `Client.lookup`."""

    @property
    def url(self) -> str:
        """Of its page. That needs a key, unless the figure is shared."""
        return f"{self._connection.url()}{'/public' if self.public else ''}/figures/{self.id}"

    def image(self, format: figures.ImageFormat = "png") -> bytes:
        return self._connection.get(f"{self._path}/image.{format}")

    def report(self) -> Report:
        """The reporting template, as it was frozen at publication."""
        return parse(Report, self._connection.get(f"{self._path}/report"))

    def save(self, path: Location) -> Path:
        """An image, the report or the citation, by the path's ending. A folder gets all images and reports."""
        target = Path(path)
        for name in (*FIGURE_FILES, "citation.bib"):
            if Path(name).suffix == target.suffix.lower():
                return self._connection.download(f"{self._path}/{name}", target)
        if target.suffix.lower() in (".jpg", ".jpeg", ".tif", ".tiff", ".eps", ".zip"):
            ending_of(path, *(name.partition(".")[2] for name in FIGURE_FILES))
        for name in FIGURE_FILES:
            self._connection.download(f"{self._path}/{name}", target / name)
        return target

    def bundle(self, path: Location, *, data: bool = False) -> Path:
        """A signed zip for `mapledger verify` and `mapledger replay`. It holds the upload only if `data`."""
        return self._connection.download(f"{self._path}/bundle.zip", Path(path), {"data": data})

    def citation(self) -> str:
        """In BibTeX."""
        return self._connection.get(f"{self._path}/citation.bib").decode()

    def provenance(self) -> dict[str, Any]:
        """In W3C PROV-JSON."""
        return dict(json.loads(self._connection.get(f"{self._path}/prov.json")))

    def tried_since(self) -> list[figures.Attempt]:
        """What was tried on its data after the report was frozen."""
        return parse(Page[figures.Attempt], self._connection.get(f"{self._path}/tried-since")).items

    def retract(self, reason: str, superseded_by: Figure | str | None = None) -> Self:
        """For good. Its address keeps answering, and says so."""
        body = {"reason": reason, "superseded_by": superseded_by}
        return self._become(self._connection.post(f"{self._path}/retraction", body))

    def share(self, public: bool = True) -> Self:
        """Let anyone with its `url` see the figure and its report, or stop that."""
        return self._become(self._connection.post(f"{self._path}/visibility", {"public": public}))

    def _pictures(self) -> list[tuple[bytes, str]]:
        return [(self.image(), "")] if self.state == "succeeded" else []


class WithPoints(Followed):
    def points(self) -> pandas.DataFrame:
        """By row id: a claim's supported groups, a measurement's scores, or the positions of placed rows."""
        return frame(self._connection.get(f"{self._path}/points.parquet"))

    def save(self, path: Location) -> Path:
        """`points()`, as .csv, .parquet or .json."""
        ending = ending_of(path, "csv", "parquet", "json")
        return self._connection.download(f"{self._path}/points.{ending}", Path(path))


class Claim(claims.Claim, WithPoints):
    pass


class Measurement(inquiries.Measurement, WithPoints):
    pass


class Placement(inquiries.Placement, WithPoints):
    pass


class Comparison(inquiries.RunComparison, Followed):
    pass


class Replay(inquiries.Replay, Followed):
    pass


BY_PREFIX: dict[str, type[Bound]] = {
    "ds": Dataset,
    "job": Job,
    "run": Run,
    "fig": Figure,
    "clm": Claim,
    "rep": Replay,
    "mea": Measurement,
    "plc": Placement,
    "cmp": Comparison,
}


def ending_of(path: Location, *allowed: str) -> str:
    ending = Path(path).suffix.lower().removeprefix(".")
    if ending not in allowed:
        raise Invalid(f"cannot write {Path(path).name}; end its name in .{', .'.join(allowed)}", field="path")
    return ending


def _labels(groups: Any) -> list[Any]:
    """A missing label, in any of its spellings, leaves its row out of every group."""
    if packing.is_pandas(groups) or hasattr(groups, "categories"):
        return [None if missing else label for label, missing in zip(groups, groups.isna(), strict=True)]
    return [label if label == label and label != "" else None for label in wire.listed(groups)]
