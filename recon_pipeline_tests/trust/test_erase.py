import zipfile
from datetime import timedelta

import duckdb
import pytest
from openpyxl import load_workbook

from recon_pipeline.core.errors import ReconError
from recon_pipeline.defs.steps import erase_content, production_runs
from recon_pipeline.upkeep.clock_check import check_clock
from recon_pipeline.upkeep.erasure.purging import purge
from recon_pipeline.upkeep.erasure.recording import erase, erase_expired
from recon_pipeline.upkeep.verify import verify

from ..workbench import LABELS, VALUES, ago, day, expecting, run_id, trace

SECRET = "zq-secret"
QUOTING = "def evaluate(question):\n    return {'score': 0.9, 'comment': 'It asks ' + question}\n"
NAMES = {"key": ["id"], "observed_at": "at", "value": {"name": "name"}}
REVIEW = "Run,Contract,Right or wrong,Corrected answer,Reviewer"


def in_ledger(bench, text=SECRET):
    with duckdb.connect(bench.project.ledger_file, read_only=True) as db:
        tables = [name for (name,) in db.sql("SELECT table_name FROM duckdb_tables()").fetchall()]
        return [name for name in tables if text in str(db.sql(f"SELECT COLUMNS(*)::VARCHAR FROM {name}").fetchall())]


def in_files(bench):
    def unpacked(path):
        if path.suffix != ".xlsx":
            return path.read_bytes()
        with zipfile.ZipFile(path) as book:
            return b"".join(map(book.read, book.namelist()))

    ours = [path for path in bench.root.rglob("*") if path.is_file() and "inbox" not in path.parts]
    return sorted(path.name for path in ours if SECRET.encode() in unpacked(path))


def private(name, **fields):
    return trace(name, {"name": f"{SECRET} answer"}, **{"inputs": {"question": f"{SECRET} question"}, **fields})


@pytest.fixture
def shop(bench):
    bench.write("evaluators/quoting.py", QUOTING)
    bench.set_up(expecting("names", checks={"quoting": {"use": "evaluators/quoting.py"}}, dataset="d"), names=NAMES)
    return bench


@pytest.mark.slow
def test_the_command_reaches_everything_that_we_wrote(shop):
    shop.runs(private("p", context=[f"{SECRET} document"]), *(trace(name, {"name": name}) for name in "abc"))
    shop.run()
    sheet = shop.recon("review").stdout.strip()
    book = load_workbook(sheet)
    run, verdict = map(next(book.active.values).index, ("Run", "Right or wrong"))
    [kept_row] = [row for row in book.active.iter_rows() if row[run].value == run_id("c")]
    kept_row[verdict].value = "right"
    book.save(sheet)
    shop.rows("names/1.csv", "id,at,name", ("p", ago(1), f"{SECRET} truth"), ("a", ago(1), "a"), ("b", ago(1), "x"))
    shop.rows("review/r.csv", REVIEW, (run_id("p"), "app", "wrong", f'"{{""name"": ""{SECRET} fixed""}}"', "x"))
    shop.write("app.py", "def answer(inputs):\n    return {'name': 'a'}\n")
    shop.recon("run")
    shop.recon("report")
    shop.recon("gate", "app", "--target", "app:answer", "--min", "0.01", code=None)
    shop.write(f".recon/datasets/.{'a' * 32}.d.jsonl", f"{SECRET}, left by a kill")
    holders = in_files(shop)
    assert {"d.jsonl", "report.html", "junit.xml"} < set(holders) and any("xlsx" in name for name in holders)
    states = shop.states("p", "a", "b", "c")

    assert "--yes" in shop.recon("erase", "p", code=2).stderr
    assert in_ledger(shop) == ["content"]
    said = shop.recon("erase", "p", "--yes").stdout
    assert run_id("p") in said and "inbox/names/1.csv" in said and "backups" in said
    assert (in_ledger(shop), in_files(shop)) == ([], [])
    assert shop.states("p", "a", "b", "c") == states
    assert {example["run_id"] for example in shop.table("examples")} == {run_id("a"), run_id("b")}
    assert [row[verdict] for row in load_workbook(sheet).active.values if row[run] == run_id("c")] == ["right"]
    assert "Its content was erased" in shop.recon("explain", "p").stdout
    assert "0 differ" in shop.recon("verify", "--replay").stderr
    with pytest.raises(duckdb.Error, match="append-only"), shop.ledger.write("test") as batch:
        batch.execute("DELETE FROM states")

    [receipt] = shop.project.gate_folder.glob("receipt-*.json")
    shop.write("inbox/runs/receipt.json", receipt.read_bytes())
    shop.run()
    assert verify(shop.ledger).faults == []


