import pytest

from ..workbench import VALUES, ago, expecting, run_id, trace

MINE = {"runs": {"name": "app"}, "checks": {"mine": {"use": "evaluators/mine.py", "timeout": "1s"}}}


def with_evaluator(bench, source, contract=MINE):
    bench.contract(contract)
    bench.write("evaluators/mine.py", source)


def test_an_evaluator_is_not_called_without_its_evidence(bench, tmp_path):
    with_evaluator(
        bench,
        "def evaluate(context, tool_calls=None):\n"
        f"    open({str(tmp_path / 'calls')!r}, 'a').write('x')\n    return 0.9",
    )
    bench.runs(
        trace("fed", context=["text"]), trace("blank", context=[" ", ""]), trace("empty", context=[]), trace("none")
    )
    bench.run()
    scores = bench.scores("mine", "fed", "blank", "empty", "none")
    assert [(s["score"], s["passed"], s["reason"]) for s in scores] == [
        (0.9, True, None),
        *[(None, None, "no context")] * 3,
    ]
    assert (tmp_path / "calls").read_text() == "x"
    assert bench.states("fed", "none") == ["PASS", "MISSING_EVIDENCE"]


@pytest.mark.slow
def test_whatever_an_evaluator_does_costs_one_score(bench):
    outcomes = {
        "0.7": 0.7,
        "False": 0.0,
        "{'score': 1, 'comment': '\\ud83d'}": 1.0,
        "__import__('decimal').Decimal('0.25')": 0.25,
        "print('noise') or answer.clear() or True": 1.0,
        "1 / 0": "crashed: ZeroDivisionError",
        "exit(3)": "crashed: SystemExit",
        "__import__('os')._exit(7)": "crashed: its process ended with code 7",
        "__import__('ctypes').string_at(0)": "crashed: its process ended with code -11",
        "__import__('re').match('(a+)+$', 'a' * 99 + '!')": "timed out",
        "float('nan')": "returned a score outside 0 to 1",
        "80": "returned a score outside 0 to 1",
        "'0.9'": "returned str, which is no score",
        "None": "returned NoneType, which is no score",
        "{'score': None}": "the evaluator could not tell",
        "0.5": 0.5,
    }
    checks = MINE["checks"] | {"then": {"use": "json_schema", "schema": {"required": ["do"]}}}
    with_evaluator(
        bench,
        "def evaluate(answer):\n    return eval(answer['do'])",
        MINE | {"checks": checks, "map": {"answer": "outputs"}},
    )
    bench.runs(*(trace(code, {"do": code}) for code in outcomes))
    bench.run()
    assert [s["reason"] or s["score"] for s in bench.scores("mine", *outcomes)] == list(outcomes.values())
    assert all(score["passed"] for score in bench.scores("then", *outcomes))


def test_a_run_that_errored_or_has_no_answer_fails_and_an_unfinished_one_waits(bench):
    bench.contract({"runs": {"name": "app"}})
    slow, stuck = trace("slow", {}, age=0.1, end_time=None), trace("stuck", {}, age=2, end_time=None)
    bench.runs(
        trace("error", error="Timeout"), trace("empty", {"answer": " "}), trace("zero", {"answer": 0}), slow, stuck
    )
    bench.run()
    assert bench.states("error", "empty", "zero", "slow", "stuck") == [
        "FAIL",
        "FAIL",
        "PASS",
        "PENDING",
        "MISSING_EVIDENCE",
    ]
    bench.runs(trace("slow", age=0.1))
    bench.runs(slow)
    bench.run()
    assert bench.states("slow") == ["PASS"]


@pytest.mark.slow
def test_a_trace_is_judged_again_when_its_children_arrive_before_or_after_it(bench):
    with_evaluator(bench, "def evaluate(context):\n    return len(context) == 1")
    (first, its_child), (second, early_child) = trace("a", context=["x"]), trace("b", context=["x"])
    bench.runs([first, early_child])
    bench.run()
    assert bench.states("a", "b") == ["MISSING_EVIDENCE", None]
    bench.runs([its_child, second])
    bench.run()
    assert bench.states("a", "b") == ["PASS", "PASS"]


