import json
import random

import pytest

from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.reporting.status import state_counts
from recon_pipeline.upkeep.replay import replay
from recon_pipeline.upkeep.verify import verify

from ..model_standin import model  # noqa: F401
from ..workbench import EVENTS, LABELS, VALUES, Bench, ago, day, expecting, run_id
from .tickets import subjects, support, ticket, turn

EACH_TURN = """
EACH_TURN = True
def evaluate(answer):
    return {"score": "Friday" not in answer, "comment": "It names a day."}
"""
JUDGE = """
def evaluate(messages, llm):
    llm("Was it fine?", {"messages": messages}, {"type": "object"})
    return 1
"""


def counted(bench):
    with bench.ledger.read() as reader:
        return {state: count for state, count in state_counts(reader)["app"].items() if count}


def test_truth_and_checks_are_about_all_turns(bench):
    bench.write("evaluators/no_day.py", EACH_TURN)
    checks = {"tools": "tool_errors", "no_day": "evaluators/no_day.py"}
    bench.set_up(support("desk", checks=checks), desk=LABELS)
    bench.runs(
        *ticket("a", tool_error="timed out"),
        *ticket("b", key="N/A"),
        *ticket("c", turns=4),
        *ticket("d"),
        *(turn("e", number, metadata={"thread_id": "default"}, key=f"e{number}") for number in range(2)),
        *(turn("f", number, metadata={"thread_id": None}, key=f"f{number}") for number in range(2)),
    )
    between = ago(5 - 1.5 / 1000)
    bench.rows(
        "desk/1.csv",
        "id,at,ok",
        ("a", ago(2), "no"),
        ("b", ago(2), "yes"),
        ("c", between, "yes"),
        ("d", between, "yes"),
    )
    bench.run()
    assert subjects(bench) == {
        "a0": ("DISAGREED", 3),
        "b0": ("CONFIRMED", 3),
        "c0": ("FAIL", 4),  # it was asked more after it was called right
        "d0": ("CONFIRMED", 3),  # and this was only thanked
        "e0": ("FAIL", 1),
        "e1": ("PENDING", 1),
        "f0": ("FAIL", 1),
        "f1": ("PENDING", 1),
    }
    assert [one["score"] for one in bench.scores("tools", "a0", "b0")] == [0, 1]
    assert bench.scores("no_day", "b0")[0]["comment"] == "Turn 1: It names a day."
    assert bench.row("b0")["closes_at"].isoformat() == ago(5 - 2 / 1000 - 7)
    said = bench.recon("explain", run_id("a2")).stdout
    assert all(
        text in said for text in (f"Conversation {run_id('a0')}", "Key for desk: a", "Turn 2", "failed: timed out")
    )
    assert len(json.loads(bench.recon("explain", "a", "--json").stdout)["runs"]) == 1
    found = replay(bench.ledger)
    assert found.replayed and not found.differing


def test_late_turns_extend_precede_and_join_conversations(bench):
    bench.set_up(support("desk"), desk=LABELS)
    bench.runs(turn("a", 0), turn("a", 2), turn("b", 1), turn("c", 0, 5), turn("c", 2, 4.2))
    bench.rows("desk/1.csv", "id,at,ok", ("b", ago(2), "no"), ("c", ago(2), "no"))
    bench.run()
    before, then = subjects(bench), bench.now()
    assert before == {"a0": ("PENDING", 2), "b1": ("DISAGREED", 1), "c0": ("PASS", 1), "c2": ("DISAGREED", 1)}
    bench.runs(turn("a", 1, tool_error="timed out"), turn("b", 0), turn("c", 1, 4.6))
    bench.run()
    assert subjects(bench) == {"a0": ("FAIL", 3), "b0": ("DISAGREED", 2), "c0": ("DISAGREED", 3)}
    assert counted(bench) == {"FAIL": 1, "DISAGREED": 2}
    assert {row["run_id"] for row in bench.table("investigations")} == {run_id("b0"), run_id("c0")}
    assert subjects(bench, as_of=then) == before
    batches = bench.batches()
    bench.run()
    assert bench.batches() == batches and not verify(bench.ledger).faults


