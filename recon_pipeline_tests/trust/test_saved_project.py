"""A whole project as the release with ledger format 1 left it. Its traffic is synthetic.

That release ran the demo, a gate whose receipt it then ingested, a backup, an erasure, a close and a review sheet.
expected.json has what it then answered, with each table as the hash of its rows.
"""

import hashlib
import json
import shutil
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest

from recon_pipeline.core.records import digest
from recon_pipeline.defs.instance import open_instance
from recon_pipeline.ledger.views.population import runs_by_contract


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    with tarfile.open(Path(__file__).with_name("saved") / "format_1_project.tar.xz") as archive:
        archive.extractall(root := tmp_path_factory.mktemp("format_1"), filter="data")
    return root


@pytest.fixture
def old(unpacked, bench):
    shutil.copytree(unpacked, bench.root, dirs_exist_ok=True)
    bench.expected = json.loads((bench.root / "expected.json").read_text())
    bench.elapsed = datetime.fromisoformat(bench.expected["saved_at"]) - datetime.now(UTC)
    return bench


def holds(found, expected):
    """A later release may add keys."""
    if isinstance(expected, dict):
        return all(holds(found[name], value) for name, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == (pytest.approx(expected) if isinstance(expected, float) else expected)


def test_migrating_takes_a_backup_and_changes_no_answer_of_any_time(old):
    assert old.recon("verify").stdout.strip() == old.expected["head"]
    with duckdb.connect(old.project.backups_folder / "ledger-format-1.duckdb", read_only=True) as backup:
        found = backup.sql("SELECT max(format), arg_max(hash, batch) FROM ledger_format, batches").fetchall()
    assert found == [(1, old.expected["head"])]
    for table in old.expected["tables"]:
        printed = old.recon("export", table["name"], "--as-of", table["as_of"]).stdout
        rows = [{name: row[name] for name in table["columns"]} for row in map(json.loads, printed.splitlines())]
        assert hashlib.sha256(json.dumps(rows, sort_keys=True).encode()).hexdigest() == table["sha256"], table
    for command, answer in old.expected["answers"]:
        found = json.loads(old.recon(*command).stdout)
        if command[:2] == ["status", "--json"]:
            # Estimates are made by today's method. It agrees where every window that counts has truth.
            for name in ("accuracy", "evidence", "fall", "releases", "periods", "forecast"):
                del answer["contracts"]["invoices"][name]
            del answer["contracts"]["support"]["forecast"], answer["contracts"]["support"]["periods"]
            assert found["contracts"]["invoices"]["fall"]["release"] == "1.5"
        assert holds(found, answer), command


def test_the_cases_of_its_runs_are_their_groups(old):
    with old.ledger.read() as reader:
        runs_by_contract(reader)
        stored = reader.value("SELECT group_hash FROM population WHERE contract = 'invoices' ORDER BY started_at")
        assert stored == reader.value("SELECT hash(replace($digest[:13], '-', ''))", digest=digest("doc-1001"))


@pytest.mark.slow
def test_it_carries_on_with_its_receipt_its_instance_and_its_backup(old):
    [backup], [receipt] = old.project.backups_folder.iterdir(), old.project.gate_folder.glob("receipt-*")
    old.write("inbox/runs/again.json", receipt.read_bytes())
    # `completed` has changed since, so both contracts are pinned anew.
    assert +old.run().counts == {"files": 1, "snapshots": 2, "models": 1, "risks": 1260}, (
        "no state, example or finding changes"
    )

    old.recon("erase", "T-5200", "--yes")
    assert list(old.project.backups_folder.iterdir()) == [backup], "the copy that nobody asked for holds the run too"
    assert "dagster._core" not in (old.project.home / "dagster/dagster.yaml").read_text()
    with open_instance(old.project) as instance:
        jobs = [run.job_name for run in instance.get_runs() if run.is_success]
        assert type(instance.compute_log_manager).__name__ == "NoOpComputeLogManager"
    assert (jobs.count("recon_loop"), jobs.count("recon_erasure")) == (4, 2)

    old.project.ledger_file.unlink()
    as_saved = backup.read_bytes()
    old.recon("restore", backup)
    assert (old.query("FROM erasures"), len(old.query("FROM receipts")), backup.read_bytes()) == ([], 1, as_saved)
