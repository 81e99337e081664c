"""Does a judge read its input? Given other runs' answers, its scores must drop."""

from statistics import fmean

import pyarrow as pa
from msgspec.structs import replace

from recon_pipeline.core.records import Report, canonical
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.judged_runs import current_tasks
from recon_pipeline.engine.subjects import evidence_of
from recon_pipeline.ledger import Ledger, Reader, Row

MIN_RUNS = 10
MAX_RUNS = 30
SIGNIFICANCE = 0.01
MIN_DROP = 0.05


def probe_judges(ledger: Ledger, engine: Engine) -> Report:
    """Probe each semantic check of the active snapshots once, as soon as it has scored enough runs."""
    report = Report()
    with ledger.read() as reader:
        active = reader.column("SELECT contract_hash FROM current_pins")
        probed = reader.column('SELECT (contract_hash, "check") FROM probes')
    for contract_hash, snapshot in engine.snapshots.items():
        for check, evaluator in snapshot.terms.checks.items():
            if contract_hash not in active or not evaluator.semantic or (contract_hash, check) in probed:
                continue
            if probe := _probe(ledger, engine, contract_hash, check):
                with ledger.write("probes") as batch:
                    report.counts["probes"] += batch.append("probes", [probe])
    return report


def _sample(reader: Reader, contract_hash: str, check: str) -> list[Row]:
    """By hash and not by score: a random judge's best scores would drop on any second try."""
    return reader.rows(
        f"""SELECT run_id, score
        FROM current_judgements JOIN scores USING (run_id, contract, batch) ANTI JOIN erasures USING (run_id)
        WHERE contract_hash = $hash AND "check" = $check AND status = 'scored'
        QUALIFY run_id = min(run_id) OVER (PARTITION BY outputs_hash)
        ORDER BY md5(run_id) LIMIT {MAX_RUNS}""",
        hash=contract_hash,
        check=check,
    )


def _probe(ledger: Ledger, engine: Engine, contract_hash: str, check: str) -> Row | None:
    terms = engine.snapshots[contract_hash].terms
    with ledger.read() as reader:
        if len(runs := _sample(reader, contract_hash, check)) < MIN_RUNS:
            return None
        judged = current_tasks(reader, terms.name, (run["run_id"] for run in runs))
    evidence = {run_id: evidence_of(task, terms) for run_id, task in judged.items()}
    runs = [run for run in runs if run["run_id"] in evidence and not evidence[run["run_id"]].answer_changed]
    if len(runs) < MIN_RUNS:
        return None
    lent = [{"run_id": runs[position - 1]["run_id"], "borrower": run["run_id"]} for position, run in enumerate(runs)]
    tasks = [
        replace(judged[one["borrower"]], only=[check], answer=canonical(evidence[one["run_id"]].answer)) for one in lent
    ]
    with ledger.write("lent_answers") as batch:
        new = "FROM $lent ANTI JOIN lent_answers USING (run_id, borrower)"
        batch.append_query("lent_answers", new, lent=pa.Table.from_pylist(lent))
    swapped = [result.scores[check] for result in engine.run(tasks) if result]
    if any(score.status == "deferred" for score in swapped):
        return None
    pairs = [(run["score"], score.score) for run, score in zip(runs, swapped, strict=True) if score.score is not None]
    probe: Row = {"contract_hash": contract_hash, "check": check, "runs": len(pairs)}
    if len(pairs) >= MIN_RUNS:
        own_mean, swapped_mean = (fmean(side) for side in zip(*pairs, strict=True))
        drops = own_mean - swapped_mean >= MIN_DROP and _sign_test(pairs) < SIGNIFICANCE
        probe |= {"own_mean": own_mean, "swapped_mean": swapped_mean, "is_noise": not drops}
    return probe


def _sign_test(pairs: list[tuple[float, float]]) -> float:
    """The chance of so many drops from a judge that is as likely to go up as down."""
    from scipy.stats import binomtest

    dropped, changed = sum(own > swapped for own, swapped in pairs), sum(own != swapped for own, swapped in pairs)
    return float(binomtest(dropped, changed, alternative="greater").pvalue)
