import json

from recon_pipeline.formats.traces.spans import spans_of
from recon_pipeline.ledger.spans import record_spans
from recon_pipeline.ledger.traces import EVIDENCE, load_traces

ROOT = {"id": "root", "start_time": "2026-11-01T10:00:00Z", "status": "success"}


def child(name, run_type, **fields):
    return {"id": name, "trace_id": "root", "parent_run_id": "root", "name": name, "run_type": run_type, **fields}


def record(bench, *runs):
    return sum(record_spans(bench.ledger, [span for run in runs for span in spans_of(run)]))


def loaded(bench, trace_id="root"):
    with bench.ledger.read() as reader:
        return [json.loads(body) for body in load_traces(reader, [trace_id]).get(trace_id, [])]


def test_readers_get_every_child_that_failed_and_no_other_chain_or_model_call(bench):
    children = [child("fine", "chain"), child("model", "llm"), child("broke", "chain", error="Max turns")]
    patched = [child("patched", "llm"), {"operation": "patch", "id": "patched", "trace_id": "root", "error": "429"}]
    record(bench, ROOT, *children, *patched)
    assert sorted(span["id"] for span in loaded(bench)) == ["broke", "patched", "patched", "root"]


def test_chain_children_of_format_1_are_loaded_and_make_no_run_due(bench):
    record(bench, ROOT)
    with bench.ledger.write("spans") as batch:
        for name, run_type in (("old", "chain"), ("model", "llm")):
            batch.store("span", {name: json.dumps({"id": name}).encode()})
            facts = {"is_root": False, "finished": True, "size": 1, "content_hash": name}
            batch.append("spans", [{"run_id": name, "trace_id": "root", "run_type": run_type, **facts}])
    assert [span["id"] for span in loaded(bench)] == ["root", "old"]
    assert bench.query(f"SELECT run_id FROM {EVIDENCE}") == [{"run_id": "root"}]
