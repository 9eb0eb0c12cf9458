"""Recording uploads, and finding them again."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from mapledger.errors import Erased, Invalid
from mapledger.records import catalog, search
from mapledger.records.actors import Actor
from mapledger.records.backend import Backend
from mapledger.records.ledger import writing
from mapledger.schemas.base import now
from mapledger.schemas.datasets import Contents, Dataset
from mapledger.schemas.queries import Page, Query
from mapledger.storage.tables import facets, ledger

UPLOADED, ERASED = "dataset.uploaded", "dataset.erased"
_TAGS = (
    select(ledger.c.subject, facets.c.text).join_from(ledger, facets).where(facets.c.name == "dataset.tag")
)


def register(backend: Backend, contents: Contents, tags: list[str], actor: Actor) -> tuple[Dataset, bool]:
    """The dataset, and whether it is new. A known one keeps its first record; the repeat is sealed beside it."""
    dataset = Dataset(**dict(contents), author=actor.name, created_at=now(), tags=tags)
    with writing(backend, actor) as writer:
        refuse_erased(writer.connection, dataset.id)
        known = catalog.find(writer.connection, Dataset, UPLOADED, ledger.c.subject == dataset.id)
        action = writer.repeated_action or ("dataset.uploaded_again" if known else UPLOADED)
        if not writer.repeats:
            writer.seal(action, dataset)
    return get(backend, dataset.id), action == UPLOADED


def get(backend: Backend, dataset_id: str) -> Dataset:
    """Its description, which outlives an erasure."""
    with backend.db.read() as connection:
        subject = ledger.c.subject == dataset_id
        found = catalog.find(connection, Dataset, UPLOADED, subject) if dataset_id.isprintable() else []
        if not found:
            raise catalog.missing("dataset", dataset_id)
        return _as_they_stand(connection, found)[0]


def usable(backend: Backend, dataset_id: str) -> Dataset:
    dataset = get(backend, dataset_id)
    if dataset.erased:
        raise _gone(dataset_id)
    return dataset


def page(backend: Backend, query: Query) -> Page[Dataset]:
    with backend.db.read() as connection:
        tagged = (_TAGS.with_only_columns(ledger.c.subject).where(facets.c.text == tag) for tag in query.tag)
        conditions = [ledger.c.subject.in_(subjects.correlate(None)) for subjects in tagged]
        rows, cursor = search.records(connection, UPLOADED, query.model_copy(update={"tag": []}), *conditions)
        items = _as_they_stand(connection, [Dataset.model_validate_json(row.body) for row in rows])
    return Page[Dataset](items=items, next=cursor)


def _as_they_stand(connection: Connection, first_uploads: list[Dataset]) -> list[Dataset]:
    """With the tags of later uploads too, and marked if erased."""
    tags = {dataset.id: dict.fromkeys(dataset.tags) for dataset in first_uploads}
    query = _TAGS.where(ledger.c.subject.in_(list(tags))).order_by(ledger.c.position)
    for subject, tag in connection.execute(query).all():
        tags[subject][tag] = None
    gone = erased(connection, list(tags))
    return [
        dataset.model_copy(update={"tags": list(tags[dataset.id]), "erased": dataset.id in gone})
        for dataset in first_uploads
    ]


def erased(connection: Connection, among: Collection[str]) -> set[str]:
    query = select(ledger.c.subject).where(ledger.c.subject.in_(among), ledger.c.action == ERASED)
    return set(connection.scalars(query))


def refuse_erased(connection: Connection, *dataset_ids: str) -> None:
    for dataset_id in erased(connection, dataset_ids):
        raise _gone(dataset_id)


def require_annotation(dataset: Dataset, name: str | None, field: str) -> None:
    if name is not None and name not in dataset.annotations:
        known = ", ".join(map(repr, dataset.annotations[:20])) or "none"
        raise Invalid(
            f"{name!r} is not an annotation of this dataset (it has {known});"
            " upload it with `annotations` to make a column one",
            "unknown_annotation",
            field,
        )


def _gone(dataset_id: str) -> Erased:
    return Erased(f"the contents of {dataset_id} were erased; GET /v1/ledger?subject={dataset_id} says when")
