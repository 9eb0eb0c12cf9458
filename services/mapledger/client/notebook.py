"""A summary and its pictures as HTML, for a notebook."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape

from mapledger.client.summaries import Summary, Table

_LEFT = 'style="text-align:left;vertical-align:top;padding:2px 8px"'


def html(summary: Summary, pictures: Sequence[tuple[bytes, str]]) -> str:
    parts = [
        f"<p><b>{escape(summary.headline)}</b></p>",
        *(_picture(png, caption, alone=len(pictures) == 1) for png, caption in pictures),
        *(_table(table) for table in summary.tables if table.rows),
    ]
    # These classes keep MathJax from reading a label such as `$x^$` as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _picture(png: bytes, caption: str, alone: bool) -> str:
    return (
        f'<figure style="display:inline-block;vertical-align:top;margin:4px;max-width:{640 if alone else 220}px">'
        f'<img alt="A map" style="max-width:100%" src="data:image/png;base64,{b64encode(png).decode()}">'
        f"<figcaption><small>{escape(caption)}</small></figcaption></figure>"
    )


def _table(table: Table) -> str:
    title = f"<p><b>{escape(table.title)}</b></p>" if table.title else ""
    rows = [_row(table.header, "th"), *(_row(row, "td") for row in table.rows)]
    return f'{title}<table style="margin-left:0">{"".join(rows)}</table>'


def _row(cells: Sequence[str], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag} {_LEFT}>{escape(cell)}</{tag}>' for cell in cells)}</tr>" if cells else ""
