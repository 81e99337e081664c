"""The report's charts, as SVG in data URLs. As images they can run no script, here or in Dagster."""

import warnings
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from io import BytesIO
from itertools import accumulate
from math import floor, nan

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recon_pipeline.core.records import State
from recon_pipeline.reporting.html.gathering import Arrival
from recon_pipeline.reporting.shown_states import REPLACED
from recon_pipeline.stats.estimates import Estimate
from recon_pipeline.stats.risk_tests import Bin
from recon_pipeline.stats.summary import GRAINS, MAX_PERIODS, ReleaseFigures, Summary, grain_for
from recon_pipeline.stats.triage import Step

ACCURACY, CHECKS, INK, GRID = "#1f5fbf", "#7b8390", "#1c2330", "#e2e5ea"
BARS = ("#8fb4ea", "#aab0ba")
"""Pale, so that an interval shows on them."""
LATEST_RELEASES, MAX_RELEASES = 6, 12
MAX_LABELS = 6
# A colour and a hatching for each state, from the bottom of a bar to its top.
STATE_LOOKS = {
    State.CONFIRMED: ("#2e8555", ""),
    State.DISAGREED: ("#c9302c", "///"),
    State.FAIL: ("#7d4cb0", r"\\\\"),
    State.MISSING_EVIDENCE: ("#d9731a", "xxx"),
    State.PENDING: ("#e3b93c", "..."),
    State.PASS: ("#9aa1ab", "---"),
    REPLACED: ("#8a6a4f", "|||"),
}
_styled = rc_context(
    {
        "svg.fonttype": "none",  # text stays text, in the reader's own fonts
        "svg.hashsalt": "recon",
        "text.parse_math": False,
        "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
        "text.color": INK,
        "hatch.color": "white",
        "axes.edgecolor": GRID,
        "axes.axisbelow": True,
    }
)


@_styled
def accuracy_over_time(summary: Summary, changes: Sequence[tuple[date, str]]) -> str | None:
    measured = {start: period for start, period in summary.periods.items() if period.accuracy}
    if len(starts := _periods(list(measured), summary.grain)) < 2:
        return None
    axes, periods = _axes(), [measured.get(start) for start in starts]
    estimates = [period and period.accuracy for period in periods]
    axes.plot([one.estimate if one else nan for one in estimates], "o-", color=ACCURACY, markersize=4, label="Accuracy")
    axes.plot([(one.pass_rate or 0) if one else nan for one in periods], "--", color=CHECKS, label="Checks passed")
    _intervals(axes, {position: one for position, one in enumerate(estimates) if one})
    for position, start in enumerate(starts):
        if mark := ", ".join(what for day, what in changes if GRAINS[summary.grain](day) == start):
            axes.axvline(position, color=INK, linestyle=":", linewidth=0.8)
            axes.text(position, 0.03, _label(mark, 22), rotation=90, ha="right", va="bottom")
    _date_ticks(axes, starts, summary.grain)
    return _as_url(axes)


