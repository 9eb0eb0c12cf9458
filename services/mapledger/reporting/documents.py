"""A report as Markdown, as a web page of its own, and as a part of another page."""

import base64
import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mapledger.reporting import outline
from mapledger.reporting.outline import Block, Table
from mapledger.schemas.figures import Attempt
from mapledger.schemas.report import Report

_TEMPLATES = Environment(
    loader=PackageLoader("mapledger.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.tests["table"] = lambda block: isinstance(block, Table)

# An underscore inside a word is plain text in CommonMark, and escaping it would spoil every id and parameter.
_SPECIAL = re.compile(r"[\\`*\[\]<>|$~#]|&(?=\S)|(?<![^\W_])_|_(?![^\W_])|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")


def html(report: Report, image_png: bytes) -> str:
    """One file with no script, which loads nothing."""
    return _TEMPLATES.get_template("report.html").render(
        title=report.title,
        byline=outline.byline(report),
        image=base64.b64encode(image_png).decode(),
        body=fragment(report),
    )


def fragment(report: Report) -> Markup:
    """The report's sections, from `<h2>` down, without the title, the image or any style."""
    return Markup(_TEMPLATES.get_template("sections.html").render(sections=outline.sections(report)))


def attempts_fragment(attempts: list[Attempt]) -> Markup:
    """The table of settings, for those that were tried after publication."""
    return Markup(_TEMPLATES.get_template("blocks.html").render(blocks=outline.attempts(attempts)))


def markdown(report: Report) -> str:
    """It finds the image beside itself, as in a bundle and in the API."""
    parts = [f"# {_escape(report.title)}", _escape(outline.byline(report)), "![The figure](image.png)"]
    for section in outline.sections(report):
        parts += [f"## {section.title}", *map(_block, section.blocks)]
    return "\n\n".join(parts) + "\n"


def _escape(text: str) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _SPECIAL.sub(r"\\\g<0>", " ".join(text.split())))


def _block(block: Block) -> str:
    if isinstance(block, str):
        return _escape(block)
    if isinstance(block, list):
        return "\n".join(f"- {_escape(item)}" for item in block)
    head = block.head or ["Item", "Value"]
    rows = [
        [f"**{_escape(cell)}**" if cell and place == block.marked else _escape(cell) for cell in row]
        for place, row in enumerate(block.rows)
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])
