"""Asset checks: whether sources deliver, judges measure, and quality is steady."""

from collections.abc import Iterator

import dagster as dg

from recon_pipeline.core.records import Problem
from recon_pipeline.defs.resources import LedgerResource
from recon_pipeline.defs.results import concerns_check, without_traceback
from recon_pipeline.reporting.html.writing import kept_headlines
from recon_pipeline.reporting.judge_health import MAX_UNSCORED, judge_health
from recon_pipeline.reporting.source_health import source_health

_SOURCE_CHECKS = {
    "rejected": ("no_rejected_rows", "Warns while a source's latest files have rows that cannot be read."),
    "match_rate": ("match_rate_holds", "Warns when new rows find their runs less often than earlier ones did."),
    "early": ("rows_follow_their_runs", "Warns when labels or events are dated before their runs."),
    "shared_key": ("keys_tell_inputs_apart", "Warns when a value has a key that many different inputs share."),
    "quiet": ("sources_deliver", "Warns when a source that runs are waiting for has gone quiet."),
}
_JUDGE_CHECKS = {
    "unscored": (
        "judges_have_evidence",
        f"Warns when a check leaves more than {MAX_UNSCORED:.0%} of recent runs unscored.",
    ),
    "constant": ("scores_vary", "Warns when a judge gives every run the same score."),
    "noise": (
        "judges_read_their_input",
        "Warns when a semantic judge scores other runs' answers as high as a run's own.",
    ),
}
_QUALITY_CHECKS = {
    "disagreement": (
        "disagreement_is_steady",
        "Warns when truth calls runs wrong more often than in the weeks before.",
    ),
    "missing": (
        "evidence_keeps_coming",
        "Warns when windows close without evidence more often than in the weeks before.",
    ),
    "noise": ("judges_beat_chance", "Warns when an active check is noise when measured against ground truth."),
}


def _specs(asset: str, checks: dict[str, tuple[str, str]], after: list[str] | None = None) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=asset, description=text, additional_deps=after) for name, text in checks.values()
    ]


# After judging, which is what gives new runs their keys.
@dg.multi_asset_check(specs=_specs("delayed_outcomes", _SOURCE_CHECKS, after=["judge_scores"]))
@without_traceback
def source_checks(recon_ledger: LedgerResource) -> Iterator[dg.AssetCheckResult]:
    with recon_ledger.open().read() as reader:
        sources = source_health(reader)
    for kind, (name, _) in _SOURCE_CHECKS.items():
        yield concerns_check(name, [Problem(s.source, s.concerns[kind]) for s in sources if kind in s.concerns])


@dg.multi_asset_check(specs=_specs("judge_scores", _JUDGE_CHECKS))
@without_traceback
def judge_checks(recon_ledger: LedgerResource) -> Iterator[dg.AssetCheckResult]:
    with recon_ledger.open().read() as reader:
        judges = judge_health(reader)
    for kind, (name, _) in _JUDGE_CHECKS.items():
        yield concerns_check(
            name, [Problem(f"{j.contract}, {j.check}", j.concerns[kind]) for j in judges if kind in j.concerns]
        )


@dg.multi_asset_check(specs=_specs("quality_report", _QUALITY_CHECKS))
@without_traceback
def quality_checks(recon_ledger: LedgerResource) -> Iterator[dg.AssetCheckResult]:
    headlines = kept_headlines(recon_ledger.open(), recon_ledger.project.root)
    alerts = [alert for headline in headlines for alert in headline.alerts if not alert.is_over]
    for kind, (name, _) in _QUALITY_CHECKS.items():
        concerns = [Problem(alert.contract, alert.message) for alert in alerts if alert.kind == kind]
        yield concerns_check(name, concerns)
