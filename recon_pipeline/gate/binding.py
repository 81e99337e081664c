"""Binding the cases of gate runs to the snapshot that they were gated with, and to no other."""

from datetime import timedelta

import pyarrow as pa

from recon_pipeline.core.keys import key_digests
from recon_pipeline.core.portions import portions
from recon_pipeline.core.records import JsonObject, Problem, Report, canonical, parse_json
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.recording import Judgements
from recon_pipeline.engine.tasks import Assessment
from recon_pipeline.gate.grading import checking_task
from recon_pipeline.ledger import Ledger, Reader, Row, sql_file
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.traces import load_traces
from recon_pipeline.ledger.views.gate_runs import why_it_waits

_SIZES = "SELECT trace_id, sum(size) FROM spans SEMI JOIN $cases USING (trace_id) GROUP BY 1"
CHUNK = 20_000
WARN_FOR = timedelta(days=14)
"""The contract of a branch that was never merged never comes. `recon status --commit` still says so."""


def judge_gate_cases(ledger: Ledger, engine: Engine) -> Report:
    """The checks are run again here, since the ledger takes no score on trust."""
    with ledger.read() as reader:
        if not reader.value("SELECT count(*) FROM receipts"):
            return Report()
        report, cases = Report(warnings=_waiting(reader)), reader.rows(sql_file(__package__, "cases_to_judge"))
        sizes = reader.pairs(_SIZES, cases=texts("trace_id", (case["run_id"] for case in cases))) if cases else {}
    due = [case for case in cases if case["contract_hash"] in engine.snapshots]
    for some in portions(due, lambda case: sizes.get(case["run_id"], 0), most_items=CHUNK):
        report.counts["gate cases"] += _judge(ledger, engine, some)
    return report


def _waiting(reader: Reader) -> list[Problem]:
    rows = reader.rows(
        """SELECT origin, contract, contract_hash FROM receipts JOIN batch_times USING (batch)
        ANTI JOIN snapshots USING (contract, contract_hash) WHERE recorded_at > $since ORDER BY batch""",
        since=reader.now - WARN_FOR,
    )
    return [Problem(row["origin"], why_it_waits(row["contract"], row["contract_hash"])) for row in rows]


def _judge(ledger: Ledger, engine: Engine, cases: list[Row]) -> int:
    with ledger.read() as reader:
        traces = load_traces(reader, (case["run_id"] for case in cases))
        stored = reader.content_of("gate_case", cases)
    cases = [case for case in cases if case["run_id"] in traces and case["content_hash"] in stored]
    if not cases:
        return 0
    results = engine.run(
        [checking_task(c["run_id"], traces[c["run_id"]], engine.snapshots[c["contract_hash"]]) for c in cases]
    )
    for case, result in zip(cases, results, strict=True):
        if result:
            _take_keys(result, stored[case["content_hash"]]["keys"], engine)
            result.release = case["release"]
    judgements = Judgements.of(pa.Table.from_pylist(cases), results, engine.snapshots)
    with ledger.write("judgements") as batch:
        return judgements.record(batch)


def _take_keys(result: Assessment, named: JsonObject, engine: Engine) -> None:
    """The example names the key. The case's own run cannot, where the key is a production run's id or an output."""
    keys = {one.source: named.get(one.source) for one in engine.snapshots[result.contract_hash].terms.outcomes}
    result.keys = [(*key_digests(key), None) for key in keys.values()]
    result.details = canonical(parse_json(result.details) | {"keys": keys})
