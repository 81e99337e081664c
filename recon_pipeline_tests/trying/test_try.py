import json
import re

import pytest

from recon_pipeline_tests.workbench import LABELS, ago, expecting, run_id, trace

FAIR = LABELS | {"representative": True}
SIGNAL = """
def evaluate(metadata, *, name="weak", skips=False):
    if skips and (metadata[name] >= 0.5) != (metadata["n"] % 3 > 0):
        return None
    return {"score": metadata[name], "comment": f"run {metadata['n']}"}
"""
TWICE = """
SCHEMA = {"type": "object", "properties": {"verdict": {"type": "string"}}}

def evaluate(answer, llm):
    llm("First.", {"answer": answer}, SCHEMA)
    return llm("Second.", {"answer": answer}, SCHEMA)["verdict"] == "pass"
"""
WEAK = {"use": "evaluators/signal.py"}
STRONG = WEAK | {"name": "strong"}
RUBRIC = {"use": "llm_rubric", "model": "m", "rubric": "Be right."}


def write(bench, checks, **more):
    bench.contract(expecting("qa", within="1d", checks=checks, **more))


def settle(bench, checks, runs=60, source=FAIR, turns=1, **more):
    """Every third run is wrong. `strong` knows that but for runs 0 and 1, and `weak` knows nothing."""
    bench.settings(sources={"qa": source})
    bench.write("evaluators/signal.py", SIGNAL)
    write(bench, checks, **more)
    for turn in range(turns):
        bench.runs(
            *(
                trace(
                    f"r{n}" + "+" * turn,
                    {"answer": {"z": f"number {n}", "a": turn}},
                    key=f"r{n}",
                    age=5 - n / 100 - turn / 1000,
                    metadata={
                        "n": n,
                        "thread_id": f"t{n}",
                        "weak": n // 3 % 10 / 10,
                        "strong": {0: 0.95, 1: 0.05}.get(n, 0.8 if n % 3 else 0.2),
                    },
                )
                for n in range(runs)
            )
        )
    bench.rows("qa/1.csv", "id,at,ok", *((f"r{n}", ago(3), n % 3 > 0) for n in range(runs)))
    bench.run()


def tried(bench, *options, code=0):
    found = json.loads(bench.recon("try", "app", "--json", *options, code=code).stdout)
    return found | {one["check"]: one | one["measured"] for one in found["checks"]}


def knowing(request):
    number = re.search(r"number (\d+)", request["messages"][1]["content"])
    return {"reason": "why", "verdict": "pass" if not number or int(number[1]) % 3 else "fail"}


def test_an_edited_check_is_held_against_the_one_in_force_and_nothing_is_recorded(bench):
    settle(bench, {"judge": WEAK})
    write(bench, {"judge": STRONG})
    batches, judge = bench.batches(), tried(bench)["judge"]
    assert (judge["change"], judge["difference"]["finding"], bench.batches()) == ("edited", "better", batches)
    rates = [
        judge[side][rate]["estimate"] for side in ("in_force", "figures") for rate in ("false_pass", "false_alarm")
    ]
    assert rates == pytest.approx([0.5, 0.5, 1 / 20, 1 / 40])
    assert judge["examples"]["false_passes"] == [
        {"run_id": run_id("r0"), "is_right": False, "score": 0.95, "score_in_force": 0, "comment": "run 0"}
    ]
    assert "Did you mean `app`?" in bench.recon("try", "apq", code=2).stderr


@pytest.mark.slow
def test_each_kind_of_change(bench):
    short, digits = {"use": "leaks"}, {"use": "repetition"}
    settle(bench, {"a": STRONG, "b": WEAK, "c": short, "d": digits})
    write(bench, {"a": STRONG | {"min": 0.9}, "b": WEAK | {"skips": True}, "brief": short})
    found = tried(bench)
    assert [(one["check"], one["change"]) for one in found["checks"]] == [
        *(("a", "min"), ("b", "edited"), ("brief", "renamed"), ("d", "removed"))
    ]
    assert (found["a"]["difference"]["finding"], found["a"]["best_threshold"]["min"]) == ("worse", 0.5)
    assert (found["b"]["figures"]["unscored"], found["b"]["auroc_where_scored"]["estimate"]) == (30, 1)
    assert found["b"]["difference"]["finding"] == "worse"
    said = bench.recon("try", "app").stdout
    for words in ("30 are scored today", "`brief` was named `c`", f"recon explain {run_id('r0')}", "checks together"):
        assert words in said

    write(bench, {"a": STRONG, "b": WEAK, "c": short, "d": digits}, map={"answer": "outputs.answer.z"})
    found = tried(bench)
    assert (found["a"]["change"], found["a"]["difference"]["finding"]) == ("map", "same")
    write(bench, {"a": STRONG}, runs={"metadata.n": list(range(45))})
    assert tried(bench)["left_out"] == {"not_selected": 15}


