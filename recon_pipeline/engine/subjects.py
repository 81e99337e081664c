"""What a task is about: a run, or a conversation that takes a run's place."""

from collections.abc import Mapping, Sequence
from itertools import islice

from recon_pipeline.contracts.snapshot import Terms
from recon_pipeline.core.records import parse_json
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.engine.tasks import Task
from recon_pipeline.formats.traces.trace import Trace


def with_turns(task: Task, spans_by_turn: Mapping[str, Sequence[str]]) -> Task:
    """The task as one about a conversation of these turns, by run id and in order."""
    task.spans = [span for spans in spans_by_turn.values() for span in spans]
    task.turns = [(run_id, len(spans)) for run_id, spans in spans_by_turn.items()]
    return task


def traces_of(task: Task) -> list[Trace]:
    if not task.spans:
        return [Trace.unloaded(task.run_id)]
    spans = map(parse_json, task.spans)
    if not task.turns:
        return [Trace.assemble(spans, task.run_id)]
    return [Trace.assemble(islice(spans, count), run_id) for run_id, count in task.turns]


def evidence_of(task: Task, terms: Terms, traces: Sequence[Trace] | None = None) -> Evidence:
    """Under a contract for conversations, a lone run such as a gate's case is a conversation of one turn."""
    traces = traces or traces_of(task)
    is_conversation = task.spans and (task.turns or terms.conversation)
    evidence = Conversation(traces, terms.map) if is_conversation else Evidence(traces[0], terms.map)
    if task.judged:
        evidence.restore(task.judged)
    if task.answer is not None:
        evidence.borrow(parse_json(task.answer))
    return evidence
