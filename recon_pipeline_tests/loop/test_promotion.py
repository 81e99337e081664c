import json

import pytest

from ..workbench import LABELS, VALUES, ago, expecting, run_id, trace

BOOKS, QA = "id,at,amount", "id,at,ok"


def references(bench):
    return {example["run_id"]: example["outputs"] for example in bench.table("examples")}


def test_only_a_run_with_a_reference_becomes_an_example(bench):
    polite = {"polite": {"use": "pattern", "must_not": ["rude"]}}
    bench.set_up(expecting("qa", "books", dataset="d", checks=polite), qa=LABELS, books=VALUES)
    bench.runs(
        *map(trace, ["right", "wrong", "rude", "waiting"]),
        trace("corrected", {"total": 6}),
        trace("overruled", {"total": 6}),
    )
    bench.rows(
        "qa/1.csv",
        QA,
        *(
            (name, ago(1), ok)
            for name, ok in (("right", 1), ("wrong", 0), ("rude", 1), ("corrected", 0), ("overruled", 1))
        ),
    )
    bench.rows("books/1.csv", BOOKS, ("corrected", ago(1), 5), ("overruled", ago(1), 5))
    bench.run()
    assert references(bench) == {
        run_id("right"): {"answer": "answer right"},
        run_id("corrected"): {"total": 5},
        run_id("overruled"): {"answer": 6},
    }
    [example] = [example for example in bench.table("examples") if example["corrected"]]
    assert (example["inputs"], example["metadata"], example["origin"]) == (
        {"question": "question corrected"},
        {"key": "corrected"},
        "value",
    )
    in_file = [json.loads(line) for line in (bench.project.datasets_folder / "d.jsonl").read_text().splitlines()]
    assert in_file == bench.table("examples")


def test_one_example_for_each_input_follows_the_latest_truth(bench):
    bench.set_up(expecting("qa", dataset="d"), qa=LABELS)
    answers = {"a": "old", "b": "new", "c": "new"}
    bench.runs(*(trace(name, {"answer": answer}, inputs={"q": "same"}) for name, answer in answers.items()))
    expected = [("a", "yes", "old"), ("b", "yes", "new"), ("c", "no", "old"), ("a", "no", None)]
    for number, (name, ok, answer) in enumerate(expected):
        bench.rows(f"qa/{number}.csv", QA, (name, ago(2 - number / 10), ok))
        bench.run()
        assert list(references(bench).values()) == ([{"answer": answer}] if answer else [])
    assert len({row["example_id"] for row in bench.query("FROM examples")}) == 1
    assert (bench.project.datasets_folder / "d.jsonl").read_text() == ""


def test_runs_of_one_case_share_a_split(bench):
    bench.set_up(expecting("qa", dataset="d", map={"case": "metadata.document"}), qa=LABELS)
    bench.runs(*(trace(str(number), metadata={"document": number % 20}) for number in range(100)))
    bench.rows("qa/1.csv", QA, *((number, ago(1), "yes") for number in range(100)))
    bench.run()
    splits = {(example["metadata"]["document"], example["split"]) for example in bench.table("examples")}
    assert len(splits) == 20 and {split for _, split in splits} == {"train", "test"}


@pytest.mark.slow
def test_under_the_cap_corrected_runs_come_first_but_never_alone_and_members_change_slowly(bench):
    def add(prefix, total, age):
        bench.runs(*(trace(f"{prefix}{number}", {"total": total}) for number in range(150)))
        bench.rows(f"books/{prefix}.csv", BOOKS, *((f"{prefix}{number}", ago(age), 5) for number in range(150)))
        bench.run()
        return {example["run_id"]: example["corrected"] for example in bench.table("examples")}

    bench.set_up(expecting("books", dataset={"name": "d", "max": 100}), books=VALUES)
    assert list(add("right", 5, 2).values()) == [False] * 100
    mixed = add("wrong", 6, 2)
    assert sorted(mixed.values()) == [False] * 25 + [True] * 75
    bench.wait(days=2)
    assert len(add("newer", 6, 1).keys() - mixed.keys()) == 2
    batches = bench.batches()
    bench.run()
    assert bench.batches() == batches


def test_todays_contract_says_where_examples_go_and_what_is_masked(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(trace("a", {"answer": "I wrote to ANA@example.com"}, inputs={"q": "Mail ana@example.com"}))
    bench.rows("qa/1.csv", QA, ("a", ago(1), "yes"))
    bench.run()
    for more in ({"dataset": "first"}, {"dataset": "second", "mask": ["email"]}):
        bench.contract(expecting("qa", **more))
        bench.run()
    [example] = bench.table("examples")
    assert (example["dataset"], example["inputs"], example["outputs"]) == (
        "second",
        {"q": "Mail [email-1]"},
        {"answer": "I wrote to [email-1]"},
    )
    assert "example.com" not in "".join(path.read_text() for path in bench.project.datasets_folder.iterdir())
