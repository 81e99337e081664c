import json

import pytest
import yaml

from recon_pipeline.contracts.model import Contract
from recon_pipeline.contracts.snapshot import Conversation
from recon_pipeline.onboarding.conversations import Noticed, Truth, notice
from recon_pipeline.onboarding.drafting import initialise
from recon_pipeline.onboarding.samples import Sample

from ..workbench import LABELS, ago, expecting, run_id, trace

HOUR, DAY = 60, 1440
POLITE = "EACH_TURN = True\ndef evaluate(answer, llm):\n    return llm('Is it polite?', {'answer': answer}, {})\n"
BY_KEY = Truth(["metadata.key"], False, lambda root: True)


def turns(minutes=(0, 2, 4), *, tickets=4, thread="t{n}", key="k{n}", question="q{n} {turn}", outputs=None):
    """The same turns for each ticket. In the texts, `n` is the ticket's number and `turn` the turn's."""
    return [
        trace(
            f"{n}.{turn}",
            outputs and outputs(n, turn),
            age=40 - (n * 100 + minute) / DAY,
            key=key.format(n=n, turn=turn),
            metadata={"thread_id": thread.format(n=n, turn=turn), "number": turn},
            inputs={"question": question.format(n=n, turn=turn)},
        )
        for n in range(tickets)
        for turn, minute in enumerate(minutes)
    ]


def export(runs):
    return "".join(f"{json.dumps(run)}\n" for one in runs for run in one)


def by_id(numbers, is_value=False):
    return Truth(["id"], is_value, lambda root: root["metadata"]["number"] in numbers)


CASES = {
    "a thread and a key": (turns(), BY_KEY, "{by: thread_id, idle: 12h}"),
    "a thread and no truth": (turns(), None, "{by: thread_id, idle: 12h}"),
    "only a key": (turns(thread=""), BY_KEY, "{by: metadata.key, idle: 12h}"),
    "a new thread for each turn": (turns(thread="{n}-{turn}"), BY_KEY, "{by: metadata.key, idle: 12h}"),
    "one thread for all tickets": (turns(thread="1"), BY_KEY, "{by: metadata.key, idle: 12h}"),
    "mail": (turns((0, 5 * HOUR, 14 * HOUR)), BY_KEY, "{by: thread_id, idle: 2d}"),
    "a customer's chats": (turns((0, 1, 20 * DAY, 20 * DAY + 1), thread=""), BY_KEY, "{by: metadata.key, idle: 1h}"),
    "a rating at the end": (turns(), by_id({2}), "{by: thread_id, idle: 12h}"),
    "a label for each turn": (turns(), by_id({0, 1, 2}), "per turn"),
    "a value under an id": (turns(), by_id({2}, is_value=True), "per turn"),
    "a key for each turn": (turns(key="{n}-{turn}"), BY_KEY, "per turn"),
    "retries": (turns(question="q{n}"), BY_KEY, None),
    "a batch": (turns((0, 0, 0)), BY_KEY, None),
    "a customer over weeks": (turns((0, 30, 4 * DAY, 9 * DAY, 20 * DAY), thread=""), BY_KEY, None),
    "a busy customer": (turns((*range(0, 200, 40), 15 * DAY), thread=""), BY_KEY, None),
    "all unique": (turns(thread="{n}-{turn}", key="{n}-{turn}"), BY_KEY, None),
    "two default threads": (turns(range(60), tickets=2), None, None),
}


@pytest.mark.parametrize(("runs", "truth", "expected"), CASES.values(), ids=CASES)
def test_what_is_taken_for_a_conversation(tmp_path, runs, truth, expected):
    (path := tmp_path / "runs.jsonl").write_text(export(runs))
    (sample := Sample()).add_export(path)
    noticed = notice(sample.traces(), [truth] if truth else [])
    found = noticed and ("per turn" if noticed.is_truth_per_turn else noticed.line.removeprefix("conversation: "))
    assert found == expected


def test_the_line_to_add_reads_back():
    by = ['metadata."shop, id"', "metadata.tickets[0]"]
    line = Noticed(Conversation(by, "1h"), [], False).line
    assert Contract.model_validate(yaml.safe_load(f"runs: {{}}\n{line}")).conversation.by == by


def drafted(bench, runs, rows):
    bench.project.settings_file.unlink()
    files = bench.write("runs.jsonl", export(runs)), bench.write("desk.csv", "\n".join(rows))
    return initialise(bench.project, *files, None).report, yaml.safe_load(
        (bench.root / "contracts/app.yaml").read_text()
    )


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["{}", '"{{""refund"": {}}}"'])
def test_a_draft_settles_conversations_whose_result_is_in_one_turn(bench, cell):
    runs = turns(range(5), outputs=lambda n, turn: {"refund": 10 + n} if turn == 3 else {"reply": "One moment."})
    rows = [f"k{n},{cell.format(refund)}" for n, refund in enumerate([10, 11, 12, 99])]
    _, contract = drafted(bench, runs, ["Ticket,Refunded", *rows])
    assert contract["conversation"] == {"by": "thread_id", "idle": "12h"}
    bench.run()
    assert sorted(row["state"] for row in bench.table("runs")) == [*["CONFIRMED"] * 3, "DISAGREED"]


@pytest.mark.slow
def test_truth_about_each_turn_is_mentioned_and_not_drafted(bench):
    report, contract = drafted(bench, runs := turns(), ["Run,ok", *(f"{run['id']},yes" for [run] in runs)])
    assert "conversation" not in contract
    assert any("12 runs look like the turns of 4 conversations" in note for note in report.notes)


def test_check_previews_conversations_and_says_what_is_wrong_with_by(bench):
    bench.write("evaluators/polite.py", POLITE)
    bench.write("evaluators/whole.py", "def evaluate(turns):\n    return len(turns) == 3\n")
    checks = {"polite": {"use": "evaluators/polite.py", "model": "m"}, "whole": "evaluators/whole.py"}
    outcomes = [{"source": "qa", "key": "id", "within": "7d"}]
    bench.set_up({"runs": {"name": "app"}, "conversation": True, "checks": checks, "outcomes": outcomes}, qa=LABELS)
    bench.runs(*turns(tickets=9), trace("alone"))
    bench.rows("qa/a.csv", "id,at,ok", (run_id("0.2"), ago(1), "yes"), (run_id("1.0"), ago(1), "no"))
    others = {"lacking": None, "nothing": {"by": "metadata.chat"}, "lumping": {"by": "name"}}
    for name, setting in others.items():
        bench.contract(expecting("qa", conversation=setting or False), name)
    done = bench.recon("check")
    for line in (
        "They make 10 conversations by thread_id, each ending after 12h idle: a median of 3 turns, and at most 3.",
        "1 turns have no value at thread_id",
        "Check whole (needs turns): 9 pass, 1 fail",
        "2 of 2 rows reach a conversation, and 2 conversations find a row",
        "about 2.8 model calls",
    ):
        assert line in done.stdout
    warnings = dict(line.split(": ", 2)[1:] for line in done.stderr.splitlines())
    assert warnings.keys() == others.keys()
    assert all("`conversation: {by: thread_id, idle: 12h}`" in warning for warning in warnings.values())
    assert "finds nothing" in warnings["nothing"] and "lumps runs together" in warnings["lumping"]
