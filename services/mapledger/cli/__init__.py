"""The `mapledger` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import re
import shlex
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from mapledger import __version__
from mapledger.cli import asking, auditing, browsing, checking, keys, layout, mapping, operate, serving
from mapledger.cli.options import printable
from mapledger.errors import MapledgerError

SECTIONS: dict[str, list[Any]] = {
    "Make maps": [
        mapping.demo,
        mapping.embed,
        mapping.upload,
        mapping.submit,
        mapping.import_,
        mapping.publish,
    ],
    "Question a map": [asking.claim, asking.measure, asking.place, asking.compare],
    "Find and fetch": [browsing.list_, browsing.show, browsing.download, browsing.wait, browsing.cancel],
    "Audit": [
        auditing.lookup,
        auditing.bundle,
        checking.verify,
        checking.replay,
        auditing.ledger,
        auditing.checkpoint,
    ],
    "Share and correct": [auditing.share, auditing.retract, auditing.erase],
    "Operate": [
        serving.serve,
        serving.worker,
        operate.migrate,
        operate.backup,
        operate.restore,
        operate.clean,
    ],
}


def _group(sections: dict[str, list[Callable[..., None]]], about: str) -> typer.Typer:
    group = typer.Typer(
        cls=layout.Group,
        help=about,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for section, commands in sections.items():
        for command in commands:
            name = command.__name__.rstrip("_").replace("_", "-")
            group.command(name, cls=layout.Command, rich_help_panel=section)(command)
    return group


app = _group(
    SECTIONS, "Seeded t-SNE and UMAP with fidelity metrics, tested cluster claims and an auditable record."
)
app.add_typer(
    _group({"Commands": [keys.create, keys.list_, keys.revoke]}, "Create, list and revoke API keys."),
    name="keys",
    rich_help_panel="Operate",
)


def _version(asked: bool) -> None:
    if asked:
        print(f"mapledger {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    pass


def run(arguments: Sequence[str]) -> int:
    """The exit code: 1 for what was refused or failed, 2 for a command that was written wrongly."""
    try:
        command = typer.main.get_command(app)
        return int(command.main(arguments or ["--help"], "mapledger", standalone_mode=False) or 0)
    except MapledgerError as error:
        message, code = _in_options(error), 1
    except typer.TyperException as error:
        message, code = f"{error.format_message()} See --help.", error.exit_code
    except typer.Abort:
        message, code = "nothing was done; confirm it, or add --yes", 1
    except OSError as error:
        message, code = f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
    print(f"error: {printable(message)}", file=sys.stderr)
    return code


def _in_options(error: MapledgerError) -> str:
    """Where the API proposes steps as JSON, the same steps as an option."""
    if not (steps := error.details.get("preprocess")):
        return error.message
    from mapledger.client.shorthand import written

    option = f"--preprocess {shlex.quote(','.join(map(written, steps)))}"
    return re.sub(r"preprocess=\[.*\]", lambda _: option, error.message)


def main() -> None:
    sys.exit(run(sys.argv[1:]))
