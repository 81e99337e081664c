import dagster as dg
import pytest

from recon_pipeline.core.errors import ReconError
from recon_pipeline.defs.alerts import recon_failures
from recon_pipeline.defs.steps import quality_report
from recon_pipeline.findings.alerts import raise_alerts
from recon_pipeline.findings.closing import close_finding
from recon_pipeline.findings.webhook import MAX_MESSAGES, announce_findings
from recon_pipeline.ledger.views.alerts import Alert
from recon_pipeline.ledger.views.findings import list_findings

from ..workbench import ago, expecting, run_id, trace
from .projects import figures, labelled, with_judge


def findings(bench):
    with bench.ledger.read() as reader:
        return list_findings(reader)


def kinds(bench, as_of=None):
    return {(row["run_id"], row["kind"]) for row in bench.table("investigations", as_of)}


def test_a_contradiction_opens_an_investigation_that_resolves_when_it_goes_away(bench):
    with_judge(bench)
    for name, score, right in (("agreed", 1, True), ("missed", 1, False), ("alarm", 0, True), ("caught", 0, False)):
        labelled(bench, name, 1, right=right, score=score)
    bench.runs(trace("torn"))
    bench.rows("qa/torn.csv", "id,at,ok", ("torn", ago(1), "yes"), ("torn", ago(1), "no"))
    bench.run()
    opened = {(run_id("missed-0"), "false_pass"), (run_id("alarm-0"), "false_alarm"), (run_id("torn"), "conflict")}
    assert kinds(bench) == opened
    batches, then = bench.batches(), bench.now()
    bench.run()
    assert bench.batches() == batches

    bench.rows("qa/z.csv", "id,at,ok", ("missed-0", ago(0.5), "yes"), ("torn", ago(0.5), "no"))
    bench.run()
    assert kinds(bench) == {(run_id("alarm-0"), "false_alarm"), (run_id("torn"), "false_pass")}
    assert kinds(bench, then) == opened


def test_alike_runs_are_one_finding_and_their_data_stays_out_of_the_message(bench, webhook):
    with_judge(bench, expecting("gold"), gold={"key": ["id"], "value": {"private_a": "a", "private_b": "b"}})
    wrong = [("<!channel>", "private_a")] * 5 + [("<!channel>", "private_b")] * 3 + [("2", "private_a")] * 2
    bench.runs(
        *(
            trace(f"r{n}", {"private_a": "x", "private_b": "x", field: f"private {n}"}, metadata={"release": release})
            for n, (release, field) in enumerate(wrong)
        )
    )
    bench.rows("gold/1.csv", "id,a,b", *((f"r{n}", "x", "x") for n in range(10)))
    bench.run()
    assert [(one.open, one.release, one.fields) for one in findings(bench)] == [
        (5, "<!channel>", ["private_a"]),
        (3, "<!channel>", ["private_b"]),
        (2, "2", ["private_a"]),
    ]
    announce_findings(bench.ledger)
    announce_findings(bench.ledger)
    assert len(webhook.texts) == 3
    assert "5 runs: passed the checks, but wrong (release &lt;!channel&gt;" in webhook.texts[0]
    assert "private" not in "".join(webhook.texts)


@pytest.mark.slow
def test_a_closed_finding_keeps_its_note_and_comes_back_only_with_a_new_run(bench, webhook):
    with_judge(bench)
    labelled(bench, "first", 3, right=False)
    bench.run()
    announce_findings(bench.ledger)
    [finding] = findings(bench)
    for beginning, note, cause in (("zz", "n", "no finding"), ("", "n", "no finding"), (finding.id, " ", "empty")):
        with pytest.raises(ReconError, match=cause):
            close_finding(bench.ledger, beginning, note)
    bench.recon("close", finding.id[:5].upper(), "--note", "fixed in [bold]1.6")
    with pytest.raises(ReconError, match="not open"):
        close_finding(bench.ledger, finding.id, "again")
    bench.run()
    announce_findings(bench.ledger)
    assert (kinds(bench), len(webhook.texts)) == (set(), 1)
    assert "fixed in [bold]1.6" in bench.recon("findings", "--all").stdout
    assert "fixed" not in str(bench.query("FROM finding_notes"))

    labelled(bench, "second", 1, right=False)
    bench.run()
    announce_findings(bench.ledger)
    assert [(one.id, one.open, one.closed) for one in findings(bench)] == [(finding.id, 1, 3)]
    assert "is back" in webhook.texts[1]


