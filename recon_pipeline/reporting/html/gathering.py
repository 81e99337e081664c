"""Everything that the report shows, read from the ledger."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path

import numpy as np

from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.exchanges import turn_lines
from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.judged_runs import load_evidence
from recon_pipeline.engine.mapping import ANSWER_CHANGED
from recon_pipeline.ledger import Reader, Row, Table
from recon_pipeline.ledger.views.alerts import Alert, latest_alerts
from recon_pipeline.ledger.views.findings import Finding
from recon_pipeline.ledger.views.gate_runs import GateRun, gate_runs
from recon_pipeline.ledger.views.population import POPULATION, runs_by_contract
from recon_pipeline.reporting.alerts import summary_and_alerts
from recon_pipeline.reporting.breakdown.keeping import Keeper
from recon_pipeline.reporting.breakdown.records import ContractCauses
from recon_pipeline.reporting.check_quality import Judge, judges_against_truth
from recon_pipeline.reporting.conversations import Conversations, conversation_counts
from recon_pipeline.reporting.field_names import masked_findings
from recon_pipeline.reporting.replaced_runs import Replaced, replaced_runs
from recon_pipeline.reporting.shown_states import REPLACED
from recon_pipeline.stats.dating import lifetime, well_dated
from recon_pipeline.stats.runs import Runs, as_date, places_by
from recon_pipeline.stats.summary import Summary

PERCENTILES = range(0, 96, 5)
MAX_CHANGES = 4
SAMPLED_FINDINGS = 3
MAX_CHARACTERS = 1_500
MAX_TURNS = 12


@dataclass(frozen=True)
class Arrival:
    """How long truth took for runs whose windows have closed."""

    runs: int
    hours: dict[int, float]
    """By percentile."""


@dataclass(frozen=True)
class SampleRun:
    run_id: str
    state: str
    verdict: str
    reason: str
    release: str | None
    withheld: str | None = None
    question: str | None = None
    answer: str | None = None
    truth: str | None = None
    turns: int = 0
    transcript: dict[int, str | None] = field(default_factory=dict)
    """By the turn's number. Of a long conversation, the first turns and the last."""


@dataclass(frozen=True)
class ContractQuality:
    name: str
    summary: Summary
    changes: list[tuple[date, str]]
    """The latest days on which a release or a snapshot had its first run."""
    states: dict[date, Counter[str]]
    stray_days: set[date]
    """Their runs count, but have no place on an axis of time."""
    arrivals: dict[bool, Arrival]
    """By whether truth said right."""
    judges: list[Judge]
    findings: list[Finding]
    samples: list[SampleRun]
    gate_runs: list[GateRun]
    alerts: list[Alert]
    causes: ContractCauses
    replaced: Replaced | None
    conversations: Conversations | None

    @property
    def unit(self) -> str:
        return self.conversations.unit if self.conversations else "runs"

    def sentences(self) -> list[str]:
        return [*self.summary.sentences(), *(f"{one.message}." for one in (self.conversations, self.replaced) if one)]


@dataclass(frozen=True)
class Quality:
    as_of: datetime
    contracts: list[ContractQuality]


def gather(reader: Reader, masks: Masks, causes_file: Path | None = None) -> Quality:
    keeper = Keeper(reader, masks, causes_file)
    by_contract, recorded = runs_by_contract(reader), latest_alerts(reader)
    judges, gated = judges_against_truth(reader, by_contract), gate_runs(reader)
    findings = masked_findings(reader, masks)
    active = reader.column("SELECT contract FROM current_pins WHERE contract_hash IS NOT NULL")
    replaced, conversations = replaced_runs(reader), conversation_counts(reader)
    contracts = []
    for name, runs in by_contract.items():
        own_judges = [judge for judge in judges if judge.contract == name]
        own_findings = [finding for finding in findings if finding.contract == name]
        summary, alerts = summary_and_alerts(name, runs, recorded, is_active=name in active, judges=own_judges)
        dated = well_dated(runs.start, runs.now)
        stray = set(map(as_date, np.unique(np.floor(np.delete(runs.start, dated)))))
        contracts.append(
            ContractQuality(
                name=name,
                summary=summary,
                changes=_changes(runs[dated]),
                states=_states_by_day(reader, POPULATION, name),
                stray_days=stray,
                arrivals=_arrivals(reader, POPULATION, name, stray),
                judges=own_judges,
                findings=own_findings,
                samples=_samples(reader, POPULATION, name, own_findings, is_masked=name in masks),
                gate_runs=[run for run in gated if run.contract == name],
                alerts=alerts,
                causes=keeper.causes(name, runs, summary),
                replaced=replaced.get(name),
                conversations=conversations.get(name),
            )
        )
    keeper.save()
    return Quality(reader.now, contracts)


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


def _samples(
    reader: Reader, runs: Table, contract: str, findings: Sequence[Finding], *, is_masked: bool
) -> list[SampleRun]:
    """A run of each of the largest findings, then the latest wrong run and the latest right one."""
    run_ids = [finding.example for finding in findings if finding.open][:SAMPLED_FINDINGS]
    run_ids += reader.column(
        """SELECT arg_max(run_id, (started_at <= $now, started_at, run_id)) FROM $runs
        WHERE contract = $contract AND state IN ('CONFIRMED', 'DISAGREED') GROUP BY state ORDER BY state DESC""",
        runs=runs,
        contract=contract,
    )
    if not run_ids:
        return []
    shown = reader.rows(
        "FROM current_states WHERE run_id IN $ids AND contract = $contract ORDER BY list_position($ids, run_id)",
        contract=contract,
        ids=run_ids,
    )
    # The file gets passed around, and a contract that masks its examples has something to keep in.
    if is_masked:
        return [
            _sample(run, withheld="The contract has `mask`, so no text of its runs is shown here.") for run in shown
        ]
    evidence, references = load_evidence(reader, contract, run_ids), _references(reader, shown)
    return [
        _sample(
            run,
            **(_transcript(found) if isinstance(found, Conversation) else {"question": _excerpt(found.question)}),
            answer=_excerpt(found.answer),
            truth=_excerpt(references.get(run["reference_hash"], {}).get("value")),
        )
        if (found := evidence.get(run["run_id"])) and not found.answer_changed
        else _sample(run, withheld=ANSWER_CHANGED if found else "The run's content is erased.")
        for run in shown
    ]


def _transcript(conversation: Conversation) -> JsonObject:
    turns = conversation.exchanges()
    shown = turns if len(turns) <= MAX_TURNS else turns[: MAX_TURNS // 2] + turns[-MAX_TURNS // 2 :]
    return {"turns": len(turns), "transcript": {one["turn"]: _excerpt("\n".join(turn_lines(one))) for one in shown}}


def _sample(run: Row, **texts: Json) -> SampleRun:
    return SampleRun(run["run_id"], run["state"], run["verdict"], run["reason"], run["release"], **texts)


def _references(reader: Reader, runs: Sequence[Row]) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for origin, kind in (("value", "outcome"), ("correction", "review")):
        if hashes := [run["reference_hash"] for run in runs if run["reference_origin"] == origin]:
            found |= reader.content(kind, hashes)
    return found


def _excerpt(value: Json) -> str | None:
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True)
    return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}… ({len(text):,} characters in all)"
