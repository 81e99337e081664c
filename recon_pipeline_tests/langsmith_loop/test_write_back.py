import json

import pytest

from recon_pipeline.defs.steps import langsmith_feedback
from recon_pipeline.publishing import feedback as write_back

from ..workbench import LABELS, VALUES, ago, expecting, run_id, trace
from .projects import connect, feedback, said, serve

QA = "id,at,ok"
CONTRACT = expecting("qa", "books", checks={"grounded": "lexical_grounding"})


@pytest.fixture
def writing(bench):
    connect(bench, CONTRACT, {"qa": LABELS, "books": VALUES}, write=["feedback"])


def outbox(bench):
    return {(row["run_id"], row["status"]) for row in bench.table("outbox")}


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.slow
def test_truth_updates_the_state_in_place_and_never_a_judges_score(bench, langsmith, writing, overwrite):
    langsmith.switches.overwrite_feedback = overwrite
    serve(langsmith, trace("a", context=["answer a"]), trace("forgotten", age=9), trace("broken", error="x"))
    bench.run()
    before = json.loads(json.dumps(feedback(langsmith, "a"), default=str))
    assert said(langsmith, "a")["state"] == ("PENDING", None)
    assert said(langsmith, "forgotten") == {
        "state": ("MISSING_EVIDENCE", None),
        "check.completed": ("pass", 1),
        "check.grounded": ("unscored", None),
    }
    assert said(langsmith, "broken")["state"] == ("FAIL", 0)
    langsmith.correct_feedback(before["state"]["id"], 0.5)

    bench.rows("qa/1.csv", QA, ("a", ago(1), "yes"))
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(1), 4711))
    bench.run()
    after = feedback(langsmith, "a")
    assert [said(langsmith, "a")[key] for key in ("state", "outcome.qa", "outcome.books")] == [
        ("CONFIRMED", 1),
        ("right", 1),
        ("wrong", 0),
    ]
    assert (after["state"]["id"], after["state"]["correction"]) == (before["state"]["id"], {"score": 0.5})
    assert json.loads(json.dumps(after["check.grounded"], default=str)) == before["check.grounded"]
    assert bench.row("a")["contract_hash"] in after["state"]["comment"] and "4711" not in str(
        [row["comment"] for row in after.values()]
    )

    bench.rows("qa/2.csv", QA, ("a", ago(0.5), "yes"), ("a", ago(0.5), "no"))
    bench.rows("books/2.csv", "id,at,amount", ("a", ago(0.5), ""))
    bench.run()
    assert [said(langsmith, "a")[key] for key in ("state", "outcome.qa")] == [("PENDING", None), ("withdrawn", None)]
    assert not langsmith.extended_traces and not any(request.method == "DELETE" for request in langsmith.requests)
    writes = langsmith.writes
    bench.run()
    assert langsmith.writes == writes


@pytest.mark.slow
def test_a_busy_project_sends_truth_first_and_no_state_that_would_be_overwritten(bench, langsmith, monkeypatch):
    for name, value in {"MOST_PENDING": 0, "MAX_IN_A_JOB": 2}.items():
        monkeypatch.setattr(write_back, name, value)
    connect(bench, expecting("qa"), {"qa": LABELS}, write=["feedback"], look_back="1d")
    serve(langsmith, trace("waits", age=0.4), trace("known", age=0.3))
    bench.rows("qa/1.csv", QA, ("known", ago(0.2), "yes"))
    assert "2 rows are more than one job may send" in str(bench.run().warnings)
    assert (said(langsmith, "waits"), said(langsmith, "known").keys()) == ({}, {"state", "outcome.qa"})

    langsmith.interrupt("POST /api/v1/feedback", *[429] * 100)
    assert "quota is spent" in str(langsmith_feedback(bench.job()).problems)
    assert {row["reason"] for row in bench.table("outbox")} == {None}, "the rows keep their place"
    langsmith.interrupt("POST /api/v1/feedback")

    # A state that LangSmith shows is taken back all the same, and before the checks.
    bench.rows("qa/2.csv", QA, ("known", ago(0.1), "yes"), ("known", ago(0.1), "no"))
    bench.run()
    assert said(langsmith, "known") == {"state": ("PENDING", None), "outcome.qa": ("withdrawn", None)}
    with monkeypatch.context() as patch:
        patch.setattr(write_back, "MAX_SECONDS", 0)
        assert langsmith_feedback(bench.job()).counts["written"] == 0
    langsmith_feedback(bench.job())
    assert said(langsmith, "waits") == {"check.completed": ("pass", 1)}


