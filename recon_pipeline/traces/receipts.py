"""Taking in the receipts of gate runs, from inbox/runs and from LangSmith experiments."""

from datetime import timedelta

import pyarrow as pa

from recon_pipeline.errors import ReconError
from recon_pipeline.langsmith.connection import Connection, Denied, Unavailable
from recon_pipeline.langsmith.datasets import find_dataset
from recon_pipeline.langsmith.experiments import Experiment, fetch_receipt, gate_experiments
from recon_pipeline.ledger import Contents, Ledger
from recon_pipeline.ledger.snapshots import latest_snapshots
from recon_pipeline.receipts import Receipt, runs_of
from recon_pipeline.records import Problem, Report, hash_json, key_digests
from recon_pipeline.run_shapes import pulled_spans
from recon_pipeline.traces.recording import record_spans

WARN_FOR = timedelta(days=14)
"""Nobody will mend an older experiment that cannot be read."""


def record_receipt(ledger: Ledger, receipt: Receipt, origin: str) -> bool:
    """Whether it was new. Each of the three writes can be repeated after a kill."""
    with ledger.exclusively("receipts"):
        with ledger.read() as reader:
            known = reader.value("SELECT content_hash FROM receipts WHERE receipt_id = $id", id=receipt.receipt_id)
        if known and known != hash_json(receipt.without_cases()):
            raise ReconError("the receipt was changed: the ledger has another with its id")
        if known:
            return False
        runs = (run for case in receipt.cases for run in runs_of(case.run_id, receipt.ran_at, case.root, case.attempt))
        try:
            spans = [span for run in runs for span in pulled_spans(run)]
        except ValueError as error:
            raise ReconError(f"a case of the receipt: {error}") from None
        _record_cases(ledger, receipt)
        list(record_spans(ledger, spans))
        _record_head(ledger, receipt, origin)
    return True


def _record_cases(ledger: Ledger, receipt: Receipt) -> None:
    contents = Contents()
    rows = [
        {
            "receipt_id": receipt.receipt_id,
            "run_id": case.run_id,
            "at_gate": case.candidate.result,
            "source_run_id": case.example.source_run_id,
            "folded_keys": [key_digests(key)[1] for key in case.keys.values() if key],
            "content_hash": contents.add(
                {"example": case.example, "keys": case.keys, "candidate": case.candidate, "baseline": case.baseline}
            ),
        }
        for case in receipt.cases
    ]
    if rows:
        with ledger.write("gate_cases") as batch, batch.given("cases", pa.Table.from_pylist(rows)):
            if batch.append_query("gate_cases", "FROM cases ANTI JOIN gate_cases USING (run_id)"):
                of_erased_runs = "FROM cases WHERE source_run_id::VARCHAR IN (FROM erased_origins)"
                batch.store("gate_case", contents.without(batch.withhold(f"SELECT content_hash {of_erased_runs}")))
                batch.append_query(
                    "erasures", f"SELECT run_id, run_id AS trace_id, 'gate_case' AS why {of_erased_runs}"
                )


def _record_head(ledger: Ledger, receipt: Receipt, origin: str) -> None:
    contents = Contents()
    copied = ("receipt_id", "contract", "contract_hash", "commit", "dirty", "baseline", "ran_at")
    row = {name: getattr(receipt, name) for name in copied} | {
        "decision": receipt.decision.outcome,
        "dataset": receipt.dataset.name,
        "dataset_version": receipt.dataset.version,
        "target": receipt.target.name,
        "origin": origin,
        "content_hash": contents.add(receipt.without_cases()),
    }
    with ledger.write("receipts") as batch:
        batch.append("receipts", [row])
        batch.store("receipt", contents)


def pull_receipts(ledger: Ledger, connection: Connection, report: Report) -> None:
    """From the experiments that gate runs recorded on the contracts' datasets."""
    with ledger.read() as reader:
        datasets = {one.terms.dataset.name for one in latest_snapshots(reader).values() if one.terms.dataset}
        known = set(reader.column("SELECT receipt_id FROM receipts"))
    for name in sorted(datasets):
        try:
            dataset_id = find_dataset(connection, name)
            experiments = gate_experiments(connection, dataset_id) if dataset_id else []
        except Denied as denied:
            # A key may be meant for traces only.
            report.warnings.append(Problem("pulling gate experiments", str(denied)))
            return
        for experiment in experiments:
            if experiment.receipt_id not in known:
                _pull_receipt(ledger, connection, experiment, report)


def _pull_receipt(ledger: Ledger, connection: Connection, experiment: Experiment, report: Report) -> None:
    place = f"LangSmith experiment {experiment.name}"
    try:
        if receipt := fetch_receipt(connection, experiment):
            report.counts["receipts"] += record_receipt(ledger, receipt, place)
            return
        cause = "not all of its cases are in LangSmith yet. If its upload failed, drop its receipt into inbox/runs"
    except Unavailable:
        raise
    except ReconError as error:
        cause = str(error)
    if ledger.clock() - experiment.started_at < WARN_FOR:
        report.warnings.append(Problem(place, cause))