@pytest.mark.slow
def test_it_waits_while_it_may_go_on_and_a_model_is_asked_once(bench, model):  # noqa: F811
    bench.write("evaluators/fine.py", JUDGE)
    model.answer = lambda _: {}
    checks = {"tools": "tool_errors", "fine": {"use": "evaluators/fine.py", "model": "m"}}
    bench.set_up(support("desk", checks=checks), desk=LABELS)
    bench.runs(turn("a", 0, 0.1, tool_error="timed out"), turn("b", 0, 0.1))
    bench.run()
    bench.runs(turn("a", 1, 0.1), turn("b", 2, 0.1))
    bench.rows("desk/1.csv", "id,at,ok", ("b", ago(0.05), "yes"))
    bench.run()
    assert subjects(bench) == {"a0": ("PENDING", 2), "b0": ("CONFIRMED", 2)}
    assert "failed tools" in bench.row("a0")["reason"]
    assert not model.requests and not bench.table("reviews")
    bench.wait(hours=10)
    bench.run()
    assert subjects(bench) == {"a0": ("FAIL", 2), "b0": ("CONFIRMED", 2)}
    assert len(model.requests) == 2 and [row["why"] for row in bench.table("reviews")] == ["failed"]


def test_events_and_silence(bench):
    bench.set_up(support("reopened"), reopened=EVENTS)
    bench.runs(
        *(turn("a", 0, 20), turn("a", 1, 20), turn("a", 3, 17)),
        *(turn("b", 0, 20), turn("b", 1, 19.8)),
        *(turn("c", 0, 20), turn("c", 1, 20, key="another ticket")),
        *(turn("d", 0, 20), turn("d", 1, 19.6)),
    )
    events = [("a", ago(17.5)), ("b", ago(19.9)), ("another ticket", ago(18)), ("d", ago(12.8))]
    bench.rows(f"reopened/{day(25)}_{day(1)}.csv", "id,at", *events)
    bench.run()
    assert subjects(bench) == {
        "a0": ("DISAGREED", 2),
        "a3": ("CONFIRMED", 1),
        "b0": ("DISAGREED", 2),  # between its turns
        "c0": ("MISSING_EVIDENCE", 2),
        "d0": ("DISAGREED", 2),  # inside the window of its last turn only
    }


def test_a_label_on_any_turn_finds_the_conversation_and_a_wrong_one_stands(bench):
    bench.set_up(support() | {"outcomes": [{"source": "thumbs", "key": "id", "within": "7d"}]}, thumbs=LABELS)
    bench.runs(*ticket("a"), *ticket("b"), *ticket("c"))
    rows = [("a1", 4, "yes"), ("b0", 4, "no"), ("b1", 3, "yes"), ("c1", 4, "no"), ("c1", 3, "yes")]
    bench.rows("thumbs/1.csv", "id,at,ok", *((run_id(name), ago(age), ok) for name, age, ok in rows))
    bench.run()
    assert subjects(bench) == {"a0": ("CONFIRMED", 3), "b0": ("DISAGREED", 3), "c0": ("CONFIRMED", 3)}


def test_a_value_is_compared_with_the_result_whatever_failed_before_or_was_said_after(bench):
    bench.set_up(support("books", dataset="d"), books=VALUES)
    bench.runs(turn("a", 0, error="timeout"), turn("a", 1, says=("Book 5 euros", {"total": 5})), turn("a", 3))
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(1), 5))
    bench.run()
    assert (bench.row("a0")["state"], bench.row("a0")["verdict"]) == ("CONFIRMED", "fail")
    [example] = bench.table("examples")
    assert [one["content"] for one in example["inputs"]["messages"]] == [
        "Where is order 7?",
        "It ships on Friday.",
        "Book 5 euros",
    ]


