import json
import random

import pytest

from recon_pipeline.defs import steps
from recon_pipeline.reporting.breakdown import causes
from recon_pipeline.reporting.breakdown.keeping import causes_file
from recon_pipeline.upkeep.erasure.recording import erase

from ..workbench import EVENTS, ago, day, expecting, run_id, trace

SOURCE = {"key": ["id"], "observed_at": "at", "value": "truth"}
TRUTH = {"total": 5, "lines": [{"sku": "a"}]}


def breakdown(bench, *options):
    return json.loads(bench.recon("breakdown", "app", "--json", *options).stdout)


@pytest.fixture
def shop(bench):
    """Every fourth invoice has a rebate, and a wrong total. In the south, most have no truth."""
    runs, rows = [], []
    for number in range(240):
        has_rebate, region = number % 4 == 0, "south" if number >= 200 else "north"
        answer = TRUTH | ({"total": 6} if has_rebate else {"lines": []} if number == 1 else {})
        inputs = {"text": f"Invoice {number} {'Rebate' if has_rebate else 'Normal'}"}
        runs.append(trace(f"r{number}", answer, age=20, inputs=inputs, metadata={"region": region}, tags=["a", "b"]))
        rows += [{"id": f"r{number}", "at": ago(19), "truth": TRUTH}] * (number < 204)
    bench.set_up(expecting("books"), books=SOURCE)
    bench.runs(*runs)
    bench.write("inbox/books/1.json", json.dumps(rows))
    bench.run()
    return bench


def test_by_path_by_field_and_unasked(shop):
    found = breakdown(shop, "--by", "metadata.region")
    north, south = found["groups"]
    assert (north["value"], north["runs"], north["accuracy"]["estimate"]) == ("north", 200, 149 / 200)
    assert (south["runs"], south["labelled"], south["accuracy"]) == (40, 4, None)
    assert [(one["field"], one["compared"], one["wrong"]) for one in found["fields"]] == [
        ("total", 204, 51),
        ("lines.sku", 204, 1),
    ]
    [spot] = found["weak_spots"]
    assert (spot["where"], spot["runs"], spot["wrong"]) == ('the input has "rebate"', 60, 51)
    assert spot["accuracy"]["high"] < spot["elsewhere"]["low"]
    assert len(spot["examples"]) == 3 and set(spot["examples"]) < {run_id(f"r{4 * number}") for number in range(51)}
    assert [(one["value"], one["runs"]) for one in breakdown(shop, "--by", "tags")["groups"]] == [
        ("a", 240),
        ("b", 240),
    ]
    assert shop.recon("findings").stdout.startswith('app: weak spots\n  Where the input has "rebate"')
    for options, cause in [
        (("--by", "region"), "a run has no `region`"),
        (("--by", "metadata.regoin"), "has a value at"),
        (("--release", "2"), "see `map.release`"),
    ]:
        assert cause in shop.recon("breakdown", "app", *options, code=2).stderr


def test_a_sample_bounds_what_is_read(shop, monkeypatch):
    monkeypatch.setattr(causes, "SAMPLE", 110)
    found = breakdown(shop)
    assert 110 <= found["looked_at"] < 150 and found["fields"][0]["compared"] == 204


@pytest.mark.slow
def test_what_a_job_has_kept_gives_way_to_a_mask_and_to_erasure(shop):
    steps.quality_report(shop.job())
    assert "rebate" in causes_file(shop.ledger).read_text()
    shop.contract(expecting("books", mask={"patterns": "Rebate"}))
    assert "rebate" not in shop.recon("findings").stdout
    shop.contract(expecting("books"))
    erase(shop.ledger, ["r0"])
    steps.erase_content(shop.job())
    assert run_id("r0") not in causes_file(shop.ledger).read_text()


@pytest.mark.slow
def test_neither_early_complaints_nor_repeated_documents_make_a_spot(bench):
    rng, runs, events = random.Random(0), [], []
    for document in range(150):
        text, is_wrong = (
            " ".join(rng.choices([f"word{a}{b}" for a in "abcdefghij" for b in "abcdefghij"], k=40)),
            rng.random() < 0.3,
        )
        age = 20 if document < 100 else 3
        for question in range(10):
            name, metadata = f"{document}-{question}", {"week": "this" if age < 7 else "last"}
            runs.append(trace(name, age=age, inputs={"text": text, "question": question}, metadata=metadata))
            events += [(name, ago(age - 0.5))] * is_wrong
    bench.set_up(expecting("complaints"), complaints=EVENTS)
    bench.runs(*runs)
    bench.rows(f"complaints/{day(25)}_{day(1)}.csv", "id,at", *events)
    bench.run()
    found = breakdown(bench)
    assert found["weak_spots"] == [] and "among 1,000 runs" in found["no_spot_because"]
