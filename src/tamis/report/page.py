"""A result as one HTML file, and its charts as PNG and SVG. Nothing is fetched.

Only a map brings a script, and the page's policy allows no other.
"""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from tamis.data.files import AnyPath, atomic_write
from tamis.errors import shortened
from tamis.report.blocks import Block, Chart, Heading, Map, ReportTable, cell_text
from tamis.report.charts import FAINT, INK, PAPER

MAP_SCRIPT, MAP_STYLE = (Path(__file__).with_name(name) for name in ("map.js", "map.css"))
_DRAW_MAP = """const root = document.querySelector("#map");
drawMap(root, JSON.parse(root.firstChild.textContent));
"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
# Charts are drawn once, for white paper. These rules swap their neutral colours for the page's.
_STYLE = f"""
:root {{ color-scheme: light dark; --ink: {INK}; --faint: {FAINT}; --paper: {PAPER}; }}
@media (prefers-color-scheme: dark) {{
  :root {{ --ink: #e4e7ea; --faint: #394047; --paper: #15181b; }} }}
body {{ font: 16px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 64rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; overflow-wrap: break-word; }}
h1 {{ font-size: 1.6rem; }}
h2 {{ font-size: 1.2rem; margin-top: 2.5rem;
  border-top: 1px solid var(--faint); padding-top: 1rem; }}
p {{ max-width: 48rem; margin: .5rem 0; }}
.table {{ overflow-x: auto; margin: 1rem 0; }}
table {{ border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }}
th, td {{ text-align: left; vertical-align: top; padding: .3rem .6rem; max-width: 26rem;
  border-bottom: 1px solid var(--faint); }}
.number {{ text-align: right; }}
.charts {{ display: flex; flex-wrap: wrap; gap: 1.5rem 2rem; margin: 1.5rem 0; }}
figure {{ margin: 0; max-width: 100%; }}
svg {{ max-width: 100%; height: auto; }}
[fill="{INK}"] {{ fill: var(--ink); }}
[fill="{PAPER}"] {{ fill: var(--paper); }}
[stroke="{INK}"] {{ stroke: var(--ink); }}
[stroke="{FAINT}"] {{ stroke: var(--faint); }}
"""


def as_html(blocks: Sequence[Block]) -> str:
    parts = []
    for are_charts, run in groupby(blocks, lambda block: isinstance(block, Chart)):
        joined = "\n".join(map(_element, run))
        parts.append(f'<div class="charts">{joined}</div>' if are_charts else joined)
    return "\n".join(parts)


def write_page(title: str, blocks: Sequence[Block], path: AnyPath) -> None:
    page = _page(title, blocks)
    with atomic_write(path) as file:
        file.write(page.encode())


def for_notebook(title: str, blocks: Sequence[Block]) -> str:
    """A map needs its script, which gets a frame of its own."""
    if not any(isinstance(block, Map) for block in blocks):
        return as_html(blocks)
    frame = 'sandbox="allow-scripts" width="100%" height="800" style="border: 0"'
    return f'<iframe {frame} srcdoc="{html.escape(_page(title, blocks))}"></iframe>'


def _page(title: str, blocks: Sequence[Block]) -> str:
    policy, style, script = _POLICY, _STYLE, ""
    if any(isinstance(block, Map) for block in blocks):
        code = MAP_SCRIPT.read_text("utf-8") + _DRAW_MAP
        digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
        policy = f"{policy}; script-src 'sha256-{digest}'"
        style = style + MAP_STYLE.read_text("utf-8")
        script = f'<script type="module">{code}</script>\n'
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{_escaped(title)}</title>
<style>{style}</style>
<h1>{_escaped(title)}</h1>
{as_html(blocks)}
{script}</html>
"""


def write_charts(blocks: Sequence[Block], folder: AnyPath, formats: Sequence[str]) -> list[Path]:
    import vl_convert

    paths, place = [], Path(folder).expanduser()
    place.mkdir(parents=True, exist_ok=True)
    for chart in blocks:
        if isinstance(chart, Chart):
            svg = _svg(chart)
            for kind in formats:
                paths.append(place / f"{chart.name}.{kind}")
                with atomic_write(paths[-1]) as file:
                    file.write(vl_convert.svg_to_png(svg, 2) if kind == "png" else svg.encode())
    return paths


def _svg(chart: Chart) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(chart.spec, allowed_base_urls=[])


def _escaped(text: str) -> str:
    return html.escape(shortened(text, len(text)))


def _element(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{_escaped(block)}</p>"
    if isinstance(block, Heading):
        return f"<h2>{_escaped(block.text)}</h2>"
    if isinstance(block, Map):
        data = json.dumps(block.data, ensure_ascii=False, separators=(",", ":")).replace(
            "<", "\\u003c"
        )
        return f'<div id="map"><script type="application/json">{data}</script></div>'
    if isinstance(block, ReportTable):
        return _table(block)
    return f'<figure role="img" aria-label="{_escaped(block.title)}">{_svg(block)}</figure>'


def _table(grid: ReportTable) -> str:
    kinds = [' class="number"' * grid.is_numeric(place) for place in range(len(grid.header))]

    def row(cells: Sequence[object], tag: str) -> str:
        pairs = zip(kinds, map(cell_text, cells), strict=True)
        return (
            f"<tr>{''.join(f'<{tag}{kind}>{_escaped(text)}</{tag}>' for kind, text in pairs)}</tr>"
        )

    body = "\n".join(row(cells, "td") for cells in grid.rows)
    return f'<div class="table"><table>{row(grid.header, "th")}\n{body}</table></div>'
