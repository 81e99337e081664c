import json

import duckdb
import pytest

from recon_pipeline.core import portions
from recon_pipeline.core.records import canonical, hash_bytes
from recon_pipeline.formats.receipt_files import read_receipt
from recon_pipeline.ledger import traces
from recon_pipeline.publishing import promotion
from recon_pipeline.upkeep.erasure.recording import erase
from recon_pipeline.upkeep.verify import verify

from ..gate.conftest import Gate
from ..trust.test_saved_ledgers import saved_bench
from ..workbench import VALUES, ago, expecting, run_id, trace


def large(name):
    """48 kB that do not shrink to one piece."""
    return "é😀".join(hash_bytes(f"{name} {n}".encode()) for n in range(620))


@pytest.fixture
def scans(bench):
    bench.set_up(expecting("books", dataset="d", map={"answer": "outputs"}), books=VALUES)
    bench.runs(*(trace(f"r{n}", {"total": n, "text": large(-n)}, inputs={"scan": large(n)}) for n in range(8)))
    bench.rows("books/1.csv", "id,at,amount", *((f"r{n}", ago(1), n + n % 2) for n in range(8)))
    return bench


def examples(bench):
    return [json.loads(line) for line in (bench.project.datasets_folder / "d.jsonl").read_bytes().splitlines()]


def test_portions_keep_the_order_and_never_drop_what_is_too_large():
    assert list(portions.portions([3, 3, 9, 1, 1, 1], int, 6, 2)) == [[3, 3], [9], [1, 1], [1]]


def test_large_runs_are_judged_compared_and_promoted_whole_a_portion_at_a_time(scans, monkeypatch):
    monkeypatch.setattr(portions, "PORTION_BYTES", 250_000)
    scans.run()
    assert scans.states("r0", "r1") == ["CONFIRMED", "DISAGREED"]
    assert {one["inputs"]["scan"] for one in examples(scans)} == set(map(large, range(8)))
    assert len(scans.query("SELECT DISTINCT batch FROM examples")) == 4
    assert scans.query("SELECT max(strlen(body)) < 1000 AS is_short FROM content") == [{"is_short": True}]
    assert scans.row("r1")["keys"] == {"books": ["r1"]} and verify(scans.ledger).faults == []


def test_a_dataset_stops_at_its_size_with_both_kinds_of_example_and_says_so(scans, monkeypatch):
    monkeypatch.setattr(portions, "PORTION_BYTES", 250_000)
    monkeypatch.setattr(promotion, "MAX_DATASET_BYTES", 150_000)
    assert "so 4 runs are left out" in str(scans.run().notes)
    assert sorted(one["corrected"] for one in examples(scans)) == [False, False, True, True]
    batches = scans.batches()
    scans.run()
    assert scans.batches() == batches


def test_a_dataset_file_that_was_changed_or_removed_is_written_again(scans):
    scans.run()
    whole = examples(scans)
    for damage in (lambda path: path.write_text("{}\n"), lambda path: path.unlink()):
        damage(scans.project.datasets_folder / "d.jsonl")
        scans.run()
        assert examples(scans) == whole


def test_erasing_finds_the_same_large_inputs_and_leaves_no_piece(scans):
    scans.runs([trace("unselected", inputs={"inputs": {"scan": large(1)}})[0] | {"name": "other"}])
    scans.run()
    assert erase(scans.ledger, ["r1"]).same_text == [run_id("unselected")]
    erased = "FROM content_pieces SEMI JOIN erased_content USING (hash)"
    assert scans.query(erased) == [] and len(scans.query("FROM erased_content")) >= 4
    assert verify(scans.ledger).faults == []


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM content_pieces WHERE position = 1",
        "UPDATE content_pieces SET position = 9 - position",
        "UPDATE content SET body = replace(body, 'r1', 'r2') WHERE kind = 'judgement'",
        "UPDATE content SET whole_size = NULL",
    ],
)
def test_verify_sees_a_change_to_a_piece_or_an_outline(scans, change):
    scans.run()
    with duckdb.connect(scans.ledger.path) as db:
        db.execute(change)
    assert {fault.cause for fault in verify(scans.ledger).faults} == {"content of it was changed"}


def test_a_large_child_that_comes_before_its_root_moves_with_its_pieces(bench):
    bench.set_up(expecting())
    root, search = trace("r", context=[large(1)])
    middle = {"id": "middle", "parent_run_id": root["id"], "run_type": "chain"}
    bench.runs([search | {"trace_id": None, "parent_run_id": "middle"}])
    bench.runs([middle, root])
    bench.run()
    with bench.ledger.read() as reader:
        assert any(large(1) in span for span in traces.load_traces(reader, [root["id"]])[root["id"]])
    assert verify(bench.ledger).faults == []


def test_a_sample_is_limited_by_its_bytes(scans, monkeypatch):
    scans.run()
    monkeypatch.setattr(traces, "SAMPLE_BYTES", 320_000)
    with scans.ledger.read() as reader:
        assert traces.runs_that_fit(reader, "app") == 3


def test_the_migration_cuts_the_large_bodies_of_format_1(tmp_path):
    bench, body = saved_bench(tmp_path, 1), canonical({"text": large(1)})
    with duckdb.connect(bench.project.ledger_file) as db:
        db.execute("INSERT INTO content VALUES (?, 'span', ?, 1)", [hash_bytes(body), body.decode()])
        stored = dict(db.sql("SELECT hash, body FROM content WHERE kind = 'span'").fetchall())
    with bench.ledger.read() as reader:
        assert reader.bodies("span", stored) == stored and reader.value("SELECT count(*) FROM content_pieces") > 1
        assert reader.value("SELECT current_setting('memory_limit')").endswith("MiB")
    assert verify(bench.ledger).faults == []


def test_a_receipt_has_a_large_input_once_and_reads_back_the_same(bench):
    gate = Gate(bench)
    gate.contract(map={"answer": "outputs", "inputs": "inputs.request"})
    gate.examples(rows=[{"inputs": {"n": n, "scan": large(n)}, "metadata": {"key": f"k{n}"}} for n in range(4)])
    gate.run(baseline="sloppy")
    assert gate.receipt.cases[1].baseline_case and read_receipt(gate.receipt_file) == gate.receipt
    assert gate.receipt_file.read_text().count(large(1)) == 1
    gate.drop_receipt()
    bench.rows("books/1.csv", "id,at,amount", ("k1", ago(0), 1))
    bench.run()
    assert sorted(row["state"] for row in bench.query("FROM current_states WHERE is_right IS NOT NULL")) == [
        "CONFIRMED",
        "DISAGREED",
    ]


def test_large_inputs_that_only_python_takes_for_equal_stay_apart_in_a_receipt(bench):
    gate = Gate(bench)
    gate.examples(rows=[{"inputs": {"n": 1, "a": [large(1), 1], "b": [large(1), True]}}])
    gate.run()
    assert canonical(read_receipt(gate.receipt_file)) == canonical(gate.receipt)
