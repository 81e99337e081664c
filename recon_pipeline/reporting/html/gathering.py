"""Everything that the report shows, read from the ledger."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from recon_pipeline.ledger import Reader, Row
from recon_pipeline.ledger.gate_runs import GateRun, aftermath
from recon_pipeline.ledger.snapshots import latest_snapshots, load_snapshots
from recon_pipeline.ledger.traces import load_evidence
from recon_pipeline.records import Json
from recon_pipeline.reporting.accuracy.estimator import Cell, grouped
from recon_pipeline.reporting.accuracy.judges import Judge, judges_against_truth
from recon_pipeline.reporting.accuracy.population import cells_by_contract, define_population
from recon_pipeline.reporting.accuracy.rises import rise_in_disagreement, rise_in_missing_evidence
from recon_pipeline.reporting.accuracy.summary import Summary, summarise
from recon_pipeline.reporting.findings import Finding, list_findings

PERCENTILES = range(0, 96, 5)
MOST_CHANGES = 4
SAMPLED_FINDINGS = 3
MOST_CHARACTERS = 1_500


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


@dataclass(frozen=True)
class ContractQuality:
    name: str
    summary: Summary
    changes: list[tuple[date, str]]
    """The latest days on which a release or a snapshot had its first run."""
    states: dict[date, Counter[str]]
    arrivals: dict[bool, Arrival]
    """By whether truth said right."""
    judges: list[Judge]
    findings: list[Finding]
    samples: list[SampleRun]
    gate_runs: list[GateRun]
    concerns: dict[str, list[str]]
    """Sentences by kind: `disagreement`, `missing` and `noise`."""


@dataclass(frozen=True)
class Quality:
    as_of: datetime
    contracts: list[ContractQuality]


def gather(reader: Reader) -> Quality:
    define_population(reader, "TABLE")
    cells = cells_by_contract(reader)
    judges, findings, gate_runs = judges_against_truth(reader, cells), list_findings(reader), aftermath(reader)
    in_force = reader.column("SELECT contract FROM current_pins WHERE contract_hash IS NOT NULL")
    contracts = []
    for name, own_cells in cells.items():
        own_judges, own_findings = (
            [j for j in judges if j.contract == name],
            [f for f in findings if f.contract == name],
        )
        concerns = {
            "disagreement": list(filter(None, [rise_in_disagreement(own_cells)])),
            "missing": list(filter(None, [rise_in_missing_evidence(own_cells)])),
            "noise": [_noise(judge) for judge in own_judges if judge.in_force and judge.performance.reading == "noise"],
        }
        contracts.append(
            ContractQuality(
                name=name,
                summary=summarise(own_cells),
                changes=_changes(own_cells),
                states=_states_by_day(reader, name),
                arrivals=_arrivals(reader, name),
                judges=own_judges,
                findings=own_findings,
                samples=_samples(reader, name, own_findings),
                gate_runs=[run for run in gate_runs if run.contract == name],
                concerns=concerns if name in in_force else {},
            )
        )
    return Quality(reader.now, contracts)


def _changes(cells: Sequence[Cell]) -> list[tuple[date, str]]:
    releases = list(grouped(cells, lambda cell: cell.release).items())[1:]
    snapshots = list(grouped(cells, lambda cell: cell.contract_hash).values())[1:]
    changes = [(group[0].day, f"release {name}") for name, group in releases if name]
    return sorted([*changes, *((group[0].day, "contract edited") for group in snapshots)])[-MOST_CHANGES:]


def _noise(judge: Judge) -> str:
    auroc = judge.performance.auroc
    measured = f" (AUROC {auroc.estimate:.2f})" if auroc else ""
    return f"the check `{judge.check}` is noise: against late truth it does no better than chance{measured}"


def _states_by_day(reader: Reader, contract: str) -> dict[date, Counter[str]]:
    days: dict[date, Counter[str]] = {}
    for row in reader.rows(
        "SELECT day, state, count(*) AS runs FROM population WHERE contract = $contract GROUP BY ALL ORDER BY day",
        contract=contract,
    ):
        days.setdefault(row["day"], Counter())[row["state"]] = row["runs"]
    return days


def _arrivals(reader: Reader, contract: str) -> dict[bool, Arrival]:
    rows = reader.rows(
        f"""SELECT is_right, count(*) AS runs,
            quantile_cont(greatest(0, epoch(observed_at) - epoch(started_at)) / 3600, {[p / 100 for p in PERCENTILES]})
                AS hours
        FROM population WHERE contract = $contract AND phase = 'closed' AND basis <> 'silence'
        GROUP BY 1 ORDER BY 1""",
        contract=contract,
    )
    return {row["is_right"]: Arrival(row["runs"], dict(zip(PERCENTILES, row["hours"], strict=True))) for row in rows}


def _samples(reader: Reader, contract: str, findings: Sequence[Finding]) -> list[SampleRun]:
    """A run of each of the largest findings, then the latest wrong run and the latest right one."""
    run_ids = [finding.example for finding in findings if finding.open][:SAMPLED_FINDINGS]
    run_ids += reader.column(
        """SELECT arg_max(run_id, (started_at, run_id)) FROM population
        WHERE contract = $contract AND state IN ('CONFIRMED', 'DISAGREED') GROUP BY state ORDER BY state DESC""",
        contract=contract,
    )
    if not run_ids:
        return []
    runs = reader.rows(
        """SELECT run_id, s.contract_hash, trace_id, state, s.verdict, reason, s.release, reference_hash,
            reference_origin
        FROM (FROM current_states WHERE run_id IN $runs) s
        JOIN (FROM current_judgements WHERE run_id IN $runs) USING (run_id, contract)
        WHERE contract = $contract ORDER BY list_position($runs, run_id)""",
        contract=contract,
        runs=run_ids,
    )
    # The file gets passed around, and a contract that masks its examples has something to keep in.
    if latest_snapshots(reader)[contract].terms.mask:
        return [_sample(run, withheld="The contract has `mask`, so no text of its runs is shown here.") for run in runs]
    evidence, references = load_evidence(reader, runs, load_snapshots(reader)), _references(reader, runs)
    return [
        _sample(
            run,
            question=_excerpt(found.question),
            answer=_excerpt(found.answer),
            truth=_excerpt(references.get(run["reference_hash"], {}).get("value")),
        )
        if (found := evidence.get(run["run_id"]))
        else _sample(run, withheld="The run's content is erased.")
        for run in runs
    ]


def _sample(run: Row, **texts: str | None) -> SampleRun:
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
    return text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}… ({len(text):,} characters in all)"
