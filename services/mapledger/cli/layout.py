"""Typer's commands, with plain help in sections. Rich's boxes take twice as long to print, and twice the room."""

import inspect
from collections.abc import Iterable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from mapledger.cli.remote import signed


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = (
            (vars(command)["rich_help_panel"] or "Commands", (name, command.get_short_help_str(200)))
            for name, command in self.commands.items()
        )
        _write_sections(formatter, rows)


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The schemas take longer to load than all else, so only the command that is run gets their options."""
        if groups := vars(self.callback).get("groups"):
            from mapledger.cli import declared

            options: dict[str, inspect.Parameter] = {}
            for option in (option for group in groups for option in declared.options(group)):
                options.setdefault(option.name, option)  # One `--tags` serves a job and its figure.
            holder = typer.Typer(add_completion=False)
            holder.command()(signed(lambda: None, list(options.values())))
            self.params = [*self.params, *typer.main.get_command(holder).params]
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = (
            (vars(parameter)["rich_help_panel"] or f"{parameter.param_type_name.capitalize()}s", row)
            for parameter in self.get_params(ctx)
            if (row := parameter.get_help_record(ctx))
        )
        _write_sections(formatter, rows)


def _write_sections(formatter: Any, rows: Iterable[tuple[str, tuple[str, str]]]) -> None:
    sections: dict[str, list[tuple[str, str]]] = {}
    for title, row in rows:
        sections.setdefault(title, []).append(row)
    for title, section in sections.items():
        with formatter.section(title):
            formatter.write_dl(section, col_max=24)
