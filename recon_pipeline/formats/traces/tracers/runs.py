"""Which traces of other tracers are runs."""

from collections.abc import Iterable
from datetime import datetime

from recon_pipeline.core.records import JsonObject, Span
from recon_pipeline.formats.traces.spans import thread_key
from recon_pipeline.formats.traces.trace import merged_copies
from recon_pipeline.formats.traces.tracers.roots import root_and_children
from recon_pipeline.formats.traces.tracers.tree import Tree


def root_span(trace_id: str, spans: Iterable[JsonObject], waits: bool) -> Span | None:
    """The span that makes a trace a run, under the trace's id. It holds no content: that is read from the others.

    With `waits`, there is none for a trace whose outermost span has not come.
    """
    copies = merged_copies(spans)
    tree = Tree(copies.values())
    if waits and not tree.outermost:
        return None
    root, _ = root_and_children(trace_id, tree)
    if not (started := root.get("start_time")):
        return None
    tracer = next(span["tracer"] for span in copies.values() if "tracer" in span)
    payload = {"id": trace_id, "trace_id": trace_id, "tracer": tracer, "start_time": started, "finished": True}
    thread, start = thread_key(root["metadata"]), datetime.fromisoformat(started)
    return Span(
        trace_id, trace_id, True, root.get("name"), root["run_type"], start, True, None, thread, payload, tracer
    )
