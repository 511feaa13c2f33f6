"""The shell of every HTML report: one file, no network, and no script but our own."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import Any

from sayso.reports.intervals import Rate
from sayso.reports.tables import Cell, Table
from sayso.reports.text import printable

# The characters that fit across a phone, with two between columns.
_PHONE_WIDTH = 46
_INTERVAL = re.compile(r"\[[-+\d.%]+, [-+\d.%]+\]")
_WORD = re.compile(rf"{_INTERVAL.pattern}|\S+")


def render_page(title: str, body: str, assets: Sequence[str] = (), data: Any = None) -> bytes:
    """A whole page. `body` is markup that the caller has escaped, and `assets` names CSS and JS files.

    Scripts find `data` as JSON in the element `#data`.
    """
    style = "\n".join(asset(name) for name in ("page.css", "report.css", *assets) if name.endswith(".css"))
    script = "\n".join(asset(name) for name in assets if name.endswith(".js"))
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    # With no "<" in it, nothing in the data can end its element.
    payload = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    page = (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{text(title)}</title>\n<style>{style}</style>\n</head>\n<body>\n<main>\n{body}\n</main>\n"
        f'<script type="application/json" id="data">{payload}</script>\n'
        f"<script>{script}</script>\n</body>\n</html>\n"
    )
    # A lone surrogate can only be in the data, where its escape is valid JSON.
    return page.encode("utf-8", "backslashreplace")


def asset(name: str) -> str:
    """A packaged style sheet, script or piece of markup."""
    return files("sayso.reports").joinpath("assets", name).read_text(encoding="utf-8")


def text(value: str) -> str:
    """Untrusted text as markup."""
    return escape(printable(value))


def tile_html(label: str, value: str, detail: str = "") -> str:
    """One headline figure. Put several in a `div` of the class `tiles`."""
    return f'<div class="tile"><h2>{text(label)}</h2><b>{text(value)}</b><p>{text(detail)}</p></div>'


def table_html(table: Table) -> str:
    """A titled table. Each rate is drawn with its interval. On a phone, a wide one is shown row by row."""
    aligned = [' class="count"' if table.holds_counts(index) else "" for index in range(len(table.columns))]
    columns = list(zip(aligned, map(text, table.columns), strict=True))
    head = "".join(f"<th{kind}>{name}</th>" for kind, name in columns)
    rows = (
        "".join(
            f'<td{kind} data-column="{name}">{_cell(cell)}</td>'
            for (kind, name), cell in zip(columns, row, strict=True)
        )
        for row in table.rows
    )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    note = f'<p class="note">{text(table.note)}</p>' if table.note else ""
    width = sum(max(map(_least_width, cells)) + 2 for cells in zip(table.columns, *table.rows, strict=True))
    wide = ' class="wide"' if width > _PHONE_WIDTH else ""
    return (
        f'<section class="card"><h2>{text(table.title)}</h2><div class="scroll"><table{wide}>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>{note}</section>"
    )


def _least_width(cell: Cell) -> int:
    """The characters that a cell needs to keep its words whole, and to take no more than about four lines."""
    shown = f"{cell:,}" if isinstance(cell, int) else printable(str(cell))
    return max([len(shown) // 4, *map(len, _WORD.findall(shown))])


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        # A wide table lays a cell's children out apart, so an interval shares one with its figure.
        return f"<span>{_keep_intervals(text(cell))}</span>" if _INTERVAL.search(cell) else text(cell)
    if not isinstance(cell, Rate):
        return f"{cell:,}"
    if cell.value is None:
        return '<span class="muted">–</span>'
    share, _, rest = _keep_intervals(str(cell)).partition(" ")
    return (
        f'<span class="rate"><b>{share}</b><svg viewBox="-4 0 108 12" aria-hidden="true">'
        f'<path class="axis" d="M0 6H100"/>'
        f'<path class="range" d="M{cell.low * 100:.1f} 6H{cell.high * 100:.1f}"/>'
        f'<circle cx="{cell.value * 100:.1f}" cy="6" r="3.5"/></svg><span class="muted">{rest}</span></span>'
    )


def _keep_intervals(markup: str) -> str:
    return _INTERVAL.sub(r'<span class="whole">\g<0></span>', markup)


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
