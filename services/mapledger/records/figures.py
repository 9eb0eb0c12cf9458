"""Publishing a run, and what may be said of a figure afterwards."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from mapledger.errors import Conflict, Invalid, NotFound
from mapledger.records import catalog, datasets, runs, tasks
from mapledger.records.actors import Actor
from mapledger.records.backend import Backend
from mapledger.records.facets import BLOB
from mapledger.records.ledger import writing
from mapledger.records.tasks import Work
from mapledger.schemas.base import new_id, now
from mapledger.schemas.figures import (
    GROUP_COLUMNS,
    SUPPORTED,
    Figure,
    FigureSpec,
    Retraction,
    RetractionSpec,
    Visibility,
    VisibilitySpec,
)
from mapledger.schemas.inquiries import Measurement
from mapledger.schemas.jobs import Job
from mapledger.schemas.queries import Page, TaskQuery
from mapledger.schemas.runs import Run
from mapledger.storage.arrays import get_feature_names, get_table
from mapledger.storage.tables import facets, ledger


def publish(backend: Backend, spec: FigureSpec, actor: Actor) -> Figure:
    run = runs.usable(backend, spec.run)
    dataset = datasets.get(backend, run.dataset)
    if spec.color_by and spec.color_by not in dataset.annotations:
        scores = _score_names(backend, run)
        if spec.color_by.removeprefix(SUPPORTED) in GROUP_COLUMNS:
            _require_evidence(backend, run, "color_by")
        elif spec.color_by not in (*scores, *get_feature_names(backend.blobs, dataset)):
            known = ", ".join([*dataset.annotations[:20], *GROUP_COLUMNS, *scores])
            raise Invalid(
                f"nothing is named {spec.color_by!r}; use a feature or one of {known}", field="color_by"
            )
    if spec.layout == "boundaries":
        _require_evidence(backend, run, "layout")
    figure = Figure(
        **tasks.header(Figure, actor),
        **spec.model_dump(exclude={"title"}),
        title=spec.title or dataset.options.filename,
        dataset=run.dataset,
        method=run.method,
    )
    return tasks.submit(backend, figure, [Work("figure", "Drawing", short=True)], actor)


def get(backend: Backend, figure_id: str) -> Figure:
    return amended(backend, tasks.get(backend, Figure, figure_id))


def sealed(backend: Backend, figure_id: str) -> Figure:
    """A figure that was published, whether or not its files have since been erased."""
    figure = get(backend, figure_id)
    if figure.state != "succeeded":
        raise Conflict(f"{figure_id} is not published: it is {figure.state}", "not_finished")
    return figure


def published(backend: Backend, figure_id: str) -> Figure:
    """A figure whose files are about to be read."""
    return amended(backend, tasks.finished(backend, Figure, figure_id))


def public(backend: Backend, figure_id: str) -> Figure:
    """To those without a key, a private figure looks like none at all."""
    with backend.db.read() as connection:
        if not (figure_id.isprintable() and _is_public(connection, figure_id)):
            raise NotFound("there is no public figure at this address")
    return published(backend, figure_id)


def page(backend: Backend, query: TaskQuery) -> Page[Figure]:
    found = tasks.page(backend, Figure, query)
    return Page[Figure](items=[amended(backend, figure) for figure in found.items], next=found.next)


def amended(backend: Backend, figure: Figure) -> Figure:
    """With its retraction and visibility, which are records of their own."""
    with backend.db.read() as connection:
        changes = {
            "retraction": _retraction(connection, figure.id),
            "public": _is_public(connection, figure.id),
        }
    return figure.model_copy(update=changes)


def retract(backend: Backend, figure_id: str, spec: RetractionSpec, actor: Actor) -> Figure:
    actor.must_own(sealed(backend, figure_id), "retract")
    if spec.superseded_by == figure_id:
        raise Invalid("a figure cannot supersede itself; name the new one", field="superseded_by")
    if spec.superseded_by:
        sealed(backend, spec.superseded_by)
    with writing(backend, actor) as writer:
        if not writer.repeats:
            if earlier := _retraction(writer.connection, figure_id):
                raise Conflict(f"{earlier.author} has already retracted {figure_id}", "already_retracted")
            if spec.superseded_by and _retraction(writer.connection, spec.superseded_by):
                raise Invalid(
                    f"{spec.superseded_by} was itself retracted; name a figure that stands",
                    field="superseded_by",
                )
            record = Retraction(
                id=new_id("ret"), author=actor.name, created_at=now(), figure=figure_id, **dict(spec)
            )
            writer.seal("figure.retracted", record)
    return get(backend, figure_id)


def set_visibility(backend: Backend, figure_id: str, spec: VisibilitySpec, actor: Actor) -> Figure:
    actor.must_own(sealed(backend, figure_id), "share")
    with writing(backend, actor) as writer:
        if not writer.repeats and _is_public(writer.connection, figure_id) != spec.public:
            record = Visibility(
                id=new_id("vis"), author=actor.name, created_at=now(), figure=figure_id, **dict(spec)
            )
            writer.seal("figure.shared" if spec.public else "figure.unshared", record)
    return get(backend, figure_id)


def with_file(backend: Backend, digest: str) -> str | None:
    """The id of the figure that has exactly this file."""
    with backend.db.read() as connection:
        found = catalog.find(connection, Figure, "figure.succeeded", catalog.having(BLOB, digest))
    return found[0].id if found else None


def signatures(backend: Backend) -> Iterator[tuple[str, str]]:
    """The id and perceptual key of every figure whose image is still kept."""
    own = facets.alias()
    gone = select(ledger.c.subject).where(ledger.c.action == datasets.ERASED).correlate(None)
    query = (
        select(ledger.c.subject, facets.c.text)
        .join_from(facets, ledger)
        .join(own, own.c.position == facets.c.position)
        .where(facets.c.name == "figure.signature", own.c.name == "dataset", own.c.text.not_in(gone))
    )
    with backend.db.read() as connection:
        rows = connection.execute(query).all()
    return ((row.subject, row.text) for row in rows)


def _retraction(connection: Connection, figure_id: str) -> Retraction | None:
    found = catalog.find(
        connection, Retraction, "figure.retracted", catalog.having("figure.figure", figure_id)
    )
    return found[0] if found else None


def _is_public(connection: Connection, figure_id: str) -> bool:
    about = (
        select(ledger.c.action).where(catalog.having("figure.figure", figure_id)).order_by(ledger.c.position)
    )
    changes = [action for action in connection.scalars(about) if action != "figure.retracted"]
    return changes[-1:] == ["figure.shared"]


def _score_names(backend: Backend, run: Run) -> list[str]:
    """The row-by-row scores of the run, and of the measurements that were added to it."""
    with backend.db.read() as connection:
        later = catalog.find(
            connection, Measurement, "measurement.succeeded", catalog.having("measurement.run", run.id)
        )
    tables = (get_table(backend.blobs, record.blobs["points"]) for record in (run, *later))
    return list(dict.fromkeys(name for table in tables for name in table.column_names))


def _require_evidence(backend: Backend, run: Run, field: str) -> None:
    job = tasks.get(backend, Job, run.job)
    if "groups" not in job.blobs:
        why = f"it is {job.state}" if job.spec.evidence else "it was run with `evidence: false`"
        raise Invalid(f"this needs the groups of {job.id}, and it has none: {why}", "no_evidence", field)
