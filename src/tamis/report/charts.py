"""The kinds of chart, as Vega-Lite specifications.

Users' text goes only into data values and titles, never into a field name or an expression.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tamis.errors import shortened
from tamis.report.blocks import Chart

Spec = dict[str, Any]
Numbers = Sequence[float]

# Okabe and Ito's colours, which differ for colour-blind readers too, and show on white and black.
COLOURS = ["#2b83c6", "#e08a00", "#00a37a", "#cc6fa7", "#d5502e", "#56b4e9", "#8f8f1f", "#8d7be0"]
INK, FAINT, PAPER = "#1f2428", "#dfe3e6", "#ffffff"
_INHERITED = r"^(__\w+__|constructor|to(Locale)?String|valueOf|(has|is|property)[A-Z]\w+)$"
_WIDTH, _HEIGHT, _MOST_POINTS = 380, 260, 300


class Line(NamedTuple):
    label: str
    xs: Sequence[Any]
    ys: Numbers
    spreads: Numbers | None = None


class Bar(NamedTuple):
    label: str
    value: float
    low: float = math.nan
    high: float = math.nan


def line_chart(
    name: str,
    title: str,
    series: Sequence[Line],
    axes: tuple[str, str],
    *,
    legend: str | None = None,
    scale: str = "linear",
    unit: bool = False,
    chance: tuple[float, float] | None = None,
    points: bool = False,
    steps: bool = False,
) -> Chart:
    """`scale` is "linear", "log" or "point". `unit` runs both axes from 0 to 1.

    `chance` draws a dashed line between these heights at 0 and 1.
    """
    rows = []
    for line in series:
        last = len(line.xs) - 1
        for at in sorted(
            {last * i // _MOST_POINTS for i in range(_MOST_POINTS + 1 if last >= 0 else 0)}
        ):
            height, spread = float(line.ys[at]), 0 if line.spreads is None else line.spreads[at]
            row: Spec = {"y": height, "low": height - spread, "high": height + spread, "at": at}
            row["x"] = _label(line.xs[at]) if scale == "point" else float(line.xs[at])
            rows += [row | {"line": _label(line.label)}] if math.isfinite(height) else []
    x = _field("x", axes[0], type=scale, zero=False, nice=False)
    y, ticks = _field("y", axes[1], zero=False), list(dict.fromkeys(row["x"] for row in rows))
    if unit:
        x["scale"]["domain"] = y["scale"]["domain"] = [0, 1]
    elif scale == "point":
        x = _names("x", ticks, axes[0]) | {"axis": {"labelAngle": 0}}
    elif points:
        x["scale"]["padding"] = 14
        x["axis"] = {"values": ticks, "format": ",~g", "labelOverlap": "greedy"}
    else:
        x["axis"] = {"format": "~s", "tickCount": 6}
    shared = {"x": x, "color": _colour("line", [line.label for line in series], legend)}
    mark = {"type": "line", "point": points, "interpolate": "step-before" if steps else "linear"}
    order = {"order": {"field": "at"}} if unit else {}
    layers: list[Spec] = [{"mark": mark, "encoding": shared | {"y": y} | order}]
    if any(line.spreads is not None for line in series):
        ends = {"y": y | {"field": "low"}, "y2": {"field": "high"}}
        layers.append({"mark": {"type": "rule", "strokeWidth": 1.5}, "encoding": shared | ends})
    if chance is not None:
        dashes = {"type": "line", "color": INK, "strokeDash": [4, 4], "opacity": 0.3}
        ends_of = {"values": [{"x": 0, "y": chance[0]}, {"x": 1, "y": chance[1]}]}
        layers.insert(0, {"data": ends_of, "mark": dashes, "encoding": {"x": x, "y": y}})
    return _chart(name, title, rows, {"layer": layers, "width": _WIDTH, "height": _HEIGHT})


def box_plot(
    name: str, title: str, groups: Mapping[str, Mapping[str, Numbers]], axis: str
) -> Chart:
    """A row for each of `groups`, with a box for each of its samples and a dot for each value."""
    rows = [
        {"label": _label(label), "kind": kind, "value": value}
        for label, samples in groups.items()
        for kind, values in samples.items()
        for value in values
        if math.isfinite(value)
    ]
    kinds = list(next(iter(groups.values())))
    encoding = {
        "y": _names("label", list(groups)),
        "yOffset": _names("kind", kinds),
        "x": _field("value", axis, zero=False, padding=8) | {"axis": {"tickCount": 6}},
        "color": _colour("kind", kinds),
    }
    box = {"type": "boxplot", "extent": "min-max", "size": 11, "opacity": 0.55}
    box |= {"median": {"color": INK, "opacity": 1}, "rule": {"color": INK, "opacity": 0.5}}
    marks = box, {"type": "circle", "size": 14, "opacity": 1}
    layers = [{"mark": mark, "encoding": encoding} for mark in marks]
    return _chart(name, title, rows, {"layer": layers, "width": _WIDTH, "height": 34 * len(groups)})


def bar_chart(
    name: str, title: str, items: Sequence[Bar], axis: str, *, dots: bool = False
) -> Chart:
    """Bars from zero or, with `dots`, points on an axis that need not include it."""
    return _chart(name, title, [], _bars(items, axis, _WIDTH, dots))


def bar_panels(name: str, title: str, groups: Mapping[str, Sequence[Bar]], axis: str) -> Chart:
    """Small bar charts side by side."""
    parts = [
        _bars(items, axis, 130, False)
        | {"title": {"text": _label(shortened(label, 30)), "fontSize": 12, "frame": "group"}}
        for label, items in groups.items()
    ]
    return _chart(name, title, [], {"concat": parts, "columns": 4})


def histogram(name: str, title: str, shares: Mapping[str, Numbers], axes: tuple[str, str]) -> Chart:
    """Each label's shares of equal bins from 0 to 1, laid over each other."""
    rows = [
        {"line": _label(label), "x": at / len(bins), "to": (at + 1) / len(bins), "y": float(share)}
        for label, bins in shares.items()
        for at, share in enumerate(bins)
    ]
    encoding = {
        "x": _field("x", axes[0], domain=[0, 1]),
        "x2": {"field": "to"},
        "y": _field("y", axes[1]) | {"axis": {"format": "%"}},
        "y2": {"datum": 0},
        "color": _colour("line", list(shares), "true class"),
    }
    mark = {"type": "rect", "opacity": 0.6}
    view = {"mark": mark, "encoding": encoding, "width": _WIDTH, "height": _HEIGHT}
    return _chart(name, title, rows, view)


