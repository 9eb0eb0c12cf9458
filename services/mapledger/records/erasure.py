"""Erasing a dataset's contents, and the rule for which blobs must stay."""

from collections.abc import Collection
from itertools import batched

from sqlalchemy import Connection, exists, select

from mapledger.records import catalog, datasets, tasks
from mapledger.records.actors import Actor
from mapledger.records.backend import Backend
from mapledger.records.facets import BLOB, DATASET
from mapledger.records.ledger import writing
from mapledger.schemas.base import now
from mapledger.schemas.datasets import Dataset
from mapledger.schemas.ledger import Erasure, ErasureSpec
from mapledger.schemas.tasks import Failure
from mapledger.storage.blobs import blob_key, cache_prefix
from mapledger.storage.tables import facets, ledger, steps

_BATCH = 200


def erase(backend: Backend, dataset_id: str, spec: ErasureSpec, actor: Actor) -> Dataset:
    """The tombstone comes first, so a crash leaves nothing readable, and asking again finishes the job."""
    dataset = datasets.get(backend, dataset_id)
    its = catalog.having(DATASET, dataset_id)
    with writing(backend, actor) as writer:
        connection = writer.connection
        if not datasets.erased(connection, [dataset_id]):
            tombstone = Erasure(
                id=dataset_id, dataset=dataset_id, author=actor.name, created_at=now(), **dict(spec)
            )
            writer.seal(datasets.ERASED, tombstone)
            unfinished = select(ledger.c.subject).where(its, ledger.c.subject.in_(select(steps.c.task)))
            for task_id in connection.scalars(unfinished).all():
                why = Failure(code="erased", message=f"{dataset_id} was erased")
                tasks.end(writer, tasks.submitted(connection, task_id), "cancelled", why, actor.name)
        digests = set(
            connection.scalars(select(facets.c.text).join(ledger).where(its, facets.c.name == BLOB))
        )
    discard(backend, digests)
    backend.blobs.delete(*(item.key for item in backend.blobs.stored(cache_prefix(dataset.matrix_hash))))
    return dataset.model_copy(update={"erased": True})


def discard(backend: Backend, digests: Collection[str]) -> int:
    """Delete those of these blobs that no record needs, and count them."""
    deleted = 0
    for batch in batched(sorted(digests), _BATCH, strict=False):
        with writing(backend) as writer:  # While this lock is held, no record can come to need one.
            unneeded = set(batch) - needed(writer.connection, batch)
            backend.blobs.delete(*map(blob_key, unneeded))
            deleted += len(unneeded)
    return deleted


def needed(connection: Connection, digests: Collection[str]) -> set[str]:
    """Those that belong to a record none of whose datasets was erased."""
    owner = facets.alias()
    erased = exists().where(
        owner.c.position == facets.c.position,
        owner.c.name == DATASET,
        owner.c.text.in_(select(ledger.c.subject).where(ledger.c.action == datasets.ERASED)),
    )
    query = select(facets.c.text).where(facets.c.name == BLOB, facets.c.text.in_(digests), ~erased)
    return set(connection.scalars(query))