@_styled
def releases(by_release: Mapping[str | None, ReleaseFigures]) -> str | None:
    """The latest, and all that still run."""
    measured = [(name, one) for name, one in by_release.items() if name and one.figures.accuracy]
    shown = [
        (name, one.figures.accuracy, one.figures.pass_rate or 0)
        for place, (name, one) in enumerate(measured)
        if one.is_live or place >= len(measured) - LATEST_RELEASES
    ]
    if not 2 <= len(shown) <= MAX_RELEASES:
        return None
    axes, (names, estimates, passed) = _axes(), zip(*shown, strict=True)
    left, right = ([position + side for position in range(len(shown))] for side in (-0.2, 0.2))
    axes.bar(left, [one.estimate for one in estimates], 0.38, color=BARS[0], label="Accuracy")
    axes.bar(right, passed, 0.38, color=BARS[1], hatch="///", label="Checks passed")
    _intervals(axes, dict(zip(left, estimates, strict=True)))
    is_crowded = len(shown) > 4
    axes.set_xticks(range(len(shown)), [_label(name, 16 if is_crowded else 50 // len(shown)) for name in names])
    if is_crowded:
        axes.tick_params("x", labelrotation=25, labelsize=8)
    return _as_url(axes)


@_styled
def states_over_time(days: Mapping[date, Counter[str]], unit: str) -> str | None:
    if not days:
        return None
    grain = grain_for(days)
    periods: dict[date, Counter[str]] = defaultdict(Counter)
    for day, counts in days.items():
        periods[GRAINS[grain](day)].update(counts)
    axes, starts = _axes(percent=False), _periods(list(periods), grain)
    below = [0] * len(starts)
    for state, (colour, hatch) in STATE_LOOKS.items():
        if any(runs := [periods[start][state] for start in starts]):
            axes.bar(range(len(starts)), runs, bottom=below, color=colour, hatch=hatch, label=state)
            below = [base + more for base, more in zip(below, runs, strict=True)]
    axes.set_ylabel(f"{unit.capitalize()} a {grain}")
    _date_ticks(axes, starts, grain)
    return _as_url(axes)


@_styled
def time_to_truth(arrivals: Mapping[bool, Arrival]) -> str | None:
    if not arrivals:
        return None
    unit, hours = ("Days", 24) if max(max(one.hours.values()) for one in arrivals.values()) > 96 else ("Hours", 1)
    axes = _axes()
    for is_right, arrival in arrivals.items():
        state, line, name = (State.CONFIRMED, "-", "Right") if is_right else (State.DISAGREED, "--", "Wrong")
        waits, shares = [one / hours for one in arrival.hours.values()], [one / 100 for one in arrival.hours]
        axes.plot([0, *waits], [0, *shares], line, color=STATE_LOOKS[state][0], label=name)
    axes.set_xlabel(f"{unit} since the run")
    return _as_url(axes)


@_styled
def calibration(own: Sequence[Bin], tested: Sequence[Bin]) -> str:
    axes = _axes()
    axes.plot([0, 1], [0, 1], ":", color=INK, linewidth=0.8)
    for bins, line, colour, label in (
        (own, "o-", ACCURACY, "This model"),
        (tested, "s--", CHECKS, "Earlier fits, on later runs"),
    ):
        risks, wrong = [one.risk for one in bins], [one.wrong.estimate for one in bins]
        axes.plot(risks, wrong, line, color=colour, markersize=4, label=label)
    _intervals(axes, {one.risk: one.wrong for one in own})
    axes.set_ylabel("Wrong")
    _percent_across(axes, "Risk")
    return _as_url(axes)


@_styled
def share_against_precision(steps: Sequence[Step]) -> str:
    axes, shares = _axes(), [step.share for step in steps]
    promised = list(accumulate((step.promise for step in steps), min))
    axes.plot(shares, [step.precision.estimate for step in steps], ".--", color=CHECKS, label="Right, as tested")
    axes.plot(shares, promised, ".-", color=ACCURACY, label="Can be promised")
    axes.set_ylim(bottom=max(0, floor(promised[-1] * 10) / 10), top=1.005)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    _percent_across(axes, "Share of runs that skip review, the safest first")
    return _as_url(axes)


def _percent_across(axes: Axes, label: str) -> None:
    axes.set(xlim=(-0.02, 1.02), xlabel=label)
    axes.xaxis.set_major_formatter("{x:.0%}")


def _axes(*, percent: bool = True) -> Axes:
    axes = Figure((5.2, 3), dpi=72).add_axes((0.14, 0.27, 0.8, 0.69))
    axes.grid(axis="y", color=GRID)
    axes.tick_params(length=0)
    axes.yaxis.set_major_formatter("{x:.0%}" if percent else "{x:,.0f}")
    if percent:
        axes.set(ylim=(0, 1.02), yticks=(0, 0.25, 0.5, 0.75, 1))
    else:
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return axes


def _intervals(axes: Axes, estimates: Mapping[float, Estimate]) -> None:
    lows, highs = zip(*((one.low, one.high) for one in estimates.values()), strict=True)
    axes.vlines(list(estimates), lows, highs, color=INK, linewidth=1.2)


def _periods(starts: Sequence[date], grain: str) -> list[date]:
    """The latest ones, with no gap, so that the axis is true to time."""
    if not starts:
        return []
    first = date.fromordinal(max(min(starts).toordinal(), max(starts).toordinal() - 31 * MAX_PERIODS))
    days = (first + timedelta(days=offset) for offset in range((max(starts) - first).days + 1))
    return list(dict.fromkeys(map(GRAINS[grain], days)))[-MAX_PERIODS:]


def _date_ticks(axes: Axes, starts: Sequence[date], grain: str) -> None:
    labels = [f"{start:%b %Y}" if grain == "month" else f"{start.day} {start:%b}" for start in starts]
    every = -(-len(labels) // MAX_LABELS)
    axes.set_xticks(range(len(labels))[::every], labels[::every])


def _label(name: str, width: int) -> str:
    """Names of releases differ at either end, and XML has no place for control characters."""
    text = "".join(character if character.isprintable() else " " for character in name)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-(width // 2) :]}"


def _as_url(axes: Axes) -> str:
    svg, figure = BytesIO(), axes.get_figure(root=True)
    assert figure
    figure.legend(loc="lower center", ncols=3, frameon=False, borderaxespad=0, columnspacing=1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of glyphs that only the reader's fonts have
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
