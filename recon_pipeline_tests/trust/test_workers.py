import json
import os
import subprocess
import threading
import time
import zlib
from dataclasses import replace

import pytest

from recon_pipeline.config.settings import JudgeSettings
from recon_pipeline.defs.celery.cluster import Cluster
from recon_pipeline.defs.celery.job import celery_app
from recon_pipeline.defs.history import drop_old_runs
from recon_pipeline.defs.instance import open_instance
from recon_pipeline.defs.steps import (
    contract_snapshots,
    delayed_outcomes,
    judge_scores,
    production_runs,
    reconciliations,
)

from ..model_standin import agreeable
from ..servers import cluster_servers, free_port, wait_until, why_no_cluster, workers
from ..shapes.test_idle_jobs import add_runs
from ..workbench import RECON, VALUES, Bench, ago, expecting, trace

pytestmark = pytest.mark.slow

RUNS, CONCURRENCY = 40, 2
JUDGE = """
def evaluate(answer, llm):
    schema = {"type": "object", "properties": {"good": {"type": "boolean"}}}
    return llm("Is it good?", {"answer": answer}, schema)["good"]
"""
needs_cluster = pytest.mark.skipif(bool(why_no_cluster()), reason=str(why_no_cluster()))


def by_content(request):
    return {"good": zlib.crc32(request["messages"][-1]["content"].encode()) % 3 > 0}


def fill(bench, **settings):
    bench.write("evaluators/judge.py", JUDGE)
    bench.contract(expecting("books", checks={"good": {"use": "evaluators/judge.py", "model": "m"}}))
    bench.settings(sources={"books": VALUES}, **settings)
    bench.runs(*(trace(f"r{n}", {"total": n}) for n in range(RUNS)), trace("twin", {"total": 0}))
    bench.rows("books/1.csv", "id,at,amount", *((f"r{n}", ago(1), n + n % 4) for n in range(0, RUNS, 2)))
    return bench


def results(bench):
    runs = [(row["run_id"], row["contract_hash"], row["state"], row["reason"]) for row in bench.table("runs")]
    return runs, bench.table("scores")


def judge_with(bench, execute, **limits):
    job = bench.job(workers=Cluster(bench.root / "shared", 4, execute))
    contract_snapshots(job)
    production_runs(job)
    return judge_scores(replace(job, settings=job.settings.model_copy(update={"judges": JudgeSettings(**limits)})))


def here(shards):
    for shard in shards:
        shard.work()


@needs_cluster
def test_two_workers_one_of_them_killed_give_the_results_of_one_process(tmp_path, model, monkeypatch):
    model.answer = by_content
    alone = fill(Bench(tmp_path / "alone"))
    alone.run()
    calls_alone, killed = len(model.requests), threading.Event()
    model.requests.clear()

    def stalling(request):
        if len(model.requests) > 8:
            killed.wait(120)
        return by_content(request)

    model.answer = stalling
    shared = tmp_path / "shared"
    spread = fill(
        Bench(tmp_path / "spread"),
        workers={"shared_folder": str(shared), "shards": 2},
        judges={"concurrency": CONCURRENCY},
    )
    with cluster_servers() as environment, workers(2, environment) as (first, _):
        without_key = {name: value for name, value in os.environ.items() if name not in model.env} | environment
        with subprocess.Popen(
            [RECON, "run"], cwd=spread.root, env=without_key, stderr=subprocess.PIPE, text=True
        ) as job:
            try:
                wait_until(
                    lambda: (len(model.requests) > 10 and model.in_flight == 2 * CONCURRENCY) or job.poll() is not None
                )
                first.kill()
                first.wait()
            finally:
                killed.set()
            said = job.communicate(timeout=240)[1]
        assert job.returncode == 0 and "Warning" not in said, said
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        with open_instance(spread.project) as instance:
            runs = instance.get_runs()
            logged = str([runs, *(instance.all_logs(run.run_id) for run in runs)])
    assert results(spread) == results(alone)
    assert len(model.requests) == calls_alone + CONCURRENCY
    assert len(spread.query("FROM model_calls")) == calls_alone
    assert [run.status.value for run in runs if run.job_name == "recon_shards"].count("FAILURE") == 1
    assert "-secret" not in logged and "question r1" not in logged
    assert not [path for path in shared.rglob("*") if path.is_file()]