def test_sampling_repeats_and_what_it_leaves_out_does_not_count(bench):
    sampled = {"use": "evaluators/mine.py", "sample": 0.25}
    with_evaluator(bench, "def evaluate(answer):\n    return False", MINE | {"checks": {"a": sampled, "b": sampled}})
    names = list(map(str, range(400)))
    bench.runs(*map(trace, names))
    bench.run()
    first, second = ([score["score"] is not None for score in bench.scores(check, *names)] for check in "ab")
    assert first == second and 70 < sum(first) < 130
    assert bench.states(*names) == ["FAIL" if chosen else "PASS" for chosen in first]


class TestBinding:
    @pytest.fixture(autouse=True)
    def lenient_then_strict(self, bench):
        bench.set_up(expecting("books", compare={"tolerance": {"total": 5}}), books=VALUES)
        bench.runs(trace("old", {"total": 101}))
        bench.run()
        bench.wait(days=1)
        bench.contract(expecting("books") | {"runs": {"name": ["app", "other"]}})
        self.edit = bench.run()
        bench.wait(days=1)
        self.names = ["old", "pulled late", "new", "other"]
        bench.runs(*(trace(n, {"total": 101}, age=age) for n, age in (("pulled late", -0.5), ("new", -1.5))))
        bench.runs([trace("other", {"total": 101})[0] | {"name": "other"}])
        bench.rows("books/1.csv", "id,at,amount", *((name, ago(-1.9), 100) for name in self.names))

    def test_a_run_stays_with_the_snapshot_of_its_start_or_the_first_later_one_that_selects_it(self, bench):
        bench.run()
        assert bench.states(*self.names) == ["CONFIRMED", "CONFIRMED", "DISAGREED", "DISAGREED"]
        assert "app: 1 runs stay on older snapshots. `recon rejudge app` moves them to today's." in self.edit.notes

    def test_deleting_the_contract_changes_nothing_for_its_runs(self, bench):
        (bench.root / "contracts/app.yaml").unlink()
        bench.runs(trace("after", age=-3))
        bench.run()
        assert bench.states(*self.names, "after") == ["CONFIRMED", "CONFIRMED", "DISAGREED", "DISAGREED", None]

    def test_a_broken_edit_leaves_the_last_snapshot_in_force(self, bench):
        bench.write("contracts/app.yaml", "runs: [")
        assert "app.yaml" in str(bench.run(problems=True).problems[0])
        assert bench.states("old", "new") == ["CONFIRMED", "DISAGREED"]

    @pytest.mark.slow
    def test_rejudge_moves_runs_and_keeps_their_history(self, bench):
        bench.run()
        before = bench.now()
        assert bench.run(rejudge=["app"]).counts["rejudged"] == 2
        assert (bench.states("old"), bench.states("old", as_of=before)) == (["DISAGREED"], ["CONFIRMED"])
        batches = bench.batches()
        bench.run(rejudge=["app"])
        assert bench.batches() == batches


def test_the_stored_source_runs_and_not_the_file(bench):
    with_evaluator(bench, "def evaluate(answer):\n    return 0.6")
    bench.run()
    with_evaluator(bench, "def evaluate(answer):\n    return 0.1")
    bench.run()
    bench.runs(trace("late"))
    bench.run()
    assert bench.scores("mine", "late")[0]["score"] == 0.6


@pytest.mark.slow
def test_rejudge_tries_a_crashed_evaluator_again(bench, tmp_path):
    with_evaluator(bench, f"def evaluate(answer):\n    return bool(open({str(tmp_path / 'needed')!r}))")
    bench.runs(trace("a"))
    bench.run()
    assert bench.states("a") == ["MISSING_EVIDENCE"]
    (tmp_path / "needed").touch()
    bench.run(rejudge=["app"])
    assert bench.states("a") == ["PASS"]


def test_each_contract_settles_a_run_by_itself(bench):
    bench.contract({"runs": {"tags": "prod"}}, "lenient")
    bench.contract({"runs": {"name": "app"}, "checks": {"short": {"use": "pattern", "must_not": ["answer"]}}}, "strict")
    bench.runs(trace("a", tags=["eu", "prod"]), trace("b", tags=["test"]))
    bench.run()
    assert {(row["run_id"], row["contract"]): row["state"] for row in bench.table("runs")} == {
        (run_id("a"), "lenient"): "PASS",
        (run_id("a"), "strict"): "FAIL",
        (run_id("b"), "strict"): "FAIL",
    }
