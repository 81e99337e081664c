from datetime import timedelta

from recon_pipeline.erasing.purging import left_in_langsmith
from recon_pipeline.erasing.recording import erase

from ..workbench import VALUES, ago, expecting, run_id, trace
from .projects import connect, feedback, serve

SECRET = "zq-secret"
QUOTING = "def evaluate(question):\n    return {'score': 0.9, 'comment': 'It asks ' + question}\n"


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
