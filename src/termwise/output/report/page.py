"""The report's HTML. All text is escaped here, and nowhere else."""

import threading
import warnings
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from html import escape
from io import BytesIO
from typing import NamedTuple

from matplotlib import style
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from termwise.output.grid import Grid, Page, cell

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.7rem; line-height: 1.2 }
h2 { font-size: 1.25rem; margin-top: 2.5rem; border-bottom: 1px solid #ccc; break-after: avoid }
nav a { margin-right: 1rem; display: inline-block; color: #005a8c }
pre { background: #f5f5f5; padding: .8rem; white-space: pre-wrap; font-size: .85rem }
.wide { overflow-x: auto }
table { border-collapse: collapse; margin: .8rem 0; font-size: .9rem;
        font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #e3e3e3; vertical-align: top }
th, td[style*="right"] { white-space: nowrap }
td { overflow-wrap: normal }
td:nth-child(n+4):last-child { min-width: 14rem }
thead th { border-bottom: 1.5px solid #777 }
figure { margin: 1.5rem 0; break-inside: avoid }
figcaption { font-size: .9rem; color: #555 }
img { max-width: 100% }
"""

# Text stays text, which the browser sets in any script. The salt makes the bytes repeatable.
SVG = {"svg.fonttype": "none", "svg.hashsalt": "termwise"}


class Code(NamedTuple):
    text: str


class Picture(NamedTuple):
    draw: Callable[[Figure], object]
    caption: str


Piece = str | Code | Picture | Grid | Page


def page(title: str, lead: Sequence[Piece], sections: Mapping[str, Sequence[Piece]]) -> str:
    links = (f'<a href="#s{at}">{_text(name)}</a>' for at, name in enumerate(sections, 1))
    body = [f"<h1>{_text(title)}</h1>", *map(_html, lead), f"<nav>{''.join(links)}</nav>"]
    for at, (name, pieces) in enumerate(sections.items(), 1):
        body += [f'<h2 id="s{at}">{_text(name)}</h2>', *map(_html, pieces)]
    head = [
        '<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{_text(title)}</title>",
        f"<style>{STYLE}</style>",
    ]
    parts = ['<!doctype html>\n<html lang="en">\n<head>', *head, "</head>\n<body>", *body]
    return "\n".join(filter(None, parts)) + "\n</body>\n</html>\n"


def _text(text: str) -> str:
    return "\n".join(escape(cell(line)) for line in text.split("\n"))


def _html(piece: Piece) -> str:
    if isinstance(piece, Page):
        return "\n".join(map(_html, piece.pieces))
    if isinstance(piece, Grid):
        return f'<div class="wide">{piece._repr_html_()}</div>' if len(piece) else ""
    if isinstance(piece, Code):
        return f"<pre>{_text(piece.text)}</pre>"
    if isinstance(piece, Picture):
        source, words = b64encode(_svg(piece.draw)).decode(), _text(piece.caption)
        image = f'<img alt="{words}" src="data:image/svg+xml;base64,{source}">'
        return f"<figure>{image}<figcaption>{words}</figcaption></figure>"
    return "<p>" + _text(piece).replace("\n", "<br>") + "</p>" if piece else ""


_DRAWING = threading.Lock()
"""Styles and warning filters are global, so two threads would restore each other's."""


def _svg(draw: Callable[[Figure], object]) -> bytes:
    """The rows' points become pixels, so that the file holds no more than the eye can see."""
    content = BytesIO()
    with _DRAWING, style.context(["default", SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure()
        draw(figure)
        for points in figure.findobj(PathCollection):
            points.set_rasterized(True)
        figure.savefig(content, format="svg", dpi=110, metadata={"Date": None, "Creator": None})
    return content.getvalue()
