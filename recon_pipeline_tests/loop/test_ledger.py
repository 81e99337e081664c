import hashlib
import re
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import duckdb
import pytest

import recon_pipeline
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import canonical, digest, hash_json
from recon_pipeline.core.times import utc_now
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.chain import column_types, describe_parts, line_sql
from recon_pipeline.ledger.migrations import MIGRATIONS, fact_tables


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
    later = replace(ledger, migrations=[*MIGRATIONS, lambda db: db.execute("CREATE TABLE later_facts (batch BIGINT)")])
    assert pinned(later) == ["a"]
    with pytest.raises(duckdb.Error, match="append-only"), later.write("test") as batch:
        batch.execute("DELETE FROM later_facts")
    with pytest.raises(ReconError, match=rf"format {len(MIGRATIONS) + 1}.*Install recon-pipeline 0\.\d+\.\d+ or later"):
        pinned(ledger)


def test_a_migration_that_fails_leaves_the_ledger_as_it_was(ledger):
    pin(ledger, "a")
    with pytest.raises(duckdb.Error):
        pinned(replace(ledger, migrations=[*MIGRATIONS, lambda db: db.execute("DROP TABLE pins; SELECT nonsense")]))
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


def test_the_text_that_digests_are_made_from_never_changes(ledger):
    """DuckDB writes it. If an upgrade changes one character, every chain breaks."""
    row = """SELECT 'é "\\/' || chr(10) || chr(1) || chr(127) || chr(8232) || '😀' AS text, NULL::VARCHAR AS nothing,
        true AS flag, -7::INTEGER AS small, 9007199254740993 AS large,
        '2026-11-05 01:00:00.000001+01'::TIMESTAMPTZ AS time,
        'FFFFFFFF-0000-8000-8000-00000000000A'::UUID AS id, [id] AS ids, []::UUID[] AS no_ids,
        [0, 1, 0.1, 1 / 3, 1e-5, 1e-7, 5e-324, 1e15, 1e21]::DOUBLE[] AS shares, 1::DOUBLE AS one, 7 AS batch"""
    text = (
        '["é \\"\\\\/\\n\\u0001\x7f\u2028😀",null,true,-7,9007199254740993,1793836800000001,'
        '"ffffffff-0000-8000-8000-00000000000a",["ffffffff-0000-8000-8000-00000000000a"],[],'
        "[0.0,1.0,0.1,0.3333333333333333,0.00001,1e-7,5e-324,1000000000000000.0,1e21],1.0]\n"
    )
    with ledger.read() as reader:
        reader.execute(f"CREATE TEMP TABLE sample AS {row}")
        types = column_types(reader, "sample")
        assert reader.value(f"SELECT {line_sql(list(types)[:-1], types)} FROM sample") == text
        reader.execute("CREATE TEMP TABLE sorted AS SELECT unnest(['é', 'a', 'Z', 'a b', '😀']) AS text, 7 AS batch")
        in_byte_order = '["Z"]\n["a b"]\n["a"]\n["é"]\n["😀"]\n'.encode()
        assert describe_parts(reader, "sorted", 7, 7)[7]["digest"] == hashlib.sha256(in_byte_order).hexdigest()
        stored = "SELECT DISTINCT data_type FROM duckdb_columns() WHERE database_name = 'ledger'"
        stored += " AND table_name <> 'content_pieces'"
        assert set(reader.column(stored)) <= set(types.values()), "pin the text of each type that a fact can have"


def test_a_script_reads_only_the_ledger_its_own_tables_and_the_inputs_that_it_names(ledger):
    package = Path(recon_pipeline.__file__).parent
    scripts = [
        path for path in package.rglob("*.sql") if "CREATE VIEW" not in path.read_text() and "format_" not in str(path)
    ]
    with ledger.read() as reader:
        shared = set(reader.column("SELECT table_name FROM information_schema.tables"))
    assert len(scripts) > 15
    for path in scripts:
        comments = "".join(re.findall(r"--.*", path.read_text()))
        text = re.sub(r"--.*|'[^']*'|DISTINCT FROM", "", path.read_text())
        own = set(re.findall(r"(\w+) AS(?: NOT)?(?: MATERIALIZED)? \(", text) + re.findall(r"TEMP \w+ (\w+)", text))
        assert set(re.findall(r"(?:FROM|JOIN) (\w+)", text)) <= shared | own, path.name
        assert set(re.findall(r"\$(\w+)", text)) <= set(re.findall(r"\w+", comments.partition("Inputs:")[2])), path.name


def test_the_ledger_and_its_folder_are_for_their_owner_unless_given_to_a_group(bench):
    home, file = bench.project.home, bench.project.ledger_file

    def modes():
        Ledger.of(bench.project, create=True)
        return [path.stat().st_mode & 0o777 for path in (home, file)]

    assert modes() == [0o700, 0o600]
    for given, left in (([0o755, 0o644], [0o700, 0o600]), ([0o775, 0o664], [0o770, 0o660])):
        home.chmod(given[0])
        file.chmod(given[1])
        assert modes() == left
