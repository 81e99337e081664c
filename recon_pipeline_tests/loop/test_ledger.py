import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import duckdb
import pytest

from recon_pipeline.errors import ReconError
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.migrations import MIGRATIONS, fact_tables
from recon_pipeline.records import canonical, digest, hash_json, utc_now


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.duckdb").create()


def pin(ledger, contract):
    with ledger.write("pins") as batch:
        batch.append("pins", [{"contract": contract, "contract_hash": None}])
        return batch.now


def pinned(ledger, as_of=None):
    with ledger.read(as_of) as reader:
        return reader.column("SELECT contract FROM current_pins ORDER BY 1")


def hold(ledger):
    """Another process with the file open, as a notebook would have it, until its input is closed."""
    code = "import duckdb, sys; db = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); sys.stdin.read()"
    holder = subprocess.Popen([sys.executable, "-c", code, ledger.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    holder.stdout.readline()
    return holder


def test_the_canonical_form_and_its_hashes_never_change():
    value = {"b": [1.0, 1e21, 10**25, None], "a": "é\n😀"}
    assert canonical(value) == '{"a":"é\\n😀","b":[1.0,1e21,10000000000000000000000000,null]}'.encode()
    assert hash_json({}) == "sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"
    assert digest({}) == "44136fa3-55b3-878a-8146-ad16f7e8649e"


def test_no_table_of_facts_can_be_changed(ledger):
    pin(ledger, "a")
    with duckdb.connect(ledger.path) as db:
        for table in fact_tables(db):
            for change in (f"DELETE FROM {table}", f"UPDATE {table} SET batch = 0", f"TRUNCATE {table}"):
                with pytest.raises(duckdb.Error, match="append-only"):
                    db.execute(change)
    assert pinned(ledger) == ["a"]


def test_a_batch_is_recorded_whole_or_not_at_all(ledger):
    with pytest.raises(ZeroDivisionError), ledger.write("pins") as batch:
        batch.append("pins", [{"contract": "lost"}, {"contract": str(1 / 1)}])
        batch.append("pins", [{"contract": str(1 / 0)}])
    with ledger.write("nothing"):
        pass
    pin(ledger, "kept")
    with ledger.read() as reader:
        assert reader.pairs("SELECT contract, batch FROM pins") == {"kept": 1}


def test_each_batch_links_to_the_one_before(ledger):
    for name in "abc":
        pin(ledger, name)
    with ledger.read() as reader:
        batches = reader.rows("FROM batches ORDER BY batch")
    assert [batch["previous_hash"] for batch in batches[1:]] == [batch["hash"] for batch in batches[:-1]]
    assert len({batch["parts"] for batch in batches}) == 3


def test_as_of_is_a_prefix_of_the_history_even_if_the_clock_goes_back(ledger):
    first = pin(ledger, "a")
    second = pin(replace(ledger, clock=lambda: utc_now() - timedelta(days=1)), "b")
    assert [pinned(ledger, time) for time in (first - timedelta(hours=1), first, second)] == [[], ["a"], ["a", "b"]]


def test_an_older_format_is_migrated_on_open_and_a_newer_one_refused(ledger):
    pin(ledger, "a")
    later = replace(ledger, migrations=[*MIGRATIONS, "CREATE TABLE later_facts (batch BIGINT)"])
    assert pinned(later) == ["a"]
    with pytest.raises(duckdb.Error, match="append-only"), later.write("test") as batch:
        batch.execute("DELETE FROM later_facts")
    with pytest.raises(ReconError, match=rf"format {len(MIGRATIONS) + 1}.*Install recon-pipeline 0\.\d+\.\d+ or later"):
        pinned(ledger)


def test_a_migration_that_fails_leaves_the_ledger_as_it_was(ledger):
    pin(ledger, "a")
    with pytest.raises(duckdb.Error):
        pinned(replace(ledger, migrations=[*MIGRATIONS, "DROP TABLE pins; SELECT nonsense"]))
    assert pinned(ledger) == ["a"]


def test_a_lock_held_from_outside_is_waited_for_and_then_named(ledger, monkeypatch):
    with hold(ledger) as holder:
        with pytest.raises(ReconError, match=f"held by .*PID {holder.pid}"):
            pin(replace(ledger, patience=0.2), "a")
        monkeypatch.setattr("time.sleep", lambda _: holder.stdin.close())
        pin(ledger, "b")
    assert pinned(ledger) == ["b"]


def test_another_file_is_not_taken_for_a_ledger(tmp_path):
    duckdb.connect(tmp_path / "other.duckdb").close()
    (tmp_path / "text.duckdb").write_text("hello" * 2000)
    for name, cause in (("other", "not a recon ledger"), ("text", "not a valid DuckDB"), ("absent", "no such ledger")):
        with pytest.raises(ReconError, match=cause):
            pinned(Ledger(tmp_path / f"{name}.duckdb"))


def test_no_extension_is_ever_downloaded(ledger):
    with ledger.read() as reader:
        assert reader.value("SELECT current_setting('autoinstall_known_extensions')") is False
