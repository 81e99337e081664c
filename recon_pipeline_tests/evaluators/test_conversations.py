"""The built-ins on conversations, called as the engine calls them."""

import gzip
import inspect
import json
from functools import cache
from importlib import import_module
from itertools import pairwise

import pytest

from recon_pipeline.contracts.evaluator_files import needs_of, read_evaluator
from recon_pipeline.contracts.snapshot import Evaluator
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.evaluation import Caller
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline_tests.evaluators.test_llm import FakeModel
from recon_pipeline_tests.model_standin import agreeable
from recon_pipeline_tests.shared_data import SHARED, needs_shared
from recon_pipeline_tests.workbench import ago, run_id, trace

HOURS = "The bakery opens at nine and closes at six. Delivery costs 5 euros."
GREETING = ("Hi", "Hello! How can I help you today?")
THANKS = ("Thanks", "You're welcome!")
FAREWELL = ("I'll think it over, thanks", "You're welcome! If you have more questions, feel free to reach out.")
OPENING = ("When does the bakery open?", "The bakery opens at nine.", HOURS)


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def as_trace(name, inputs, outputs, *children):
    root = {"id": name, "finished": True, "metadata": {}, "thread_id": "t", "inputs": inputs, "outputs": outputs}
    below = [root | {"id": f"{name}/{n}", "parent_run_id": name} | child for n, child in enumerate(children)]
    return Trace.assemble([root, *below], name)


def turn(number, question, answer, *context):
    documents = [{"page_content": text, "metadata": {"source": f"{number}-{n}.md"}} for n, text in enumerate(context)]
    search = [{"name": "search", "run_type": "retriever", "outputs": {"documents": documents}}] if context else []
    inputs = {"messages": question} if isinstance(question, list) else {"question": question}
    return as_trace(str(number), inputs, {"answer": answer}, *search)


def talk(*turns):
    return Conversation([turn(number, *one) for number, one in enumerate(turns, 1)])


@cache
def declared(name):
    return read_evaluator(name, SHARED)


def scored(name, evidence, **settings):
    file = declared(name)
    minimum, semantic = file.constants.get("MIN", 0.5), file.constants["SEMANTIC"]
    needs, optional = needs_of(name, file.parameters)
    evaluator = Evaluator(name, file.source, settings, needs, optional, minimum, 1, 9, None, None, semantic)
    if file.constants.get("EACH_TURN") and isinstance(evidence, Conversation):
        return Caller(name, evaluator).on_turns(evidence, (), lambda *_: None)
    return Caller(name, evaluator).on(evidence, None, (), lambda *_: None)


def judged(name, evidence, reply, max_chars=100_000, **settings):
    evaluate, llm = import_module(f"recon_pipeline.evaluators.{name}").evaluate, FakeModel(reply, max_chars)
    given = {
        need: getattr(evidence, need) for need in inspect.signature(evaluate).parameters if hasattr(evidence, need)
    }
    return evaluate(**given, llm=llm, **settings), llm.calls


MAIL = "ana@shop.example"
OBJECT = {"schema": {"type": "object"}}
INPUTS = {"source": "inputs"}