def test_pass_is_not_green_and_retention_is_extended_only_on_request(bench, langsmith):
    connect(bench, {"runs": {"name": "app"}}, write=["feedback"], extend_retention=True)
    serve(langsmith, trace("a"))
    bench.runs(trace("from a file"))
    bench.run()
    assert said(langsmith, "a")["state"] == ("PASS", None) and set(langsmith.extended_traces) == {run_id("a")}
    assert outbox(bench) == {(run_id("a"), "written")}


@pytest.mark.parametrize("accept_expired", [False, True])
def test_an_expired_trace_ends_as_expired_but_a_fresh_absence_waits(bench, langsmith, writing, accept_expired):
    langsmith.switches.accept_expired = accept_expired
    fresh = trace("fresh", age=0.1)
    serve(langsmith, trace("old"), fresh)
    bench.run()
    for name in ("old", "fresh"):
        langsmith.expire(run_id(name))
    bench.rows("qa/1.csv", QA, ("old", ago(0), "yes"), ("fresh", ago(0), "yes"))
    bench.run()
    assert {(run_id("old"), "expired"), (run_id("fresh"), "waiting")} < outbox(bench) and not langsmith.feedback
    assert bench.states("old") == ["CONFIRMED"]
    serve(langsmith, fresh)
    bench.run()
    assert said(langsmith, "fresh")["state"] == ("CONFIRMED", 1)


def test_one_bad_run_blocks_no_other_and_shows_in_the_status(bench, langsmith, writing):
    serve(langsmith, *map(trace, ["refused", "crashing", "fine"]))
    langsmith.broken |= {run_id("refused"): 422, run_id("crashing"): 500}
    bench.run()
    assert outbox(bench) == {
        (run_id("refused"), "refused"),
        (run_id("crashing"), "waiting"),
        (run_id("fine"), "written"),
    }
    assert "LangSmith feedback: 3 refused, 3 waiting, 3 written." in bench.recon("status").stdout
    del langsmith.broken[run_id("crashing")]
    bench.run()
    assert said(langsmith, "crashing")["state"] == ("PENDING", None)


def test_a_deleted_project_blocks_no_other(bench, langsmith):
    settings = {"projects": ["live", "old"]}
    bench.contract(expecting())
    bench.settings(langsmith=settings)
    serve(langsmith, trace("kept"))
    old = langsmith.add_runs("old", trace("lost"))
    bench.run()
    del langsmith.projects[old]
    bench.settings(langsmith=settings | {"write": ["feedback", "queue"]})
    assert [problem.place for problem in bench.run(problems=True).problems] == ["recon.yaml: langsmith.projects"]
    assert outbox(bench) == {(run_id("kept"), "written"), (run_id("lost"), "waiting")}


def test_a_trace_that_expired_before_its_truth_came_is_still_settled_and_promoted(bench, langsmith):
    connect(bench, expecting("books", dataset="gold"), {"books": VALUES}, write=["datasets"])
    serve(langsmith, trace("a", {"total": 5.0}))
    bench.run()
    langsmith.expire(run_id("a"))
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(1), 6))
    bench.run()
    [example] = langsmith.examples("gold")
    assert (example["inputs"], example["outputs"]) == ({"question": "question a"}, {"total": 6})
    assert bench.states("a") == ["DISAGREED"]


