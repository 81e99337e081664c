"""The report as HTML: a whole page for a file, or a body with links for the explorer."""

from calendar import monthrange
from datetime import date, timedelta
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from recon_pipeline.core.records import State, short_hash
from recon_pipeline.core.times import spelt_out
from recon_pipeline.reporting.check_advice import advice_on
from recon_pipeline.reporting.html import charts
from recon_pipeline.reporting.html.gathering import ContractQuality, Quality
from recon_pipeline.reporting.html.links import Link, as_link, as_text
from recon_pipeline.reporting.shown_states import REPLACED
from recon_pipeline.stats.estimates import percent
from recon_pipeline.stats.releases import HOW_OFTEN, listed
from recon_pipeline.stats.triage import widest

Charts = dict[str, str | None]

MARKS = {
    State.CONFIRMED: "✓",
    State.DISAGREED: "✗",
    State.FAIL: "!",
    State.PENDING: "…",
    State.MISSING_EVIDENCE: "?",
    State.PASS: "○",
    REPLACED: "→",
}
TREND_MARKS = {"worse": "▼", "better": "▲", "steady": "=", "too_early": "…"}


def draw_charts(contract: ContractQuality) -> Charts:
    dated = {day: counts for day, counts in contract.states.items() if day not in contract.stray_days}
    test = contract.risk.test if contract.risk.model else None
    return {
        "accuracy": charts.accuracy_over_time(contract.summary, contract.changes),
        "releases": charts.releases(contract.summary.releases),
        "states": charts.states_over_time(dated, contract.unit),
        "arrival": charts.time_to_truth(contract.arrivals),
        "calibration": charts.calibration(contract.calibration, test.calibration) if test else None,
        "trade": charts.share_against_precision(contract.triage.trade) if test else None,
    }


def render(quality: Quality, drawn: dict[str, Charts]) -> str:
    return _environment(as_text).get_template("report.html").render(quality=quality, charts=drawn)


def render_overview(quality: Quality, drawn: dict[str, Charts]) -> str:
    return _environment(as_link).get_template("overview.html").render(quality=quality, charts=drawn)


def new_environment(link: Link) -> Environment:
    """With all that the templates' macros need. Another page can add its own loader."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": lambda share: "–" if share is None else percent(share),
        "count": "{:,}".format,
        "short": short_hash,
        "duration": _duration,
        "moment": spelt_out,
        "advice": advice_on,
        "listed": listed,
        "period_days": _period_days,
    }
    environment.globals |= {
        "link": link,
        "widest": widest,
        "marks": MARKS,
        "trend_marks": TREND_MARKS,
        "how_often": HOW_OFTEN,
        "looks": charts.STATE_LOOKS,
    }
    return environment


_environment = cache(new_environment)


def _period_days(start: date, grain: str) -> tuple[date, date]:
    length = {"day": 1, "week": 7, "month": monthrange(start.year, start.month)[1]}[grain]
    return start, start + timedelta(days=length - 1)


def _duration(hours: float) -> str:
    if hours < 2:
        return f"{hours * 60:.0f} minutes"
    return f"{hours:.0f} hours" if hours < 96 else f"{hours / 24:.1f} days"
