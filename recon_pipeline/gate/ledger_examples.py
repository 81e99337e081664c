"""Examples out of the ledger: a dataset as it stood, and production inputs that still await truth."""

from collections.abc import Collection
from datetime import datetime

from msgspec.structs import replace

from recon_pipeline.config.settings import Project
from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.engine.judged_runs import current_tasks
from recon_pipeline.engine.subjects import evidence_of, traces_of
from recon_pipeline.formats.receipts import DatasetVersion, Example
from recon_pipeline.gate.case_runs import key_metadata
from recon_pipeline.gate.examples import Examples, distinct
from recon_pipeline.gate.sources import Source
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.views.examples import example_groups, live_examples

SPARE_RUNS = 3
"""Times as many runs are read as are wanted, since some repeat an input or were erased."""


def dataset_examples(project: Project, name: str, as_of: datetime | None) -> Examples:
    with Ledger.of(project).read(as_of) as reader:
        rows = live_examples(reader, name, example_groups(reader))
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


def awaiting_truth(
    project: Project, snapshot: Snapshot, count: int, known: Collection[str]
) -> list[tuple[Example, Source]]:
    """The latest, whether or not production's own output passed its checks. `known` are case ids to leave out.

    A conversation's value is about its last answer, which is not known while it may go on.
    """
    with Ledger.of(project).read() as reader:
        runs = reader.column(
            """SELECT run_id
            FROM current_states s JOIN current_judgements j USING (run_id, contract)
            WHERE contract = $contract AND NOT is_gate_case AND is_right IS NULL AND s.closes_at > $now
            AND ongoing_until IS NULL AND EXISTS (
                FROM keys_by_source k JOIN current_sources USING (source)
                WHERE (k.run_id, k.contract, k.batch) = (j.run_id, j.contract, j.batch)
                    AND kind = 'value' AND k.key IS NOT NULL
            )
            QUALIFY row_number() OVER (PARTITION BY inputs_hash ORDER BY j.started_at DESC, run_id) = 1
            ORDER BY j.started_at > $now, j.started_at DESC, run_id LIMIT $most""",
            contract=snapshot.terms.name,
            most=count * SPARE_RUNS,
        )
        tasks = current_tasks(reader, snapshot.terms.name, runs)
    found = []
    for task in (replace(tasks[run_id], judged=None) for run_id in runs if run_id in tasks):
        traces = traces_of(task)
        evidence = evidence_of(task, snapshot.terms, traces)
        metadata = key_metadata(evidence.roots, snapshot.terms)
        example = Example(task.run_id, evidence.example_inputs, None, metadata, task.run_id, True)
        if example.inputs and example.case_id not in known:
            found.append((example, Source(traces, evidence.trace.root["id"])))
    return found[:count]
