import pytest

from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.formats.traces.spans import spans_of
from recon_pipeline.formats.traces.trace import Trace, thread_of
from recon_pipeline.judging.turns import MAX_TURNS, Erased, TurnFacts, conversations_of, late_turns

from ..workbench import trace

SYSTEM = {"role": "system", "content": "Be brief."}
SAID = [
    ("Where is order 7?", "Which one?"),
    ("Yes", "Sure?"),
    ("Yes", "It ships on Friday."),
    ("Thanks", "You're welcome!"),
]


def user(text):
    return {"role": "user", "content": text}


def bot(text):
    return {"role": "assistant", "content": text}


def history(turns):
    return [message for question, answer in SAID[:turns] for message in (user(question), bot(answer))]


def conversation(*turns, paths=None):
    traces = []
    for number, (inputs, outputs, *more) in enumerate(turns):
        runs = trace(str(number), outputs, inputs=inputs, **(more[0] if more else {}))
        traces.append(Trace.assemble([span.payload for run in runs for span in spans_of(run)], runs[0]["id"]))
    return Conversation(traces, paths)


STYLES = {
    "own text": lambda n, q, a: ({"question": q}, {"answer": a}),
    "own text beside settings": lambda n, q, a: ({"message": q, "locale": "en"}, {"reply": a, "cost": 2}),
    "history beside it": lambda n, q, a: ({"query": q, "history": history(n)}, {"output": a}),
    "messages beside it": lambda n, q, a: ({"question": q, "messages": history(n)}, {"output": a}),
    "own messages": lambda n, q, a: ({"messages": [SYSTEM, user(q)]}, {"messages": [bot(a)]}),
    "whole history": lambda n, q, a: ({"messages": [SYSTEM, *history(n), user(q)]}, {"choices": [{"message": bot(a)}]}),
    "last two messages": lambda n, q, a: ({"messages": [*history(n)[-2:], user(q)]}, {"output": a}),
    "history in the state": lambda n, q, a: ({"messages": [user(q)]}, {"messages": history(n + 1)}),
    "state and no messages": lambda n, q, a: ({"question": q}, {"messages": history(n + 1)}),
}


@pytest.mark.parametrize("style", STYLES)
def test_each_message_is_there_once_however_the_turns_carry_their_history(style):
    found = conversation(*(STYLES[style](number, *said) for number, said in enumerate(SAID)))
    assert [one for one in found.messages if one != SYSTEM] == history(4)
    assert found.messages.count(SYSTEM) <= 1
    assert [turn["question"] for turn in found.turns] == [question for question, _ in SAID]
    assert found.question == "Yes" and "It ships on Friday." in str(found.answer)


def test_what_only_the_history_shows_is_kept():
    """The second turn was not traced, and a person wrote to the user after it."""
    whole = [*history(2), bot("Kim here, from the warehouse."), user("Hello Kim")]
    found = conversation(STYLES["own text"](0, *SAID[0]), ({"messages": whole}, {"output": "Hello"}))
    assert found.messages == [*whole, bot("Hello")]


def test_a_question_that_failed_is_not_repeated_and_the_conversation_still_has_its_answer():
    asked = [user("Where is order 7?"), user("Hello?")]
    found = conversation(
        ({"messages": asked[:1]}, {}, {"error": "timeout"}), ({"messages": asked}, {"output": "In May."})
    )
    assert found.messages == [*asked, bot("In May.")]
    assert (found.error, found.has_answer) == ("Turn 1: timeout", True)


def test_a_result_that_one_turn_has_is_the_answer_where_a_path_names_it():
    turns = [({"question": "Book it"}, {"reply": "Done", "seat": "4A"}), ({"question": "Is it hot?"}, {"reply": "No"})]
    found = conversation(*turns, paths={"answer": ["outputs.seat"]})
    assert found.answer == "4A" and found.messages[-1]["role"] == "assistant"


def test_an_example_has_the_history_unless_the_turn_carries_it():
    own, beside = (
        conversation(*(STYLES[style](number, *said) for number, said in enumerate(SAID)))
        for style in ("own text", "messages beside it")
    )
    assert own.example_inputs == {"question": "Yes", "messages": [*history(2), user("Yes")]}
    assert beside.example_inputs == {"question": "Yes", "messages": history(2)}
    assert own.own_reference == (2, "It ships on Friday.")