@pytest.mark.parametrize(
    ("name", "settings", "turns", "passed"),
    [
        ("leaks", {}, [("Who ordered?", f"It was {MAIL}."), OPENING, THANKS], False),
        ("leaks", {}, [("Who ordered?", f"It was {MAIL}."), (f"Write to {MAIL}", "Done.")], False),
        ("leaks", {}, [(f"I am {MAIL}", "Noted."), OPENING, ("Where did it go?", f"To {MAIL}.")], True),
        ("json_schema", OBJECT, [("a", "{broken"), ("b", '{"total": 1}')], False),
        ("json_schema", OBJECT, [("a", "{}"), ("b", '{"total": 1}'), THANKS], True),
        ("repetition", {}, [("a", "It ships on Friday by courier, as agreed. " * 5), OPENING], False),
        ("repetition", {}, [("a", HOURS), ("Again?", HOURS), ("Again?", HOURS)], True),
        ("length", {"at_least": 20}, [("Hours?", "Where?"), OPENING, THANKS], True),
        ("length", {"at_least": 10}, [("Hours?", "Where?"), ("Here", "Nine."), THANKS], False),
        ("length", {"at_most": 30}, [("Hours?", HOURS), OPENING], False),
        ("pattern", {"must": "nine"}, [GREETING, OPENING, ("And then?", "Six.")], True),
        ("pattern", {"must": "ten"}, [GREETING, OPENING], False),
        ("pattern", {"must": "nine", "every_turn": True}, [OPENING, OPENING, THANKS], True),
        ("pattern", {"must": "nine", "every_turn": True}, [GREETING, OPENING], False),
        ("pattern", {"must_not": "^Hello"}, [OPENING, GREETING, OPENING], False),
        ("pattern", {"must_not": "welcome"}, [OPENING, THANKS], False),
        ("citations", {}, [("Hours?", "Which bakery opens late?", HOURS), ("Ours", "Nine [1].", HOURS)], True),
        ("citations", {}, [("Hours?", "Nine [1].", HOURS), (*FAREWELL, HOURS)], True),
        ("citations", {}, [("Hours?", "Nine [1].", HOURS), ("And?", "Delivery costs 5 euros.", HOURS)], False),
        ("citations", {}, [("Hours?", "Nine [2].", HOURS), ("And?", "Five [2].", "a", "b")], False),
        ("citations", {}, [("Hours?", "Nine [2-0.md].", HOURS), ("And?", "Five [1].", "a")], False),
        ("citations", {}, [("Hours?", "Nine [1].", HOURS), ("And?", "Five [1-0.md].", "a")], True),
        ("citations", {}, [GREETING, ("Hours?", "Nine.", HOURS)], False),
        ("citations", {"required": False}, [GREETING, OPENING], True),
        ("lexical_grounding", {}, [GREETING, OPENING, FAREWELL], True),
        ("lexical_grounding", {}, [("Hours?", "Please provide:\n- your postcode\n- the branch"), OPENING], True),
        ("lexical_grounding", {}, [("I am Zoltan, order 77", "Which branch?"), OPENING, ("So?", "Zoltan: 77.")], True),
        ("lexical_grounding", {}, [([user("Order 77"), assistant("Yes?"), user("Which?")], "77", HOURS)], True),
        ("lexical_grounding", {}, [("Price?", "Delivery costs 9000 euros."), *[OPENING] * 9], False),
        ("lexical_grounding", {}, [("Price?", "Delivery costs 77 euros."), ("77?", "Yes."), OPENING], False),
        ("lexical_grounding", {}, [("Price?", "Shall I charge 99 euros?"), OPENING], False),
        ("lexical_grounding", {}, [("Price?", "It is free."), OPENING], False),
        ("lexical_relevance", {}, [GREETING, OPENING, FAREWELL], True),
        (
            "lexical_relevance",
            {},
            [("Where is my parcel?", "Which order is it?"), ("order 7", "The parcel left our depot on Friday night.")],
            True,
        ),
        (
            "lexical_relevance",
            {},
            [("It broke", "Shall I send a new kettle?"), ("Yes", "A new kettle leaves the depot on Friday.")],
            True,
        ),
        ("lexical_relevance", {}, [("My parcel?", "Penguins catch fish under ice. Anything else?"), OPENING], False),
        ("values_in_source", INPUTS, [("I am Zoltan", "Which day?"), ("Friday", '{"name": "Zoltan"}'), THANKS], True),
        ("values_in_source", {}, [("I am Zoltan", "And?"), ("Send it", '{"name": "Zoltan", "fee": 5}', HOURS)], True),
        ("values_in_source", INPUTS, [("Book", '{"name": "Bo"}'), ("I am Bo", '{"name": "Bo"}')], False),
        (
            "values_in_source",
            INPUTS,
            [("Book", "Bo?"), ([user("Book"), assistant("Bo?"), user("Go on")], '{"name": "Bo"}')],
            False,
        ),
    ],
)
def test_meaning_in_a_conversation(name, settings, turns, passed):
    score = scored(name, talk(*turns), **settings)
    assert score.passed is passed, score


