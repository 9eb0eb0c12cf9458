"""Commands that find a figure's record, take it away and correct it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mapledger.cli.options import AsJson, DatasetId, FigureId, Limit, tell
from mapledger.cli.remote import remote

if TYPE_CHECKING:
    from mapledger.client import Client

Reason = Annotated[str, typer.Option(help="It stays in the ledger for good.", show_default=False)]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


@remote()
def lookup(
    client: Client,
    image: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A figure, or a copy of one.")],
    as_json: AsJson = False,
) -> None:
    """Find the figure that an image is, even rescaled or saved as JPEG."""
    tell(client.lookup(image), as_json)


@remote()
def bundle(
    client: Client,
    figure: FigureId,
    path: Annotated[Path | None, typer.Argument(dir_okay=False, help="Left out: the id, with .zip.")] = None,
    data: Annotated[bool, typer.Option("--data", help="Include the uploaded data.")] = False,
) -> None:
    """Save a figure and its record as one signed zip."""
    from mapledger.cli import terminal

    found = client.figure(figure)
    terminal.say(str(found.bundle(path or f"{found.id}.zip", data=data)))


@remote("ledger")
def ledger(client: Client, limit: Limit = 50, as_json: AsJson = False, **filters: Any) -> None:
    """List who did what and when, the oldest first."""
    from mapledger.cli import terminal

    terminal.listing(
        client.ledger(**filters),
        ["entry", "at (UTC)", "by", "action", "subject"],
        lambda entry: [str(entry.position), entry.at[:19], entry.actor, entry.action, entry.subject],
        limit,
        as_json,
    )


@remote()
def checkpoint(client: Client) -> None:
    """Print the ledger's signed head, to keep for `verify --checkpoint`."""
    from mapledger.cli import terminal

    terminal.dump(client.checkpoint())


@remote()
def share(
    client: Client,
    figure: FigureId,
    stop: Annotated[bool, typer.Option("--stop", help="Make it private again.")] = False,
) -> None:
    """Let anyone with the link see a figure and its report."""
    from mapledger.cli import terminal

    found = client.figure(figure).share(not stop)
    terminal.say(found.url if found.public else f"{found.id} is private")


@remote()
def retract(
    client: Client,
    figure: FigureId,
    reason: Reason,
    superseded_by: Annotated[str | None, typer.Option(help="The figure that takes its place.")] = None,
    as_json: AsJson = False,
) -> None:
    """Retract a figure for good. Its address keeps answering, and says so."""
    tell(client.figure(figure).retract(reason, superseded_by), as_json)


@remote()
def erase(client: Client, dataset: DatasetId, reason: Reason, yes: Yes = False) -> None:
    """Delete a dataset's contents, maps and images for good. Its records stay."""
    from mapledger.cli import terminal
    from mapledger.cli.options import printable
    from mapledger.client.summaries import headline

    found = client.dataset(dataset)
    if not yes:
        typer.confirm(f"Erase {printable(headline(found))}, with its maps and images?", abort=True, err=True)
    terminal.say(headline(found.erase(reason)))
