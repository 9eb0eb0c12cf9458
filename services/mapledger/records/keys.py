"""Making, checking and revoking API keys."""

import hashlib
import secrets
from typing import get_args

from sqlalchemy import Connection, bindparam, delete, insert, select

from mapledger.errors import Conflict, Forbidden, Invalid, Unauthenticated
from mapledger.records import catalog, search
from mapledger.records.actors import SERVICE, Actor
from mapledger.records.backend import Backend
from mapledger.records.ledger import Writer, writing
from mapledger.schemas.base import new_id, now
from mapledger.schemas.keys import Key, KeySpec, NewKey, Role
from mapledger.schemas.queries import Page, Paging, Query
from mapledger.storage import tables

_BY_SECRET = (
    select(tables.records.c.body)
    .join_from(tables.secrets, tables.ledger, tables.ledger.c.subject == tables.secrets.c.key)
    .join(tables.records)
    .where(tables.secrets.c.hash == bindparam("hash"))
)


def create(backend: Backend, spec: KeySpec, actor: Actor) -> NewKey:
    if spec.name == SERVICE.name:
        raise Invalid(f"the name {spec.name!r} is the service's own; choose another", field="name")
    secret = "mlk_" + secrets.token_urlsafe(32)
    with writing(backend, actor) as writer:
        if writer.repeats:
            return NewKey(**dict(_get(writer.connection, writer.repeats)), key=None)
        return NewKey(**dict(_create(writer, spec, secret)), key=secret)


def install_admin(backend: Backend) -> None:
    """Make the configured admin key work, in place of the one that was configured before."""
    secret = backend.settings.admin_secret()
    with writing(backend) as writer:
        if writer.connection.scalar(_BY_SECRET, {"hash": _hash(secret)}):
            return
        for former in catalog.find(
            writer.connection, Key, "key.created", tables.ledger.c.actor == SERVICE.name
        ):
            _revoke(writer, _get(writer.connection, former.id))
            writer.connection.execute(delete(tables.secrets).where(tables.secrets.c.key == former.id))
        _create(writer, KeySpec(name="admin", role="admin"), secret)


def revoke(backend: Backend, key_id: str, actor: Actor) -> Key:
    with writing(backend, actor) as writer:
        key = _get(writer.connection, key_id)
        if key.author == SERVICE.name and not key.revoked_at:
            raise Conflict("this is the configured admin key; set another MAPLEDGER_ADMIN_KEY and restart")
        return _revoke(writer, key)


def authenticate(backend: Backend, secret: str) -> Key:
    with backend.db.read() as connection:
        bodies = connection.scalars(_BY_SECRET, {"hash": _hash(secret)}).all()
    if not bodies:
        raise Unauthenticated("this key is not known here; check it, or ask an admin for one")
    versions = [Key.model_validate_json(body) for body in bodies]
    return _in_force(next((key for key in versions if key.revoked_at), versions[0]))


def current(backend: Backend, key_id: str) -> Key:
    """A key that was checked before, if it is still in force."""
    with backend.db.read() as connection:
        return _in_force(_get(connection, key_id))


def authorize(key: Key, needed: Role) -> Actor:
    roles = get_args(Role)
    if roles.index(key.role) < roles.index(needed):
        raise Forbidden(f"this needs an {needed} key, and {key.name}'s role is {key.role}")
    return Actor(key.id, key.name, key.role)


def page(backend: Backend, paging: Paging) -> Page[Key]:
    with backend.db.read() as connection:
        rows, cursor = search.records(connection, "key.created", Query(**dict(paging)))
        bodies = catalog.latest(connection, [row.subject for row in rows])
    return Page[Key](items=[Key.model_validate_json(bodies[row.subject]) for row in rows], next=cursor)


def _in_force(key: Key) -> Key:
    if key.revoked_at:
        raise Unauthenticated("this key was revoked; ask an admin for another", "key_revoked")
    if key.expires_at and key.expires_at <= now():
        raise Unauthenticated(
            f"this key expired at {key.expires_at}; ask an admin for another", "key_expired"
        )
    return key


def _get(connection: Connection, key_id: str) -> Key:
    return Key.model_validate_json(catalog.body(connection, "key", key_id))


def _create(writer: Writer, spec: KeySpec, secret: str) -> Key:
    key = Key(id=new_id("key"), author=writer.actor.name, created_at=now(), **dict(spec))
    writer.seal("key.created", key)
    writer.connection.execute(insert(tables.secrets), {"hash": _hash(secret), "key": key.id})
    return key


def _revoke(writer: Writer, key: Key) -> Key:
    if not key.revoked_at:
        key = key.model_copy(update={"revoked_at": now()})
        writer.seal("key.revoked", key)
    return key


def _hash(secret: str) -> str:
    # A slow hash would add nothing: secrets are 256 random bits.
    return hashlib.sha256(secret.encode()).hexdigest()
