import json
import re
from statistics import mean

import pytest

from recon_pipeline.core.explorer_links import run_path
from recon_pipeline.defs.steps import erase_content, judge_scores, production_runs, risk_model
from recon_pipeline.upkeep.erasure.recording import erase

from ..langsmith_loop.projects import connect, feedback, said, serve
from ..web.serving import explorer, words
from ..workbench import LABELS, ago, expecting, run_id, trace
from .traffic import FAIR, by_region, learned, risks, set_up, traffic, truth

slow = pytest.mark.slow


def status(bench):
    return json.loads(bench.recon("status", "--json").stdout)["contracts"]["app"]["risk"]


def triage(bench, precision):
    return json.loads(bench.recon("triage", "app", "--precision", precision, "--json").stdout)


def models(bench):
    return [row["model"] for row in bench.query("FROM risk_models ORDER BY batch")]


def test_waiting_runs_get_a_risk_with_reasons_and_keep_their_state(bench):
    set_up(bench)
    _, waiting = learned(bench)
    found = by_region(bench, waiting)
    assert min(found.pop("Zanzibar")) > 0.6 and max(map(max, found.values())) < 0.2
    assert set(bench.states(*waiting)) == {"PENDING"}
    first = json.loads(bench.recon("explain", "--riskiest", "app", "--json").stdout)[0]
    assert first["risk"] == max(risks(bench, waiting).values())
    assert re.search(r"metadata.region is Zanzibar: odds ×[1-9]", bench.recon("explain", first["run_id"]).stdout)
    assert not re.search("zanzibar|region", "".join(models(bench)), re.IGNORECASE)
    batches = bench.batches()
    bench.run()
    assert bench.batches() == batches


@slow
def test_new_runs_are_scored_without_a_new_fit_and_the_past_keeps_its_risks(bench):
    set_up(bench)
    before = bench.now()
    _, waiting = learned(bench)
    then, first = bench.now(), risks(bench, waiting)
    bench.runs(trace("late", age=0.1, metadata={"region": "Zanzibar"}), trace("broken", age=0.1, error="x"))
    truth(bench, "few", dict(list(waiting.items())[:3]))
    bench.run()
    assert len(models(bench)) == 1 and bench.row("late")["risk"] > 0.6 and bench.row("broken")["risk"] == 1
    more, facts = traffic("more", 100, (10, 8))
    bench.runs(*more)
    truth(bench, "more", facts)
    bench.run()
    assert len(models(bench)) == 2 and risks(bench, waiting) != first == risks(bench, waiting, then)
    assert not bench.table("runs", before) and bench.recon("verify").returncode == 0


@slow
@pytest.mark.parametrize(
    ("source", "options", "code", "hint"),
    [(FAIR, {"bad": None}, "chance", "recon try"), (LABELS, {}, "no_estimate", "representative")],
)
def test_status_says_why_there_is_no_risk(bench, source, options, code, hint):
    set_up(bench, source)
    traces, facts = traffic("run", 400, **options)
    bench.runs(*traces)
    bench.run()
    assert status(bench)["code"] == "too_little_truth" and not models(bench)
    truth(bench, "half", dict(list(facts.items())[::2]))
    bench.run()
    assert set(risks(bench, facts).values()) == {None} and status(bench)["code"] == code
    assert hint in " ".join(bench.recon("status").stdout.split()).partition("No risk:")[2]
    assert (triage(bench, 0.5)["max_risk"], triage(bench, 0.5)["share"]) == (None, None)
    assert hint in " ".join(bench.recon("explain", "--riskiest", "app", code=2).stderr.split())


@slow
def test_bad_news_that_comes_first_does_not_raise_the_risk(bench):
    set_up(bench)
    (old, settled), (new, waiting) = traffic("old", 300), traffic("new", 900, (5, 1))
    bench.runs(*old, *new)
    truth(bench, "all", settled | {name: facts for name, facts in waiting.items() if not facts[2]})
    bench.run()
    assert mean(risks(bench, waiting).values()) == pytest.approx(mean(not one[2] for one in waiting.values()), abs=0.05)