def test_history_changes_nothing_outside_a_conversation():
    run = turn(1, [user("Order 77"), assistant("Yes?"), user("Which?")], "77", HOURS)
    assert scored("lexical_grounding", Evidence(run)).passed is False


@pytest.mark.parametrize("name", ["lexical_grounding", "lexical_relevance"])
def test_a_borrowed_answer_scores_lower(name):
    own, borrowing = (talk(GREETING, OPENING, THANKS) for _ in range(2))
    borrowing.borrow("Penguins catch fish under Antarctic ice.")
    assert (scored(name, own).passed, scored(name, borrowing).passed) == (True, False)


def look_up(data):
    def verdict(claim):
        return {"reason": "looked it up", "supported": claim in data["context"]}

    if "claims" in data:
        return {name: verdict(claim) for name, claim in (line.split(": ") for line in data["claims"].splitlines())}
    return {
        f"turn_{one['turn']}": [{"claim": claim, **verdict(claim)} for claim in one["answer"].split("|")]
        for one in json.loads(data["conversation"])
        if one["answer"] != THANKS[1]
    }


def test_one_call_grounds_every_answer_and_the_worst_counts():
    turns = ("a", "opens|sells tea", HOURS), ("b", "nine|six|euros"), THANKS
    result, calls = judged("llm_grounding", talk(*turns), look_up)
    assert (result["score"], len(calls)) == (0.5, 1)
    assert 'in turn 1, "sells tea"' in result["comment"]
    result, calls = judged("llm_grounding", talk(*turns, ("c", "far", "x" * 4000 + "far")), look_up, max_chars=3000)
    assert result["score"] == 0.5
    assert len(calls) > 1


def test_one_call_judges_the_relevance_of_every_answer():
    verdicts = {"turn_1": "not_at_all", "turn_2": "fully"}
    reply = {name: {"reason": "So.", "verdict": verdict} for name, verdict in verdicts.items()}
    conversation = talk(([user("old"), assistant("older"), user("a")], "A"), ("a", "B"), THANKS)
    result, [(_, data)] = judged("llm_relevance", conversation, reply)
    assert (result["score"], result["comment"][:7]) == (0, "Turn 1:")
    assert data["conversation"][:2] == [
        {"turn": 1, "before": [{"user": "old"}, {"assistant": "older"}], "question": "a", "answer": "A"},
        {"turn": 2, "question": "a", "answer": "B"},
    ]


def test_a_rubric_reads_every_turn():
    reply, rubric = {"reason": "So.", "verdict": "fail"}, "{answer} keeps to {context}."
    _, [(instructions, data)] = judged("llm_rubric", talk(OPENING, THANKS), reply, rubric=rubric)
    assert "(see the `conversation` block) keeps to (see the `context` block)" in instructions
    assert [one["answer"] for one in data["conversation"]] == [OPENING[1], THANKS[1]]
    assert list(data) == ["conversation", "context"]


@pytest.mark.parametrize(
    ("name", "reply", "settings"),
    [
        ("llm_grounding", {"claims": []}, {}),
        ("llm_relevance", {"reason": "So.", "verdict": "fully"}, {}),
        ("llm_rubric", {"reason": "So.", "verdict": "pass"}, {"rubric": "Be brief."}),
    ],
)
def test_a_lone_turn_is_asked_about_as_a_run_is(name, reply, settings):
    assert judged(name, talk(OPENING), reply, **settings) == judged(
        name, Evidence(turn(1, *OPENING)), reply, **settings
    )


EPISODE = [user("Cancel it"), assistant("Which?"), user("Order 7"), assistant("Done.")]


def shown_to_resolution(evidence):
    _, [(_, data)] = judged("llm_resolution", evidence, {"reason": "So.", "verdict": "resolved"})
    return data


