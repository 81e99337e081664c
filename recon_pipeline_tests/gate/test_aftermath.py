import json
import re

import pytest

from recon_pipeline.defs.steps import production_runs
from recon_pipeline.gate import intake
from recon_pipeline.gate.choosing import Choice
from recon_pipeline.reporting.status import state_counts
from recon_pipeline.review.sheets import CONTRACT, CORRECTION, REVIEWER, RUN, VERDICT

from ..workbench import LABELS, VALUES, ago, expecting, run_id, trace


def book(bench, name, **amounts):
    bench.rows(f"books/{name}.csv", "id,at,amount", *((key, ago(0), amount) for key, amount in amounts.items()))


def production(n, **more):
    return trace(f"k{n}", {"total": n}, inputs={"n": n}, age=3 - n / 100, **more)


@pytest.mark.slow
def test_a_green_check_is_shown_wrong_under_the_contract_that_it_was_gated_with(gate):
    bench = gate.bench
    bench.run()
    gate.examples(known=200, pending=12)
    gate.app("def off(inputs):\n    return {'total': inputs['n'] + (inputs['n'] > 200)}")
    arguments = ("--examples", "examples.jsonl", "--target", "app:off", "--baseline", "app:right")
    done = bench.recon("gate", "app", *arguments, "--commit", "abc123def", "-o", "out")
    assert "12 of 12 PENDING" in done.stdout
    [gate.receipt_file] = (bench.root / "out").glob("receipt-*.json")

    gate.contract(compare={"tolerance": {"total": 100}})
    bench.run()
    gate.drop_receipt()
    book(bench, "late", **{f"k{n}": n for n in range(200, 211)})
    bench.runs(trace("k201", {"total": 202}, inputs={"n": 201}))
    bench.recon("rejudge")

    # The same answer is right in production, under today's tolerance.
    assert bench.states("k201") == ["CONFIRMED"]
    [run] = json.loads(bench.recon("status", "--commit", "abc1", "--json").stdout)["gate_runs"]
    assert gate.counts() == {"CONFIRMED": 201, "DISAGREED": 10, "PENDING": 1}
    assert (run["decision"], run["overturned"], run["states"]["DISAGREED"]) == ("pass", True, 10)
    assert run["contract_hash"] != bench.row("k201")["contract_hash"]
    assert "The pass did not hold" in bench.recon("status", "--commit", "abc1").stdout
    assert sorted(opened["run_id"] for opened in bench.table("investigations")) == run["overturned_by"]
    with bench.ledger.read() as reader:
        assert sum(state_counts(reader)["app"].values()) == 1
    bench.recon("report", "-o", "report.html")
    assert re.search(r"Gate runs.*abc123def.*overturned", (bench.root / "report.html").read_text(), re.DOTALL)

    bench.wait(days=8)
    bench.run()
    assert gate.counts() == {"CONFIRMED": 201, "DISAGREED": 10, "MISSING_EVIDENCE": 1}


def test_an_unknown_snapshot_waits_with_a_reason_until_it_is_pinned(gate):
    gate.examples(known=10, pending=1)
    gate.run()
    gate.drop_receipt()
    gate.contract(compare={"tolerance": {"total": 100}})
    book(gate.bench, "late", k10=11)
    [warning] = gate.bench.run().warnings
    assert "never pinned" in warning.cause
    assert (gate.aftermath().waiting, gate.bench.table("runs")) == (warning.cause, [])

    gate.contract()
    assert gate.bench.run().warnings == []
    assert (gate.aftermath().waiting, gate.counts()) == (None, {"CONFIRMED": 10, "DISAGREED": 1})


def test_no_contract_takes_a_case_for_production_even_after_a_kill(gate, monkeypatch):
    bench = gate.bench
    bench.contract({"runs": {"name": "app"}}, "other")
    gate.examples(known=2, pending=2)
    gate.run()
    gate.drop_receipt()

    def killed(*_):
        raise OSError("killed")

    with monkeypatch.context() as patch:
        patch.setattr(intake, "_record_head", killed)
        bench.run(problems=True)
    assert bench.table("runs") == []

    assert bench.run().counts["runs"] == 0
    assert [(row["contract"], row["receipt_id"]) for row in bench.table("runs")] == [
        ("app", gate.receipt.receipt_id)
    ] * 2
    assert gate.counts() == {"CONFIRMED": 2, "PENDING": 2}
    batches = bench.batches()
    bench.run()
    assert bench.batches() == batches


