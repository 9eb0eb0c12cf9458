"""Commands that manage API keys."""

import sys
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mapledger.cli.options import AsJson, moment, printable
from mapledger.cli.remote import remote

if TYPE_CHECKING:
    from mapledger.client import Client
    from mapledger.schemas.keys import Key


@remote()
def create(
    client: Client,
    name: Annotated[str, typer.Argument(help="The author of all that the key does.")],
    role: Annotated[
        Literal["auditor", "analyst", "admin"],
        typer.Option(help="An auditor reads and replays; an analyst also makes and publishes maps."),
    ] = "analyst",
    days: Annotated[int | None, typer.Option(min=1, max=36_500, help="Days until it expires.")] = None,
) -> None:
    """Make a key, and print its secret, which cannot be read again."""
    made = client.create_key(name, role, datetime.now(UTC) + timedelta(days=days) if days else None)
    print(f"Made {made.id} for {printable(made.name)}, as {made.role}. Its secret:", file=sys.stderr)
    print(made.key)


@remote()
def list_(client: Client, as_json: AsJson = False) -> None:
    """List keys, without their secrets."""
    from mapledger.cli import terminal

    terminal.listing(
        client.api_keys(),
        ["id", "name", "role", "made (UTC)", "state"],
        lambda key: [key.id, key.name, key.role, moment(key.created_at), _state(key)],
        0,
        as_json,
    )


@remote()
def revoke(client: Client, id: Annotated[str, typer.Argument(help="The key's id.")]) -> None:
    """Refuse a key from now on. What it made stays."""
    key = client.revoke_key(id)
    print(f"{key.id} of {printable(key.name)} is revoked")


def _state(key: Key) -> str:
    if key.revoked_at:
        return f"revoked {moment(key.revoked_at)}"
    if key.expires_at:
        return f"{'expires' if key.expires_at > datetime.now(UTC) else 'expired'} {moment(key.expires_at)}"
    return "active"