def heatmap(
    name: str,
    title: str,
    counts: Sequence[Sequence[int]],
    labels: tuple[Sequence[str], Sequence[str]],
    axes: tuple[str, str],
) -> Chart:
    """Counts, shaded by their share of their row. `labels` and `axes` are across, then down."""
    rows = [
        {"x": _label(across), "y": _label(down), "count": count, "share": count / sum(line)}
        for down, line in zip(labels[1], counts, strict=True)
        for across, count in zip(labels[0], line, strict=True)
        if count
    ]
    across, down = map(len, labels)
    slanted = any(len(label) > 3 for label in labels[0]) and across > 2
    x = _names("x", labels[0], axes[0]) | {"axis": {"labelAngle": -45 if slanted else 0}}
    shade = _field("share", None, type="sqrt", domain=[0, 1], range=[0, 0.75]) | {"legend": None}
    layers = [
        {"mark": {"type": "rect", "color": COLOURS[0]}, "encoding": {"opacity": shade}},
        {
            "mark": {"type": "text", "color": INK, "fontSize": 10},
            "encoding": {"text": {"field": "count"}},
        },
    ]
    encoding = {"x": x, "y": _names("y", labels[1], axes[1])}
    size = {"width": max(28 * across, 280), "height": max(22 * down, 200)}
    return _chart(name, title, rows, {"layer": layers, "encoding": encoding, **size})


def _bars(items: Sequence[Bar], axis: str, width: int, dots: bool) -> Spec:
    rows = [
        {
            key: value
            for key, value in bar._asdict().items()
            if key == "label" or math.isfinite(value)
        }
        | {"label": _label(bar.label), "colour": COLOURS[not dots and bar.value < 0]}
        for bar in items
    ]
    x = _field("value", axis, zero=not dots) | {"axis": {"tickCount": width // 50}, "stack": None}
    mark = {"type": "circle", "size": 60, "opacity": 1} if dots else {"type": "bar"}
    colour = {"field": "colour", "type": "nominal", "scale": None}
    layers = [{"mark": mark, "encoding": {"x": x, "color": colour}}]
    if any("low" in row for row in rows):
        ends = {"x": x | {"field": "low"}, "x2": {"field": "high"}}
        layers.append({"mark": {"type": "rule", "color": INK}, "encoding": ends})
    elif width == _WIDTH:
        figures = {
            "x": x,
            "text": {
                "field": "value",
                "format": ",.2~r" if any(type(bar.value) is float for bar in items) else ",",
            },
        }
        beside = {"type": "text", "color": INK, "align": "left", "dx": 4, "fontSize": 10}
        layers.append({"mark": beside, "encoding": figures})
    y = _names("label", [bar.label for bar in items])
    y["axis"] = {"labelLimit": width if width > 200 else 100}
    size = {"width": width, "height": (22 if width > 200 else 15) * max(len(items), 1)}
    return {"data": {"values": rows}, "encoding": {"y": y}, "layer": layers, **size}


def _label(text: object) -> str:
    """Printable. A space follows the names that Vega would find in any JavaScript object."""
    return re.sub(_INHERITED, r"\g<0> ", shortened(str(text), 200))


def _field(field: str, title: str | None, **scale: Any) -> Spec:
    return {
        "field": field,
        "type": "quantitative",
        "title": title and shortened(title),
        "scale": scale,
    }


def _names(field: str, names: Sequence[str], title: str | None = None) -> Spec:
    domain = list(dict.fromkeys(map(_label, names)))
    return {"field": field, "type": "nominal", "title": title, "scale": {"domain": domain}}


def _colour(field: str, names: Sequence[str], title: str | None = None) -> Spec:
    encoding = _names(field, names, title)
    encoding["scale"]["range"] = COLOURS
    columns = max(_WIDTH // (30 + 6 * min(max(map(len, names), default=0), 28)), 1)
    return encoding | {"legend": {"columns": columns} if len(names) > 1 else None}


def _chart(name: str, title: str, rows: list[Spec], view: Spec) -> Chart:
    text = {"labelColor": INK, "titleColor": INK, "titleFontWeight": "normal", "labelFontSize": 11}
    config = {
        "font": "Liberation Sans, Arial, Helvetica, sans-serif",
        "axis": text
        | {
            "gridColor": FAINT,
            "domainColor": FAINT,
            "tickColor": FAINT,
            "titleFontSize": 12,
            "labelFlush": False,
        },
        "legend": text | {"orient": "top", "symbolOpacity": 1, "labelLimit": 170},
        "title": {"color": INK, "anchor": "start", "fontSize": 14, "offset": 10},
        "view": {"stroke": None},
        "aria": False,
    }
    title = shortened(title, 110)
    spec = {"title": title, "data": {"values": rows}, "background": PAPER, "config": config}
    return Chart(name, title, spec | view)
