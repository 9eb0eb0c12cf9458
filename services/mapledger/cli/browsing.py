"""Commands that find records, follow them and fetch their files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mapledger.cli.options import AsJson, Limit, moment, tell
from mapledger.cli.remote import remote
from mapledger.errors import Invalid

if TYPE_CHECKING:
    from mapledger.client import Client
    from mapledger.client.bound import Followed

Id = Annotated[str, typer.Argument(help="A record's id.")]


@remote("search")
def list_(
    client: Client,
    kind: Annotated[str, typer.Argument(help="datasets, jobs, runs, figures, claims, replays and so on.")],
    limit: Limit = 50,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="Write all matching runs to a .csv or .parquet table instead."),
    ] = None,
    as_json: AsJson = False,
    **filters: Any,
) -> None:
    """Find records, the newest first."""
    from mapledger.cli import terminal
    from mapledger.client.summaries import gist

    if out and kind != "runs":
        raise Invalid(f"only runs have a table to write; use --json for {kind}")
    if out:
        terminal.say(str(client.export_runs(out, **filters)))
        return
    terminal.listing(
        client.search(kind, **filters),
        ["id", "made (UTC)", "by", "what"],
        lambda record: [record.id, moment(record.created_at), record.author, gist(record)],
        limit,
        as_json,
    )


@remote()
def show(client: Client, id: Id, as_json: AsJson = False) -> None:
    """Print a dataset, job, run, figure or any other record."""
    tell(client.get(id), as_json)


@remote()
def download(
    client: Client,
    id: Id,
    path: Annotated[Path, typer.Argument(help="Its ending names the format.")],
    points: Annotated[
        bool, typer.Option("--points", help="Add each row's fidelity and annotations to a run's coordinates.")
    ] = False,
) -> None:
    """Save a figure's files, or a run's coordinates.

    A figure gives .png, .svg or .pdf, its report as .html, .md or .json, its citation as .bib, or a folder of
    images and reports. A run, claim, measurement or placement gives a row-by-row table as .csv, .parquet or
    .json, and a run also .npy. A job gives its recommended run.
    """
    from mapledger.cli import terminal
    from mapledger.client.records import Figure, Job, Run, WithPoints

    record = client.get(id)
    match record.run() if isinstance(record, Job) else record:
        case Run() as run:
            saved = run.save(path, points=points)
        case Figure() | WithPoints() as other:
            saved = other.save(path)
        case _:
            raise Invalid(f"a {record.kind} has no file to download; `mapledger show --json` prints it")
    terminal.say(str(saved))


@remote()
def wait(client: Client, id: Id, as_json: AsJson = False) -> None:
    """Follow a job or other work until it ends."""
    tell(_work(client, id).wait(), as_json)


@remote()
def cancel(client: Client, id: Id, as_json: AsJson = False) -> None:
    """Stop a job or other work. Finished runs stay in the record."""
    tell(_work(client, id).cancel(), as_json)


def _work(client: Client, id: str) -> Followed:
    from mapledger.client.bound import Followed

    if not isinstance(record := client.get(id), Followed):
        raise Invalid(f"{id} is a {record.kind}, which is never under way; give a job's id")
    return record
