"""Ingesting the receipts of gate runs, from inbox/runs and from LangSmith experiments."""

from datetime import timedelta
from itertools import chain

import pyarrow as pa
from msgspec.structs import replace

from recon_pipeline.contracts.pinned import latest_snapshots
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.keys import key_digests
from recon_pipeline.core.portions import portions
from recon_pipeline.core.records import Problem, Report, Span, canonical, hash_json
from recon_pipeline.engine.judged_runs import traces_by_run
from recon_pipeline.formats.receipts import UNCOMPARED, Case, Receipt, Result, as_document, runs_of
from recon_pipeline.formats.traces.spans import pulled_spans
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.gate.masked_cases import unmask_case
from recon_pipeline.gate.sources import Source, source_ids
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.datasets import find_dataset
from recon_pipeline.langsmith.experiments import Experiment, fetch_receipt, gate_experiments
from recon_pipeline.langsmith.failures import Denied, Unavailable
from recon_pipeline.ledger import Contents, Ledger, Reader
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.spans import record_spans

WARN_FOR = timedelta(days=14)
"""Nobody will fix an older experiment that cannot be read."""


def record_receipt(ledger: Ledger, provider: str, receipt: Receipt, origin: str) -> bool:
    """Whether it was new. Each write can be repeated after a kill."""
    with ledger.exclusively("receipts"):
        with ledger.read() as reader:
            known = reader.value("SELECT content_hash FROM receipts WHERE receipt_id = $id", id=receipt.receipt_id)
        if known and known != hash_json(as_document(receipt.without_cases())):
            raise ReconError("the receipt was changed: the ledger has another with its id")
        if known:
            return False
        answers = [one for case in receipt.cases for one in (case, case.baseline_case) if one]
        cases = _unmasked(ledger, answers)
        # Once to refuse a receipt before any of it is recorded, and to learn the size of each case.
        sizes = {case.run_id: sum(len(canonical(span.payload)) for span in _spans(receipt, case)) for case in cases}
        # A case and its baseline's answer are erased together, so they are recorded together.
        by_id = {case.run_id: case for case in cases}
        pairs = ([by_id[one.run_id] for one in (case, case.baseline_case) if one] for case in receipt.cases)
        for some in portions(pairs, lambda pair: sum(sizes[case.run_id] for case in pair)):
            _record_cases(ledger, receipt, list(chain.from_iterable(some)))
        list(record_spans(ledger, (span for case in cases for span in _spans(receipt, case))))
        _record_head(ledger, receipt, provider, origin)
    return True


def _spans(receipt: Receipt, case: Case) -> list[Span]:
    try:
        runs = runs_of(case.run_id, receipt.ran_at, case.root, case.attempt)
        return [span for run in runs for span in pulled_spans(run)]
    except ValueError as error:
        raise ReconError(f"a case of the receipt: {error}") from None


def _unmasked(ledger: Ledger, cases: list[Case]) -> list[Case]:
    traces = {}
    if live := {run_id for case in cases if case.masking and case.example.is_live for run_id in source_ids(case)}:
        with ledger.read() as reader:
            traces = _traces(reader, live)
            unknown = live - traces.keys() - set(reader.column("FROM erased_origins"))
        if unknown:
            raise ReconError(
                f"the receipt is masked, and the ledger lacks {len(unknown):,} production runs that its cases came "
                f"from, such as {min(unknown)}. It is read once they are in."
            )
    return [unmask_case(case, Source.of(case, traces)) or _beyond_settling(case) for case in cases]


def _traces(reader: Reader, run_ids: set[str]) -> dict[str, Trace]:
    """By the id of their root. An erased one is left out."""
    query = "SELECT DISTINCT run_id, trace_id FROM spans SEMI JOIN $runs USING (run_id) WHERE is_root"
    return traces_by_run(reader, reader.pairs(query, runs=texts("run_id", run_ids)))


def _beyond_settling(case: Case) -> Case:
    """Placeholders are neither checked again nor held against truth, so the case must not look as if it waited."""
    results: dict[Result, Result] = {"pending": "unscored", "failed": "wrong"}
    result = results.get(case.candidate.result, case.candidate.result)
    return replace(case, candidate=replace(case.candidate, result=result))


