"""Replaced runs and conversations, in status, in `recon run` and in the report."""

import pytest

from recon_pipeline.cli.status_view import show_status
from recon_pipeline.reporting.html.gathering import gather
from recon_pipeline.reporting.html.page import render
from recon_pipeline.reporting.status import state_counts, status

from ..workbench import LABELS, ago, expecting, trace


def ticket(key, count, *, age=10, minutes=2, **fields):
    return [[trace(f"{key}{n}", key=key, age=age - n * minutes / 1440)[0] | fields] for n in range(count)]


def three_tickets(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(*ticket("bad", 3), *ticket("good", 2), *ticket("open", 2, age=1))
    bench.rows("qa/1.csv", "id,at,ok", ("bad", ago(8), "no"), ("good", ago(8), "yes"), ("later", ago(8), "no"))


def shown(bench, capsys):
    """Status as data and as text, and the report without its charts."""
    with bench.ledger.read() as reader:
        found, quality = status(reader), gather(reader, {})
    show_status(found)
    no_charts = dict.fromkeys(("accuracy", "releases", "states", "arrival"))
    page = render(quality, dict.fromkeys(found["contracts"], no_charts))
    return found["contracts"], " ".join(capsys.readouterr().out.split()), page


@pytest.mark.slow
def test_replaced_runs_are_shown_apart_with_what_followed_them(bench, capsys):
    three_tickets(bench)
    bench.contract(expecting("qa") | {"runs": {"name": "other"}}, "other")
    retries = ticket("retried", 4, name="other", inputs={"question": "the same"})
    failed = ticket("failed", 2, name="other", error="timed out")
    bench.runs(*retries, *failed, *ticket("later", 2, name="other", minutes=1440))
    bench.run()
    contracts, text, page = shown(bench, capsys)
    figures = {
        name: [one["states"]["PASS"], *map(one["replaced"].get, ("runs", "followed_by_wrong", "like_turns"))]
        for name, one in contracts.items()
    }
    assert figures == {"app": [4, 4, 2, 4], "other": [4, 4, 1, 0]}
    assert "PASS replaced" in text and "app 1 1 0 1 0 0 4 " in text
    assert "PASS</span> 0" in page and "replaced</span> 4" in page
    for said in (text, page):
        assert "2 of them were followed by a run that turned out wrong" in said
        assert said.count("look like turns of conversations") == 1


def test_conversations_are_called_so_and_a_check_that_waits_for_one_is_no_trouble(bench, capsys, model):
    checks = {"relevant": {"use": "llm_relevance", "model": "m", "sample": 1}}
    bench.set_up(expecting("qa", conversation={"by": "metadata.key"}, checks=checks), qa=LABELS)
    bench.runs(*ticket("long", 14, age=0.2, outputs={"answer": "<b>"}), *ticket("short", 2, age=0.2))
    bench.rows("qa/1.csv", "id,at,ok", ("long", ago(0.1), "no"))
    bench.run()
    contracts, text, page = shown(bench, capsys)
    check = contracts["app"]["checks"]["relevant"]
    assert (check["waits_for_idle"], check["deferred"], check["concerns"]) == (2, 0, {})
    for said in (text, page):
        assert "16 turns make 2 conversations, and each counts as one run. 2 may still go on." in said
    assert "Sample conversations" in page and "Transcript, 14 turns: the first and the last" in page
    assert '<li value="14">User: question long13\nAssistant: &lt;b&gt;</li>' in page and "long6" not in page


@pytest.mark.slow
def test_recon_run_names_the_remedy_and_the_remedy_works(bench):
    three_tickets(bench)
    done = bench.recon("run")
    assert done.stdout.splitlines()[2].split() == ["app", "1", "1", "0", "1", "0", "0", "4"]
    assert "2 of them were followed" in done.stderr and "add `conversation` to the contract" in done.stderr
    line = bench.recon("check").stderr.split("`")[-2]
    bench.write("contracts/app.yaml", f"{(bench.root / 'contracts/app.yaml').read_text()}{line}\n")
    assert "as a whole, run `recon rejudge`" in bench.recon("run").stderr
    done = bench.recon("rejudge")
    assert "replaced" not in done.stdout + done.stderr and "7 turns make 3 conversations" in done.stderr
    with bench.ledger.read() as reader:
        assert sum(state_counts(reader)["app"].values()) == 3


@pytest.mark.slow
def test_the_demos_tickets_are_conversations_and_an_early_failure_goes_with_reopening(demo):
    [found] = demo.query(
        """SELECT min(turn_count) AS least, max(turn_count) AS most, count(ongoing_until) AS ongoing,
            avg(is_right::INT) FILTER (passed) AS sound, avg(is_right::INT) FILTER (NOT passed) AS failed
        FROM current_judgements JOIN current_scores USING (run_id, contract)
        JOIN current_states USING (run_id, contract) WHERE "check" = 'tools_work'"""
    )
    assert (found["least"], found["most"]) == (1, 5) and 2 <= found["ongoing"] <= 10
    assert found["failed"] < 0.3 and found["sound"] > 0.7