@pytest.mark.slow
def test_what_the_gate_knew_is_no_news_but_a_revised_truth_is(gate):
    bench = gate.bench
    book(bench, "first", k0=0, k1=1, k2=2)
    bench.run()
    gate.app("def patchy(inputs):\n    return sloppy(inputs) if inputs['n'] < 4 else 1 / 0")
    gate.examples(known=4, pending=1)
    assert gate.run("patchy", "patchy", margin=0.9) == "pass"
    gate.drop_receipt()
    bench.wait(days=30)
    book(bench, "second", k0=0, k1=1, k2=2, k3=3, k4=4)
    bench.run(), bench.run()
    assert (gate.counts(), gate.aftermath().wrong_at_gate) == ({"CONFIRMED": 2}, 3)
    assert (bench.query("FROM gate_results WHERE result = 'DISAGREED'"), len(bench.table("runs"))) == ([], 2)

    book(bench, "third", k2=20)
    bench.run(), bench.run()
    assert gate.counts() == {"CONFIRMED": 1, "DISAGREED": 1}
    assert [row["run_id"] for row in bench.query("FROM gate_results WHERE result = 'DISAGREED'")] == [
        gate.receipt.cases[2].run_id
    ]


@pytest.mark.slow
def test_pending_inputs_are_settled_by_values_and_not_by_labels(gate):
    bench = gate.bench
    contract = expecting("qa", map={"answer": "outputs"}, dataset="golden", mask="email")
    contract["outcomes"].append({"source": "books", "key": ["id"], "within": "7d"})
    bench.set_up(contract, books=VALUES, qa=LABELS)
    bench.runs(*map(production, range(14)))
    book(bench, "first", **{run_id(f"k{n}"): n for n in range(10)})
    bench.run()

    assert gate.run("sloppy", "sloppy", choice=Choice(pending=3)) == "pass"
    assert [case.example.id for case in gate.receipt.cases[10:]] == [run_id(f"k{n}") for n in (13, 12, 11)]
    # An answer to a masked example is never held against unmasked truth.
    assert not any(case.keys["books"] for case in gate.receipt.cases[:10])
    gate.drop_receipt()
    book(bench, "second", **{run_id("k13"): 13, run_id("k12"): 12})
    bench.wait(minutes=5)
    bench.rows("qa/1.csv", "id,at,ok", ("k11", bench.now().isoformat(), "no"))
    bench.run()
    assert gate.counts() == {"CONFIRMED": 6, "DISAGREED": 1, "PENDING": 1}
    assert bench.states("k13", "k11") == ["CONFIRMED", "DISAGREED"]

    waiting = gate.receipt.cases[-1].run_id
    bench.rows(
        "review/1.csv", ",".join([RUN, CONTRACT, VERDICT, CORRECTION, REVIEWER]), (waiting, "app", "wrong", "", "")
    )
    bench.run()
    assert gate.counts() == {"CONFIRMED": 6, "DISAGREED": 2}
    assert {example["run_id"] for example in bench.table("examples")} <= {run_id(f"k{n}") for n in range(14)}


def test_a_version_of_the_ledgers_dataset_can_be_pinned(gate):
    bench = gate.bench
    gate.contract(dataset="golden")
    bench.runs(*map(production, range(4)))
    book(bench, "first", k0=0, k1=1)
    bench.run()
    gate.run(choice=Choice())
    first = gate.receipt
    book(bench, "second", k2=2)
    bench.run()
    gate.run(choice=Choice(as_of=first.ran_at))
    assert (gate.receipt.dataset, gate.receipt.case_count) == (first.dataset, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:-50], "cut short"),
        (lambda text: text.replace('"_recon_receipt":1', '"_recon_receipt":3'), "upgrade"),
        (lambda text: text.replace('"run_id":"', '"run_id":"0', 1), "its cases are not"),
        (lambda text: text.replace('"dirty":false', '"dirty":"no"'), "missing or wrong at `$.dirty`"),
    ],
)
def test_a_damaged_receipt_is_refused_whole(gate, change, cause):
    gate.examples(pending=2)
    gate.run()
    gate.bench.write("inbox/runs/r.json", change(gate.receipt_file.read_text()))
    [problem] = production_runs(gate.bench.job()).problems
    assert cause in problem.cause
    assert gate.bench.query("FROM gate_cases") == []


def test_a_receipt_that_was_saved_again_is_the_same_receipt(gate):
    gate.examples(pending=2)
    gate.run()
    gate.drop_receipt()
    text = json.dumps(json.loads(gate.receipt_file.read_text()), indent=2, sort_keys=True)
    gate.bench.write("inbox/runs/copy.json", text.encode("utf-16"))
    assert production_runs(gate.bench.job()).counts == {"files": 2, "receipts": 1}
    assert gate.counts() == {"PENDING": 2}


def test_a_deferred_check_of_a_case_is_made_up_later(gate, model):
    bench = gate.bench
    gate.contract(checks={"relevant": {"use": "llm_relevance", "model": "judge"}})
    gate.examples(pending=1)
    gate.run()
    gate.drop_receipt()
    bench.settings(sources={"books": VALUES}, judges={"daily_calls": 0})
    bench.run()
    bench.settings(sources={"books": VALUES})
    bench.run()
    assert bench.query("SELECT deferred, receipt_id FROM judgements ORDER BY batch") == [
        {"deferred": deferred, "receipt_id": gate.receipt.receipt_id} for deferred in (True, False)
    ]