@slow
def test_a_model_that_fails_on_later_truth_is_withdrawn_until_a_new_one_passes(bench):
    set_up(bench)
    (old, settled), (new, waiting) = traffic("old", 2_000), traffic("new", 150, (3, 2), bad="north")
    bench.runs(*old, *new)
    truth(bench, "old", settled)
    bench.run()
    assert triage(bench, 0.9)["share"] > 0.6
    then = bench.now()
    truth(bench, "new", waiting)
    assert "withdrawn" in str(bench.run().warnings) and "withdrawn" in status(bench)["message"]
    assert set(risks(bench, settled | waiting).values()) == {None} and None not in risks(bench, waiting, then).values()
    more, facts = traffic("more", 3_000, (2, 1), bad="north")
    last, pending = traffic("last", 40, (0.5, 0.1))
    bench.runs(*more, *last)
    truth(bench, "more", facts)
    bench.run()
    found = by_region(bench, pending)
    assert mean(found["north"]) > mean(found["south"]) + 0.3 and "withdrawn" not in status(bench)["message"]


@slow
def test_triage_takes_back_its_promise_when_early_truth_contradicts_it(bench):
    set_up(bench)
    _, waiting = learned(bench)
    found = triage(bench, 0.85)
    skipped, others = (
        {
            row["run_id"]
            for row in map(json.loads, bench.recon("export", "runs", option, found["max_risk"]).stdout.splitlines())
        }
        for option in ("--max-risk", "--risk-above")
    )
    assert len(skipped) / 260 == pytest.approx(found["share"]) and len(skipped | others) == 260 == len(skipped) + len(
        others
    )
    assert triage(bench, 0.999)["share"] is None
    truth(bench, "early", {name: (*facts[:2], False) for name, facts in list(waiting.items())[10:31]})
    bench.run()
    assert triage(bench, 0.85)["max_risk"] is None and "already shows" in triage(bench, 0.85)["reason"]
    for arguments, hint in ((["app", "--precision", "95"], "0.95"), (["ap"], "`app`")):
        assert hint in bench.recon("triage", *arguments, code=2).stderr


@slow
@pytest.mark.parametrize("patched", ["before the export", "in a later copy"])
def test_metadata_that_came_with_the_outcome_is_no_feature(bench, patched):
    set_up(bench)
    plain, facts = traffic("old", 300, bad=None)
    marked, _ = traffic("old", 300, bad=None, metadata=lambda _, is_right: {} if is_right else {"reopened": True})
    if patched == "in a later copy":
        bench.runs(*plain)
        bench.run()
    bench.runs(*marked, *(traffic("new", 100, (2, 1))[0] if patched == "before the export" else ()))
    truth(bench, "old", facts)
    bench.run()
    assert status(bench)["code"] == "chance"


@slow
def test_an_export_in_which_all_had_truth_is_held_against_the_first_runs_that_wait(bench):
    set_up(bench)
    marked, facts = traffic("old", 300, bad=None, metadata=lambda _, is_right: {"deal": "won" if is_right else "lost"})
    bench.runs(*marked)
    truth(bench, "old", facts)
    bench.run()
    bench.runs(*traffic("new", 30, (2, 1), metadata=lambda *_: {"deal": "open"})[0])
    for _ in range(2):
        bench.run()
        assert status(bench)["code"] == "chance" and len(models(bench)) == 2


@slow
def test_risks_that_were_too_low_cause_one_new_fit(bench):
    set_up(bench, within="1d")
    (old, settled), (new, waiting) = traffic("old", 1_500, (30, 4)), traffic("new", 130, (3.9, 3))
    bench.runs(*old, *new)
    truth(bench, "old", settled)
    bench.run()
    truth(bench, "new", {name: (*one[:2], one[2] and n % 5 > 1) for n, (name, one) in enumerate(waiting.items())})
    for tick in range(3):
        more, facts = traffic(f"tick{tick}-", 2, (2.9, 2.8))
        bench.runs(*more)
        truth(bench, f"tick{tick}", facts)
        bench.run()
        assert list(map(bool, models(bench))) == [True, True]
        bench.wait(hours=7)


