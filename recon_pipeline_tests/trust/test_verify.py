import shutil

import duckdb
import pytest

from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.migrations import fact_tables
from recon_pipeline.upkeep.replay import replay
from recon_pipeline.upkeep.verify import _CONTENT, verify

from ..workbench import VALUES, Bench, ago, expecting, run_id, trace

FICKLE = "import os, regex\ndef evaluate(answer):\n    return not os.environ.get('MOOD')\n"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("verified"))
    bench.write("evaluators/fickle.py", FICKLE)
    bench.set_up(expecting("books", checks={"fickle": {"use": "evaluators/fickle.py"}}, dataset="d"), books=VALUES)
    bench.runs(*(trace(name, {"total": 5}) for name in "abc"))
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(1), 5), ("b", ago(1), 6))
    bench.run()
    return bench


@pytest.fixture
def copy(original, tmp_path):
    shutil.copytree(original.root, tmp_path / "copy")
    return Bench(tmp_path / "copy")


def tamper(bench, sql):
    with duckdb.connect(bench.project.ledger_file) as db:
        for table in fact_tables(db):
            db.execute(f"DROP TRIGGER {table}_no_update ON {table}; DROP TRIGGER {table}_no_delete ON {table}")
        db.execute(sql)


def batch_of(bench, table):
    return bench.query(f"SELECT min(batch) AS batch FROM {table}")[0]["batch"]


@pytest.mark.parametrize(
    ("table", "change", "cause"),
    [
        ("states", "UPDATE states SET state = 'CONFIRMED'", "rows in `states` were changed"),
        ("scores", "UPDATE scores SET score = score - 1e-15", "rows in `scores` were changed"),
        ("run_keys", "UPDATE run_keys SET closes_at = closes_at + INTERVAL 1 MICROSECOND", "were changed"),
        ("states", "DELETE FROM states WHERE state = 'DISAGREED'", "`states` has 2 rows of it, and the chain says 3"),
        ("pins", "INSERT INTO finding_alerts SELECT 'x', batch FROM pins", "`finding_alerts` has 1 rows"),
        ("comparisons", "DROP TABLE comparisons", "`comparisons` has 0 rows"),
        ("spans", "UPDATE content SET body = replace(body, '5', '6') WHERE kind = 'span'", "content of it was changed"),
        ("outcome_rows", "DELETE FROM content WHERE kind = 'outcome'", "is gone, and was not erased"),
        ("snapshots", "UPDATE snapshots SET body = replace(body, '7d', '9d')", "snapshot does not match its hash"),
        ("spans", "DELETE FROM batches WHERE step = 'spans'", "it was removed"),
        (
            "spans",
            "UPDATE batches SET recorded_at = '2020-01-01' WHERE step = 'spans'",
            "entry in the chain was changed",
        ),
        ("spans", "UPDATE batches SET batch = 5 - batch WHERE batch IN (2, 3)", "it was reordered"),
    ],
)
def test_the_first_batch_that_was_tampered_with_is_named(copy, table, change, cause):
    batch = batch_of(copy, table)
    tamper(copy, change)
    faults = verify(copy.ledger).faults
    assert faults[0].batch == batch
    assert any(cause in fault.cause for fault in faults if fault.batch == batch), faults


@pytest.mark.slow
def test_every_table_that_refers_to_content_is_checked(original):
    tables = original.query(
        "SELECT table_name FROM duckdb_columns() WHERE column_name = 'content_hash' AND database_name = 'ledger'"
    )
    hashes_of_files = {"run_files", "outcome_files", "review_files"}
    assert {row["table_name"] for row in tables} - hashes_of_files == _CONTENT.keys()


def test_a_cut_off_end_shows_only_against_a_head_kept_elsewhere(copy):
    head = copy.recon("verify").stdout.strip()
    assert head == copy.query("SELECT arg_max(hash, batch) AS hash FROM batches")[0]["hash"]
    with copy.ledger.write("later") as batch:
        batch.append("finding_alerts", [{"finding": "x"}])
    later_head = copy.recon("verify", "--head", head.upper()).stdout.strip()
    tamper(copy, "DELETE FROM finding_alerts; DELETE FROM batches WHERE step = 'later'")
    assert verify(copy.ledger).faults == []
    assert "not in the chain" in copy.recon("verify", "--head", later_head, code=1).stderr
    assert "64 hex digits" in copy.recon("verify", "--head", "", code=2).stderr


def test_a_failed_verification_exits_1_and_prints_no_head(copy):
    tamper(copy, "UPDATE states SET state = 'CONFIRMED'")
    done = copy.recon("verify", code=1)
    assert (done.stdout, f"batch {batch_of(copy, 'states')}" in done.stderr) == ("", True)
    copy.recon("backup", "copy.duckdb", code=1)
    assert not list(copy.root.glob("*.duckdb"))


def test_stretches_and_time_zones_change_nothing(original, monkeypatch):
    monkeypatch.setattr("recon_pipeline.upkeep.verify.ROWS_AT_A_TIME", 4)
    assert verify(original.ledger).faults == []
    original.recon("verify", env={"TZ": "Asia/Kathmandu"}, apart=True)


def test_replay_runs_the_pinned_source_and_names_what_differs(copy):
    copy.write("evaluators/fickle.py", "def evaluate(answer):\n    return False\n")
    found = replay(copy.ledger)
    assert (found.replayed, found.differing, found.libraries) == (3 * 2 + 2, 0, [])
    with Ledger(copy.project.ledger_file).write("libraries") as batch:
        batch.append("libraries", [{"name": "regex", "version": "0.1"}])
    said = copy.recon("verify", "--replay", env={"MOOD": "bad"}, code=1).stderr
    assert f"run {run_id('a')}, fickle: was 1.0, is 0.0" in said
    assert "8 results replayed, of which 3 differ" in said
    assert "regex was 0.1 from" in said
