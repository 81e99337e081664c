from collections import Counter

import pytest
from openpyxl import load_workbook

from recon_pipeline.review.sheets import open_reviews, write_sheet

from ..workbench import LABELS, ago, expecting, run_id, trace


def picks(bench):
    return bench.query("FROM current_picks")


def test_the_budget_is_shared_and_every_pick_has_its_probability(bench):
    bench.settings(sources={"qa": LABELS}, review={"daily_budget": 12})
    bench.contract(expecting("qa"))
    bench.runs(
        *(
            trace(f"{kind} {n}", error=kind == "failed" or None)
            for kind in ("failed", "plain", "wrong", "right")
            for n in range(30)
        )
    )
    bench.rows(
        "qa/1.csv",
        "id,at,ok",
        *((f"{kind} {n}", ago(1), kind == "right") for kind in ("wrong", "right") for n in range(30)),
    )
    bench.run()
    bench.runs(trace("later the same day"))
    bench.run()
    assert Counter((pick["why"], pick["probability"]) for pick in picks(bench)) == {
        ("random", 0.1): 3,
        ("failed", 0.2): 6,
        ("needs_correction", 0.1): 3,
    }
    assert {pick["run_id"] for pick in picks(bench) if pick["why"] == "random"} < {
        run_id(f"plain {n}") for n in range(30)
    }
    bench.wait(days=1)
    bench.run()
    assert len(picks(bench)) == 24 and run_id("later the same day") in {pick["run_id"] for pick in picks(bench)}


def test_spare_places_go_to_earlier_failures_and_raise_their_probability(bench):
    bench.settings(review={"daily_budget": 4})
    bench.contract({"runs": {"name": "app"}})
    bench.runs(*(trace(str(n), error="x") for n in range(10)))
    for day, (count, probability) in enumerate([(4, 0.4), (8, 0.8), (10, 1), (10, 1)]):
        bench.wait(days=bool(day))
        bench.run()
        assert [pick["probability"] for pick in picks(bench)] == [probability] * count


class TestSheets:
    @pytest.fixture(autouse=True)
    def reviewed_against_a_label(self, bench):
        bench.set_up(expecting("qa", dataset="d"), qa=LABELS)
        bench.runs(
            trace("a", {"answer": '=HYPERLINK("http://example.com")'}), trace("b"), trace("c", {"answer": "x" * 40_000})
        )
        bench.run()
        self.blank = bench.root / "blank.xlsx"
        with bench.ledger.read() as reader:
            write_sheet(open_reviews(reader), self.blank)

    def fill_in(self, bench, name, **answers):
        book = load_workbook(self.blank)
        titles = [cell.value for cell in book.active[1]]
        for row in book.active.iter_rows(min_row=2):
            cells = dict(zip(titles, row, strict=True))
            for run, values in answers.items():
                if cells["Run"].value == run_id(run):
                    for title, value in zip(("Right or wrong", "Corrected answer", "Reviewer"), values, strict=False):
                        cells[title].value = value
        (bench.root / "inbox/review").mkdir(exist_ok=True)
        book.save(bench.root / "inbox/review" / name)
        return bench.run()

    def test_a_runs_text_is_never_a_formula(self):
        cells = [cell for row in load_workbook(self.blank).active.iter_rows() for cell in row if cell.value]
        assert {cell.data_type for cell in cells} == {"s"} and any(cell.value.startswith("=HYPER") for cell in cells)
        assert any(cell.value.endswith("has all of it]") for cell in cells)

    @pytest.mark.slow
    def test_a_review_outranks_a_source_and_the_sheet_can_be_fixed(self, bench):
        bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "yes"), ("b", ago(1), "no"))
        [warning] = self.fill_in(bench, "1.xlsx", a=["Wrong", "Nine"], b=[" right "], c=["maybe"]).warnings
        assert bench.states(*"abc") == ["DISAGREED", "CONFIRMED", "PENDING"] and "neither right nor wrong" in str(
            warning
        )
        assert {"answer": "Nine"} in [example["outputs"] for example in bench.table("examples")]
        with bench.ledger.read() as reader:
            assert [row["Run"] for row in open_reviews(reader)] == [run_id("c")]
        self.fill_in(bench, "1.xlsx", b=["wrong"], c=["right", "but this"])
        assert (
            bench.states(*"abc") == ["CONFIRMED", "DISAGREED", "PENDING"]
            and "reviewers differ" in bench.row("c")["reason"]
        )

    def test_two_reviewers_conflict_and_one_may_change_their_mind(self, bench):
        self.fill_in(bench, "1.xlsx", a=["right"], b=["right", None, "reviewer 1"])
        self.fill_in(bench, "2.xlsx", a=["wrong"], b=["wrong", None, "Reviewer 1"])
        assert bench.states("a", "b") == ["PENDING", "DISAGREED"]

    def test_the_command_never_overwrites_a_sheet(self, bench):
        assert bench.recon("review").stdout.strip().endswith(".xlsx")
        assert "may hold someone's answers" in bench.recon("review", code=2).stderr
