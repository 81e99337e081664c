import os

import pytest

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import hash_bytes

UNRULY = """
import os, sys, time
from decimal import Decimal

def unruly(inputs):
    n = inputs.pop("n")
    print("chatter")
    if n == 0: time.sleep(600)
    if n == 1: sys.exit(0)
    if n == 2: os._exit(7)
    if n == 3: return {"total": object()}
    if n in (4, 5): raise KeyError(n)
    if n == 6: return None
    return {"total": Decimal(n)}
"""
TRACED = """
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langsmith import Client, traceable

class Search(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(f"page {query}")]

@traceable(run_type="tool", client=Client(auto_batch_tracing=False))
def look_up(n):
    return f"row {n}"

@traceable
async def traced(inputs):
    await Search().ainvoke(str(inputs["n"]))
    look_up(inputs["n"])
    return right(inputs)
"""
SEES = """
def evaluate(inputs, context, tool_calls):
    return (context, [call["output"] for call in tool_calls]) == ([f"page {inputs['n']}"], [f"row {inputs['n']}"])
"""


@pytest.mark.slow
def test_whatever_a_target_does_costs_one_case(gate, capfd):
    gate.app(UNRULY)
    gate.examples(8)
    assert gate.run("unruly", timeout=3) == "regression"
    assert gate.results() == ["wrong"] * 7 + ["right"]
    assert gate.receipt.cases[7].example.inputs == {"n": 7}
    assert [line.partition(" at app.py")[0][:50] for line in gate.section("The target's commonest errors")] == [
        "2 × KeyError: 4",
        "1 × timed out after 3 s",
        "1 × SystemExit: 0",
        "1 × its process ended with code 7",
        "1 × returned something that is not JSON: a value o",
        "1 × gave no answer (the outputs must have the shap",
    ]
    assert "chatter" not in capfd.readouterr().out


def test_calls_overlap(gate, tmp_path):
    gate.app(f"""
import asyncio, pathlib

async def meeting(inputs):
    room = pathlib.Path({str(tmp_path)!r})
    (room / f"{{inputs['n']}}.here").touch()
    while len(list(room.glob("*.here"))) < 3:
        await asyncio.sleep(0.01)
    return right(inputs)
""")
    gate.examples(3)
    gate.run("meeting", concurrency=3, timeout=20)
    assert gate.results() == ["right"] * 3


def test_a_misspelt_baseline_is_refused_before_any_call(gate, tmp_path):
    gate.app(f"def costly(inputs):\n    open({str(tmp_path / 'called')!r}, 'w')")
    gate.examples(3)
    with pytest.raises(ReconError, match="cannot load app:rihgt: AttributeError"):
        gate.run("costly", "rihgt")
    assert not (tmp_path / "called").exists()


@pytest.mark.slow
def test_traced_calls_feed_the_checks_and_nothing_is_uploaded(gate, langsmith, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    gate.bench.write("evaluators/sees.py", SEES)
    gate.contract(checks={"sees": "evaluators/sees.py"})
    gate.bench.write("traced.py", "from app import right\n" + TRACED)
    gate.app("def lazy(inputs):\n    from traced import traced\n    return traced(inputs)")
    gate.examples(3)
    gate.run("lazy", "right")
    assert [case.candidate.scores["sees"].passed for case in gate.receipt.cases] == [True] * 3
    assert (langsmith.requests, os.environ["LANGSMITH_TRACING"]) == ([], "true")

    # The other way round, the candidate has dropped its retrieval.
    assert gate.run("right", "lazy") != "pass"
    assert gate.section("Unscored, and counted") == ["3 × sees: no context or tool_calls"]


def test_a_check_that_neither_side_feeds_is_skipped_and_named(gate):
    gate.contract(checks={"grounded": "lexical_grounding", "loops": "tool_loops"})
    gate.examples(10)
    assert gate.run() == "pass"
    assert gate.section("Checks skipped") == ["10 × grounded: no context", "10 × loops: the evaluator could not tell"]


def test_a_check_that_crashes_is_not_skipped(gate):
    gate.bench.write("evaluators/broken.py", "def evaluate(answer):\n    return 1 / 0")
    gate.contract(checks={"broken": "evaluators/broken.py"})
    gate.examples(10)
    assert (gate.run(), set(gate.results())) == ("undecided", {"unscored"})


def test_the_cap_on_model_calls_applies_and_leaves_cases_unscored(gate, model):
    gate.contract(checks={"polite": {"use": "llm_relevance", "model": "judge"}})
    gate.bench.write("recon.yaml", (gate.bench.root / "recon.yaml").read_text() + "judges: {daily_calls: 2}\n")
    gate.examples(5)
    assert gate.run() != "pass"
    assert (len(model.requests), gate.results().count("unscored")) == (2, 3)


def test_a_receipt_as_baseline_brings_its_dataset_and_is_scored_anew(gate):
    gate.examples(10)
    gate.run("sloppy")
    earlier, version = gate.receipt_file, gate.receipt.dataset
    assert gate.results().count("wrong") == 5

    gate.contract(compare={"tolerance": {"total": 1}})
    gate.examples(4, rows=[{"inputs": {"n": 50}}, {"inputs": {"n": 51}, "outputs": {"total": 0}}])
    assert gate.run("right", earlier) == "pass"
    assert (gate.receipt.dataset, gate.results()) == (version, ["right"] * 10 + ["pending"])
    assert gate.receipt.decision.difference.estimate == 0
    assert "not the version in the baseline's receipt" in gate.section("Notes")[0]


def test_the_receipt_says_what_the_target_was_made_of(gate):
    prompt = gate.bench.write("prompts/system.txt", "Be exact.")
    gate.examples(1)
    gate.run(config={"model": "small"}, artifacts=[prompt.parent])
    assert gate.receipt.target.config == {"model": "small"}
    assert gate.receipt.target.artifacts == {
        "app.py": hash_bytes((gate.bench.root / "app.py").read_bytes()),
        prompt.as_posix(): hash_bytes(b"Be exact."),
    }
