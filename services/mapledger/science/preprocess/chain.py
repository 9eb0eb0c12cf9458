"""Fits a job's steps one after the other, and replays them on other rows."""

from collections import Counter
from dataclasses import replace

import numpy as np

from mapledger import matrices
from mapledger.errors import Invalid
from mapledger.planning import data_faults as faults
from mapledger.schemas import preprocess as ops
from mapledger.schemas.base import Finding, Metric
from mapledger.schemas.preprocess import AppliedStep, Step
from mapledger.science.preprocess import findings as find
from mapledger.science.preprocess import narrow, rows
from mapledger.science.preprocess.frame import Frame, Learned
from mapledger.science.preprocess.learn import learn
from mapledger.science.preprocess.transform import renamed, transform
from mapledger.science.space import Arrays, Ints, Matrix, Memo, Prepared, Source, Space
from mapledger.wording import count, these_cells

LARGEST = 1e150
"""The square of anything larger is not finite in float64."""


def fit(source: Source, steps: list[Step], metric: Metric, memo: Memo | None = None) -> Prepared:
    """`steps` are a plan's: they hold no preset."""
    run = _Fit(source, steps, metric)
    for place, step in enumerate(steps):
        run.take(place, step)
    return run.finish({} if memo is None else memo)


def apply(prepared: Prepared, matrix: Matrix, *, start: int = 0, stop: int | None = None) -> Matrix:
    """Sends rows through the fitted column-wise `steps[start:stop]`. Without `stop` they end in the space.

    Under `precomputed`, a row holds the distances to all uploaded rows, and ends with those to the space's.
    """
    steps, state, metric = prepared.steps, prepared.state, prepared.space.metric
    if start == 0:
        if matrix.shape[1] != state["source.features"]:
            raise Invalid(
                f"these rows have {count(matrix.shape[1], 'column')} and the dataset has "
                f"{int(state['source.features']):,}; send the same features in the same order"
            )
        matrix = matrix.astype(np.float32 if state["source.float32"] else np.float64, copy=False)
    frame = Frame(matrix, list(map(str, range(matrix.shape[1]))), np.arange(matrix.shape[0]))
    for place in range(len(steps))[start:stop]:
        if isinstance(step := steps[place], ops.ColumnStep):
            if isinstance(step, ops.FiniteStep):
                _require_complete(frame)
            frame = transform(step, _part(state, place), frame)
    if stop is not None:
        return frame.matrix
    if metric == "precomputed":
        frame = replace(frame, matrix=frame.matrix[:, state["space.columns"]])
    _require_complete(frame)
    return narrow.narrowed(frame, _part(state, "space"), metric)


def feature_names(prepared: Prepared, names: list[str], stop: int | None = None) -> list[str]:
    """The names of the columns after `steps[:stop]`, given the dataset's."""
    for place, step in enumerate(prepared.steps[:stop]):
        if isinstance(step, ops.ColumnStep):
            names = renamed(step, _part(prepared.state, place), names)
    return names


def _part(state: Arrays, owner: int | str) -> Arrays:
    return {key.partition(".")[2]: array for key, array in state.items() if key.startswith(f"{owner}.")}


def _require_complete(frame: Frame) -> None:
    if cells := frame.missing():
        message = f"the new rows have no finite value at {these_cells(cells)}; fill it, or leave the row out"
        raise Invalid(message, "missing_values", details=cells.model_dump())


