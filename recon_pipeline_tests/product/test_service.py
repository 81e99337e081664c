"""What an operator sees, with the real web server and daemon."""

import json
import signal

import pytest

from recon_pipeline.defs.origin import LOCATION

from ..servers import free_port
from ..service import serving
from ..workbench import LABELS, ago, expecting, trace

pytestmark = pytest.mark.slow

BY_SENSOR = {"key": "dagster/sensor_name", "value": "recon_run_exports"}
WAITS_WHILE_HELD = """
import time
from pathlib import Path

def evaluate(answer):
    while Path({held!r}).exists():
        Path({held!r} + "-on").touch()
        time.sleep(0.1)
    return 1
"""


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL], ids=lambda number: number.name)
def test_a_run_that_is_cut_off_is_failed_announced_and_retried(bench, webhook, number):
    held = bench.write("held", "")
    bench.write("evaluators/slow.py", WAITS_WHILE_HELD.format(held=str(held)))
    bench.set_up(expecting("qa", checks={"slow": {"use": "evaluators/slow.py", "timeout": "5m"}}), qa=LABELS)
    bench.runs(trace("a"))
    with serving(bench) as service:
        service.wait_until(held.with_name("held-on").exists)
        [cut_off] = service.runs(pipelineName="recon_loop", statuses=["STARTED"], tags=[BY_SENSOR])
        service.end(number)
    held.unlink()
    webhook.status = 500
    with serving(bench) as service:
        assert service.runs(runIds=[cut_off["runId"]])[0]["status"] == "FAILURE"
        service.wait_until(lambda: webhook.refused)
        webhook.status = 200
        [retry] = service.wait_until(lambda: service.runs(tags=[{"key": "recon/retry of", "value": cut_off["runId"]}]))
        assert service.ended(retry["runId"])["status"] == "SUCCESS" and bench.states("a") == ["PENDING"]
        told = f"recon: the job recon_loop failed, as its process was killed. See Dagster run {cut_off['runId']}."
        service.wait_until(lambda: told in webhook.texts)


def test_what_lies_unread_warns_until_it_is_put_right(bench, tmp_path):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(trace("a"), trace("b"))
    (share := tmp_path / "share").mkdir()
    (bench.root / "inbox/qa").symlink_to(share)
    bench.recon("run")
    line = json.dumps(trace("c")[0])
    with serving(bench) as service:
        bench.rows("aq/1.csv", "id,at,ok", ("b", ago(1), "yes"))
        bench.rows("2.csv", "id,at,ok", ("b", ago(1), "yes"))
        bench.rows("qa/3.csv", "id,at,ok", ("a", ago(1), "yes"), ("b", ago(1), "perhaps"))
        bench.write("inbox/qa/refused.csv", "other,columns\n1,2\n")
        strays = service.check("delayed_outcomes", "no_stray_files", "FAILED")
        assert "inbox/aq" in strays and "inbox/2.csv" in strays
        assert "refused.csv" in service.check("delayed_outcomes", "all_processed", "FAILED")
        assert "3.csv" in service.check("delayed_outcomes", "no_rejected_rows", "FAILED")
        service.wait_until(lambda: bench.states("a", "b") == ["CONFIRMED", "PENDING"])
        assert any("inbox/qa/3.csv" in run["tags"].get("recon/files", "") for run in service.runs())
        # Only now, or its job might read the outcome files before their own sensor has seen them.
        bench.write("inbox/runs/broken.jsonl", "\n".join([line, *[line[:40]] * 50]))
        assert "broken.jsonl: 50 rejected" in service.check("production_runs", "no_rejected_lines", "FAILED")

        for name in ("runs/broken.jsonl", "aq/1.csv", "2.csv", "qa/refused.csv"):
            (bench.root / "inbox" / name).unlink()
        bench.rows("qa/3.csv", "id,at,ok", ("a", ago(1), "yes"), ("b", ago(1), "no"))
        service.check("production_runs", "no_rejected_lines", "SUCCEEDED")
        for name in ("no_stray_files", "all_processed", "no_rejected_rows"):
            service.check("delayed_outcomes", name, "SUCCEEDED")
        service.wait_until(lambda: bench.states("a", "b") == ["CONFIRMED", "DISAGREED"])


def test_a_commands_run_is_listed_and_can_be_repeated_and_is_not_repeated_unasked(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(trace("a"))
    bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "yes"))
    bench.recon("run")
    with serving(bench) as service:
        assert "serving this project" in bench.recon("ui", "--port", free_port(), code=2).stderr
        for sensor in ("recon_run_exports", "recon_outcome_files"):
            service.wait_until(lambda sensor=sensor: len(service.ticks(sensor)) > 1)
            assert set(service.ticks(sensor)) == {"SKIPPED"}
        of_the_job = [{"key": ".dagster/repository", "value": f"__repository__@{LOCATION}"}]
        first = service.runs(pipelineName="recon_loop", tags=of_the_job)[-1]["runId"]
        assert "Judged 1 app run." in service.said(first, "INFO")
        again = service.execute_again(first)
        assert (again["status"], again["parentRunId"]) == ("SUCCESS", first)
        assert "Nothing new." in service.said(again["runId"], "INFO")

        misspelt = service.launch("recon_loop", {"ops": {"judge_scores": {"config": {"rejudge": ["ap"]}}}})
        assert misspelt["status"] == "FAILURE"
        assert "Did you mean `app`?" in " ".join(service.said(misspelt["runId"], "ERROR"))

        bench.contract(expecting("qa", within="8d"))
        [edit] = service.wait_until(lambda: service.runs(tags=[{"key": "recon/files", "value": "contracts/app.yaml"}]))
        assert service.ended(edit["runId"])["status"] == "SUCCESS"
