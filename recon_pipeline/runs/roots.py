"""Making runs of other tracers' traces, whose spans come in any order and mostly have nothing to do with a model."""

from datetime import timedelta

from recon_pipeline.core.records import Report, parse_json
from recon_pipeline.formats.traces.tracers.runs import root_span
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.spans import record_spans
from recon_pipeline.ledger.traces import in_chunks, load_traces

WAIT = timedelta(hours=1)
"""For a trace's outermost span, after the last of its others was recorded."""

_WITHOUT_A_ROOT = """
SELECT trace_id, trace_id AS run_id, max(batch) AS trace_batch, max(recorded_at) > $waits_since AS waits
FROM (FROM spans WHERE tracer IS NOT NULL) JOIN batch_times USING (batch) ANTI JOIN erasures USING (trace_id)
GROUP BY trace_id HAVING bool_or(run_type <> 'other') AND NOT bool_or(is_root) ORDER BY trace_batch, trace_id"""


def record_roots(ledger: Ledger) -> Report:
    report, waiting = Report(), 0
    with ledger.read() as reader:
        chunks = in_chunks(reader, reader.arrow(_WITHOUT_A_ROOT, waits_since=ledger.clock() - WAIT))
    for chunk in chunks:
        waits = {row["trace_id"]: row["waits"] for row in chunk.runs.to_pylist()}
        with ledger.read() as reader:
            traces = load_traces(reader, waits, chunk.batches)
        roots = [root_span(trace_id, map(parse_json, spans), waits[trace_id]) for trace_id, spans in traces.items()]
        report.counts["runs"] += sum(record_spans(ledger, filter(None, roots)))
        waiting += roots.count(None)
    if waiting:
        report.notes.append(f"Traces that wait for their root span, for up to an hour: {waiting:,}.")
    return report
