"""Does a judge read its input? Given other runs' answers, its scores must drop."""

from math import comb
from statistics import fmean

import pyarrow as pa

from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.traces import load_evidence, load_traces
from recon_pipeline.records import Report, canonical
from recon_pipeline.scoring.engine import Engine
from recon_pipeline.scoring.tasks import Task

FEWEST_RUNS = 10
MOST_RUNS = 30
SIGNIFICANCE = 0.01
LEAST_DROP = 0.05


def probe_judges(ledger: Ledger, engine: Engine) -> Report:
    """Probe each semantic check of the snapshots in force once, as soon as it has scored enough runs."""
    report = Report()
    with ledger.read() as reader:
        in_force = reader.column("SELECT contract_hash FROM current_pins")
        probed = reader.column('SELECT (contract_hash, "check") FROM probes')
    for contract_hash, snapshot in engine.snapshots.items():
        for check, evaluator in snapshot.terms.checks.items():
            if contract_hash not in in_force or not evaluator.semantic or (contract_hash, check) in probed:
                continue
            if probe := _probe(ledger, engine, contract_hash, check):
                with ledger.write("probes") as batch:
                    report.counts["probes"] += batch.append("probes", [probe])
    return report


def _sample(reader: Reader, contract_hash: str, check: str) -> list[Row]:
    """By hash and not by score: a random judge's best scores would drop on any second try."""
    return reader.rows(
        f"""SELECT run_id, trace_id, contract_hash, score
        FROM current_judgements JOIN scores USING (run_id, contract, batch) ANTI JOIN erasures USING (run_id)
        WHERE contract_hash = $hash AND "check" = $check AND status = 'scored'
        QUALIFY run_id = min(run_id) OVER (PARTITION BY outputs_hash)
        ORDER BY md5(run_id) LIMIT {MOST_RUNS}""",
        hash=contract_hash,
        check=check,
    )


def _probe(ledger: Ledger, engine: Engine, contract_hash: str, check: str) -> Row | None:
    with ledger.read() as reader:
        runs = _sample(reader, contract_hash, check)
        traces = load_traces(reader, (run["trace_id"] for run in runs))
        evidence = load_evidence(reader, runs, engine.snapshots)
    runs = [run for run in runs if run["run_id"] in evidence]
    if len(runs) < FEWEST_RUNS:
        return None
    tasks = [
        Task(
            run["run_id"],
            traces[run["trace_id"]],
            [contract_hash],
            bound=True,
            only=[check],
            answer=canonical(evidence[runs[position - 1]["run_id"]].answer),
        )
        for position, run in enumerate(runs)
    ]
    lent = [{"run_id": runs[position - 1]["run_id"], "borrower": run["run_id"]} for position, run in enumerate(runs)]
    with ledger.write("lent_answers") as batch, batch.given("lent", pa.Table.from_pylist(lent)):
        batch.append_query("lent_answers", "FROM lent ANTI JOIN lent_answers USING (run_id, borrower)")
    swapped = [result.scores[check] for result in engine.run(tasks) if result]
    if any(score.status == "deferred" for score in swapped):
        return None
    pairs = [(run["score"], score.score) for run, score in zip(runs, swapped, strict=True) if score.score is not None]
    probe: Row = {"contract_hash": contract_hash, "check": check, "runs": len(pairs)}
    if len(pairs) >= FEWEST_RUNS:
        own_mean, swapped_mean = (fmean(side) for side in zip(*pairs, strict=True))
        drops = own_mean - swapped_mean >= LEAST_DROP and _sign_test(pairs) < SIGNIFICANCE
        probe |= {"own_mean": own_mean, "swapped_mean": swapped_mean, "is_noise": not drops}
    return probe


def _sign_test(pairs: list[tuple[float, float]]) -> float:
    """The chance of so many drops from a judge that is as likely to go up as down."""
    changed = sum(own != swapped for own, swapped in pairs)
    dropped = sum(own > swapped for own, swapped in pairs)
    return sum(comb(changed, count) for count in range(dropped, changed + 1)) / (1 << changed)