@needs_cluster
def test_a_missing_address_or_database_is_named_without_its_password(bench):
    fill(bench, workers={"shared_folder": "shared"})
    assert "RECON_BROKER_URL" in bench.recon("run", code=2).stderr
    closed = f"user:hunter2@127.0.0.1:{free_port()}/0"
    environment = {"RECON_BROKER_URL": f"redis://{closed}", "RECON_POSTGRES_URL": f"postgresql://{closed}"}
    said = bench.recon("run", code=2, env=environment).stderr
    assert "RECON_POSTGRES_URL" in said and "hunter2" not in said


@pytest.mark.parametrize(
    ("cap", "calls"), [({"daily_calls": 25}, range(25, 26)), ({"daily_tokens": 9_000}, range(11, 30))]
)
def test_the_daily_cap_holds_across_shards(bench, model, cap, calls):
    report = judge_with(fill(bench), here, **cap)
    assert len(model.requests) in calls and "daily cap" in str(report.notes)
    for _ in range(4):
        bench.wait(days=1)
        judge_with(bench, here, **cap)
    assert len({json.dumps(request) for request in model.requests}) == len(model.requests) == RUNS
    assert not bench.query("FROM current_judgements WHERE deferred")


def test_replies_that_workers_got_for_a_killed_job_are_not_paid_for_again(bench, model, monkeypatch):
    def then_killed(shards):
        here(shards)
        if model.requests:
            monkeypatch.setattr(Cluster, "withdraw", lambda *_: None)
            raise KeyboardInterrupt

    model.answer, withdraw = agreeable, Cluster.withdraw
    with pytest.raises(KeyboardInterrupt):
        judge_with(fill(bench), then_killed)
    assert (len(model.requests), bench.query("FROM model_calls")) == (RUNS, [])
    monkeypatch.setattr(Cluster, "withdraw", withdraw)
    assert judge_with(bench, here).counts["runs"] == RUNS + 1
    assert len(model.requests) == RUNS


def test_with_no_worker_the_work_waits_and_what_needs_none_is_settled(bench, model):
    assert "no worker took up" in str(judge_with(fill(bench), lambda shards: None).problems)
    assert bench.query("FROM judgements") == []
    bench.run()
    bench.rows("books/2.csv", "id,at,amount", ("r1", ago(1), 1))
    bench.wait(days=5)
    delayed_outcomes(bench.job())
    assert reconciliations(bench.job(workers=Cluster(bench.root / "shared", 4, lambda shards: None))).problems
    assert bench.states("r1", "r3") == ["PENDING", "MISSING_EVIDENCE"]
    bench.run()
    assert bench.states("r1") == ["CONFIRMED"]


@needs_cluster
def test_redis_does_not_hand_out_again_a_shard_that_a_worker_has_held_for_hours(monkeypatch):
    import redis
    from celery import Celery

    with cluster_servers() as servers:
        monkeypatch.setenv("RECON_BROKER_URL", servers["RECON_BROKER_URL"])
        broker = redis.from_url(servers["RECON_BROKER_URL"])
        with celery_app() as app, app.connection() as connection, connection.SimpleQueue("shards") as queue:
            queue.put("a shard")
            held = queue.get(timeout=10)
            broker.zadd("unacked_index", {held.delivery_tag: time.time() - 5 * 3600})
            with workers(1, servers):
                time.sleep(1)  # a worker looks for overdue messages when it starts
            connection.default_channel.qos.restore_visible(interval=1)
            assert broker.llen("shards") == 0
            broker.delete("unacked_mutex")
            with Celery(broker=servers["RECON_BROKER_URL"]).connection() as by_default:
                by_default.default_channel.qos.restore_visible(interval=1)
            assert broker.llen("shards") == 1


@needs_cluster
def test_old_runs_leave_the_history_in_postgresql_too(bench, monkeypatch):
    with cluster_servers() as servers:
        for name, value in servers.items():
            monkeypatch.setenv(name, value)
        bench.settings(workers={"shared_folder": "shared"}, keep_jobs=10)
        bench.recon("run", env=servers)
        with open_instance(bench.project) as instance:
            [oldest], kept = instance.get_run_ids(), add_runs(instance, "recon_loop", 10)
            assert instance.all_logs(oldest)
            drop_old_runs(bench.project, instance)
            assert set(instance.get_run_ids()) == set(kept) and not instance.all_logs(oldest)
