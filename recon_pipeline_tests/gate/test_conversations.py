import pytest

from recon_pipeline.gate.choosing import Choice

from ..workbench import VALUES, ago, run_id, trace

APP = """
def adds(inputs):
    said = [one["content"] for one in inputs["messages"] if one["role"] == "user"]
    return {"total": sum(int(text.split()[-1]) for text in said), "for": said[0].split()[0]}

def forgets(inputs):
    return adds({"messages": inputs["messages"][-1:]})

def chats(inputs):
    reply = "Oops" if inputs["messages"][-1]["content"] == "Break" else "Fine"
    return {"messages": [*inputs["messages"], {"role": "assistant", "content": reply}]}
"""
CHECKS = {
    "each": "EACH_TURN = True\ndef evaluate(answer):\n    return answer != 'Oops'\n",
    "turns": "def evaluate(turns):\n    return all(t['answer'] != 'Oops' and not t['tool_calls'] for t in turns)\n",
    "ending": "def evaluate(messages):\n    return 'Solved' in str(messages[-1])\n",
}


def with_checks(gate, names, **more):
    for name in names:
        gate.bench.write(f"evaluators/{name}.py", CHECKS[name])
    gate.contract(conversation=True, checks={name: {"use": f"evaluators/{name}.py"} for name in names}, **more)
    gate.app(APP)


def order(name, number, age=3):
    """Only the first turn has the customer, in a tool's output, and only the second has the key."""
    thread = {"thread_id": name}
    first = trace(
        f"{name}1", {"total": number}, age=age, key="N/A", metadata=thread, inputs={"question": f"Zoltan {number}"}
    )
    tool = {"id": run_id(f"{name} tool"), "parent_run_id": first[0]["id"], "run_type": "tool", "name": "look_up"}
    later = {"metadata": thread, "key": name}
    return [
        *first,
        first[0] | tool | {"outputs": {"customer": "Zoltan"}},
        *trace(f"{name}2", {"total": number + 10}, age=age - 0.01, inputs={"question": "and 10"}, **later),
        *trace(f"{name}3", {"answer": "You're welcome!"}, age=age - 0.02, inputs={"question": "Thanks"}, **later),
    ]


def test_checks_judge_the_new_answer_and_not_the_history(gate):
    with_checks(gate, CHECKS, map={})
    history = [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "1", "name": "look_up", "args": {}}]},
        {"role": "tool", "content": "found", "tool_call_id": "1"},
        {"role": "assistant", "content": "Oops"},
    ]
    gate.examples(
        rows=[{"inputs": {"messages": [*history, {"role": "user", "content": last}]}} for last in ("Go on", "Break")]
    )
    gate.run("chats", None, floor=0.5)
    assert [[case.candidate.scores[name].passed for name in CHECKS] for case in gate.receipt.cases] == [
        [True, True, None],
        [False, False, None],
    ]
    assert "judges a whole conversation" in gate.section("Checks skipped")[0]


@pytest.mark.slow
@pytest.mark.parametrize("mask", [None, {"fields": ["customer"]}])
def test_live_cases_ask_the_last_request_and_settle_on_its_value(gate, mask):
    bench = gate.bench
    with_checks(gate, ["ending"], **({"mask": mask} if mask else {}))
    bench.runs(order("a", 1), order("b", 2), order("ongoing", 3, age=0.1))
    bench.run()
    gate.examples()
    gate.run("adds", "forgets", choice=Choice(gate.file, pending=3))
    assert sorted(case.attempt.outputs["total"] for case in gate.receipt.cases) == [11, 12]
    assert ("Zoltan" in gate.receipt_file.read_text()) == (mask is None)

    # A turn that arrives before the receipt does not change what its cases were taken from.
    bench.runs(trace("a0", {"total": 0}, age=3.01, key="a", metadata={"thread_id": "a"}))
    bench.run()
    gate.drop_receipt()
    bench.rows("books/1.csv", "id,at,amount", ("a", ago(0), 11), ("b", ago(0), 99))
    bench.run()
    assert gate.counts() == {"CONFIRMED": 1, "DISAGREED": 1}
    assert {row["verdict"] for row in bench.table("runs") if row["receipt_id"]} == {"pass"}


@pytest.mark.slow
def test_a_dataset_of_conversations_is_gated_from_langsmith(gate, langsmith):
    bench = gate.bench
    with_checks(gate, ["each"], dataset="golden")
    bench.settings(sources={"books": VALUES}, langsmith={"projects": ["live"], "write": ["datasets"]})
    langsmith.add_runs("live", [run for n in range(8) for run in order(f"k{n}", n)])
    bench.rows("books/1.csv", "id,at,amount", *((f"k{n}", ago(1), n + 10) for n in range(8)))
    bench.run()
    assert gate.run("forgets", "adds", choice=Choice(origin="langsmith")) == "regression"
    command = ("gate", "app", "--target", "app:adds", "--baseline", "app:forgets", "--commit", "abc", "--experiment")
    assert "PASSED" in bench.recon(*command).stdout
    assert bench.run().counts["receipts"] == 1
