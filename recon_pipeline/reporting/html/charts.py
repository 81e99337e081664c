"""The report's charts, as SVG in data URLs. As images they can run no script, here or in Dagster."""

from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import pygal
from pygal.style import Style

from recon_pipeline.records import State
from recon_pipeline.reporting.accuracy.rates import Rate
from recon_pipeline.reporting.accuracy.summary import GRAINS, MOST_PERIODS, Figures, Summary, grain_for
from recon_pipeline.reporting.html.gathering import Arrival

ACCURACY, CHECKS, INK = "#1f5fbf", "#7b8390", "#1c2330"
BARS = ("#8fb4ea", "#aab0ba")
"""Pale, so that an interval shows on them."""
MOST_RELEASES = 5
MOST_LABELS = 6
# A colour and a hatching for each state, from the bottom of a bar to its top.
STATE_LOOKS = {
    State.CONFIRMED: ("#2e8555", ""),
    State.DISAGREED: ("#c9302c", "M0 6L6 0"),
    State.FAIL: ("#7d4cb0", "M0 0L6 6"),
    State.MISSING_EVIDENCE: ("#d9731a", "M0 6L6 0M0 0L6 6"),
    State.PENDING: ("#e3b93c", "M2.4 3H3.6"),
    State.PASS: ("#9aa1ab", "M0 3H6"),
}
_PERCENT_AXIS: dict[str, Any] = {"range": (0, 100), "y_labels": range(0, 101, 25), "value_formatter": "{:.0f}%".format}
_DASHED = {"dasharray": "6, 5"}
_FONT = "system-ui, Helvetica, Arial, sans-serif"
_CSS = f"""inline:.axis .guide.line {{stroke: #e2e5ea !important; stroke-dasharray: none !important}}
.axis.x .guides .line {{stroke: none !important}} .axis .line {{stroke: #c4c9d1 !important}}
.ci .reactive {{stroke: {INK} !important; stroke-width: 1.4 !important; fill: none !important}}
.series .line {{stroke-width: 2.5 !important; stroke-opacity: 1 !important}}
.rect {{stroke: none !important}} text {{fill: {INK} !important}}"""


def accuracy_over_time(summary: Summary, changes: Sequence[tuple[date, str]]) -> str | None:
    starts = _periods([start for start, period in summary.periods.items() if period.accuracy], summary.grain)
    if len(starts) < 2:
        return None
    periods = [summary.periods.get(start) for start in starts]
    chart = pygal.Line(**_options((ACCURACY, CHECKS)), **_PERCENT_AXIS, **_dates(starts, summary.grain), dots_size=3.5)
    chart.add("Accuracy", [_with_interval(p.accuracy if p else None) for p in periods])
    passing = [100 * p.pass_rate if p and p.accuracy and p.pass_rate is not None else None for p in periods]
    chart.add("Checks passed (dashed)", passing, show_dots=False, stroke_style=_DASHED)
    dotted = [start for start, period in zip(starts, periods, strict=True) if period and period.accuracy]
    marks = [", ".join(what for day, what in changes if GRAINS[summary.grain](day) == start) for start in dotted]
    chart.add_xml_filter(lambda root: _mark_dots(root, marks))
    return _as_url(chart)


def _mark_dots(root: Element, marks: Sequence[str]) -> Element:
    """A named line through each dot that has a mark. pygal has none of its own."""
    plot = root.findall(".//g[@class='plot']")[0]
    height = float(plot.findall("rect")[0].attrib["height"])
    for mark, dot in zip(marks, root.findall(".//g[@class='dots']/circle"), strict=True):
        if mark:
            x = float(dot.attrib["cx"])
            SubElement(plot, "path", d=f"M{x} 0V{height}", style=f"stroke: {INK}; stroke-dasharray: 2 3")
            upright = f"translate({x - 5} {height - 10}) rotate(-90)"
            SubElement(plot, "text", transform=upright, style=f"font: 13px {_FONT}").text = _label(mark, 22)
    return root


