"""Binding the cases of gate runs to the snapshot that they were gated with, and to no other."""

from datetime import timedelta

import pyarrow as pa

from recon_pipeline.judging.recording import Judgements
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.gate_runs import why_it_waits
from recon_pipeline.ledger.traces import load_traces
from recon_pipeline.records import JsonObject, Problem, Report, canonical, key_digests, parse_json
from recon_pipeline.scoring.engine import Engine
from recon_pipeline.scoring.tasks import Assessment, Task

CHUNK = 20_000
WARN_FOR = timedelta(days=14)
"""The contract of a branch that was never merged never comes. `recon status --commit` still says so."""


def judge_gate_cases(ledger: Ledger, engine: Engine) -> Report:
    """The checks are run again here, since the ledger takes no score on trust."""
    with ledger.read() as reader:
        report = Report(warnings=_waiting(reader))
        due = [case for case in _due(reader) if case["contract_hash"] in engine.snapshots]
    for start in range(0, len(due), CHUNK):
        report.counts["gate cases"] += _judge(ledger, engine, due[start : start + CHUNK])
    return report


def _waiting(reader: Reader) -> list[Problem]:
    rows = reader.rows(
        """SELECT origin, contract, contract_hash FROM receipts JOIN batches USING (batch)
        ANTI JOIN snapshots USING (contract, contract_hash) WHERE recorded_at > $since ORDER BY batch""",
        since=reader.now - WARN_FOR,
    )
    return [Problem(row["origin"], why_it_waits(row["contract"], row["contract_hash"])) for row in rows]


def _due(reader: Reader) -> list[Row]:
    """A case that had a reference waits for nothing. It is bound only if a value newer than that reference comes."""
    if not reader.value("SELECT count(*) FROM receipts"):
        return []
    return reader.rows(
        """WITH first_told AS (
            SELECT folded_key, min(r.first_read_at) AS read_at FROM outcome_rows r JOIN outcome_files f USING (batch)
            WHERE f.kind = 'value' AND r.kind = 'stated' GROUP BY source, folded_key, fingerprint
        ),
        revised AS (
            SELECT run_id
            FROM (SELECT run_id, receipt_id, unnest(folded_keys) AS folded_key FROM gate_cases WHERE at_gate <> 'wrong')
            JOIN receipts USING (receipt_id) JOIN first_told USING (folded_key)
            WHERE read_at > coalesce(try_cast(dataset_version AS TIMESTAMPTZ), ran_at)
        )
        SELECT run_id, run_id AS trace_id, r.batch AS trace_batch, ran_at AS started_at, r.contract_hash, r.receipt_id,
            "commit", c.content_hash, c.batch, j.batch AS replaces, j.batch IS NOT NULL AS is_retry
        FROM gate_cases c JOIN receipts r USING (receipt_id) SEMI JOIN snapshots USING (contract, contract_hash)
        LEFT JOIN (FROM current_judgements WHERE receipt_id IS NOT NULL) j USING (run_id)
        WHERE coalesce(j.deferred, true) AND (at_gate IN ('pending', 'failed') OR run_id IN (FROM revised))
        ORDER BY c.batch, run_id"""
    )


def _judge(ledger: Ledger, engine: Engine, cases: list[Row]) -> int:
    with ledger.read() as reader:
        traces = load_traces(reader, (case["run_id"] for case in cases))
        stored = reader.content("gate_case", (c["content_hash"] for c in cases), (c["batch"] for c in cases))
    cases = [case for case in cases if case["run_id"] in traces and case["content_hash"] in stored]
    if not cases:
        return 0
    results = engine.run([Task(c["run_id"], traces[c["run_id"]], [c["contract_hash"]], bound=True) for c in cases])
    for case, result in zip(cases, results, strict=True):
        if result:
            _take_keys(result, stored[case["content_hash"]]["keys"], engine)
            result.release = case["commit"]
    judgements = Judgements.of(pa.Table.from_pylist(cases), results, engine.snapshots)
    with ledger.write("judgements") as batch:
        return judgements.record(batch)


def _take_keys(result: Assessment, named: JsonObject, engine: Engine) -> None:
    """The example names the key. The case's own run cannot, where the key is a production run's id or an output."""
    keys = {one.source: named.get(one.source) for one in engine.snapshots[result.contract_hash].terms.outcomes}
    result.keys = [key_digests(key) for key in keys.values()]
    result.details = canonical(parse_json(result.details) | {"keys": keys})
