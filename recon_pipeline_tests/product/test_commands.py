import csv
import io
import json

import pandas as pd
import pytest

from recon_pipeline.defs.instance import open_instance

from ..workbench import VALUES, Bench, ago, expecting, run_id, trace

HOSTILE = "=cmd|' /C calc'!A0 [bold red]\x1b[2J'); DROP TABLE states; --"


@pytest.fixture(scope="module")
def settled(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("commands") / "a project")
    bench.set_up(expecting("books", dataset="d", map={"release": "metadata.model"}), books=VALUES)
    bench.runs(trace("INV-1", {"total": 11}), trace("odd", {"total": 10**30}, key=HOSTILE, metadata={"model": HOSTILE}))
    bench.run()
    bench.before_truth = bench.now().isoformat()
    bench.rows("books/a.csv", "id,at,amount", ("INV-1", ago(1), "10.50"), ("stranger", ago(1), 1))
    bench.output = bench.recon("run")
    return bench


def test_run_prints_states_and_shows_in_the_ui(settled):
    assert settled.output.stdout.splitlines()[2].split() == ["app", "0", "1", "0", "1", "0", "0"]
    assert "2 outcome rows" in settled.output.stderr
    with open_instance(settled.project) as instance:
        assert [(run.job_name, run.is_success) for run in instance.get_runs()] == [("recon_loop", True)]


def test_status_now_and_as_of_earlier(settled, tmp_path):
    def states(*options):
        printed = Bench(tmp_path).recon("status", "--json", "--project", settled.root, *options).stdout
        return {state: count for state, count in json.loads(printed)["contracts"]["app"]["states"].items() if count}

    assert states() == {"DISAGREED": 1, "PENDING": 1}
    assert states("--as-of", settled.before_truth) == {"PENDING": 2}


def test_explain_by_key_down_to_file_and_line(settled):
    told = settled.recon("explain", "inv-1").stdout
    assert all(
        part in told
        for part in (run_id("INV-1"), "a.csv, line 2", "off by +0.5", "PENDING", "DISAGREED", "Example in d")
    )
    assert "DISAGREED" not in settled.recon("explain", run_id("INV-1"), "--as-of", settled.before_truth).stdout
    assert "a.csv, line 3: unmatched" in settled.recon("explain", "stranger").stdout


def test_users_text_stays_text(settled):
    told = settled.recon("explain", HOSTILE).stdout
    assert "[bold red]\\x1b[2J" in told and "\x1b" not in told
    rows = list(csv.DictReader(io.StringIO(settled.recon("export", "runs", "--format", "csv").stdout)))
    assert {row["release"] for row in rows} == {"", f"'{HOSTILE}"}


def test_export_takes_the_format_from_the_files_name(settled):
    settled.recon("export", "examples", "-o", "out/examples.parquet")
    assert json.loads(pd.read_parquet(settled.root / "out/examples.parquet")["outputs"][0]) == {"total": 10.5}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "run"], "Did you mean `runs`?"),
        (["status", "--as-of", "yesterday"], "not a time"),
        (["explain", "nothing"], "no run has the id or key"),
        (["rejudge", "ap"], "Did you mean `app`?"),
        (["--project", "elsewhere", "run"], "has no recon.yaml"),
        (["demo", "--no-ui", "--project", "."], "holds other files"),
    ],
)
def test_a_mistake_is_one_line_and_exit_code_2(settled, arguments, message):
    [line] = settled.recon(*arguments, code=2).stderr.splitlines()
    assert message in line


@pytest.mark.slow
def test_a_moved_home_needs_init_so_that_history_never_restarts_quietly(bench, tmp_path):
    volume = {"RECON_HOME": str(tmp_path / "volume/home"), "RECON_INBOX": str(tmp_path / "volume/inbox")}
    bench.contract({"runs": {"name": "app"}})
    assert "recon init" in bench.recon("run", code=2, env=volume).stderr and not (tmp_path / "volume").exists()
    bench.recon("init", env=volume)
    (tmp_path / "volume/inbox/runs/a.jsonl").write_text(json.dumps(trace("a")[0]))
    assert "1 runs" in bench.recon("run", env=volume).stderr
    assert (tmp_path / "volume/home/ledger.duckdb").exists() and not (bench.root / ".recon").exists()
