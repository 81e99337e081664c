"""An upgrade that maps traces differently changes nothing for a run that is judged already."""

import pytest

from recon_pipeline.engine import pool
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.upkeep.replay import replay

from ..workbench import LABELS, VALUES, ago, expecting, trace

LATER_MAPPING = """
from recon_pipeline.engine.mapping import Evidence
Evidence.answer.func = lambda self: {"total": 99}
Evidence.question.func = lambda self: "another question"
"""


def with_later_mapping(monkeypatch, folder):
    """Here, and in the worker processes that start from now on."""
    for slot in ("answer", "question"):
        monkeypatch.setattr(getattr(Evidence, slot), "func", getattr(Evidence, slot).func)
    exec(LATER_MAPPING)
    (folder / "sitecustomize.py").write_text(LATER_MAPPING)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setattr(pool, "_spare", [])


@pytest.mark.parametrize(
    ("inputs", "outputs"), [({"q": "asked"}, {"total": "5"}), ({"q": "asked"}, {"q": "asked", "total": "5"})]
)
@pytest.mark.slow
def test_a_value_is_compared_with_what_was_mapped_when_the_run_was_judged(
    bench, monkeypatch, tmp_path, inputs, outputs
):
    same = (
        "def evaluate(question, answer, reference_outputs):\n    return (question, answer['total']) == ('asked', '5')"
    )
    bench.write("evaluators/same.py", same)
    bench.set_up(expecting("books", compare="evaluators/same.py"), books=VALUES)
    bench.runs(trace("before", outputs, inputs=inputs))
    bench.run()
    with_later_mapping(monkeypatch, tmp_path)
    bench.runs(trace("after", outputs, inputs=inputs))
    bench.rows("books/1.csv", "id,at,amount", ("before", ago(1), 5), ("after", ago(1), 5))
    bench.run()
    assert bench.states("before", "after") == ["CONFIRMED", "DISAGREED"]
    assert replay(bench.ledger).differing == 0


def test_examples_deferred_checks_and_explain_keep_to_the_judged_answer(bench, model, monkeypatch, tmp_path):
    polite = {"polite": {"use": "llm_rubric", "model": "m", "rubric": "Be polite."}}
    bench.contract(expecting("qa", dataset="d", checks=polite))
    bench.settings(sources={"qa": LABELS}, judges={"daily_calls": 0})
    bench.runs(trace("a"))
    bench.run()
    with_later_mapping(monkeypatch, tmp_path)
    bench.settings(sources={"qa": LABELS})
    bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "yes"))
    bench.run()
    assert "answer a" in str(model.requests)
    assert [example["outputs"] for example in bench.table("examples")] == [{"answer": "answer a"}]
    assert "Answer: answer a" in bench.recon("explain", "a").stdout
