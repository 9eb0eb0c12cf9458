"""Commands that work through the API: of the server that is named, of one that runs, or of one started for them."""

import inspect
import os
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mapledger.cli.options import settings_for
from mapledger.errors import Invalid

if TYPE_CHECKING:
    from mapledger.client import Client, Run

Command = Callable[..., None]

Url = Annotated[
    str | None, typer.Option(help="Its address. Left out: MAPLEDGER_URL.", rich_help_panel="Server")
]
Key = Annotated[
    str | None,
    typer.Option(help="Your key. MAPLEDGER_KEY keeps it out of shell history.", rich_help_panel="Server"),
]
Folder = Annotated[
    Path | None,
    typer.Option(
        file_okay=False,
        help="Or a data folder here, served or not. Left out: your running server's, or your own.",
        rich_help_panel="Server",
    ),
]


def _server(*, url: Url = None, key: Key = None, data_dir: Folder = None) -> None:
    """The options of `connected`."""


def by_address(url: str | None, data_dir: Path | None) -> bool:
    return bool(url or (os.environ.get("MAPLEDGER_URL") and not data_dir))


@contextmanager
def connected(
    url: str | None, key: str | None, data_dir: Path | None, *, founds: bool = False
) -> Iterator[Client]:
    from mapledger import discovery
    from mapledger.cli import terminal
    from mapledger.client import Client

    if url and data_dir:
        raise Invalid("--url and --data-dir each name a server; give one")
    with terminal.progress() as report:
        if by_address(url, data_dir):
            client = Client(url, key, progress=report)
        else:
            folder = data_dir or discovery.usual_folder() or settings_for(None).data_dir
            if not (founds or folder.is_dir() or settings_for(folder).database_url):
                raise Invalid(f"there is no data folder {folder}; check --data-dir, or give a server's --url")
            client = Client.local(folder, key, progress=report)
        with client:
            yield client


def remote(*groups: str, founds: bool = False) -> Callable[[Command], Command]:
    """The function gets a client first. Its `**options` are those given of these groups of `declared`.

    Only a command that `founds` may begin a new data folder, so that a mistyped one is not taken for empty.
    """

    def decorate(function: Command) -> Command:
        own = list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values())[1:]
        own = [parameter for parameter in own if parameter.kind is not parameter.VAR_KEYWORD]

        def command(url: str | None, key: str | None, data_dir: Path | None, **given: Any) -> None:
            named = {parameter.name: given.pop(parameter.name) for parameter in own}
            with connected(url, key, data_dir, founds=founds) as client:
                function(
                    client, **named, **{name: value for name, value in given.items() if value is not None}
                )

        command.__name__, command.__doc__ = function.__name__, function.__doc__
        vars(command)["groups"] = groups
        return signed(command, [*own, *inspect.signature(_server).parameters.values()])

    return decorate


def signed(function: Command, parameters: list[inspect.Parameter]) -> Command:
    """Typer makes a command's options from its signature."""
    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {}
    return function


def run_of(client: Client, id: str) -> Run:
    """A job stands for its recommended run, and a figure for the run that it shows."""
    if id.startswith("job_"):
        return client.job(id).run()
    return client.run(client.figure(id).run if id.startswith("fig_") else id)
