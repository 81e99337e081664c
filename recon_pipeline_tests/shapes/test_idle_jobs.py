import sqlite3
from contextlib import closing

import dagster as dg
import pytest

from recon_pipeline.defs.history import drop_old_runs
from recon_pipeline.defs.instance import dagster_home, open_instance
from recon_pipeline.ledger.reader import Reader

from ..workbench import VALUES, ago, expecting, trace


def test_idle_contracts_are_neither_swept_nor_promoted(bench, monkeypatch):
    bench.settings(sources={"books": VALUES})
    for number in range(3):
        bench.contract(expecting("books", dataset=f"d{number}"), f"c{number}")
    bench.runs(trace("a", {"total": 1}))
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(1), 1))
    asked, run = [], Reader._run
    monkeypatch.setattr(Reader, "_run", lambda reader, sql, *rest: asked.append(sql) or run(reader, sql, *rest))
    costly = ("latest_truth", "left_over", "first_batch")
    bench.run()
    assert all(word in str(asked) for word in costly)
    asked.clear()
    bench.run()
    assert not any(word in str(asked) for word in costly)


def add_runs(instance, job, count, status=dg.DagsterRunStatus.SUCCESS):
    return [instance.add_run(dg.DagsterRun(job_name=job, status=status)).run_id for _ in range(count)]


@pytest.mark.slow
def test_old_runs_leave_dagsters_history_with_all_that_they_stored(bench):
    bench.settings(keep_jobs=10)
    bench.recon("run")
    with open_instance(bench.project) as instance:
        [oldest] = instance.get_run_ids()
        kept = add_runs(instance, "recon_loop", 1, dg.DagsterRunStatus.STARTED) + add_runs(instance, "theirs", 12)
        kept += add_runs(instance, "recon_loop", 12)[2:]
    bench.recon("run")
    with open_instance(bench.project) as instance:
        latest, *others = instance.get_run_ids()
    assert set(others) == set(kept)
    folder = dagster_home(bench.project) / "history/runs"
    assert {path.stem for path in folder.glob("*.db")} == {"index", latest}
    with closing(sqlite3.connect(folder / "index.db")) as index:
        for table in ("event_logs", "asset_check_executions"):
            assert index.execute(f"SELECT DISTINCT run_id FROM {table}").fetchall() == [(latest,)], oldest


@pytest.mark.slow
def test_the_history_of_another_deployment_is_left_alone(bench, tmp_path_factory):
    bench.settings(keep_jobs=10)
    with dg.instance_for_test(temp_dir=str(tmp_path_factory.mktemp("theirs"))) as instance:
        add_runs(instance, "recon_loop", 12)
        drop_old_runs(bench.project, instance)
        assert instance.get_runs_count() == 12
