"""The report as HTML."""

from collections import Counter

from jinja2 import Environment, PackageLoader, StrictUndefined

from recon_pipeline.core.records import State, short_hash
from recon_pipeline.reporting.html import charts
from recon_pipeline.reporting.html.gathering import ContractQuality, Quality
from recon_pipeline.reporting.shown_states import REPLACED
from recon_pipeline.stats.check_quality import WEAK_AUROC, Performance
from recon_pipeline.stats.estimates import percent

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
_READINGS = {
    "informative": "Better than chance",
    "noise": "Noise",
    "undecided": "Too few labels to say",
    "rule": "A rule, no predictor",
}


def draw_charts(contract: ContractQuality) -> Charts:
    dated = {day: counts for day, counts in contract.states.items() if day not in contract.stray_days}
    return {
        "accuracy": charts.accuracy_over_time(contract.summary, contract.changes),
        "releases": charts.releases(contract.summary.releases),
        "states": charts.states_over_time(dated, contract.unit),
        "arrival": charts.time_to_truth(contract.arrivals),
    }


def render(quality: Quality, drawn: dict[str, Charts]) -> str:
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
        "reading": _reading,
    }
    environment.globals |= {"marks": MARKS, "trend_marks": TREND_MARKS, "looks": charts.STATE_LOOKS}
    totals = {contract.name: sum(contract.states.values(), Counter[str]()) for contract in quality.contracts}
    return environment.get_template("report.html").render(quality=quality, charts=drawn, totals=totals)


def _reading(found: Performance) -> str:
    if found.reading == "informative" and found.auroc and found.auroc.estimate < WEAK_AUROC:
        return "Weak: barely beats chance"
    return _READINGS[found.reading]


def _duration(hours: float) -> str:
    if hours < 2:
        return f"{hours * 60:.0f} minutes"
    return f"{hours:.0f} hours" if hours < 96 else f"{hours / 24:.1f} days"
