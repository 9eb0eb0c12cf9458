"""The tutorial and the pages of the client and the command line are complete, and their commands run."""

import json
import re

import pytest
import typer

from mapledger import Client, cli
from mapledger.client import Embedding
from mapledger.client.records import BY_PREFIX
from tests.manual import ROOT, run_blocks
from tests.servers import require

EVERYWHERE = {"--url", "--key", "--data-dir", "--json"}


def commands(group, above=""):
    for name, command in group.commands.items():
        yield from (
            commands(command, f"{name} ") if hasattr(command, "commands") else [(above + name, command)]
        )


COMMANDS = dict(commands(typer.main.get_command(cli.app)))
PAGE = (ROOT / "docs/cli.md").read_text()
ROWS = dict(re.findall(r"^\| `([a-z]+(?: [a-z]+)?)[^`]*` \|(.*\|.*)\|$", PAGE, re.MULTILINE))


def test_each_command_has_a_row_with_its_own_options():
    assert ROWS.keys() == COMMANDS.keys()
    for name, command in COMMANDS.items():
        options = {option.opts[0] for option in command.params if option.param_type_name == "option"}
        assert options - EVERYWHERE <= set(re.findall(r"`(--[a-z-]+)`", ROWS[name])), name


def test_help_describes_every_option_and_the_page_names_no_other(command):
    known = {"--help"}
    for name in COMMANDS:
        text = command(*name.split(), "--help").out
        known |= set(re.findall(r"--[a-z-]+", text))
        assert not re.findall(r"^  (--\S+(?:, --\S+)?(?: \S+)?)\n(?!    )", text, re.MULTILINE), name
    assert set(re.findall(r"--[a-z][a-z-]+", PAGE)) <= known


@pytest.mark.parametrize("kind", [Client, Embedding, *BY_PREFIX.values()])
def test_each_method_of_the_client_is_documented(kind):
    page = (ROOT / "docs/client.md").read_text()
    own = [vars(base) for base in kind.__mro__ if ".client." in base.__module__]
    methods = {name for names in own for name in names if not re.match("_|model_|kind$", name)}
    assert {name for name in methods if not re.search(rf"[`.]{name}[`(]", page)} == set()


def test_the_tutorial_runs(embedded, tmp_path):
    require("jq")
    out = run_blocks("docs/tutorial.md", "sh", embedded, tmp_path)
    assert re.search("^clm_.*: groups not shown$", out, re.MULTILINE)
    assert "wine.zip: verified" in out
    assert ": identical" in out
    assert len(json.loads((tmp_path / "sweep/report.json").read_text())["settings_examined"]) >= 7


def test_the_command_line_page_runs(embedded, tmp_path):
    assert ": verified" in run_blocks("docs/cli.md", "sh", embedded, tmp_path)


def test_the_client_page_runs(embedded, tmp_path):
    assert "perplexity 500" in run_blocks("docs/client.md", "python", embedded, tmp_path)
