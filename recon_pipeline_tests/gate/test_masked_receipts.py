import pytest

from recon_pipeline.core.errors import ReconError
from recon_pipeline.gate.choosing import Choice

from ..workbench import ago, trace

MASK = {"kinds": ["email"], "fields": ["vendor", "total"]}
APP = """
def reads(inputs):
    vendor, sender, total = inputs["text"].split()
    if vendor == "Crasher":
        raise ValueError(inputs["text"][:12])
    return {"vendor": vendor, "from": sender.upper() if vendor == "Shouter" else sender, "total": float(total)}
"""


def written(gate):
    return "".join(path.read_text() for path in (gate.receipt_file, gate.junit, gate.summary)).casefold()


@pytest.mark.slow
def test_pending_cases_leave_masked_and_settle_as_they_were(gate):
    bench, vendors = gate.bench, ["Acme", "HP", "Shouter", "Crasher"]
    gate.app(APP)
    gate.contract(mask=MASK)
    value = {"vendor": "id", "total": {"column": "amount", "type": "decimal"}}
    bench.settings(sources={"books": {"key": ["id"], "observed_at": "at", "value": value}})
    texts = {name: {"text": f"{name} lima@example.com 4711.25"} for name in vendors}
    runs = [trace(name, {}, inputs=inputs, metadata={"vendor": name}) for name, inputs in texts.items()]
    bench.runs(*runs)
    bench.run()
    gate.examples(rows=[{"inputs": {"text": "Initech lima@example.com 1"}, "metadata": {"key": "k1"}}])
    gate.run("reads", "reads", choice=Choice(gate.file, pending=4))
    assert [secret for secret in (*vendors, "initech", "lima", "4711.25") if secret.casefold() in written(gate)] == []
    assert gate.section("Notes") == [
        "Pending cases whose answer or key is masked beyond recovery, which no later truth can settle: 2."
    ]

    gate.drop_receipt()
    amounts = {"Acme": 4711.25, "HP": 5, "Shouter": 4711.25, "k1": 1}
    bench.rows("books/1.csv", "id,at,amount", *((key, ago(0), amount) for key, amount in amounts.items()))
    bench.run()
    assert gate.counts() == {"CONFIRMED": 1, "DISAGREED": 1, "FAIL": 1}
    assert gate.aftermath().unscored_at_gate == 2

    # A new ledger meets the receipt before the runs that it points into.
    bench.project.ledger_file.unlink()
    (bench.root / "inbox/runs/1.jsonl").rename(bench.root / "inbox/runs/z.jsonl")
    [problem] = bench.run(problems=True).problems
    assert "lacks 4 production runs" in problem.cause
    assert bench.run().counts["receipts"] == 1


def test_a_masked_receipt_is_still_a_baseline(gate):
    gate.app(APP)
    gate.contract(mask="email")
    senders = [f"lima{n}@example.com" for n in range(4)]
    gate.examples(rows=[{"inputs": {"text": f"Acme {one} 1"}, "outputs": {"from": one}} for one in senders])
    gate.run("reads", None, floor=0.1)
    assert (gate.results(), "lima" in written(gate)) == (["right"] * 4, False)
    earlier = gate.receipt_file
    with pytest.raises(ReconError, match="4 of its examples only masked"):
        gate.run("reads", earlier, choice=Choice())
    for compare, baseline in (({}, "right"), ({"ignore_case": True}, "unscored")):
        gate.contract(mask="email", compare=compare)
        gate.run("reads", earlier)
        assert {(case.candidate.result, case.baseline.result) for case in gate.receipt.cases} == {("right", baseline)}
