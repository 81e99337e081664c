import warnings

import pytest

from recon_pipeline.gate.choosing import Choice
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.datasets import Example, create_examples, ensure_dataset
from recon_pipeline.langsmith.experiments import fetch_receipt, gate_experiments, record_experiment

from ..workbench import VALUES, ago, expecting, run_id, trace

COMMAND = ("gate", "app", "--target", "app:right", "--baseline", "app:right", "--margin", "0.5", "--commit", "abc")


@pytest.fixture
def connection(gate, langsmith):
    """To a dataset of six examples with a reference, one without, and one that is retired."""
    gate.contract(dataset="golden")
    gate.bench.settings(sources={"books": VALUES}, langsmith={"projects": ["live"]})
    langsmith.add_runs("live", trace("k9", {"total": 9}, inputs={"n": 9}))
    examples = [
        Example(run_id(str(n)), {"n": n}, {"total": n} if n != 6 else None, {"key": f"k{n}", "recon_origin": "value"})
        for n in range(8)
    ]
    with Connection.from_environment() as connection:
        create_examples(connection, ensure_dataset(connection, "golden"), examples)
        langsmith.edit_example(run_id("7"), split=["retired"])
        yield connection


def test_the_dataset_is_read_at_one_version_and_nothing_is_written(gate, langsmith, connection):
    writes = langsmith.writes
    assert gate.run(choice=Choice()) == "pass"
    first = gate.receipt
    assert sorted((case.example.inputs["n"], *case.example.metadata) for case in first.cases) == [
        (n, "key") for n in range(7)
    ]
    langsmith.edit_example(run_id("0"), outputs={"total": 99})
    gate.run(choice=Choice(as_of=first.ran_at))
    assert ("wrong" in gate.results(), langsmith.writes) == (False, writes)


@pytest.mark.slow
def test_an_experiment_carries_its_receipt_to_the_ledger(gate, langsmith, connection):
    gate.bench.run()
    gate.app("def patchy(inputs):\n    return right(inputs) if inputs['n'] else 1 / 0")
    gate.run("patchy", choice=Choice(origin="langsmith", pending=1))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ImportWarning)  # from the import hook of the charting library
        record_experiment(connection, gate.receipt)

    [experiment] = gate_experiments(connection, gate.receipt.dataset.langsmith_id)
    pulled = fetch_receipt(connection, experiment)
    assert pulled.without_cases() == gate.receipt.without_cases()
    assert {case.run_id: case for case in pulled.cases} == {case.run_id: case for case in gate.receipt.cases}
    runs = {run["inputs"]["n"]: run for run in langsmith.runs.values() if run["session_id"] == experiment.id}
    assert (runs[1]["outputs"], runs[1]["reference_example_id"]) == ({"total": 1}, run_id("1"))
    assert runs[0]["error"].startswith("ZeroDivisionError")
    results = {row["run_id"]: row["score"] for row in langsmith.feedback.values() if row["key"] == "recon.result"}
    assert [results[runs[n]["id"]] for n in (0, 1, 6)] == [0, 1, None]
    assert {row["key"]: row["score"] for row in langsmith.feedback_on(None)} == {
        "recon.accuracy": 0.8333,
        "recon.difference": -0.1667,
    }

    gate.bench.rows("books/1.csv", "id,at,amount", ("k6", ago(0), 6), ("k9", ago(0), 10))
    assert gate.bench.run().counts["receipts"] == 1
    gate.drop_receipt()
    assert gate.bench.run().counts["receipts"] == 0
    assert gate.counts() == {"CONFIRMED": 6, "DISAGREED": 1}


def test_a_failed_upload_is_an_error_and_half_an_experiment_waits(gate, langsmith, connection):
    langsmith.interrupt("POST /api/v1/runs/multipart", *[403] * 50)
    done = gate.bench.recon(*COMMAND, "--experiment", code=2)
    assert "cannot record the experiment" in done.stderr
    assert "PASSED" in done.stdout
    [warning] = gate.bench.run().warnings
    assert "not all of its cases" in warning.cause
    assert gate.bench.query("FROM receipts") == []


@pytest.mark.slow
def test_a_masked_experiment_holds_no_production_input_and_still_settles(gate, langsmith, connection):
    bench = gate.bench
    bench.contract(expecting("books", map={"answer": "outputs"}, dataset="golden", mask="email"))
    bench.runs(trace("k8", {"total": 8}, inputs={"n": 8, "from": "ana@example.com"}, age=1))
    bench.run()
    gate.run(choice=Choice(origin="langsmith", pending=1), for_experiment=True)
    record_experiment(connection, gate.receipt)
    assert "ana@" not in str(langsmith.runs)
    bench.rows("books/1.csv", "id,at,amount", ("k8", ago(0), 80))
    bench.run()
    assert gate.counts()["DISAGREED"] == 1
