from datetime import timedelta

import pytest

from recon_pipeline.defs import steps
from recon_pipeline.upkeep.erasure.recording import erase, erase_expired
from recon_pipeline.upkeep.verify import verify

from ..workbench import LABELS, ago, run_id
from .tickets import subjects, support, ticket, turn


def secret(number, age=5, **more):
    return turn("a", number, age, says=(f"secret question {number}?", f"secret answer {number}"), **more)


def erased(bench):
    return {row["run_id"] for row in bench.query("FROM erasures")}


@pytest.mark.parametrize("word", [run_id("a1"), "a"])
def test_any_turn_or_the_key_takes_all_turns_and_those_that_come_late(bench, word):
    bench.set_up(support("desk", dataset="tickets"), desk=LABELS)
    bench.runs(secret(0), secret(1), turn("a", 2), turn("a", 4, 2, says=("New?", "Yes"), key="later"), *ticket("b"))
    bench.rows("desk/1.csv", "id,at,ok", ("a", ago(4), "yes"))
    bench.run()
    before = subjects(bench)
    plan = erase(bench.ledger, [word])
    assert set(plan.runs) == erased(bench) == {run_id(f"a{number}") for number in range(3)}
    assert plan.same_text == [run_id("a4")]
    bench.runs(secret(3))
    assert "late turns of erased conversations" in " ".join(bench.run().notes)
    steps.erase_content(bench.job())
    assert subjects(bench) == before and not verify(bench.ledger).faults
    assert not bench.query("FROM content WHERE contains(body, 'secret')")
    assert b"secret" not in (bench.project.datasets_folder / "tickets.jsonl").read_bytes()


def test_a_conversation_expires_whole_and_what_is_said_afterwards_is_kept(bench):
    bench.set_up(support(conversation={"idle": "5d"}))
    bench.runs(secret(0, 12), secret(1, 8))
    bench.run()
    erase_expired(bench.ledger, timedelta(days=10))
    bench.runs(turn("a", 3, 6))
    bench.run()
    assert erased(bench) == {run_id("a0"), run_id("a1")}
    assert subjects(bench) == {"a0": ("PASS", 2), "a3": ("PASS", 1)}
