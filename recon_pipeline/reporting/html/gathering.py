"""Everything that the report shows, read from the ledger."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

import numpy as np

from recon_pipeline.contracts.pinned import latest_snapshots
from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.ledger import Reader, Table
from recon_pipeline.ledger.views.alerts import Alert, latest_alerts
from recon_pipeline.ledger.views.findings import Finding
from recon_pipeline.ledger.views.gate_runs import GateRun, gate_runs
from recon_pipeline.ledger.views.population import POPULATION, runs_by_contract
from recon_pipeline.ledger.views.risk import own_calibration
from recon_pipeline.reporting.alerts import summary_and_alerts
from recon_pipeline.reporting.breakdown.keeping import Keeper
from recon_pipeline.reporting.breakdown.records import ContractCauses
from recon_pipeline.reporting.check_quality import Judge, judges_against_truth
from recon_pipeline.reporting.conversations import Conversations, conversation_counts
from recon_pipeline.reporting.field_names import masked_findings
from recon_pipeline.reporting.html.samples import SampleRun, sample_runs, typical_runs
from recon_pipeline.reporting.html.spots import ShownSpot, shown_spots
from recon_pipeline.reporting.idle_contracts import idle_contracts
from recon_pipeline.reporting.replaced_runs import Replaced, replaced_runs
from recon_pipeline.reporting.risk.status import RiskStatus, risk_statuses
from recon_pipeline.reporting.risk.triage import Triage, triage
from recon_pipeline.reporting.shown_states import REPLACED
from recon_pipeline.reporting.source_advice import SourceState, source_states, why_no_estimate
from recon_pipeline.stats.dating import lifetime, well_dated
from recon_pipeline.stats.risk_tests import Bin
from recon_pipeline.stats.runs import Runs, as_date, as_time, places_by
from recon_pipeline.stats.summary import Figures, Summary

PERCENTILES = range(0, 96, 5)
MAX_CHANGES = 4
LATEST_RELEASES = 12


@dataclass(frozen=True)
class Arrival:
    """How long truth took for runs whose windows have closed."""

    runs: int
    hours: dict[int, float]
    """By percentile."""


@dataclass(frozen=True)
class ContractQuality:
    name: str
    is_active: bool
    expects_outcomes: bool
    selects_nothing: str | None
    latest_run_at: datetime | None
    latest_review_at: datetime | None
    sources: list[SourceState]
    summary: Summary
    shown_releases: list[str | None]
    """The latest, and all that still run."""
    pending: dict[str | None, int]
    """By release."""
    changes: list[tuple[date, str]]
    """The latest days on which a release or a snapshot had its first run."""
    states: dict[date, Counter[str]]
    stray_days: set[date]
    """Their runs count, but have no place on an axis of time."""
    arrivals: dict[bool, Arrival]
    """By whether truth said right."""
    judges: list[Judge]
    risk: RiskStatus
    calibration: list[Bin]
    triage: Triage
    findings: list[Finding]
    causes: ContractCauses
    spots: list[ShownSpot]
    typical: dict[str, str]
    """Further runs to show, by id, and why."""
    samples: dict[str, SampleRun]
    """Of `spots` and `typical`, by id."""
    gate_runs: list[GateRun]
    alerts: list[Alert]
    replaced: Replaced | None
    conversations: Conversations | None

    @property
    def unit(self) -> str:
        return self.conversations.unit if self.conversations else "runs"

    @property
    def totals(self) -> Counter[str]:
        return sum(self.states.values(), Counter[str]())

    def why_no_estimate(self, figures: Figures) -> str | None:
        return why_no_estimate(figures, self.sources, expects_outcomes=self.expects_outcomes)

    def sentences(self) -> list[str]:
        overall = replace(self.summary.overall, reason=self.why_no_estimate(self.summary.overall))
        notes = (f"{one.message}." for one in (self.conversations, self.replaced) if one)
        return [*replace(self.summary, overall=overall).sentences(), *notes]


@dataclass(frozen=True)
class Quality:
    as_of: datetime
    looks_back: bool
    contracts: list[ContractQuality]
    sources: list[SourceState]


def gather(reader: Reader, masks: Masks, causes_file: Path | None = None, *, looks_back: bool = False) -> Quality:
    keeper = Keeper(reader, masks, causes_file)
    by_contract, recorded = runs_by_contract(reader), latest_alerts(reader)
    judges, gated = judges_against_truth(reader, by_contract), gate_runs(reader)
    findings, sources = masked_findings(reader, masks), source_states(reader)
    active = reader.column("SELECT contract FROM current_pins WHERE contract_hash IS NOT NULL")
    replaced, conversations = replaced_runs(reader), conversation_counts(reader)
    snapshots, idle, risks = latest_snapshots(reader), idle_contracts(reader), risk_statuses(reader)
    reviewed = reader.pairs(
        "SELECT contract, max(observed_at) FROM $runs WHERE basis = 'review' GROUP BY 1", runs=POPULATION
    )
    contracts = []
    for name, runs in by_contract.items():
        own_judges = [judge for judge in judges if judge.contract == name]
        own_findings = [finding for finding in findings if finding.contract == name]
        measured = [judge for judge in own_judges if judge.performance.labels]
        summary, alerts = summary_and_alerts(name, runs, recorded, is_active=name in active, judges=measured)
        dated = well_dated(runs.start, runs.now)
        stray = set(map(as_date, np.unique(np.floor(np.delete(runs.start, dated)))))
        causes = keeper.causes(name, runs, summary)
        spots = shown_spots(causes)
        examples = [run_id for spot in spots for run_id in spot.examples]
        typical = typical_runs(reader, POPULATION, name, own_findings)
        contracts.append(
            ContractQuality(
                name=name,
                is_active=name in active,
                expects_outcomes=bool(snapshots[name].terms.outcomes),
                selects_nothing=idle.get(name),
                latest_run_at=as_time(starts[-1]) if len(starts := runs.start[dated]) else None,
                latest_review_at=reviewed.get(name),
                sources=[source for source in sources if name in source.contracts],
                summary=summary,
                shown_releases=_shown_releases(summary),
                pending=_pending(reader, POPULATION, name),
                changes=_changes(runs[dated]),
                states=_states_by_day(reader, POPULATION, name),
                stray_days=stray,
                arrivals=_arrivals(reader, POPULATION, name, stray),
                judges=own_judges,
                risk=risks[name],
                calibration=own_calibration(reader, model) if (model := risks[name].model) else [],
                triage=triage(reader, name, risks[name]),
                findings=own_findings,
                causes=causes,
                spots=spots,
                typical={run_id: why for run_id, why in typical.items() if run_id not in examples},
                samples=sample_runs(reader, name, [*examples, *typical], is_masked=name in masks),
                gate_runs=[run for run in gated if run.contract == name],
                alerts=alerts,
                replaced=replaced.get(name),
                conversations=conversations.get(name),
            )
        )
    keeper.save()
    return Quality(reader.now, looks_back, contracts, sources)


def _shown_releases(summary: Summary) -> list[str | None]:
    latest = list(summary.releases)[-LATEST_RELEASES:]
    return [name for name, release in summary.releases.items() if release.is_live or name in latest]


def _pending(reader: Reader, runs: Table, contract: str) -> dict[str | None, int]:
    query = "SELECT release, count(*) FROM $runs WHERE contract = $contract AND state = 'PENDING' GROUP BY 1"
    return reader.pairs(query, runs=runs, contract=contract)


def _changes(runs: Runs) -> list[tuple[date, str]]:
    releases, snapshots = (
        sorted((lifetime(runs.start[places])[0], code) for code, places in places_by(codes))[1:]
        for codes in (runs.release, runs.snapshot)
    )
    changes = [(as_date(began), f"release {runs.releases[code]}") for began, code in releases if code >= 0]
    return sorted([*changes, *((as_date(began), "contract edited") for began, _ in snapshots)])[-MAX_CHANGES:]


def _states_by_day(reader: Reader, runs: Table, contract: str) -> dict[date, Counter[str]]:
    days: dict[date, Counter[str]] = {}
    for row in reader.rows(
        """SELECT day, if(state = 'PASS' AND phase = 'replaced', $replaced, state) AS state, count(*) AS runs
        FROM $runs WHERE contract = $contract GROUP BY ALL ORDER BY day""",
        replaced=REPLACED,
        runs=runs,
        contract=contract,
    ):
        days.setdefault(row["day"], Counter())[row["state"]] = row["runs"]
    return days


def _arrivals(reader: Reader, runs: Table, contract: str, stray: set[date]) -> dict[bool, Arrival]:
    rows = reader.rows(
        f"""SELECT is_right, count(*) AS runs,
            quantile_cont(greatest(0, epoch(observed_at) - epoch(started_at)) / 3600, {[p / 100 for p in PERCENTILES]})
                AS hours
        FROM $runs WHERE contract = $contract AND phase = 'closed' AND basis <> 'silence'
            AND NOT list_contains($stray::DATE[], day)
        GROUP BY 1 ORDER BY 1""",
        stray=list(stray),
        runs=runs,
        contract=contract,
    )
    return {row["is_right"]: Arrival(row["runs"], dict(zip(PERCENTILES, row["hours"], strict=True))) for row in rows}