@pytest.mark.slow
def test_deleted_bytes_leave_the_file_even_if_the_erasure_was_interrupted(shop):
    shop.runs(private("p"), trace("a"))
    shop.run()
    with duckdb.connect(shop.project.ledger_file) as db:  # uncompressed, as a write-ahead log or a free block has it
        db.execute(
            f"CREATE TABLE bytes (text VARCHAR USING COMPRESSION uncompressed); INSERT INTO bytes VALUES ('{SECRET}')"
        )
        db.execute("CHECKPOINT; DROP TABLE bytes")
    erase(shop.ledger, [run_id("p")])
    inode = shop.project.ledger_file.stat().st_ino
    shop.recon("run")
    assert shop.project.ledger_file.stat().st_ino != inode
    assert in_files(shop) == []
    assert purge(shop.ledger, lambda *_: pytest.fail("it is purged already")).problems == []


@pytest.mark.slow
def test_nothing_that_comes_later_brings_it_back(shop):
    shop.runs(private("p"), trace("a", {"name": "a"}))
    shop.run()
    erase(shop.ledger, ["P"])
    shop.runs(private("p", context=[SECRET], tags=["again"]))
    shop.rows("names/1.csv", "id,at,name", ("p", ago(1), SECRET), ("a", ago(1), "a"))
    shop.rows("review/r.csv", REVIEW, (run_id("a"), "app", "right", "", "x"))
    shop.run(rejudge=["app"])
    assert shop.states("p", "a") == ["PENDING", "CONFIRMED"]
    assert "erased" in shop.row("p")["reason"]
    shop.rows("review/r.csv", REVIEW, (run_id("p"), "app", "wrong", f'"{{""name"": ""{SECRET}""}}"', "x"))
    shop.run()
    assert shop.states("p") == ["DISAGREED"]
    assert (in_ledger(shop), verify(shop.ledger).faults) == ([], [])


@pytest.mark.slow
def test_retries_go_too_and_other_runs_with_the_same_text_only_when_asked(shop):
    shop.runs(
        private("p", metadata={"thread_id": "t"}),
        private("retry", key="p"),
        private("asked again", metadata={"thread_id": "t"}),
        private("twin"),
        [private("unselected")[0] | {"name": "other"}],
        trace("same key", key="p"),
        trace("same answer", {"name": "n"}),
    )
    shop.rows("names/1.csv", "id,at,name", ("p", ago(1), SECRET), ("same answer", ago(1), "n"), ("p", "never", SECRET))
    shop.run()
    states = shop.states("p", "twin", "same key", "same answer")
    asked = shop.recon("erase", run_id("p"), code=2).stdout
    assert run_id("twin") in asked.partition("and stay: 2")[2] and "--same-text" in asked
    plan = erase(shop.ledger, [run_id("p")])
    assert set(plan.retries) == {run_id("retry"), run_id("asked again")}
    assert plan.sharers == [run_id("same key")]
    assert {row["run_id"] for row in shop.query("FROM erasures")} == {run_id("p"), *plan.retries}
    assert SECRET in shop.recon("explain", run_id("twin")).stdout

    assert erase(shop.ledger, [run_id("twin")], same_text=True).same_text == [run_id("unselected")]
    shop.run()
    assert (in_ledger(shop), verify(shop.ledger).faults) == ([], [])
    assert in_ledger(shop, "question same key") == ["content"]
    assert shop.states("p", "twin", "same key", "same answer") == states
    assert [example["run_id"] for example in shop.table("examples")] == [run_id("same answer")]


