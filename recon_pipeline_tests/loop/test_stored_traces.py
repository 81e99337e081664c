import json
from itertools import permutations

from recon_pipeline.formats.traces.spans import spans_of
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.ledger.spans import record_spans
from recon_pipeline.ledger.traces import EVIDENCE, load_traces
from recon_pipeline.onboarding.samples import Sample
from recon_pipeline.upkeep.erasure.choosing import choose_by_age
from recon_pipeline.upkeep.erasure.recording import erase
from recon_pipeline.upkeep.verify import verify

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


POST = {"operation": "post", "id": "tool", "parent_run_id": "node", "run_type": "tool", "name": "search"}
PATCH = {"operation": "patch", "id": "tool", "parent_run_id": None, "error": "no topic given"}
NODE = {"id": "node", "parent_run_id": "root", "run_type": "chain"}


def content_left(bench):
    return bench.query("SELECT count(*) AS n FROM content WHERE kind = 'span'")[0]["n"]


def test_spans_that_name_no_trace_reach_it_in_any_order_and_are_erased_with_it(bench):
    orders = dict(enumerate(permutations([POST, PATCH, NODE])))

    def own(run, number):
        return run | {name: f"{run[name]}{number}" for name in ("id", "parent_run_id") if run.get(name)}

    together = [own(run, "!") for run in (PATCH, POST, NODE, ROOT)]
    assert record(bench, *together, *(own(ROOT, number) for number in orders)) == 7
    for step in range(3):
        assert record(bench, *(own(order[step], number) for number, order in orders.items())) == 0
    for number in [*orders, "!"]:
        [tool] = Trace.assemble(loaded(bench, f"root{number}"), f"root{number}").children_of_type("tool")
        assert (tool["name"], tool["error"]) == ("search", "no topic given")
    assert verify(bench.ledger).faults == []
    bench.wait(days=4000)
    with bench.ledger.read() as reader:
        choose_by_age(reader, bench.now())
        assert reader.value("SELECT count(*) FROM chosen") == 7
        assert reader.value("SELECT count(*) FROM content_to_erase") == 7 * 4


def test_a_patch_is_erased_with_its_trace_though_it_finds_it_only_afterwards(bench):
    record(bench, ROOT, NODE, PATCH)
    erase(bench.ledger, ["root"])
    assert content_left(bench) == 1
    record(bench, POST)
    record(bench, PATCH | {"error": "again"})
    assert content_left(bench) == 0 and verify(bench.ledger).faults == []


def test_a_sample_places_them_too():
    sample = Sample()
    sample.add((span for run in (PATCH, POST, NODE, ROOT) for span in spans_of(run)), 10)
    [trace] = sample.traces()
    assert [tool["error"] for tool in trace.children_of_type("tool")] == ["no topic given"]


def test_a_patch_that_format_1_left_under_its_own_id_is_erased_too(bench):
    record(bench, ROOT, child("tool", "tool"))
    with bench.ledger.write("spans") as batch:
        batch.store("span", {"patch": json.dumps(PATCH).encode()})
        facts = {"is_root": True, "finished": True, "size": 1, "content_hash": "patch"}
        batch.append("spans", [{"run_id": "tool", "trace_id": "tool", **facts}])
    assert erase(bench.ledger, ["root"]).content == {"span": 3}
