from datetime import timedelta

import pytest
from openpyxl import load_workbook

from recon_pipeline.defs import steps
from recon_pipeline.upkeep.erasure.recording import erase, erase_expired
from recon_pipeline.upkeep.replay import replay
from recon_pipeline.upkeep.verify import verify

from ..model_standin import model  # noqa: F401
from ..workbench import LABELS, ago, run_id
from .test_settling import JUDGE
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


def holders(bench):
    return [row["kind"] for row in bench.query("FROM content WHERE contains(body, 'secret')")]


@pytest.mark.slow
def test_an_erased_conversation_that_goes_on_is_erased_until_it_is_idle(bench):
    bench.set_up(support(conversation={"idle": "1d"}))
    bench.runs(secret(2, 10))
    bench.run()
    erase(bench.ledger, [run_id("a2")])
    bench.runs(secret(0, 11.6), secret(1, 10.8), secret(3, 9.2), secret(4, 8.4))
    bench.run()
    bench.runs(secret(5, 7.6), turn("a", 6, 5, says=("New?", "Yes")))
    bench.run()
    assert erased(bench) == {run_id(f"a{number}") for number in range(6)} and not holders(bench)


@pytest.mark.slow
def test_a_turn_that_is_not_judged_yet_takes_its_conversation(bench):
    bench.set_up(support())
    bench.runs(secret(0), turn("a", 3, 9))
    bench.run()
    bench.runs(secret(1), secret(2))
    steps.production_runs(bench.job())
    erase(bench.ledger, [run_id("a1")])
    bench.run()
    assert erased(bench) == {run_id(f"a{number}") for number in range(3)} and not holders(bench)


@pytest.mark.slow
def test_strangers_stay_whom_a_mistaken_by_once_joined(bench, model):  # noqa: F811
    bench.write("evaluators/fine.py", JUDGE)
    model.answer = lambda _: {}
    terms = {"dataset": "d", "checks": {"fine": {"use": "evaluators/fine.py", "model": "m"}}}
    bench.set_up(support("desk", conversation={"by": "name"}, **terms), desk=LABELS)
    bench.runs(*ticket("b", 5.1), secret(0), secret(1))
    bench.run()
    sheet = bench.root / bench.recon("review").stdout.strip()
    assert "secret" in str(list(load_workbook(sheet).active.values))
    bench.rows("desk/1.csv", "id,at,ok", ("b", ago(4), "yes"))
    bench.run()
    assert {"example", "judgement"} <= set(holders(bench))
    bench.contract(support("desk", **terms))
    bench.run(rejudge=["app"])
    erase(bench.ledger, [run_id("a0")])
    steps.erase_content(bench.job())
    assert erased(bench) == {run_id("a0"), run_id("a1")} and not holders(bench)
    assert "secret" not in str(list(load_workbook(sheet).active.values))
    assert [one["metadata"]["key"] for one in bench.table("examples")] == ["b"]
    assert not verify(bench.ledger).faults and not replay(bench.ledger).differing
    assert "Elm Street" in bench.recon("explain", "b").stdout


@pytest.mark.slow
def test_one_turn_in_common_is_not_the_same_text(bench):
    def said(name, number, question, age=5):
        return turn(name, number, age, says=(question, "It is done."), inputs={"question": question})

    bench.set_up(support("desk"), desk=LABELS)
    bench.runs(*(said(name, 1, "Yes") for name in "abc"), said("b", 0, "Refund order 8"))
    bench.runs(*(said(name, 0, "Cancel order 7") for name in "ac"), said("a", 2, "Sure?", 9), said("a", 3, "Yes", 9))
    bench.run()
    plan = erase(bench.ledger, [run_id("a0")])
    assert erased(bench) == {run_id("a0"), run_id("a1")}
    assert set(plan.same_text) == {run_id("c0"), run_id("c1"), run_id("a3")}