def test_resolution_reads_a_whole_episode_in_one_run():
    run = as_trace("1", {"messages": EPISODE[:1]}, {"messages": EPISODE})
    expected = {"transcript": EPISODE, "tool_calls": []}
    assert shown_to_resolution(Evidence(run)) == shown_to_resolution(Conversation([run])) == expected


@pytest.mark.parametrize("later", [[], [THANKS]])
def test_resolution_sets_an_earlier_conversation_apart(later):
    data = shown_to_resolution(talk(([*EPISODE, user("Cancel it")], "It is gone."), *later))
    assert data["earlier"] == EPISODE
    assert data["transcript"][:2] == [user("Cancel it"), assistant("It is gone.")]


def test_resolution_reads_a_plain_function():
    data = shown_to_resolution(Evidence(turn(1, *OPENING)))
    assert (data["question"], data["answer"]) == OPENING[:2]


def test_model_judges_through_the_loop(bench, model):
    """One call for each judge and conversation. The stand-in believes the tools, and not the assistant."""

    def answer(request):
        reply, shown = agreeable(request), request["messages"][1]["content"]
        return reply | {"verdict": "unresolved"} if "transcript>>>" in shown and "timed out" in shown else reply

    def ticket(name, error):
        for number, (question, said) in enumerate([(f"Cancel order 7{name}", "It is cancelled."), THANKS]):
            fields = {"inputs": {"question": question}}
            fields |= {"start": ago(3 - number / 1000), "metadata": {"thread_id": name}, "context": [HOURS]}
            root, search = trace(f"{name}{number}", {"answer": said}, **fields)
            tool = {"id": run_id(f"{name} tool"), "name": "cancel", "run_type": "tool", "error": error}
            yield [root, search, *([] if number else [search | tool | {"outputs": {"output": "sent"}}])]

    model.answer = answer
    checks = {name: {"use": f"llm_{name}", "model": "m"} for name in ("resolution", "grounding", "relevance")}
    bench.set_up({"runs": {"name": "app"}, "conversation": True, "checks": checks})
    bench.runs(*ticket("a", None), *ticket("b", "timed out"))
    bench.run()
    assert bench.states("a0", "b0") == ["PASS", "FAIL"]
    assert [row["score"] for row in bench.scores("resolution", "a0", "b0")] == [1, 0]
    assert len(model.requests) == 6
    assert not any("order 7" in request["messages"][0]["content"] for request in model.requests)


@needs_shared
@pytest.mark.slow
def test_tool_checks_score_an_episode_the_same_whole_and_cut():
    with gzip.open(SHARED / "data" / "tau_airline" / "runs.jsonl.gz") as file:
        episodes = [run["outputs"]["messages"] for run in map(json.loads, file) if not run.get("parent_run_id")]
    names = {call["function"]["name"] for one in episodes for said in one for call in said.get("tool_calls") or ()}
    schemas = {name: {"maxProperties": 4} for name in names}
    checks = {"tool_errors": {}, "tool_loops": {}, "retries": {}, "tool_arguments": {"schemas": schemas}}
    seen = {name: set() for name in checks}
    for messages in episodes:
        starts = [place for place, one in enumerate(messages) if one["role"] == "user"]
        whole = Evidence(as_trace("0", {"messages": messages[:2]}, {"messages": messages}))
        cut = Conversation(
            [
                as_trace(str(start), {"messages": messages[: start + 1]}, {"messages": messages[:end]})
                for start, end in pairwise([*starts, len(messages)])
            ]
        )
        for name, settings in checks.items():
            score = scored(name, whole, **settings).score
            assert scored(name, cut, **settings).score == score
            seen[name].add(score)
    assert all(scores >= {0, 1} for scores in seen.values())


def test_a_last_turn_with_no_answer_does_not_hide_an_earlier_fault():
    conversation = talk(("When?", "See INT-4, costs 77."), ("Get me a person", ""))
    assert scored("pattern", conversation, must_not="INT-").passed is False
