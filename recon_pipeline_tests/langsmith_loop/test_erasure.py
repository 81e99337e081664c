from datetime import timedelta

import pytest

from recon_pipeline.upkeep.erasure.purging import left_in_langsmith
from recon_pipeline.upkeep.erasure.recording import erase, erase_expired

from ..workbench import VALUES, ago, expecting, run_id, trace
from .projects import connect, feedback, serve

SECRET = "zq-secret"
QUOTING = "def evaluate(question):\n    return {'score': 0.9, 'comment': 'It asks ' + question}\n"


@pytest.mark.slow
def test_an_erasure_reaches_every_version_of_the_example_and_the_judges_comment(bench, langsmith):
    bench.write("evaluators/quoting.py", QUOTING)
    contract = expecting("books", checks={"quoting": {"use": "evaluators/quoting.py"}}, dataset="d")
    connect(bench, contract, {"books": VALUES}, write=["feedback", "datasets"])
    serve(
        langsmith,
        *(trace(name, {"total": 1}, inputs={"q": f"{SECRET} {name}"}) for name in "pq"),
        trace("a", {"total": 1}),
    )
    bench.rows("books/1.csv", "id,at,amount", ("p", ago(2), 1), ("a", ago(2), 1))
    bench.run()
    bench.rows("books/2.csv", "id,at,amount", ("p", ago(1), 2))
    bench.run()
    assert str(langsmith.example_history).count(SECRET) == 2
    assert SECRET in feedback(langsmith, "p")["check.quoting"]["comment"]

    # The example of q is made while nothing may be written, and so never reaches LangSmith.
    connect(bench, contract, {"books": VALUES})
    bench.rows("books/3.csv", "id,at,amount", ("q", ago(1), 1))
    bench.run()
    erase(bench.ledger, ["p"])
    erase(bench.ledger, ["q"])
    with bench.ledger.read() as reader:
        assert len(left_in_langsmith(reader, [run_id("p")])) == 2

    connect(bench, contract, {"books": VALUES}, write=["feedback", "datasets"])
    bench.run(since=bench.now() - timedelta(days=4))
    assert SECRET not in str(langsmith.example_history) + str(langsmith.feedback) + str(bench.query("FROM content"))
    assert "question a" in str(langsmith.example_history)
    assert feedback(langsmith, "p")["check.quoting"]["score"] == 0.9
    with bench.ledger.read() as reader:
        assert left_in_langsmith(reader, [run_id("p")]) == [
            "the trace itself and its feedback, in the LangSmith project live"
        ]


def test_an_expired_version_leaves_the_history_and_its_input_returns_as_a_new_example(bench, langsmith):
    connect(bench, expecting("books", dataset="d"), {"books": VALUES}, write=["datasets"])
    for name, age in ((SECRET, 9), ("young", 2)):
        bench.runs(trace(name, {"total": 1}, age=age, inputs={"q": "the same"}))
        bench.rows(f"books/{age}.csv", "id,at,amount", (name, ago(age - 1), 1))
        serve(langsmith)
        bench.run()
    assert SECRET in str(langsmith.example_history)
    assert erase_expired(bench.ledger, timedelta(days=5))[0] == 1
    bench.run()
    latest = [history[-1][1] for history in langsmith.example_history.values()]
    assert [row["metadata"]["key"] for row in latest if row] == ["young"]
    assert SECRET not in str(langsmith.example_history)
