"""Commands that put questions to a finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mapledger.cli.options import AsJson, File, RunId, tell
from mapledger.cli.remote import remote, run_of
from mapledger.errors import Invalid

if TYPE_CHECKING:
    from mapledger.client import Client


@remote()
def claim(
    client: Client,
    run: RunId,
    column: Annotated[str | None, typer.Argument(help="The annotation that holds the groups.")] = None,
    labels: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help="In place of a column, a text file with one line a row. An empty line is in no group.",
        ),
    ] = None,
    statement: Annotated[str | None, typer.Option(help="The claim in words.")] = None,
    confirm_on: Annotated[
        str | None, typer.Option(help="Test on a second dataset, or on the rows that are `held_out`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Test whether groups are separated in the original space."""
    if (column is None) == (labels is None):
        raise Invalid("give either a column or --labels")
    tell(run_of(client, run).claim(_lines(labels) if labels else column, statement, confirm_on), as_json)


@remote()
def measure(
    client: Client,
    run: RunId,
    measures: Annotated[list[str], typer.Argument(help="Such as `knn@30 stress`.")],
    label: Annotated[str | None, typer.Option(help="The annotation for class-based measures.")] = None,
    as_json: AsJson = False,
) -> None:
    """Take more fidelity measures of a run."""
    from mapledger.cli.declared import items

    tell(run_of(client, run).measure(*items(measures), label=label), as_json)


@remote("reading")
def place(client: Client, run: RunId, file: File, as_json: AsJson = False, **options: Any) -> None:
    """Place new rows into a map, which stays as it is."""
    tell(run_of(client, run).place(file, **options), as_json)


@remote()
def compare(client: Client, run: RunId, other: RunId, as_json: AsJson = False) -> None:
    """See how two maps of the same rows differ."""
    tell(run_of(client, run).compare(run_of(client, other)), as_json)


def _lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").removesuffix("\n").split("\n")]
    except UnicodeDecodeError as error:
        raise Invalid(f"{path} is not UTF-8 text; save it so, with one label a line") from error
