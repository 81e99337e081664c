"""Examples out of the ledger: a dataset as it stood, and production inputs that still await truth."""

from collections.abc import Collection, Iterable
from datetime import datetime

from recon_pipeline.config.settings import Project
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.records import JsonObject, parse_json
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.receipts import DatasetVersion, Example
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.gate.case_runs import key_metadata
from recon_pipeline.gate.examples import Examples, distinct
from recon_pipeline.ledger import Ledger, Reader
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.traces import load_traces
from recon_pipeline.ledger.views.examples import live_examples

SPARE_RUNS = 3
"""Times as many runs are read as are wanted, since some repeat an input or were erased."""


def dataset_examples(project: Project, name: str, as_of: datetime | None) -> Examples:
    with Ledger.of(project).read(as_of) as reader:
        rows = [row for row in live_examples(reader) if row["dataset"] == name]
        version = reader.value(
            "SELECT max(recorded_at) FROM examples JOIN batch_times USING (batch) WHERE dataset = $name", name=name
        )
        dataset = DatasetVersion("ledger", name, (version or reader.now).isoformat())
    examples = (
        Example(
            row["id"],
            row["inputs"],
            row["outputs"],
            row["metadata"],
            row["run_id"],
            origin=row["origin"],
            group=row["group"],
        )
        for row in rows
    )
    return distinct(dataset, examples)


def erased_origins(project: Project) -> set[str]:
    with Ledger.of(project).read() as reader:
        return set(reader.column("FROM erased_origins"))


def source_runs(reader: Reader, run_ids: Iterable[str]) -> dict[str, JsonObject]:
    """The root runs that live cases were taken from. An erased one is left out."""
    query = "SELECT DISTINCT run_id, trace_id FROM spans SEMI JOIN $runs USING (run_id) WHERE is_root"
    runs = reader.pairs(query, runs=texts("run_id", run_ids))
    traces = load_traces(reader, runs.values())
    return {
        run_id: Trace.assemble(map(parse_json, traces[trace_id]), run_id).root
        for run_id, trace_id in runs.items()
        if trace_id in traces
    }


def live_sources(project: Project, examples: Iterable[Example]) -> dict[str, JsonObject]:
    with Ledger.of(project).read() as reader:
        return source_runs(reader, (example.id for example in examples if example.is_live))


def awaiting_truth(project: Project, snapshot: Snapshot, count: int, known: Collection[str]) -> list[Example]:
    """The latest, whether or not production's own output passed its checks. `known` are case ids to leave out."""
    with Ledger.of(project).read() as reader:
        runs = reader.pairs(
            """SELECT run_id, trace_id
            FROM current_states s JOIN current_judgements j USING (run_id, contract)
            WHERE contract = $contract AND NOT is_gate_case AND is_right IS NULL AND s.closes_at > $now AND EXISTS (
                FROM keys_by_source k JOIN current_sources USING (source)
                WHERE (k.run_id, k.contract, k.batch) = (j.run_id, j.contract, j.batch)
                    AND kind = 'value' AND k.key IS NOT NULL
            )
            QUALIFY row_number() OVER (PARTITION BY inputs_hash ORDER BY j.started_at DESC, run_id) = 1
            ORDER BY j.started_at > $now, j.started_at DESC, run_id LIMIT $most""",
            contract=snapshot.terms.name,
            most=count * SPARE_RUNS,
        )
        traces = load_traces(reader, runs.values())
    evidence = {
        run_id: Evidence(Trace.assemble(map(parse_json, traces[trace_id]), run_id), snapshot.terms.map)
        for run_id, trace_id in runs.items()
        if trace_id in traces
    }
    examples = (
        Example(run_id, found.example_inputs, None, key_metadata(found.trace.root, snapshot.terms), run_id, True)
        for run_id, found in evidence.items()
    )
    return [example for example in examples if example.inputs and example.case_id not in known][:count]