@pytest.mark.slow
def test_a_new_check_stands_beside_the_verdict_of_checks_that_were_pinned_after_the_runs(bench):
    settle(bench, {"old": STRONG})
    write(bench, {"old": WEAK})
    bench.run()
    write(bench, {"old": WEAK, "new": STRONG})
    bench.recon("erase", run_id("r5"), "--yes")
    found = tried(bench)
    new = found["new"]
    assert (new["change"], new["difference"]["finding"], new["adds_to"]) == ("new", "better", ["old"])
    assert new["in_force"]["false_pass"]["estimate"] == pytest.approx(0.5)
    assert new["adds"]["gain"]["low"] > 0.2
    assert (found["left_out"], found["runs"]) == ({"erased": 1}, 59)


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"turns": 2, "conversation": {"idle": "1h"}}])
def test_model_calls_are_estimated_capped_and_reused(bench, model, more):
    model.answer = knowing
    settle(bench, {"judge": WEAK}, **more)
    more = {name: value for name, value in more.items() if name != "turns"}
    write(bench, {"judge": RUBRIC}, **more)
    facts = [bench.query(f"FROM {table}") for table in ("pins", "snapshots", "scores", "states")]
    said = bench.recon("try", "app", code=3).stdout
    assert ("at least 60 model calls (roughly" in said, model.requests) == (True, [])

    capped = tried(bench, "--ask-model", "--max-calls", 40)
    assert (len(model.requests), capped["model_calls"]["made"], capped["judge"]["not_known"]) == (40, 40, 20)
    assert capped["judge"]["figures"]["auroc"]["estimate"] == pytest.approx(1)
    assert tried(bench)["judge"] == capped["judge"]

    bench.settings(sources={"qa": FAIR}, judges={"daily_calls": 45})
    assert "5 model calls were paid for" in (said := bench.recon("try", "app", "--ask-model").stdout)
    assert "The daily cap is reached" in said
    bench.settings(sources={"qa": FAIR})
    calls = tried(bench, "--ask-model")["model_calls"]
    assert (calls["cached"], calls["needed"], calls["made"], len(model.requests)) == (45, 15, 15, 60)
    assert [bench.query(f"FROM {table}") for table in ("pins", "snapshots", "scores", "states")] == facts

    bench.recon("erase", run_id("r5"), "--yes")
    assert len(bench.query("FROM content WHERE kind = 'call'")) == 59
    bench.recon("rejudge", "app")
    assert sum(row["score"] == 1 for row in bench.table("scores") if row["check"] == "judge") == 39
    assert len(model.requests) == 60
    bench.recon("verify")


@pytest.mark.slow
def test_a_cap_leaves_few_runs_half_asked_and_a_failing_model_is_reported(bench, model):
    settle(bench, {})
    bench.write("evaluators/twice.py", TWICE)
    write(bench, {"judge": {"use": "evaluators/twice.py", "model": "m"}})
    model.answer = lambda _: 401
    assert "judge model m" in bench.recon("try", "app", "--ask-model", code=2).stderr
    model.answer, model.requests = knowing, []
    judge = tried(bench, "--ask-model", "--max-calls", 81)["judge"]
    assert (judge["right"] + judge["wrong"], len(model.requests)) == (40, 80)


@pytest.mark.slow
def test_what_is_in_force_is_never_paid_for(bench, model):
    model.answer = knowing
    settle(bench, {"judge": RUBRIC | {"sample": 0.7}})
    sampled, model.requests = len(model.requests), []
    write(bench, {"judge": RUBRIC | {"rubric": "Be very right."}})
    judge = tried(bench, "--ask-model")["judge"]
    assert (len(model.requests), judge["not_known"], judge["difference"]["finding"]) == (sampled, 60 - sampled, "same")
    write(bench, {"judge": RUBRIC | {"min": 0}, "other": WEAK})
    found = tried(bench)
    assert (found["model_calls"], found["judge"]["difference"]["finding"]) == (None, "worse")


@pytest.mark.slow
def test_a_check_that_may_call_a_model_by_itself_waits_for_consent(bench):
    settle(bench, {})
    log = bench.write("calls.txt", "")
    body = f"open({str(log)!r}, 'a').write('x'); return metadata['strong']"
    bench.write("evaluators/own.py", f"import httpx\ndef evaluate(metadata): {body}")
    write(bench, {"judge": "evaluators/own.py"})
    assert (tried(bench, code=3)["model_calls"]["needed"], log.read_text()) == (60, "")
    assert (tried(bench, "--ask-model", "--max-calls", 45)["judge"]["not_known"], len(log.read_text())) == (15, 45)


@pytest.mark.slow
def test_what_stands_in_the_way_is_said(bench):
    settle(bench, {"judge": WEAK}, runs=24)
    assert "16 right and 8 wrong runs" in bench.recon("try", "app", code=3).stdout
    bench.contract({"runs": {"name": "other"}, "checks": {"judge": WEAK}}, "other")
    assert "never pinned" in bench.recon("try", "other", code=3).stdout
    bench.run()
    assert "0 right and 0 wrong runs" in bench.recon("try", "other", code=3).stdout
    write(bench, {"judge": WEAK}, conversation=True)
    assert "other conversations" in bench.recon("try", "app", code=3).stdout
    write(bench, {"judge": WEAK | {"nmae": 1}})
    assert "contracts/app.yaml" in bench.recon("try", "app", code=2).stderr
    write(bench, {"judge": WEAK})
    bench.write("evaluators/signal.py", f"raise ValueError('broken')\n{SIGNAL}")
    assert "cannot be loaded" in bench.recon("try", "app", code=2).stderr


@pytest.mark.slow
def test_without_an_estimate_or_a_score_it_says_so(bench):
    bench.runs(*(trace(f"unlabelled {n}", age=5) for n in range(60)))
    settle(bench, {"judge": WEAK}, source=LABELS)
    write(bench, {"judge": WEAK | {"name": "absent"}})
    said = bench.recon("try", "app").stdout
    for words in ("labelled runs alone", "60 runs (crashed: KeyError)", "Worse than the check in force"):
        assert words in said


@pytest.mark.slow
def test_a_copy_is_tried_that_no_job_pins(bench):
    settle(bench, {"signal": WEAK})
    bench.write("draft.yaml", json.dumps(expecting("qa", within="1d", checks={"signal": STRONG})))
    bench.run()
    [check] = json.loads(bench.recon("try", "app", "--file", "draft.yaml", "--json").stdout)["checks"]
    assert (check["change"], check["measured"]["difference"]["finding"]) == ("edited", "better")