def releases(by_release: Mapping[str | None, Figures]) -> str | None:
    shown = [(name, figures) for name, figures in by_release.items() if name and figures.accuracy][-MOST_RELEASES:]
    if len(shown) < 2:
        return None
    chart = pygal.Bar(**_options(BARS, hatchings=("", "M0 6L6 0")), **_PERCENT_AXIS)
    chart.x_labels = [_label(name, 50 // len(shown)) for name, _ in shown]
    chart.add("Accuracy", [_with_interval(figures.accuracy) for _, figures in shown])
    chart.add("Checks passed", [100 * (figures.pass_rate or 0) for _, figures in shown])
    return _as_url(chart)


def states_over_time(days: Mapping[date, Counter[str]]) -> str | None:
    if not days:
        return None
    grain = grain_for(days)
    periods: dict[date, Counter[str]] = {}
    for day, counts in days.items():
        periods.setdefault(GRAINS[grain](day), Counter()).update(counts)
    starts = _periods(list(periods), grain)
    states = [state for state in STATE_LOOKS if any(counts[state] for counts in periods.values())]
    colours, hatchings = zip(*(STATE_LOOKS[state] for state in states), strict=True)
    chart = pygal.StackedBar(
        **_options(colours, hatchings), **_dates(starts, grain), y_title=f"Runs a {grain}", max_scale=6, order_min=0
    )
    chart.value_formatter = "{:,.0f}".format
    chart.margin_bottom = 10 * len(states) - 10  # pygal leaves too little room for a legend of several rows
    for state in states:
        chart.add(str(state), [periods.get(start, Counter())[state] or None for start in starts])
    return _as_url(chart)


def time_to_truth(arrivals: Mapping[bool, Arrival]) -> str | None:
    if not arrivals:
        return None
    unit, hours = ("Days", 24) if max(max(one.hours.values()) for one in arrivals.values()) > 96 else ("Hours", 1)
    colours = [STATE_LOOKS[State.CONFIRMED if is_right else State.DISAGREED][0] for is_right in arrivals]
    chart = pygal.XY(
        **_options(colours), **_PERCENT_AXIS, x_title=f"{unit} since the run", show_dots=False, max_scale=6
    )
    chart.x_value_formatter = "{:.3g}".format
    for is_right, arrival in arrivals.items():
        points = [(0, 0), *((waited / hours, percentile) for percentile, waited in arrival.hours.items())]
        chart.add("Right" if is_right else "Wrong (dashed)", points, stroke_style=None if is_right else _DASHED)
    return _as_url(chart)


def _options(colours: Sequence[str], hatchings: Sequence[str] = ()) -> dict[str, Any]:
    sizes = {f"{part}_font_size": 14 for part in ("label", "major_label", "legend", "title")}
    style = Style(background="white", plot_background="white", colors=colours, opacity=1, font_family=_FONT, **sizes)
    patterns = [
        f'<pattern id="look-{index}" width="6" height="6" patternUnits="userSpaceOnUse"><rect width="6" height="6" '
        f'fill="{colour}"/><path d="{path}" stroke="white" stroke-width="1.1" stroke-linecap="square"/></pattern>'
        for index, (colour, path) in enumerate(zip(colours, hatchings, strict=False))
    ]
    fills = "".join(
        f".color-{index} rect, rect.color-{index} {{fill: url(#look-{index}) !important}}"
        for index in range(len(patterns))
    )
    return {
        "width": 500,
        "height": 290,
        "explicit_size": True,
        "margin": 10,
        "margin_right": 24,
        "style": style,
        "css": ("file://style.css", "file://graph.css", _CSS + fills),
        "defs": patterns,
        "js": (),
        "no_prefix": True,
        "legend_at_bottom": True,
        "legend_at_bottom_columns": 2,
        "legend_box_size": 14,
        "truncate_legend": -1,
        "truncate_label": -1,
    }


def _periods(starts: Sequence[date], grain: str) -> list[date]:
    """The latest ones, with no gap, so that the axis is true to time."""
    if not starts:
        return []
    first = date.fromordinal(max(min(starts).toordinal(), max(starts).toordinal() - 31 * MOST_PERIODS))
    days = (first + timedelta(days=offset) for offset in range((max(starts) - first).days + 1))
    return list(dict.fromkeys(map(GRAINS[grain], days)))[-MOST_PERIODS:]


def _dates(starts: Sequence[date], grain: str) -> dict[str, Any]:
    labels = [f"{start:%b %Y}" if grain == "month" else f"{start.day} {start:%b}" for start in starts]
    every = -(-len(labels) // MOST_LABELS)
    return {"x_labels": labels, "x_labels_major_every": every, "show_minor_x_labels": False}


def _with_interval(rate: Rate | None) -> dict[str, Any] | None:
    if rate is None:
        return None
    return {"value": 100 * rate.estimate, "ci": {"low": 100 * rate.low, "high": 100 * rate.high}}


def _label(name: str, width: int) -> str:
    """Names of releases differ at either end, and XML has no place for control characters."""
    text = "".join(character if character.isprintable() else " " for character in name)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-(width // 2) :]}"


def _as_url(chart: Any) -> str:
    root = chart.render_tree()
    for parent in list(root.iter()):
        # What only pygal's tooltips need, and is half of the size.
        for child in [child for child in parent if child.tag in ("script", "desc") or not isinstance(child.tag, str)]:
            parent.remove(child)
    return f"data:image/svg+xml;base64,{b64encode(tostring(root)).decode()}"
