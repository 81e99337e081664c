import json
import re

import pytest

from recon_pipeline.defs.steps import erase_content
from recon_pipeline.gate.choosing import Choice
from recon_pipeline.reporting.html.writing import write_report
from recon_pipeline.reporting.status import status
from recon_pipeline.review.sheets import CONTRACT, CORRECTION, REVIEWER, RUN, VERDICT
from recon_pipeline.upkeep.erasure.recording import erase
from recon_pipeline.upkeep.verify import verify

from ..workbench import ago, run_id, trace

APP = """
def old(inputs):
    return {"total": inputs["n"] + (inputs["n"] % 5 == 0)}

def worse(inputs):
    return old(inputs) if inputs["n"] < 20 else {"total": -1}

def chatty(inputs):
    return worse(inputs) | {"to": inputs["to"]}

def polite(inputs):
    return old(inputs) | {"to": inputs["to"], "cc": inputs["to"]}
"""


def book(bench, numbers, name="late", amount=lambda n: n):
    bench.rows(f"books/{name}.csv", "id,at,amount", *((f"k{n}", ago(0), amount(n)) for n in numbers))


def gated(gate, commit, *sides, **more):
    outcome = gate.run(*sides, commit=commit, **more)
    gate.drop_receipt()
    return outcome


def test_only_a_regression_on_the_late_cases_overturns_a_pass(gate):
    bench = gate.bench
    gate.app(APP)
    gate.examples(known=20, pending=20)
    assert [gated(gate, target, target, "old") for target in ("old", "worse")] == ["pass", "pass"]
    book(bench, range(20, 40))
    bench.run()

    same, worse = (gate.by_commit()[commit].late for commit in ("old", "worse"))
    assert (same.outcome, same.right, same.baseline_right, same.lost) == ("held", 16, 16, 0)
    assert (worse.outcome, worse.right, worse.baseline_right, worse.lost) == ("overturned", 0, 16, 16)
    assert [row["gate_commit"] for row in bench.table("investigations")] == ["worse"] * 16
    with bench.ledger.read() as reader:
        found = status(reader)
    assert found["gate"] == {"runs": 2, "held": ["old"], "overturned": ["worse"], "undecided": []}
    assert not any(found["contracts"]["app"]["states"].values())
    shown = bench.recon("status", "--commit", "worse").stdout
    assert re.search(r"Target +app:worse\nBaseline +app:old\nDecision +pass.*Late cases +20 .*not hold", shown, re.S)


@pytest.mark.slow
def test_without_the_baselines_answers_only_a_floor_decides(gate):
    bench = gate.bench
    gate.app(APP)
    gate.examples(known=20)
    gate.run("old", None, floor=0.5)
    before = gate.receipt_file
    gate.examples(known=20, pending=20)
    assert gated(gate, "receipt", "worse", before) == gated(gate, "floor", "worse", None, floor=0.7) == "pass"
    assert gated(gate, "stopped", "worse", "old", floor=0.95) == "regression"
    gate.run("worse", "old", commit="released")
    document = json.loads(gate.receipt_file.read_text())
    for case in document["cases"]:  # as the release with ledger format 1 wrote it
        for holder, names in (
            (case, ("group", "same_answer", "baseline_case")),
            (case["example"], ("origin", "group")),
        ):
            for name in names:
                holder.pop(name, None)
    bench.write("inbox/runs/released.json", json.dumps(document))
    book(bench, range(20, 40))
    bench.run()
    outcomes = {commit: run.late.outcome for commit, run in gate.by_commit().items()}
    assert outcomes == {"receipt": "undecided", "floor": "overturned", "stopped": None, "released": "undecided"}
    assert {row["gate_commit"] for row in bench.table("investigations")} == {"floor"}
    write_report(bench.ledger, bench.root, page := bench.root / "report.html")
    rows = page.read_text().partition("Gate runs")[2]
    assert (rows.count("</span> overturned"), rows.count("</span> regression"), "CONFIRMED" in rows) == (1, 1, False)

    bench.recon("retract", "inbox/books/late.csv", "--yes")
    bench.run()
    assert {(run.late.cases, run.is_overturned) for run in gate.by_commit().values()} == {(0, False)}
    assert bench.table("investigations") == []


@pytest.mark.slow
@pytest.mark.parametrize(("baseline", "outcome"), [("right", "undecided"), ("low", "overturned")])
def test_new_values_for_old_cases_are_held_against_both_sides(gate, baseline, outcome):
    gate.app("def low(inputs):\n    return {'total': inputs['n'] - 100 * (inputs['n'] < 10)}")
    gate.examples(known=20)
    assert gated(gate, "c", "right", baseline) == "pass"
    book(gate.bench, range(10), amount=lambda n: n - 100)
    gate.bench.run(), gate.bench.run()
    assert (gate.aftermath().late.outcome, gate.counts()["DISAGREED"]) == (outcome, 10)


@pytest.mark.slow
def test_reviews_count_for_the_answer_that_was_reviewed_and_not_when_handpicked(gate):
    gate.app(APP)
    gate.examples(known=20, pending=12)
    gated(gate, "c", "worse", "old")
    gate.bench.run()
    cases = gate.receipt.cases[20:]

    def late_after(name, verdict, cases):
        header = ",".join([RUN, CONTRACT, VERDICT, CORRECTION, REVIEWER])
        gate.bench.rows(f"review/{name}.csv", header, *((case.run_id, "app", verdict, "", "") for case in cases))
        gate.bench.run()
        return gate.aftermath().late.outcome, gate.aftermath().late.cases

    assert late_after("target", "wrong", cases) == ("undecided", 0)
    assert late_after("most", "right", [case.baseline_case for case in cases[1:]]) == ("undecided", 0)
    assert late_after("rest", "right", [cases[0].baseline_case]) == ("overturned", 12)


@pytest.mark.slow
def test_the_baselines_answers_are_masked_restored_and_erased(gate):
    bench = gate.bench
    gate.app(APP)
    gate.contract(mask="email")
    bench.runs(*(trace(f"k{n}", {"total": n}, inputs={"n": n, "to": f"lima{n}@example.com"}) for n in range(20, 40)))
    bench.run()
    gate.examples(rows=[{"inputs": {"n": n, "to": "us"}, "outputs": {"total": n}} for n in range(20)])
    assert gate.run("chatty", "polite", choice=Choice(gate.file, pending=20)) == "pass"
    assert "lima" not in gate.receipt_file.read_text()
    gate.drop_receipt()
    kept = bench.write(f".recon/gate/{gate.receipt_file.name}", gate.receipt_file.read_bytes())
    book(bench, range(20, 40))
    bench.run()
    late = gate.aftermath().late
    assert (late.outcome, late.baseline_right) == ("overturned", 16)

    first, second = (next(c for c in gate.receipt.cases if c.example.id == run_id(key)) for key in ("k21", "k22"))
    erase(bench.ledger, [run_id("k21")])
    erase(bench.ledger, [second.run_id])
    erase_content(bench.job())
    assert bench.query("FROM content WHERE contains(body, 'lima21')") == []
    erased = {row["run_id"] for row in bench.query("FROM erasures")}
    assert {one.run_id for case in (first, second) for one in (case, case.baseline_case)} <= erased
    assert kept.read_text().count('"baseline_case"') == 18
    assert (gate.aftermath().late, verify(bench.ledger).faults) == (late, [])
