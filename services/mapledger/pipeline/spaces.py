"""From a stored dataset to the space that is embedded. It needs no engine, so the API may call it too."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from mapledger.pipeline.cache import Cache, pack, unpack
from mapledger.records import datasets
from mapledger.records.backend import Backend
from mapledger.schemas.base import Finding, Metric, Model, digest
from mapledger.schemas.datasets import Contents
from mapledger.schemas.preprocess import AppliedStep, Step
from mapledger.schemas.runs import Run
from mapledger.science import preprocess
from mapledger.science.space import Arrays, Labels, Matrix, Prepared, Source, Space
from mapledger.storage.arrays import get_feature_names, get_matrix, get_rows, read_arrays
from mapledger.storage.blobs import Blobs


class _Notes(Model):
    """The part of a `Prepared` that is not arrays."""

    applied: list[AppliedStep]
    findings: list[Finding]
    shape: tuple[int, int]
    space_hash: str


@dataclass(frozen=True)
class Subject:
    """A dataset and the way to prepare it. Each part is loaded when it is first needed."""

    blobs: Blobs
    dataset: Contents
    steps: list[Step]
    metric: Metric
    apart: str = ""
    """Set outside compute processes. Only they hold BLAS to one thread, and no run may use other bytes."""

    @classmethod
    def of_run(cls, backend: Backend, run: Run, *, apart: str = "") -> Subject:
        dataset = datasets.usable(backend, run.dataset)
        return cls(backend.blobs, dataset, run.recipe.preprocess, run.recipe.metric, apart)

    @cached_property
    def source(self) -> Source:
        return read_source(self.blobs, self.dataset)

    @cached_property
    def prepared(self) -> Prepared:
        cache = self._cache(self.dataset.id)
        name = digest([self.metric, [step.model_dump(mode="json") for step in self.steps]])
        arrays = cache.get(name)
        if arrays is None:
            cache[name] = arrays = _flatten(preprocess.fit(self.source, self.steps, self.metric))
        notes = unpack(_Notes, arrays)
        values = arrays.get("values")
        if values is None:
            values = sparse.csr_array(
                (arrays["data"], arrays["indices"], arrays["indptr"]), shape=notes.shape
            )
        return Prepared(
            space=Space(values, self.metric, self._cache(f"{self.metric} {notes.space_hash}")),
            row_index=arrays["row_index"],
            held_out=arrays["held_out"],
            steps=self.steps,
            applied=notes.applied,
            state={
                key.removeprefix("state."): array for key, array in arrays.items() if key.startswith("state.")
            },
            findings=notes.findings,
        )

    def as_fitted_for(self, run: Run) -> Prepared:
        """With the very state that the run stored, whatever this machine would fit."""
        return replace(self.prepared, state=read_arrays(self.blobs.path(run.blobs["preprocessing"])))

    def labels(self, annotation: str | None) -> Labels | None:
        """One for each row of the space."""
        if annotation is None:
            return None
        return Labels.of(get_rows(self.blobs, self.dataset)[1][annotation]).merged(self.prepared.row_index)

    @property
    def feature_names(self) -> list[str]:
        return get_feature_names(self.blobs, self.dataset)

    def companion(self, other: Contents) -> Source:
        """Another dataset, with this one's features in this one's order."""
        source, names = read_source(self.blobs, other), self.feature_names
        if source.feature_names == names:
            return source
        column = {name: index for index, name in enumerate(source.feature_names)}
        return Source(source.matrix[:, [column[name] for name in names]], names, source.annotations)

    def _cache(self, scope: str) -> Cache:
        return Cache(self.blobs, self.dataset.matrix_hash, scope, self.apart)


def read_source(blobs: Blobs, dataset: Contents) -> Source:
    return Source(get_matrix(blobs, dataset), get_feature_names(blobs, dataset), get_rows(blobs, dataset)[1])


def _flatten(prepared: Prepared) -> Arrays:
    values = _parts(prepared.space.values)
    hasher = hashlib.sha256(str(prepared.space.values.shape).encode())
    for part in values.values():
        hasher.update(np.ascontiguousarray(part).data)
    notes = _Notes(
        applied=prepared.applied,
        findings=prepared.findings,
        shape=prepared.space.values.shape,
        space_hash=hasher.hexdigest(),
    )
    state = {f"state.{name}": array for name, array in prepared.state.items()}
    return values | state | pack(notes) | {"row_index": prepared.row_index, "held_out": prepared.held_out}


def _parts(matrix: Matrix) -> Arrays:
    if isinstance(matrix, np.ndarray):
        return {"values": matrix}
    return {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