@slow
def test_a_run_that_is_judged_before_a_fit_and_settled_after_gets_a_risk_once_it_has_ended(bench):
    set_up(bench)
    settled, _ = learned(bench)
    bench.runs(trace("hung", age=0.2, end_time=None))
    bench.run()
    bench.runs(trace("between", age=0.1, metadata={"region": "Zanzibar"}))
    erase(bench.ledger, [run_id(next(iter(settled)))])
    for step in (production_runs, judge_scores, risk_model):
        step(bench.job())
    bench.run()
    assert len(models(bench)) == 2 and bench.row("between")["risk"] > 0.6 and bench.row("hung")["risk"] is None


def set_up_check(bench, comparison):
    code = f"def check(outputs):\n    return {{'score': float(outputs['answer'] {comparison} 'decent')}}\n"
    bench.write("evaluators/own.py", code)
    set_up(bench, checks={"own": {"use": "evaluators/own.py:check"}})


def answered(prefix, count, ages=(20, 10)):
    """Runs of which only the answer tells whether they are right."""
    _, facts = traffic(prefix, count, ages)
    return [
        trace(name, {"answer": "shoddy" if region == "Zanzibar" else "decent"}, age=age)
        for name, (age, region, _) in facts.items()
    ], facts


@slow
def test_a_settled_run_keeps_its_risk_and_reasons_when_it_is_judged_again(bench):
    set_up_check(bench, "==")
    traces, facts = answered("old", 200)
    bench.runs(*traces)
    truth(bench, "old", facts)
    bench.run()
    poor = run_id(next(name for name in facts if facts[name][1] == "Zanzibar"))
    before = json.loads(bench.recon("explain", poor, "--json").stdout)["runs"][0]["risk"]
    set_up_check(bench, "!=")
    bench.run(rejudge=["app"])
    assert "the check own fails" in [reason["because"] for reason in before["reasons"]]
    assert json.loads(bench.recon("explain", poor, "--json").stdout)["runs"][0]["risk"] == before


@slow
def test_a_risk_from_after_a_runs_truth_is_not_watched_as_a_prediction(bench):
    set_up(bench)
    settled, _ = learned(bench)
    age, region, _ = settled["old0"]
    bench.runs(
        trace(
            "old0",
            {"answer": "yes"},
            inputs={"question": "well?"},
            age=age,
            metadata={"region": region},
            context=["more"],
        )[1:]
    )
    bench.run()
    assert bench.query(f"SELECT is_ahead FROM risks WHERE run_id = '{run_id('old0')}'") == [{"is_ahead": False}] * 2


@slow
def test_a_run_whose_check_is_deferred_does_not_look_safe(bench, model):
    set_up(bench, checks={"relevant": {"use": "llm_relevance", "model": "m", "sample": 1}})

    def judge(request):
        verdicts = request["response_format"]["json_schema"]["schema"]["properties"]["verdict"]["enum"]
        return {"reason": "So.", "verdict": verdicts[-1 if "shoddy" in str(request["messages"]) else 0]}

    model.answer = judge
    traces, facts = answered("old", 200)
    bench.runs(*traces)
    truth(bench, "old", facts)
    bench.run()
    bench.settings(sources={"qa": FAIR}, judges={"daily_calls": 0})
    bench.runs(trace("deferred", {"answer": "shoddy"}, age=0.1))
    bench.run(problems=None)
    assert bench.scores("relevant", "deferred")[0]["status"] == "deferred"
    assert bench.row("deferred")["risk"] >= mean(not one[2] for one in facts.values()) - 1e-4


@slow
def test_what_is_masked_or_erased_is_not_learned_from(bench):
    set_up(bench)
    settled, _ = learned(bench)
    erase(bench.ledger, [run_id("old0")])
    erase_content(bench.job())
    bench.run()
    labels = bench.query("SELECT run_id FROM risk_labels WHERE batch = (SELECT max(batch) FROM risk_models)")
    assert {row["run_id"] for row in labels} == set(map(run_id, settled)) - {run_id("old0")}
    assert json.loads(bench.recon("explain", run_id("old0"), "--json").stdout)["runs"][0]["risk"]["reasons"] == []
    set_up(bench, mask={"fields": ["region"]})
    bench.run()
    assert status(bench)["code"] == "chance"