def test_inputs_that_are_not_found_make_no_runs_alike(bench):
    bench.set_up(expecting("qa", map={"inputs": "inputs.nothing"}), qa=LABELS)
    bench.runs(*(trace(name, key="7", inputs={"question": ""}) for name in "ab"))
    bench.rows("qa/1.csv", "id,at,ok", ("7.0", ago(1), "yes"))
    bench.run()
    plan = erase(bench.ledger, [run_id("a")], same_text=True)
    assert (plan.retries, plan.same_text, plan.near_rows) == ([], [], ["inbox/qa/1.csv, line 2"])


@pytest.mark.slow
def test_a_prompt_that_another_run_needs_stays_and_verify_misses_one_that_was_stored_again(bench, model):
    bench.set_up({"runs": {"name": "app"}, "checks": {"relevant": {"use": "llm_relevance", "model": "m"}}})
    bench.runs(private("p"), private("twin"))
    bench.run()
    assert "call" not in erase(bench.ledger, [run_id("p")]).content
    assert erase(bench.ledger, [run_id("twin")]).content["call"] == 1
    bench.runs(private("later"))
    bench.run()
    assert verify(bench.ledger).faults == []
    with duckdb.connect(bench.project.ledger_file) as db:
        db.execute("DELETE FROM content WHERE kind = 'call'")
    assert [fault.cause for fault in verify(bench.ledger).faults] == [
        "content of `model_calls` is gone, and was not erased"
    ]


