import subprocess
import sys

import pytest

from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.copies import copy_ledger, log_of, rewrite
from recon_pipeline.upkeep.verify import verify

from ..workbench import VALUES, ago, expecting, trace

WRITER = """
import os, pathlib, sys
from recon_pipeline.ledger import Ledger
ledger = Ledger(pathlib.Path(sys.argv[1]))
for number in range(int(sys.argv[2])):
    with ledger.write("test") as batch:
        batch.append("finding_alerts", [{"finding": str(number)}] * 500)
    print(flush=True)
"""
KILLED = """
import duckdb, os, sys
db = duckdb.connect(sys.argv[1])
db.execute("CREATE TABLE only_in_the_log AS SELECT 7 AS batch")
os._exit(9)
"""


def test_a_restored_backup_carries_on_where_it_was_made(bench, tmp_path):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(trace("a", {"total": 5}), trace("b", {"total": 5}))
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(1), 5))
    bench.run()
    before, head = bench.table("runs"), verify(bench.ledger).head
    backup = bench.recon("backup", tmp_path / "it's here").stdout.strip()
    assert "never overwritten" in bench.recon("backup", backup, code=2).stderr
    assert "never overwritten" in bench.recon("restore", backup, code=2).stderr

    bench.project.ledger_file.unlink()
    (bench.root / "inbox/runs/1.jsonl").unlink()
    cut_short = bench.write("cut.duckdb", Ledger(tmp_path / backup).path.read_bytes()[:20_000])
    assert "cut.duckdb" in bench.recon("restore", cut_short, code=2).stderr
    assert not bench.project.ledger_file.exists()
    assert bench.recon("restore", backup).stdout.strip() == head
    assert bench.table("runs") == before
    bench.rows("books/2.csv", "id,at,amount", ("b", ago(1), 6))
    bench.run()
    assert bench.states("a", "b") == ["CONFIRMED", "DISAGREED"]


@pytest.mark.slow
def test_copies_and_rewrites_beside_a_busy_writer_lose_nothing(tmp_path):
    ledger = Ledger(tmp_path / "ledger.duckdb").create()
    with subprocess.Popen([sys.executable, "-c", WRITER, ledger.path, "40"], stdout=subprocess.PIPE) as writer:
        for number in range(4):
            writer.stdout.readline()
            copy_ledger(ledger, tmp_path / f"{number}.duckdb")
            rewrite(ledger)
        writer.stdout.read()
    copies = [verify(Ledger(tmp_path / f"{number}.duckdb")) for number in range(4)]
    assert [copy.faults for copy in copies] == [[]] * 4
    assert all(verify(ledger, copy.head).kept_head_batch == copy.batches > 0 for copy in copies)
    assert (verify(ledger).batches, verify(ledger).faults) == (40, [])


def test_what_a_killed_writer_left_in_the_log_is_in_the_copy(tmp_path):
    ledger = Ledger(tmp_path / "ledger.duckdb").create()
    subprocess.run([sys.executable, "-c", KILLED, ledger.path], check=False)
    assert log_of(ledger.path).exists()
    copy_ledger(ledger, tmp_path / "copy.duckdb")
    with Ledger(tmp_path / "copy.duckdb").read() as reader:
        assert reader.column("FROM only_in_the_log") == [7]
