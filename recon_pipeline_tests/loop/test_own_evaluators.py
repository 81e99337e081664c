import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.engine.returned import as_score

from ..gate.conftest import Gate
from ..workbench import VALUES, ago, expecting, run_id, trace

OURS = """
import asyncio, functools, os
from langsmith.evaluation import EvaluationResult, RunEvaluator, run_evaluator
from langsmith.schemas import Example, Run

MIN = 10
loops = set()

def by_run(run: Run, example: Example | None = None):
    [search] = run.child_runs
    seen = (isinstance(run, Run), search.parent_run_id == run.id, run.metadata["key"] in "ab", run.latency, example)
    return {"key": "other", "score": seen == (True, True, True, 0, None)}

async def awaited(outputs):
    await asyncio.sleep(0)
    loops.add(asyncio.get_running_loop())
    return 0.5 / len(loops)

def as_result(*, inputs, outputs, reference_outputs=None, **kwargs):
    return EvaluationResult(key="short", score=0.75, comment=inputs["question"])

@run_evaluator
def decorated(inputs, outputs, share: float = 0.1, model="theirs"):
    return share if inputs["question"] and model == "theirs" else 0

def older(root_run):
    return root_run.name == "app"

class Graded(RunEvaluator):
    def evaluate_run(self, run, example=None, evaluator_run_id=None):
        return {"results": [EvaluationResult(key="instance", score=0.6), EvaluationResult(key="x", score=0)]}

instance = Graded()
wrapped = run_evaluator(lambda run, example=None: 0.7)
partial = functools.partial(lambda outputs, share: share, share=0.8)

def untraced(outputs):
    return os.environ["LANGSMITH_TRACING"] == "false"

def cheap(run):
    return (run.total_cost or 0) < 1

def same(run, example):
    return example.inputs == run.inputs and float(example.outputs["total"]) == run.outputs["total"]
"""


@pytest.mark.slow
def test_evaluators_written_for_langsmith_check_and_compare(bench, langsmith, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    expected = {"by_run": 1, "awaited": 0.5, "as_result": 0.75, "decorated": 0.9, "older": 1, "instance": 0.6}
    expected |= {"wrapped": 0.7, "partial": 0.8, "untraced": 1, "cheap": None}
    checks = {name: {"use": f"evaluators/ours.py:{name}"} for name in expected}
    checks["decorated"]["share"] = 0.9
    bench.write("evaluators/ours.py", OURS)
    bench.set_up(expecting("books", checks=checks, compare="evaluators/ours.py:same"), books=VALUES)
    bench.runs(*(trace(name, {"total": 5}, context=["text"]) for name in "ab"))
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(1), 5), ("b", ago(1), 6))
    bench.run()
    assert {name: bench.scores(name, "b")[0]["score"] for name in expected} == expected
    assert bench.states("a", "b") == ["CONFIRMED", "DISAGREED"]
    assert "run: {" in bench.recon("explain", "--sample", "by_run").stdout


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        (SimpleNamespace(key="k", score=0.75), 0.75),
        ({"key": "k", "value": True}, 1),
        ({"key": "k", "value": "polite"}, "returned a value and no score"),
        ({"key": "errors", "score": None, "value": 1}, "returned a value and no score"),
        (SimpleNamespace(key="k", score=None, value=None), "the evaluator could not tell"),
        ([{"key": "k", "score": 0.9}], 0.9),
        ([{"key": "a", "score": 0.9}, {"key": "b", "score": 0.6}], 0.6),
        ({"results": [{"key": "mine", "score": 0.9}, {"key": "b", "score": 0}]}, 0.9),
        ([{"key": "a", "score": 0.9}, {"key": "b", "score": None}], "the evaluator could not tell"),
        ([{"key": "a", "score": None}, {"key": "b", "score": 0.1}], 0.1),
        ({"score": 1, "results": ["anything"]}, 1),
        ([], "returned list, which is no score"),
        ([1, 1], "returned list, which is no score"),
        ({"key": "k"}, "returned dict, which is no score"),
    ],
)
def test_what_is_returned_becomes_one_score_that_cannot_flatter(returned, expected):
    score = as_score(returned, "mine", 0.5)
    assert (score.reason or score.score) == expected


@pytest.mark.slow
def test_what_cannot_be_run_is_refused_with_the_cause(bench):
    bench.write(
        "evaluators/ours.py",
        "def compares(run, example): ...\ndef summary(runs, examples): ...\ndef files(outputs, attachments): ...\n"
        "def vague(**kwargs): ...\nclass Judge: ...\nmade = lambda *, outputs, reference_outputs, **more: 1\n"
        "hidden = lambda *args, **kwargs: 1\nLIMIT = 3",
    )
    causes = {
        "compares": r"needs a reference \(example\).*write `example=None`",
        "made": r"needs a reference \(reference_outputs\)",
        "summary": "nothing supplies `runs`",
        "files": "nothing supplies `attachments`",
        "vague": "must name each thing",
        "hidden": "names nothing that it needs",
        "Judge": "is a class",
        "LIMIT": "is of type int",
        "compaers": "has no `compaers`. Did you mean `compares`",
    }
    for name in causes:
        bench.contract({"runs": {}, "checks": {"mine": f"evaluators/ours.py:{name}"}}, name)
    refused = load_contracts(bench.root, {}).refused
    assert [name for name, cause in causes.items() if not re.search(cause, str(refused[name]))] == []


def test_a_setting_of_evaluate_may_still_be_named_example(bench):
    bench.write("evaluators/mine.py", "def evaluate(answer, *, example: str = 'Hello'): ...")
    bench.contract({"runs": {}, "checks": {"mine": "evaluators/mine.py"}})
    mine = load_contracts(bench.root, {}).named("app").terms.checks["mine"]
    assert (mine.needs, mine.optional, mine.settings) == (["answer"], [], {"example": "Hello"})


@pytest.mark.slow
def test_the_gate_compares_with_run_and_example(bench):
    gate = Gate(bench)
    bench.write("evaluators/ours.py", OURS)
    gate.contract(compare="evaluators/ours.py:same")
    gate.examples(4)
    gate.run("sloppy")
    assert sorted(gate.results()) == ["right", "right", "wrong", "wrong"]


@pytest.mark.slow
def test_the_openevals_example_in_the_docs_works(bench, model):
    page = (Path(__file__).parents[2] / "docs/own-evaluators.md").read_text()
    *_, source, contract = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    bench.write("evaluators/ours.py", source)
    bench.settings(sources={"books": VALUES | {"value": {"answer": "said"}}})
    bench.contract(expecting("books") | yaml.safe_load(contract.replace("sample: 0.1", "sample: 1")))
    bench.runs(trace("a", context=["We open at nine."]), trace("b", {"answer": "Well, well."}))
    bench.rows("books/1.csv", "id,at,said", ("a", ago(1), "answer a"), ("b", ago(1), "answer b"))
    model.answer = lambda request: {"reasoning": "So it is.", "score": "Well, well." not in str(request)}
    bench.run()
    assert [(s["score"], s["comment"]) for s in bench.scores("concise", "a", "b")] == [
        (1, "So it is."),
        (0, "So it is."),
    ]
    assert [s["reason"] or s["score"] for s in bench.scores("grounded", "a", "b")] == [1, "no context"]
    assert len(model.requests) == 3 and "We open at nine." in str(model.requests)
    compared = {row["run_id"]: row["score"] for row in bench.query("FROM comparisons")}
    assert compared == {run_id("a"): 1, run_id("b"): 0}