@pytest.mark.slow
def test_rejudging_joins_and_parts_turns(bench):
    bench.set_up(expecting("desk"), desk=LABELS)
    bench.runs(*ticket("a"))
    bench.rows("desk/1.csv", "id,at,ok", ("a", ago(2), "no"))
    bench.run()
    apart = {"a0": ("PASS", 1), "a1": ("PASS", 1), "a2": ("DISAGREED", 1)}
    assert subjects(bench) == apart
    for contract, expected in [(support("desk"), {"a0": ("DISAGREED", 3)}), (expecting("desk"), apart)]:
        bench.contract(contract)
        bench.run(rejudge=["app"])
        assert subjects(bench) == expected
        assert counted(bench) == {"DISAGREED": 1} | ({"replaced": 2} if expected is apart else {})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"conversation": None}, "write `true`"),
        ({"conversation": {"by": "thread"}}, "a run has no `thread`"),
        ({"conversation": {"idle": "soon"}}, "idle"),
        ({"outcomes": [{"source": "books", "key": "id", "within": "1d"}]}, "the truth about one turn"),
        ({"conversation": False, "checks": {"long": "evaluators/long.py"}}, "Add `conversation: true`"),
    ],
)
def test_what_a_contract_cannot_mean_is_refused(bench, change, cause):
    bench.write("evaluators/long.py", "def evaluate(turns): return len(turns) < 9")
    bench.set_up(support() | change, books=VALUES)
    assert cause in str(load_contracts(bench.root, bench.project.load_settings().sources).refused["app"])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_arrival_does_not_matter(tmp_path, seed):
    rng = random.Random(seed)
    turns = [
        turn(
            name,
            number,
            30 - 0.3 * number - rng.choice([0, 0.19, 0.29]),
            says=(f"{name} {number}?", "In 2 days."),
            tool_error="lost" if rng.random() < 0.15 else None,
        )
        for name in "abcdefgh"
        for number in range(8)
        if rng.random() < 0.8
    ]
    results = []
    for pieces in (1, 5):
        bench = Bench(tmp_path / str(pieces))
        bench.set_up(support("reopened", dataset="d"), reopened=EVENTS)
        bench.rows(f"reopened/{day(35)}_{day(1)}.csv", "id,at", *((name, ago(29)) for name in "abcd"))
        spans = [[span] for one in turns for span in one]
        rng.shuffle(spans)
        for piece in range(pieces):
            bench.runs(*spans[piece::pieces])
            bench.run()
        examples = sorted(json.dumps([one["inputs"], one["outputs"]]) for one in bench.table("examples"))
        results.append(
            (subjects(bench), counted(bench), examples, {row["run_id"] for row in bench.table("investigations")})
        )
    assert results[0] == results[1] and sum(count for _, count in results[0][0].values()) == len(turns)
    assert bench.query("FROM merges")


@pytest.mark.slow
def test_a_wrong_label_under_a_later_turns_key_keeps_right_from_confirming(bench):
    bench.set_up(support("desk"), desk=LABELS)
    bench.runs(*(one for name in "ab" for one in (turn(name, 0), turn(name, 1, key=f"other {name}"))))
    rows = [("a", 2, "yes"), ("other a", 2, "no"), ("b", 2, "yes"), ("other b", 2, "no"), ("other b", 1, "yes")]
    bench.rows("desk/1.csv", "id,at,ok", *((key, ago(age), ok) for key, age, ok in rows))
    bench.run()
    assert subjects(bench) == {"a0": ("PENDING", 2), "b0": ("CONFIRMED", 2)}
    assert "later turns" in bench.row("a0")["reason"]


@pytest.mark.slow
def test_a_turn_that_a_patch_moves_to_another_thread_leaves_its_conversation(bench):
    bench.set_up(support())
    bench.runs(turn("a", 0), turn("a", 1, end_time=None))
    bench.run()
    bench.runs(turn("a", 1, metadata={"thread_id": "z"}))
    bench.run()
    assert subjects(bench) == {"a0": ("PASS", 1), "a1": ("PASS", 1)}


@pytest.mark.parametrize("said", [("yes", "no"), ("no", "yes")])
def test_labels_that_conflict_under_a_later_turns_key_keep_right_from_confirming(bench, said):
    bench.set_up(support("desk"), desk=LABELS)
    bench.runs(turn("a", 0), turn("a", 1, key="other"))
    bench.rows("desk/1.csv", "id,at,ok", ("a", ago(2), "yes"), *(("other", ago(2), ok) for ok in said))
    bench.run()
    assert subjects(bench) == {"a0": ("PENDING", 2)}


def test_a_turns_label_holds_once_it_is_repeated_though_another_turns_has_decided(bench):
    source = LABELS | {"label": {"column": "ok", "so_far": "wrong"}}
    bench.set_up(support() | {"outcomes": [{"source": "desk", "key": "id", "within": "2d"}]}, desk=source)
    bench.runs(*ticket("a"))
    rows = [(run_id("a0"), ago(4.5), "no"), (run_id("a1"), ago(4.5), "yes")]
    bench.rows("desk/1.csv", "id,at,ok", *rows)
    bench.rows("desk/2.csv", "id,at,ok", ("other", ago(2), "yes"))
    bench.run()
    assert subjects(bench) == {"a0": ("CONFIRMED", 3)}
    bench.rows("desk/3.csv", "id,at,ok", *rows, ("other", ago(1), "yes"))
    bench.run()
    assert subjects(bench) == {"a0": ("DISAGREED", 3)}