class _Fit:
    def __init__(self, source: Source, steps: list[Step], metric: Metric) -> None:
        self.source, self.steps, self.metric = source, steps, metric
        self.n, features = source.matrix.shape
        self.frame = Frame(source.matrix, source.feature_names, np.arange(self.n))
        self.state: Arrays = {
            "source.features": np.array(features),
            "source.float32": np.array(source.matrix.dtype == np.float32),
        }
        self.applied: list[AppliedStep] = []
        self.findings: list[Finding] = []
        self.dropped: Counter[str] = Counter()
        self.held_out = np.zeros(self.n, bool)
        self.inspected = metric in ("jaccard", "hamming", "precomputed")
        if metric == "precomputed":
            if reason := matrices.why_not_distances(source.matrix):
                raise faults.not_distances(reason)
            distances, self.findings = narrow.symmetric(source.matrix)
            self.frame = replace(self.frame, matrix=distances)

    def take(self, place: int, step: Step) -> None:
        if isinstance(step, ops.Preset):
            raise ValueError("a preset must be spelled out by planning.preprocess.plan")
        if isinstance(step, ops.RowStep):
            learned = self._drop(place, step)
        else:
            if isinstance(step, ops.FiniteStep):
                self._require_finite(place)
            if isinstance(step, ops.Pca):
                self._inspect()
            learned = learn(step, self.frame)
            self.frame = transform(step, learned.state, self.frame)
        self.state |= {f"{place}.{name}": array for name, array in learned.state.items()}
        self.findings += learned.findings
        self.applied.append(
            AppliedStep(
                op=step.op,
                parameters=step.model_dump(mode="json", exclude={"op"}) | learned.used,
                summary=learned.summary,
                rows=self.frame.matrix.shape[0],
                columns=self.frame.matrix.shape[1],
                output_hash=matrices.matrix_hash(self.frame.matrix),
            )
        )

    def _drop(self, place: int, step: ops.RowStep) -> Learned:
        frame = self.frame
        kept, summary = rows.keep(step, frame, self.source.annotations)
        faults.check_rows(int(kept.sum()), int(kept.sum()))
        self.dropped[step.op] += int((~kept).sum())
        if isinstance(step, ops.Subsample):
            self.held_out[frame.rows[~kept]] = True
        elif self.held_out.any():
            self._drop_held_out(place, step)
        if not kept.all():
            matrix = frame.matrix[np.ix_(kept, kept)] if self.metric == "precomputed" else frame.matrix[kept]
            self.frame = replace(frame, matrix=matrix, rows=frame.rows[kept])
        return Learned(summary)

    def _drop_held_out(self, place: int, step: ops.RowStep) -> None:
        """A row that a later step would have dropped was not left out by chance alone."""
        numbers = np.flatnonzero(self.held_out)
        frame = Frame(self.source.matrix[numbers], self.source.feature_names, numbers)
        for earlier, other in enumerate(self.steps[:place]):
            if isinstance(other, ops.ColumnStep):
                frame = transform(other, _part(self.state, earlier), frame)
        self.held_out[numbers] = rows.keep(step, frame, self.source.annotations)[0]

    def _require_finite(self, place: int) -> None:
        if cells := self.frame.missing():
            logs = [index for index, step in enumerate(self.steps[:place]) if isinstance(step, ops.Log1p)]
            row = matrices.stored(self.source.matrix[[cells.row]])
            if logs and np.isfinite(row).all():
                raise faults.not_finite(cells, self.steps, logs[-1] + 1, made_by="log1p")
            raise faults.not_finite(cells, self.steps, place)
        frame = self.frame
        if frame.matrix.dtype == np.float64 and (
            cells := matrices.find_cells(
                frame.matrix, lambda values: np.abs(values) > LARGEST, frame.names, frame.rows
            )
        ):
            raise Invalid(
                f"a value beyond {LARGEST:g} is at {these_cells(cells)}, and no distance can be computed from it; "
                "mend it, or start with an arcsinh step",
                "huge_values",
                "preprocess",
            )

    def _inspect(self) -> None:
        if not self.inspected:
            self.findings += find.of_features(self.frame)
        self.inspected = True

    def _collapse(self, values: Matrix) -> Ints:
        """For each row that is left, the one that stands for it."""
        first = narrow.first_equal(values)
        source = self.source.matrix
        if source.dtype == np.float64 and self.metric != "precomputed":
            first = first[narrow.first_twin(source if len(first) == self.n else source[self.frame.rows])]
        return first

    def finish(self, memo: Memo) -> Prepared:
        self._require_finite(len(self.steps))
        self._inspect()
        frame = self.frame
        final = narrow.learn(frame.matrix, self.metric)
        values = narrow.narrowed(frame, final, self.metric)
        firsts, places = np.unique(self._collapse(values), return_inverse=True)
        faults.check_rows(len(places), len(firsts))
        if self.metric == "precomputed":
            final["columns"] = frame.rows[firsts]
        if len(firsts) < len(places):
            values = values[np.ix_(firsts, firsts)] if self.metric == "precomputed" else values[firsts]
        row_index = np.full(self.n, -1)
        row_index[frame.rows] = places
        return Prepared(
            space=Space(values, self.metric, memo),
            row_index=row_index,
            held_out=self.held_out,
            steps=list(self.steps),
            applied=self.applied,
            state=self.state | {f"space.{name}": array for name, array in final.items()},
            findings=[
                *self.findings,
                *find.of_dropped(self.dropped, self.n),
                *matrices.duplicates_finding(len(places), len(firsts)),
                *find.of_scale(float(final["scale"])),
            ],
        )
