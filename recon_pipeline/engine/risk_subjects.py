"""Judged runs read back for a risk model, as they were when they ended."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.contracts.snapshot import Mask
from recon_pipeline.core.records import JsonObject, parse_json
from recon_pipeline.engine.judged_runs import bound_tasks
from recon_pipeline.engine.risk_features import Described, Describer, key_of
from recon_pipeline.engine.subjects import evidence_of
from recon_pipeline.engine.tasks import Task
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.ledger import Reader, Table, sql_file
from recon_pipeline.ledger.reader import in_batches
from recon_pipeline.ledger.traces import Chunk
from recon_pipeline.stats.risk_model import FOLDS, Model


class Subject(NamedTuple):
    run_id: str
    judgement: int
    fold: int
    is_incomplete: bool
    described: Described
    awaited: list[int]
    """The measures of its deferred checks."""

    def risk(self, model: Model) -> float:
        """A run that did not complete is wrong unless truth says otherwise, as in the estimate."""
        if self.is_incomplete:
            return 1.0
        # A check that has not failed yet must not make it look like a run that passed.
        least = model.wrong_share if any(key in model.scales for key in self.awaited) else 0
        return max(least, model.risk(self.described.features(), self.fold))


def subjects_in(
    reader: Reader, contract: str, chunk: Chunk, *, with_words: bool, mask: Mask | None = None
) -> Iterator[Subject]:
    """Without the erased. The ledger is read at once, and may be closed before they are taken."""
    snapshots, tasks = load_snapshots(reader), bound_tasks(reader, chunk.runs, chunk.batches)
    given = {"contract": contract, "folds": FOLDS, "own": Table(in_batches(chunk.runs["batch"].to_pylist()))}
    facts = {
        row["run_id"]: row for row in reader.rows(sql_file(__package__, "risk_subjects"), runs=chunk.runs, **given)
    }
    describer = cache(lambda contract_hash: Describer.of(snapshots[contract_hash].terms, with_words, mask))

    def subject(task: Task) -> Subject:
        row, [contract_hash] = facts[task.run_id], task.candidates
        evidence = evidence_of(task, snapshots[contract_hash].terms, _traces_when_ended(task))
        described = describer(contract_hash)(evidence, row["release"], row["scores"])
        awaited = [key_of(describer(contract_hash).score_of(check)) for check in row["deferred"]]
        return Subject(task.run_id, row["judgement"], row["fold"], row["completed"] is False, described, awaited)

    return (subject(task) for task in tasks if task)


def _traces_when_ended(task: Task) -> list[Trace]:
    spans = map(parse_json, task.spans)
    turns = task.turns or [(task.run_id, len(task.spans))]
    return [Trace.assemble(_until_finished(list(islice(spans, count)), run_id), run_id) for run_id, count in turns]


def _until_finished(spans: Sequence[JsonObject], run_id: str) -> list[JsonObject]:
    """A later copy of a finished run may have tags or metadata that were added with its outcome."""
    finished = [span for span in spans if span["id"] == run_id and span["finished"] and span.get("start_time")]
    later = {id(span) for span in finished[1:]}
    return [span for span in spans if id(span) not in later]
