"""What several commands share."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from mapledger.settings import Settings

DataDir = Annotated[
    Path | None,
    typer.Option(
        file_okay=False,
        envvar="MAPLEDGER_DATA_DIR",
        help="The folder of the database, blobs and keys. Left out: this user's own.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Limit = Annotated[int, typer.Option(min=0, help="The most to list; 0 is all.")]
Wait = Annotated[bool, typer.Option(help="Wait for the result. Work goes on only while a server runs.")]
File = Annotated[
    Path, typer.Argument(exists=True, help="A table, an array, an .h5ad, an FCS file or a 10x folder.")
]
DatasetId = Annotated[str, typer.Argument(help="A dataset's id.")]
RunId = Annotated[str, typer.Argument(help="A run's id, or a job's or a figure's for its run.")]
FigureId = Annotated[str, typer.Argument(help="A figure's id.")]

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def settings_for(data_dir: Path | None) -> Settings:
    from mapledger.settings import Settings

    return Settings(data_dir=data_dir) if data_dir else Settings()


def printable(text: str) -> str:
    """Users' text as one line, without the control characters by which it could drive the terminal."""
    return _CONTROL.sub(" ", text)


def tell(record: Any, as_json: bool = False) -> None:
    """Print a record of the client's."""
    from mapledger.cli import terminal

    if as_json:
        terminal.dump(record)
    else:
        terminal.show(record.overview())


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M}"