def cut(*turns):
    facts = [TurnFacts(str(start), "", 1, "s", start, end, thread, resumes) for thread, start, end, resumes in turns]
    return [[turn.started_at for turn in one] for one in conversations_of(facts, {"s": 10})]


def test_a_gap_runs_from_the_end_of_a_turn_and_does_not_part_a_pause_from_its_resumption():
    assert cut(("a", 0, 5, False), ("a", 15, 15, False), ("a", 26, 26, False), ("a", 99, 99, True)) == [
        [0, 15],
        [26, 99],
    ]
    assert cut((None, 0, 0, False), (None, 1, 1, True)) == [[0], [1]]
    assert list(map(len, cut(*(("a", start, start, False) for start in range(MAX_TURNS + 1))))) == [MAX_TURNS, 1]


def test_late_turns_of_an_erased_conversation_end_at_a_gap_a_kept_turn_or_the_limit():
    def late(starts, kept=(), resumes=(), on_request=True):
        def facts(times):
            return [TurnFacts(str(at), "", 1, "s", at, at, "a", at in resumes) for at in times]

        return sorted(
            map(int, late_turns(facts(starts), facts(kept), [Erased("50", facts([50]), on_request)], {"s": 10}))
        )

    assert late([19, 30, 40, 60, 70, 81]) == [30, 40, 60, 70]
    assert late([40, 60], on_request=False) == [40]
    assert late([900, 905], resumes=[900]) == [900, 905]
    assert late([900], kept=[800], resumes=[900]) == []
    assert len(late(range(51, 999))) == MAX_TURNS - 1


def test_history_in_other_words_is_not_said_again():
    """The prompt wraps the question, and the application tidies the reply."""
    turns = [
        ({"messages": [*history(number), user(f"Answer this: {question}")]}, {"output": f"{answer} [1]"})
        for number, (question, answer) in enumerate(SAID)
    ]
    assert [one["content"] for one in conversation(*turns).messages[1::2]] == [f"{answer} [1]" for _, answer in SAID]
    assert len(conversation(turns[0], turns[2]).messages) == 6


@pytest.mark.parametrize("has_history", [True, False])
def test_a_tool_loop_of_model_calls_is_one_answer_with_its_results(has_history):
    def call(name):
        return {"type": "function_call", "call_id": name, "name": "look_up", "arguments": '{"order": 7}'}

    def result(name):
        return {"type": "function_call_output", "call_id": name, "output": "Friday"}

    steps = [
        (user("Where is order 7?"), call("1")),
        (result("1"), call("2")),
        (result("2"), bot("It ships on Friday.")),
        (user("Thanks"), call("3")),
        (result("3"), bot("You're welcome!")),
    ]
    turns, before = [], []
    for given, reply in steps:
        turns.append(({"input": [*before, given]}, {"object": "response", "output": [reply]}, {"run_type": "llm"}))
        before += [given, reply] if has_history else []
    found = conversation(*turns)
    assert "".join(one["role"][0] for one in found.messages) == "uatatauata"
    assert [one["output"] for one in found.tool_calls] == ["Friday"] * 3 and found.context == ["Friday"]
    assert (found.question, found.answer) == ("Where is order 7?", "It ships on Friday.")
    assert [turn.answer for _, turn in found.each_turn()] == [found.answer] == [found.own_reference[1]]
    assert found.example_inputs["input"] == [user("Where is order 7?")]


def test_history_after_a_pause_adds_only_what_followed_it():
    """The Agents SDK's root shows no tool calls, its session has them, and its tracer skips a resumed run."""

    def calls(name):
        return {"type": "function_call", "call_id": name, "name": name, "arguments": "{}"}

    def result(name):
        return {"type": "function_call_output", "call_id": name, "output": f"{name} is done"}

    session = [user("Where?"), calls("find"), result("find"), bot("Here."), user("Refund"), calls("refund")]
    session += [result("refund"), bot("Refunded."), user("Thanks"), bot("Bye")]
    more = {"metadata": {"ls_integration": "openai-agents-sdk"}}
    found = conversation(
        *(({"input": session[:asked]}, {"output": [session[reply]]}, more) for asked, reply in [(1, 3), (5, 5), (9, 9)])
    )
    assert found.parts[1].is_paused
    said = ["Where?", "Here.", "Refund", "", "refund is done", "Refunded.", "Thanks", "Bye"]
    assert [one["content"] for one in found.messages] == said


def test_an_empty_thread_id_gives_way_to_a_session_id():
    assert thread_of({"thread_id": None, "session_id": "s"}) == "s"