def test_messages_wait_out_a_failing_webhook_and_come_a_few_at_a_time(bench, webhook, monkeypatch):
    with_judge(bench)
    bench.runs(*(trace(f"r{n}", metadata={"release": n}) for n in range(MAX_MESSAGES + 2)))
    bench.rows("qa/1.csv", "id,at,ok", *((f"r{n}", ago(1), "no") for n in range(MAX_MESSAGES + 2)))
    webhook.status = 500
    bench.run(problems=True)
    for webhook.status in (500, 302):
        [problem] = announce_findings(bench.ledger).problems
        assert f"answered {webhook.status}" in problem.cause
    for mistyped in ("hook-secret", "http://127.0.0.1:port/hook-secret", "http://[hook-secret"):
        with monkeypatch.context() as patch:
            patch.setenv("RECON_WEBHOOK_URL", mistyped)
            [problem] = announce_findings(bench.ledger).problems
        assert "hook-secret" not in str(problem)
    webhook.status = 200
    assert [announce_findings(bench.ledger).counts["alerts"] for _ in range(3)] == [MAX_MESSAGES, 2, 0]


@pytest.mark.slow
def test_a_rise_reaches_the_webhook_once_and_so_does_its_end(bench, webhook):
    def job():
        bench.run()
        quality_report(bench.job())
        return [text for text in webhook.texts if "finding" not in text]

    with_judge(bench, expecting("qa", within="14d", checks={}))
    labelled(bench, "before", 200, right=True, age=6)
    labelled(bench, "bad", 60, right=False, age=4)
    assert job() == job() == [f"recon: in app, {figures(bench)['alerts'][0]['message']}."]
    labelled(bench, "mended", 200, right=True, age=1)
    assert len(job()) == len(job()) == 2 and "is over" in job()[1]
    assert figures(bench)["alerts"] == []


def test_alerts_wait_out_a_failing_webhook_and_a_new_webhook_hears_only_of_those_that_stand(
    bench, webhook, monkeypatch
):
    def say(**is_over):
        return raise_alerts(
            bench.ledger, [Alert("app", "noise", n, over, None, f"{n} {over}") for n, over in is_over.items()]
        )

    with monkeypatch.context() as patch:
        patch.delenv("RECON_WEBHOOK_URL")
        say(past=False, standing=False)
        say(past=True, standing=False)
    webhook.status = 500
    assert say(standing=False, brief=False).problems and say(brief=True).problems
    webhook.status = 200
    say(standing=False)
    say(standing=True)
    say(standing=True)
    said = [text.removeprefix("recon: in app, ") for text in webhook.texts]
    assert said == ["standing False.", "brief False.", "brief True.", "standing True."]


@pytest.mark.parametrize(("name", "messages"), [("recon_loop", 1), ("someone_elses_job", 0)])
def test_a_failed_job_is_announced_without_its_error(webhook, name, messages):
    @dg.op
    def judge_scores():
        raise ValueError("private")

    @dg.job(name=name)
    def job():
        judge_scores()

    instance = dg.DagsterInstance.ephemeral()
    result = job.execute_in_process(instance=instance, raise_on_error=False)
    cursor = recon_failures.evaluate_tick(dg.build_sensor_context(instance)).cursor
    recon_failures.evaluate_tick(dg.build_sensor_context(instance, cursor=cursor))
    assert (
        webhook.texts == [f"recon: the job {name} failed in judge_scores. See Dagster run {result.run_id}."][:messages]
    )
