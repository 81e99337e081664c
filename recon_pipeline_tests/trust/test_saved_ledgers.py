"""A ledger of each released format, as its release wrote it. A saved one is never made again.

`python -m recon_pipeline_tests.trust.test_saved_ledgers` saves one of the current format. Its traffic is synthetic.
"""

import gzip
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from recon_pipeline.core.records import canonical
from recon_pipeline.ledger.copies import rewrite
from recon_pipeline.ledger.migrations import MIGRATIONS
from recon_pipeline.reporting.tables.reading import TABLES
from recon_pipeline.upkeep.erasure.recording import erase
from recon_pipeline.upkeep.replay import replay
from recon_pipeline.upkeep.verify import verify

from ..loop.test_stored_answers import with_later_mapping
from ..workbench import EVENTS, LABELS, VALUES, Bench, expecting, run_id, trace
from .test_verify import tamper

SAVED = Path(__file__).with_name("saved")
STARTED, OBSERVED, SAVED_AT = "2026-11-02T09:00:00Z", "2026-11-03T09:00:00Z", datetime(2026, 11, 5, tzinfo=UTC)
RELEASED = [1]
SOURCES = {"books": VALUES, "qa": LABELS, "reopened": EVENTS}


def bench_at(root, time):
    bench = Bench(root)
    bench.elapsed = time - datetime.now(UTC)
    bench.settings(sources=SOURCES)
    return bench


def saved_bench(root, number):
    bench = bench_at(root, datetime(2026, 11, 12, tzinfo=UTC))
    bench.write(".recon/ledger.duckdb", gzip.decompress((SAVED / f"format_{number}.duckdb.gz").read_bytes()))
    return bench


def tables(bench):
    return json.loads(canonical({name: bench.table(name) for name in [*TABLES, "outcomes"]}))


def save_current_format():
    with tempfile.TemporaryDirectory() as folder:
        bench = bench_at(Path(folder), SAVED_AT)
        checks = {"shape": {"use": "json_schema", "schema": {"required": ["total"]}}}
        bench.contract(
            expecting(
                *SOURCES,
                map={"answer": "outputs"},
                checks=checks,
                compare={"use": "fields", "tolerance": {"total": 1}},
                dataset="d",
            )
        )
        names = ["right", "wrong", "labelled", "reopened", "reviewed", "erased", "late", "quiet"]
        bench.runs(
            *(trace(name, {"total": 5}, start=STARTED) for name in names), trace("bad", {"x": 1, "y": 2}, start=STARTED)
        )
        bench.rows(
            "books/1.csv", "id,at,amount", ("right", OBSERVED, 5), ("wrong", OBSERVED, 9), ("erased", OBSERVED, 5)
        )
        bench.rows("qa/1.csv", "id,at,ok", ("labelled", OBSERVED, "yes"), ("nobody", "never", "yes"))
        bench.rows("reopened/2026-11-01_2026-11-04.csv", "id,at", ("reopened", OBSERVED))
        bench.rows(
            "review/1.csv",
            "Run,Contract,Right or wrong,Corrected answer,Reviewer",
            (run_id("reviewed"), "app", "wrong", "", ""),
        )
        bench.run()
        erase(bench.ledger, ["erased"])
        rewrite(bench.ledger)
        name = SAVED / f"format_{len(MIGRATIONS)}"
        with name.with_suffix(".duckdb.gz").open("xb") as file:
            file.write(gzip.compress(bench.project.ledger_file.read_bytes(), mtime=0))
        expected = {"head": verify(bench.ledger).head, "tables": tables(bench)}
        name.with_suffix(".json").write_text(json.dumps(expected) + "\n")


@pytest.mark.parametrize("number", RELEASED)
def test_a_saved_ledger_opens_whole_and_settles_under_its_pinned_contract(tmp_path, number):
    bench = saved_bench(tmp_path, number)
    expected, found = json.loads((SAVED / f"format_{number}.json").read_text()), tables(bench)
    for name, rows in expected["tables"].items():
        assert [{column: row[column] for column in rows[0]} for row in found[name]] == rows
    replayed = replay(bench.ledger)
    assert (replayed.replayed, replayed.differing) == (18, 0)

    bench.rows("books/2.csv", "id,at,amount", ("late", "2026-11-11", 6))
    bench.rows("reopened/2026-11-05_2026-11-11.csv", "id,at")
    bench.run()
    assert bench.states("late", "quiet", "erased", "wrong", "bad") == [*["CONFIRMED"] * 3, "DISAGREED", "FAIL"]
    verified = verify(bench.ledger, expected["head"])
    assert verified.faults == [] and verified.kept_head_batch


def test_rows_of_format_1_cannot_be_given_a_value_in_a_later_column(tmp_path):
    bench = saved_bench(tmp_path, 1)
    assert verify(bench.ledger).faults == []
    tamper(bench, "UPDATE judgements SET self_contained = true")
    assert "its rows in `judgements` were changed" in str(verify(bench.ledger).faults)


def test_a_run_of_format_1_is_never_silently_given_another_answer(tmp_path, monkeypatch):
    bench = saved_bench(tmp_path, 1)
    with_later_mapping(monkeypatch, tmp_path)
    bench.rows("books/2.csv", "id,at,amount", ("late", "2026-11-11", 99))
    bench.run()
    assert bench.states("late") == ["MISSING_EVIDENCE"] and "another answer" in bench.row("late")["reason"]
    assert "Its answer is not shown" in bench.recon("explain", "late").stdout
    bench.contract(expecting("books", map={"answer": "outputs"}))
    bench.run(rejudge=["app"])
    assert bench.states("late") == ["CONFIRMED"]


if __name__ == "__main__":
    save_current_format()