def _record_cases(ledger: Ledger, receipt: Receipt, answers: list[Case]) -> None:
    """`answers` are the receipt's cases and their baseline's, unmasked."""
    contents, as_gated = Contents(), {case.run_id: case.candidate.result for case in receipt.cases}
    rows = [
        {
            "receipt_id": receipt.receipt_id,
            "run_id": case.run_id,
            "at_gate": case.candidate.result,
            "is_baseline": case.run_id not in as_gated,
            "baseline_run_id": case.run_id if case.same_answer else case.baseline_case and case.baseline_case.run_id,
            "baseline_at_gate": case.baseline and case.baseline.result,
            "is_late": as_gated.get(case.run_id) in UNCOMPARED,
            "group_id": case.group,
            "source_run_id": case.example.source_run_id,
            "folded_keys": [key_digests(key)[1] for key in case.keys.values() if key],
            "content_hash": contents.add(
                {"example": case.example, "keys": case.keys, "candidate": case.candidate, "baseline": case.baseline}
            ),
        }
        for case in answers
    ]
    if not rows:
        return
    cases, of_erased_runs = (
        pa.Table.from_pylist(rows),
        "FROM $cases WHERE source_run_id::VARCHAR IN (FROM erased_origins)",
    )
    with ledger.write("gate_cases") as batch:
        if batch.append_query("gate_cases", "FROM $cases ANTI JOIN gate_cases USING (run_id)", cases=cases):
            withheld = batch.withhold(f"SELECT content_hash {of_erased_runs}", cases=cases)
            batch.store("gate_case", contents.without(withheld))
            erased = f"SELECT run_id, run_id AS trace_id, 'gate_case' AS why {of_erased_runs}"
            batch.append_query("erasures", erased, cases=cases)


def _record_head(ledger: Ledger, receipt: Receipt, provider: str, origin: str) -> None:
    contents = Contents()
    copied = ("receipt_id", "contract", "contract_hash", "commit", "dirty", "baseline", "ran_at")
    row = {name: getattr(receipt, name) for name in copied} | {
        "decision": receipt.decision.outcome,
        "dataset": receipt.dataset.name,
        "dataset_version": receipt.dataset.version,
        "target": receipt.target.name,
        "provider": provider,
        "origin": origin,
        "content_hash": contents.add(as_document(receipt.without_cases())),
    }
    with ledger.write("receipts") as batch:
        batch.append("receipts", [row])
        batch.store("receipt", contents)


def pull_receipts(ledger: Ledger) -> Report:
    """From the experiments that gate runs recorded on the contracts' datasets."""
    report = Report()
    with ledger.read() as reader:
        datasets = {one.terms.dataset.name for one in latest_snapshots(reader).values() if one.terms.dataset}
        known = set(reader.column("SELECT receipt_id FROM receipts"))
    try:
        for name in sorted(datasets):
            with Connection.from_environment() as connection:
                dataset_id = find_dataset(connection, name)
                for experiment in gate_experiments(connection, dataset_id) if dataset_id else ():
                    if experiment.receipt_id not in known:
                        _pull_receipt(ledger, connection, experiment, report)
    except ReconError as error:
        # A key may be meant for traces only.
        messages = report.warnings if isinstance(error, Denied) else report.problems
        messages.append(Problem("pulling gate experiments", str(error)))
    return report


def _pull_receipt(ledger: Ledger, connection: Connection, experiment: Experiment, report: Report) -> None:
    place = f"LangSmith experiment {experiment.name}"
    try:
        if receipt := fetch_receipt(connection, experiment):
            report.counts["receipts"] += record_receipt(ledger, "langsmith", receipt, place)
            return
        cause = "not all of its cases are in LangSmith yet. If its upload failed, drop its receipt into inbox/runs"
    except Unavailable:
        raise
    except ReconError as error:
        cause = str(error)
    if ledger.clock() - experiment.started_at < WARN_FOR:
        report.warnings.append(Problem(place, cause))
