import json

import pytest

from ..workbench import ago, expecting, trace


@pytest.mark.slow
def test_a_new_mask_holds_at_once_and_for_the_past(bench):
    contract = expecting("books", map={"answer": "outputs"}, dataset="golden")
    bench.set_up(contract, books={"key": ["id"], "observed_at": "at", "value": "value"})

    def value(amount):
        shares = {"Bo Chen": amount, "lima@example.com": amount}
        return {"owner": "Bo Chen", "total": amount, "shares": shares}

    bench.runs(trace("a", value(1), inputs={"q": "Bo Chen, lima@example.com"}))
    bench.write("inbox/books/1.json", json.dumps([{"id": "a", "at": ago(1), "value": value(2)}]))
    bench.run()
    then = ("--as-of", bench.now().isoformat())
    assert "shares.Bo Chen" in bench.recon("findings").stdout

    bench.contract(contract | {"mask": {"kinds": ["email"], "fields": ["owner"]}})
    bench.recon("report", "-o", "report.html", *then)
    commands = (["findings", "--json"], ["export", "investigations"], ["export", "examples"])
    for text in [(bench.root / "report.html").read_text(), *(bench.recon(*one, *then).stdout for one in commands)]:
        assert ("total" in text, "[owner-1]" in text, "Chen" in text, "lima@" in text) == (True, True, False, False)