def test_a_key_with_no_run_can_be_erased_and_one_in_another_case_stays(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(trace("upper", key="AB"), trace("lower", key="ab"))
    bench.rows("qa/1.csv", "id,at,ok", (SECRET, ago(1), "yes"), ("AB", ago(1), "yes"), ("ab", ago(1), "no"))
    bench.run()
    assert erase(bench.ledger, [SECRET]).content == {"outcome": 1}
    assert erase(bench.ledger, ["AB"]).runs == [run_id("upper")]
    assert [row["key"] for row in bench.table("outcomes")] == [None, None, ["ab"]]
    with pytest.raises(ReconError, match="no run or outcome"):
        erase(bench.ledger, ["nobody"])


@pytest.mark.slow
def test_prompts_go_also_where_a_probe_lent_the_answer_to_another_run(bench, model):
    bench.set_up({"runs": {"name": "app"}, "checks": {"relevant": {"use": "llm_relevance", "model": "m"}}})
    bench.runs(trace("p", {"answer": SECRET}), *(trace(str(number)) for number in range(11)))
    bench.run()
    calls = len(bench.query("FROM model_calls"))
    assert len(bench.query(f"FROM content WHERE kind = 'call' AND contains(body, '{SECRET}')")) == 2
    assert erase(bench.ledger, [run_id("p")]).content["call"] == 3
    bench.run()
    assert (in_ledger(bench), len(bench.query("FROM model_calls"))) == ([], calls)


@pytest.mark.slow
def test_retention_takes_old_content_and_leaves_what_younger_runs_need(bench):
    bench.set_up(expecting("books", dataset="d"), books=VALUES)
    same = {"inputs": {"question": "shared"}}
    bench.runs(trace(SECRET, {"total": 1}, age=40), trace("old", {"total": 2}, age=40, key="k", **same))
    bench.runs(trace("young", {"total": 2}, age=3, key="k", **same))
    bench.rows("books/1.csv", "id,at,amount", (SECRET, ago(39), 1), ("k", ago(39), 2), ("early", ago(1), 3))
    bench.run()
    assert erase_expired(bench.ledger, timedelta(days=50))[0] == 0
    bench.settings(sources={"books": VALUES}, retention="30d")
    assert "2 runs are older than 30d" in bench.recon("run").stderr
    assert (in_ledger(bench), in_files(bench)) == ([], [])
    assert bench.states(SECRET, "old", "young") == ["CONFIRMED"] * 3
    assert [row["key"] for row in bench.table("outcomes")] == [None, ["k"], ["early"]]
    assert [example["run_id"] for example in bench.table("examples")] == [run_id("young")]

    bench.wait(days=32)
    assert erase_expired(bench.ledger, timedelta(days=30))[0] == 0
    bench.wait(days=-32)
    for _ in range(16):
        bench.wait(days=1.99)
        check_clock(bench.ledger, heartbeat=True)
    assert erase_expired(bench.ledger, timedelta(days=30))[0] == 1
    assert (bench.query("FROM content"), verify(bench.ledger).faults) == ([], [])


def test_a_retention_in_minutes_is_refused_and_one_shorter_than_a_window_is_named(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.settings(sources={"books": VALUES}, retention="6m")
    with pytest.raises(ReconError, match="number of days"):
        bench.run()
    bench.settings(sources={"books": VALUES}, retention="3d")
    assert "erases them before that" in str(bench.run().warnings)


@pytest.mark.slow
def test_retention_spares_a_young_row_whose_key_an_old_run_had(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(trace("old", {"total": 1}, age=40, key="k"))
    bench.rows("books/1.csv", "id,at,amount", ("k", ago(1), 2))
    bench.run()
    assert erase_expired(bench.ledger, timedelta(days=30))[0] == 1
    bench.runs(trace("young", {"total": 2}, key="k"))
    bench.run()
    assert bench.states("young") == ["CONFIRMED"]


@pytest.mark.slow
def test_results_outlive_a_new_reading_or_a_rejudging_but_not_a_revised_value(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(*(trace(name, {"total": 1}) for name in ("right", "wrong")), trace("retry", {"total": 1}, key="right"))
    bench.rows("books/1.csv", "id,at,amount,vendor", ("right", day(1), 1, SECRET), ("wrong", day(1), 2, SECRET))
    bench.run()
    for name in ("right", "wrong"):
        erase(bench.ledger, [run_id(name)])
    fixed = VALUES | {"timezone": "Asia/Tokyo", "value": VALUES["value"] | {"vendor": "vendor"}}
    bench.set_up(expecting("books", within="9d"), books=fixed)
    bench.run(rejudge=["app"])
    assert (bench.states("right", "wrong", "retry"), in_ledger(bench)) == (["CONFIRMED", "DISAGREED", "CONFIRMED"], [])
    bench.rows("books/2.csv", "id,at,amount,vendor", ("right", ago(0), 3, "v"))
    bench.run()
    assert bench.states("right", "retry") == ["PENDING", "DISAGREED"]


@pytest.mark.slow
def test_rows_that_hold_the_key_without_having_it_go_and_stay_out(bench):
    lines = {"key": ["id"], "value": {"lines": {"rows": {"name": "name", "note": "note"}}}}
    bench.set_up(expecting("lines"), lines=lines)
    bench.runs(trace("a"))
    bench.rows("lines/1.csv", "name,id,note", ("x", "p", "x"), (SECRET, "", "x"), ("y", "a", "y"), ("spared", "", "y"))
    bench.run()
    bench.runs(trace("p"))
    production_runs(bench.job())
    assert erase(bench.ledger, [run_id("p")]).content == {"outcome": 2, "span": 1}
    ragged = (SECRET, " Ltd", "p", "x")
    bench.rows("lines/2.csv", "name,id,note", ("y", "a", "y"), ragged, ("x", "p", "z"), (f"{SECRET} 2", "", "z"))
    bench.run()
    assert (in_ledger(bench), in_ledger(bench, "spared"), verify(bench.ledger).faults) == ([], ["content"], [])


@pytest.mark.slow
def test_a_gate_run_loses_the_erased_case_and_a_saved_receipt_does_not_bring_it_back(shop):
    shop.runs(private("p"), trace("retry", {"name": "y"}, key="p"), *(trace(name, {"name": name}) for name in "abc"))
    shop.rows("names/1.csv", "id,at,name", ("p", ago(1), SECRET), *((name, ago(1), name) for name in "abc"))
    shop.write("app.py", "def answer(inputs):\n    return {'name': inputs['question'][-1]}\n")
    shop.run()
    shop.recon("gate", "app", "--target", "app:answer", "--min", "0.01")
    [receipt] = shop.project.gate_folder.glob("receipt-*.json")
    saved = shop.write("inbox/runs/receipt.json", receipt.read_bytes())
    shop.run()
    assert len(erase(shop.ledger, [run_id("p")]).gate_cases) == 2  # its own, and one that quotes its row
    erase_content(shop.job())
    for baseline in (receipt, saved):
        done = shop.recon("gate", "app", "--target", "app:answer", "--baseline", baseline, code=3)
        assert "erased, and left out: 2" in done.stdout
    assert (in_ledger(shop), in_files(shop), verify(shop.ledger).faults) == ([], [], [])
