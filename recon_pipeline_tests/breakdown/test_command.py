import json
import random

import pytest

from recon_pipeline.cli import quality_view
from recon_pipeline.defs import steps
from recon_pipeline.reporting.breakdown import causes
from recon_pipeline.reporting.breakdown.keeping import causes_file
from recon_pipeline.upkeep.erasure.recording import erase

from ..workbench import EVENTS, LABELS, ago, day, expecting, run_id, trace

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


@pytest.mark.slow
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
def test_smaller_findings_do_not_push_the_spots_off_the_screen(shop, monkeypatch):
    monkeypatch.setattr(quality_view, "MAX_FINDINGS", 1)
    shown = shop.recon("findings").stdout
    assert "differs in total" in shown and "differs in lines" not in shown and "1 smaller, with 1 run" in shown
    assert "differs in lines" in shop.recon("findings", "--all").stdout
    assert f"spot {breakdown(shop)['weak_spots'][0]['id']}" in shown


@pytest.mark.slow
def test_masked_values_of_the_truth_or_the_run_are_in_no_spot_and_no_field(bench, monkeypatch):
    runs, rows = [], []
    for number in range(240):
        is_wrong = number % 4 == 0
        truth = {"customer": "Zoltan Brandt" if is_wrong else "Anna Meier", "paid": {"Ida Lund": 1}}
        given = {"inputs": {"text": f"For {truth['customer']:13}"}, "metadata": {"customer": "Ida Lund"}}
        runs.append(trace(f"r{number}", {"paid": truth["paid"]} if is_wrong else truth, age=20, **given))
        rows.append({"id": f"r{number}", "at": ago(19), "truth": truth})
    bench.set_up(expecting("books"), books=SOURCE)
    bench.runs(*runs)
    bench.write("inbox/books/1.json", json.dumps(rows))
    bench.run()
    assert "Ida Lund" in json.dumps(breakdown(bench)) and breakdown(bench)["weak_spots"]
    bench.contract(expecting("books", mask={"fields": ["customer"]}))
    for sample in (causes.SAMPLE, 110):
        monkeypatch.setattr(causes, "SAMPLE", sample)
        found = breakdown(bench)
        assert found["weak_spots"] == [] and [one["field"] for one in found["fields"]] == ["customer"]


@pytest.mark.slow
def test_windows_that_close_renew_the_search_and_the_reason_for_no_spot_has_the_real_counts(bench):
    """Each day's runs are all right or all wrong, so they can be compared only once their windows have closed."""

    def kept():
        steps.quality_report(bench.job())
        return json.loads(causes_file(bench.ledger).read_text())["app"]["causes"]["overall"]

    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(*(trace(f"r{n}", age=2 + n % 2, tags=["scan"] * (n % 2)) for n in range(120)))
    bench.rows("qa/1.csv", "id,at,ok", *((f"r{n}", ago(1), "yes") for n in range(0, 120, 2)))
    bench.run()
    assert kept()["no_spot_because"].endswith("there are 0 and 60")
    bench.rows("qa/2.csv", "id,at,ok", *((f"r{n}", ago(1), "no") for n in range(1, 120, 2)))
    bench.run()
    assert "wait for more windows" in kept()["no_spot_because"]
    bench.wait(days=7)
    assert [spot["where"] for spot in kept()["weak_spots"]] == ["it is tagged scan"]


@pytest.mark.slow
def test_a_worse_release_without_a_spot_does_not_hide_the_contracts(bench):
    bench.set_up(expecting("qa", map={"release": "metadata.v"}), qa=LABELS)
    bench.runs(*(trace(f"r{n}", age=20 - n / 100, metadata={"v": "ab"[n % 2]}) for n in range(300)))
    bench.rows("qa/1.csv", "id,at,ok", *((f"r{n}", ago(19.9 - n / 100), n % 2 == 0 or n % 5 == 0) for n in range(300)))
    bench.run()
    bench.recon("report")
    page = (bench.root / "report.html").read_text()
    assert "wrong runs of release b apart" in page and "costliest weak spot is where <b>the release is b" in page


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