@slow
def test_runs_of_a_case_share_a_fold_whenever_they_come(bench):
    set_up(bench, map={"case": "metadata.doc"})
    learned(bench, metadata=lambda name, _: {"doc": name[3:]})
    bench.runs(*(trace(f"new{n}", age=0.1, metadata={"region": "north", "doc": n % 2}) for n in range(100, 120)))
    bench.run()
    assert [len({bench.row(f"new{n}")["risk"] for n in range(first, 120, 2)}) for first in (100, 101)] == [1, 1]


@slow
def test_the_explorer_lists_pending_runs_riskiest_first(bench):
    set_up(bench)
    _, waiting = learned(bench)
    found = {run_id(name): risk for name, risk in risks(bench, waiting).items()}
    with explorer(bench) as client:
        first = client.get("/runs?state=PENDING")
        second = client.get(re.search(r'rel="next" href="([^"]+)"', first.text)[1].replace("&amp;", "&"))
        listed = re.findall(r'href="/run/app/([^"]+)"', first.text + second.text)
        assert [found[one] for one in listed] == sorted(found.values(), reverse=True) and len(set(listed)) == 60
        assert re.findall(r'href="/run/app/([^"]+)"', client.get("/runs?state=PENDING&order=time").text)[0] == run_id(
            "new59"
        )
        assert "metadata.region is Zanzibar: raises the odds" in words(client.get(run_path("app", listed[0])))
        assert client.get("/runs?order=size").status_code == client.get("/runs?max_risk=5%25").status_code == 400


@slow
def test_risk_is_written_back_under_its_own_key_and_withdrawn_there(bench, langsmith):
    connect(bench, expecting("qa", within="3d"), {"qa": FAIR}, write=["feedback"])
    old, facts = traffic("old", 160, (6, 4))
    serve(langsmith, *old, trace("new", age=1, metadata={"region": "Zanzibar"}))
    truth(bench, "old", facts)
    bench.run()
    assert said(langsmith, "new")["risk"] == (None, bench.row("new")["risk"]) and bench.row("new")["risk"] > 0.5
    assert said(langsmith, "new")["state"] == ("PENDING", None) and "Zanzibar" not in str(feedback(langsmith, "new"))
    bench.rows("qa/again.csv", "id,at,ok", *((name, ago(0.5), number % 3 > 0) for number, name in enumerate(facts)))
    bench.run()
    assert said(langsmith, "new")["risk"] == ("withdrawn", None)


@slow
def test_the_demos_discount_invoices_are_riskiest(demo):
    wanted = ["--contract", "invoices", "--state", "PENDING", "--release", "1.5", "--include", "inputs"]
    found = {True: [], False: []}
    for run in map(json.loads, demo.recon("export", "runs", *wanted).stdout.splitlines()):
        if "Deposit" not in (document := run["inputs"]["document"]):  # no release reads those
            found["Discount" in document].append(run["risk"])
    assert min(found[True]) > max(0.9, *found[False]) and len(found[True]) > 50
    page = (demo.project.home / "report.html").read_text()
    assert "Calibration, on groups" in page and "What can skip review" in page


@slow
def test_random_reviews_alone_teach_a_model_that_their_lean_does_not_bend(bench):
    bench.settings(review={"daily_budget": 300})
    bench.contract({"runs": {"name": "app"}})
    for name, ages in (("first", (4, 3)), ("second", (3, 2)), ("third", (2, 1))):
        traces, facts = traffic(name, 1_000, ages)
        bench.runs(*traces)
        bench.run()
        is_right = {run_id(one): said[2] for one, said in facts.items()}
        picks = [row for row in bench.table("reviews") if row["run_id"] in is_right]
        lines = ((row["run_id"], "app", "right" if is_right[row["run_id"]] else "wrong", "qa", "") for row in picks)
        bench.rows(f"review/{name}.csv", "Run,Contract,Right or wrong,Reviewer,Corrected answer", *lines)
        bench.wait(days=1)
    picked_wrong, wrong = mean(not is_right[row["run_id"]] for row in picks), 1 - mean(is_right.values())
    assert picked_wrong > 1.5 * wrong and mean(risks(bench, facts).values()) == pytest.approx(wrong, abs=0.04)
