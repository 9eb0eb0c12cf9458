"""What an auditor asks of a published figure: which one an image is, its history, its bundle. It needs no engine."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from mapledger.errors import NotFound
from mapledger.records import attempts, catalog, checkpoints, datasets, figures, runs, tasks
from mapledger.records.backend import Backend
from mapledger.reporting import bundle, lookup, stamp
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.figures import Attempt, Figure, FoundFigure, Match
from mapledger.schemas.jobs import Job
from mapledger.schemas.report import Report
from mapledger.schemas.runs import Run
from mapledger.storage.tables import ledger


@dataclass(frozen=True)
class Lineage:
    figure: Figure
    run: Run
    job: Job
    dataset: Dataset


def lineage(backend: Backend, figure: Figure) -> Lineage:
    run = runs.get(backend, figure.run)
    return Lineage(figure, run, tasks.get(backend, Job, run.job), datasets.get(backend, figure.dataset))


def report_of(backend: Backend, figure: Figure) -> Report:
    return Report.model_validate_json(backend.blobs.get(figure.blobs["report.json"]))


def tried_since(backend: Backend, figure: Figure) -> list[Attempt]:
    """What was tried on the figure's data after its report was frozen."""
    if figure.examined_through is None:
        return []
    return attempts.on(backend, datasets.get(backend, figure.dataset).lineage, figure.examined_through)[0]


def find(backend: Backend, image: bytes) -> FoundFigure:
    def png(figure_id: str) -> bytes:
        return backend.blobs.get(tasks.get(backend, Figure, figure_id).blobs["image.png"])

    exact = figures.with_file(backend, hashlib.sha256(image).hexdigest())
    found = (
        (exact, Match(kind="exact", similarity=1))
        if exact
        else lookup.identify(image, figures.signatures(backend), png)
    )
    if found is None:
        named = stamp.named(image)
        claim = f", though the file says that it is {named}" if named else ""
        raise NotFound(
            f"no figure here shows this picture{claim}; try a larger copy, cropped to the one figure",
            "no_match",
            details={"names": named} if named else None,
        )
    return FoundFigure(**dict(figures.get(backend, found[0])), match=found[1])


def write_bundle(backend: Backend, figure_id: str, path: Path, *, with_data: bool) -> None:
    line = lineage(backend, figures.published(backend, figure_id))
    subjects = [record.id for record in (*vars(line).values(), line.figure.retraction) if record]
    with backend.db.read() as connection:
        entries = catalog.sealed(
            connection, ledger.c.subject.in_(subjects), ledger.c.action != "dataset.uploaded_again"
        )
    bundle.write(
        path,
        **vars(line),
        sealed=entries,
        checkpoint=checkpoints.sign(backend),
        blobs=backend.blobs,
        signer=backend.signer,
        with_data=with_data,
        retraction=line.figure.retraction,
    )