class TestDatasets:
    @pytest.fixture(autouse=True, params=["multipart", "bulk"])
    def three_examples(self, bench, langsmith, request):
        langsmith.switches.multipart_examples = langsmith.switches.atomic_batches = request.param == "multipart"
        connect(bench, expecting("books", dataset="gold"), {"books": VALUES}, write=["datasets"])
        serve(langsmith, *(trace(name, {"total": 5.0}) for name in "abc"))
        self.bench, self.langsmith, self.files = bench, langsmith, 0
        self.book(a=5, b=6, c=7)

    def book(self, **amounts):
        self.files += 1
        self.bench.rows(
            f"books/{self.files}.csv", "id,at,amount", *((key, ago(1), amount) for key, amount in amounts.items())
        )
        return self.bench.run()

    def examples(self):
        return {row["metadata"]["key"]: row for row in self.langsmith.examples("gold")}

    def test_examples_say_where_they_came_from_and_each_promotion_has_its_version(self, bench, langsmith):
        example = self.examples()["b"]
        [ours] = [row for row in bench.table("examples") if row["run_id"] == run_id("b")]
        assert (example["inputs"], example["outputs"], example["source_run_id"]) == (
            ours["inputs"],
            {"total": 6},
            run_id("b"),
        )
        assert [example["metadata"][name] for name in ("recon_contract_hash", "recon_origin", "dataset_split")] == [
            ours["contract_hash"],
            "value",
            [ours["split"]],
        ]
        self.book(b=8)
        assert (self.examples()["b"]["id"], self.examples()["b"]["outputs"]) == (example["id"], {"total": 8})
        writes = langsmith.writes
        bench.run()
        first, second = (row["langsmith_version"] for row in bench.query("FROM dataset_versions ORDER BY batch"))
        assert first < second and langsmith.writes == writes

    @pytest.mark.slow
    def test_a_withdrawn_truth_retires_the_example_and_a_new_one_brings_it_back(self, langsmith):
        before = self.examples()["a"]
        langsmith.edit_example(before["id"], split=["favourites", *before["metadata"]["dataset_split"]])
        self.book(a="")
        assert self.examples()["a"]["metadata"]["dataset_split"] == ["retired"]
        self.book(a=9)
        assert (self.examples()["a"]["metadata"]["dataset_split"], self.examples()["a"]["outputs"]) == (
            before["metadata"]["dataset_split"],
            {"total": 9},
        )

    @pytest.mark.slow
    def test_a_new_mask_reaches_a_retired_example(self, bench):
        self.book(a="")
        contract = (bench.root / "contracts/app.yaml").read_text()
        bench.write("contracts/app.yaml", f"{contract}mask: {{fields: [total]}}")
        bench.run()
        assert [row["outputs"] for row in self.examples().values()] == [{"total": "[total-1]"}] * 3

    @pytest.mark.slow
    def test_what_a_person_edited_or_deleted_stays_so(self, bench, langsmith):
        langsmith.edit_example(self.examples()["a"]["id"], outputs={"total": 99})
        langsmith.delete_example(self.examples()["b"]["id"])
        for amount in (1, 2):
            self.book(a=amount, b=amount, c=amount)
            assert {key: row["outputs"]["total"] for key, row in self.examples().items()} == {"a": 99, "c": amount}
        assert outbox(bench) == {(run_id("a"), "edited"), (run_id("b"), "refused"), (run_id("c"), "written")}

    def test_one_bad_example_blocks_no_other(self, bench, langsmith):
        langsmith.broken[self.examples()["a"]["id"]] = 422
        self.book(a=1, b=1, c=1)
        assert [self.examples()[key]["outputs"]["total"] for key in "abc"] == [5, 1, 1]
        assert (run_id("a"), "refused") in outbox(bench)


def test_a_mask_takes_checks_comments_back(bench, langsmith):
    bench.write("evaluators/echo.py", "def evaluate(answer):\n    return {'score': 1, 'comment': answer}\n")
    contract = {"runs": {"name": "app"}, "checks": {"echo": {"use": "evaluators/echo.py"}}}
    serve(langsmith, trace("a", {"answer": "ana@example.com"}))
    for more, is_sent in (({}, True), ({"mask": "email"}, False)):
        connect(bench, contract | more, write=["feedback"])
        bench.run()
        assert ("ana@" in feedback(langsmith, "a")["check.echo"]["comment"]) == is_sent
