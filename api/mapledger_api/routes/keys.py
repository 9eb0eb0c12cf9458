"""API keys."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from mapledger.records import keys
from mapledger.schemas.keys import Key, KeySpec, NewKey
from mapledger.schemas.queries import Page, Paging
from mapledger_api.auth import ADMIN_KEY, Admin, Stores

router = APIRouter(tags=["keys"])


@router.post("/keys", status_code=201)
def create_key(spec: KeySpec, actor: Admin, backend: Stores) -> NewKey:
    """The secret is shown once."""
    return keys.create(backend, spec, actor)


@router.get("/keys", dependencies=[ADMIN_KEY])
def list_keys(paging: Annotated[Paging, Query()], backend: Stores) -> Page[Key]:
    """Revoked and expired keys too, and never their secrets."""
    return keys.page(backend, paging)


@router.get("/keys/me")
async def get_own_key(request: Request) -> Key:
    """The name and role of the key that asks."""
    key: Key = request.state.key
    return key


@router.delete("/keys/{id}")
def revoke_key(id: str, actor: Admin, backend: Stores) -> Key:
    """It stops working at once. What it made stays."""
    return keys.revoke(backend, id, actor)
