"""Assets that say how right the application is, and the checks that raise an alarm when that changes."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.defs.results import (
    ALL_PROCESSED,
    Result,
    as_markdown,
    concerns_check,
    loop_asset,
    materialized,
    without_traceback,
)
from recon_pipeline.reporting.html.writing import Headline, kept_headlines, kept_report, refresh_report
from recon_pipeline.reporting.investigations import CURRENT, investigate
from recon_pipeline.reporting.webhook import announce_findings

MOST_CHARTED = 4
"""Contracts. The charts go into Dagster's event log with every job."""
_CHARTS = {"accuracy": "Accuracy over time", "releases": "Accuracy by release"}
_CHECKS = {
    "disagreement": ("disagreement_is_steady", "Truth calls runs wrong no more often than in the weeks before."),
    "missing": ("evidence_keeps_coming", "Windows close without evidence no more often than in the weeks before."),
    "noise": ("judges_beat_chance", "No judge in force is noise when held against late truth."),
}


@loop_asset("quality", deps=["reconciliations"])
def investigations(recon_ledger: LedgerResource) -> Result:
    """Runs whose truth contradicts their verdict, or itself, grouped into findings. `recon findings` lists them."""
    ledger = recon_ledger.open()
    report = investigate(ledger) + announce_findings(ledger)
    return materialized(ledger, report, "investigations", rows=f"{CURRENT} WHERE status = 'open'")


@loop_asset("quality", deps=["reconciliations"])
def quality_report(recon_ledger: LedgerResource) -> Result:
    """Accuracy with its interval, releases, judges and findings, as one HTML file beside the ledger."""
    ledger = recon_ledger.open()
    investigate(ledger)  # the findings must be up to date, whichever of the two assets runs first
    headlines = refresh_report(ledger)
    sections = [_section(headline, position < MOST_CHARTED) for position, headline in enumerate(headlines)]
    metadata: dict[str, Any] = {
        "report": dg.MetadataValue.path(kept_report(ledger)),
        "summary": dg.MetadataValue.md("\n\n".join(sections)),
        **{f"accuracy of {one.contract}": round(one.accuracy, 3) for one in headlines if one.accuracy is not None},
        **{f"{one.contract} in words": one.answer for one in headlines},
    }
    return dg.MaterializeResult(
        metadata=metadata, check_results=[dg.AssetCheckResult(check_name=ALL_PROCESSED, passed=True)]
    )


def _section(headline: Headline, with_charts: bool) -> str:
    images = [f"![{_CHARTS[name]}]({url})" for name, url in headline.charts.items() if with_charts]
    return f"### {as_markdown(headline.contract)}\n\n{as_markdown(headline.answer)}\n\n{' '.join(images)}"


@dg.multi_asset_check(
    specs=[dg.AssetCheckSpec(name, asset="quality_report", description=text) for name, text in _CHECKS.values()]
)
@without_traceback
def quality_checks(recon_ledger: LedgerResource) -> Iterator[dg.AssetCheckResult]:
    headlines = kept_headlines(recon_ledger.open())
    for kind, (name, _) in _CHECKS.items():
        yield concerns_check(
            name, [f"{one.contract}: {concern}" for one in headlines for concern in one.concerns.get(kind, ())]
        )
