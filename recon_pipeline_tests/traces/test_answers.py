"""What is taken as the answer in each provider's shapes, and when there is none."""

import pytest

from recon_pipeline.core.records import Reason
from recon_pipeline.core.thinking import without_thinking

from ..loop.test_mapping import CALL, assistant, evidence, user
from ..workbench import ago, expecting, trace

A = "At nine."
ASKED = {"messages": [user("When?")]}
GRAPH = {"ls_integration": "langgraph"}
RESULT = {"role": "tool", "tool_call_id": "1", "content": "9"}


def chat(message, finish_reason="stop"):
    return {"choices": [{"message": message, "finish_reason": finish_reason}]}


def response(*items, **more):
    return {"object": "response", "output": list(items), **more}


def gemini(*parts, stop="STOP"):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, "finishReason": stop}]}


def state(*added, **fields):
    return {"messages": [user("When?"), *added], **fields}


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f"<think>Eight?</think>\n\n{A}", A),
        (f" <THINKING>Eight?</THINKING><think></think>{A}", A),
        (f"Eight?\n</think>\n{A}", A),
        (f"[THINK]Eight?[/THINK]{A}", A),
        ("<think>Eight, or", ""),
        ("Wrap it in <think> and </think>", "Wrap it in <think> and </think>"),
        ("End it with </think> as usual.", "End it with </think> as usual."),
    ],
)
def test_thinking_is_taken_out(text, kept):
    assert without_thinking(text) == kept


@pytest.mark.parametrize(
    "outputs",
    [
        chat(assistant(f"<think>Eight?</think>{A}")),
        {"output": chat(assistant(A))},
        {"response": chat(assistant(A)), "ticket": 7},
        {"output": {"message": assistant([{"reasoningContent": {}}, {"text": A}])}, "stopReason": "end_turn"},
        gemini({"text": "Eight?", "thought": True}, {"text": "At ", "function_call": None}, {"text": "nine."}),
        {"message": assistant(A), "done_reason": "stop", "model": "m"},
        {"response": A, "done_reason": "stop", "model": "m"},
        {"content": A, "usage_metadata": {}},
        {"answer": A, "chat_history": [user("Hi"), assistant("Hello")]},
        assistant(
            [
                {"type": "text", "text": "I will search."},
                {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
                {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
                *({"type": "text", "text": text} for text in ("At", " ", "nine.")),
            ]
        ),
        {"output": ["At", " nine", "."]},
        {"output": [{"choices": [{"delta": {"content": text}}]} for text in ("At ", "nine.")]},
        {"output": [{"type": "AIMessageChunk", "content": text} for text in ("At ", "nine.")]},
        {"output": [gemini({"text": "At "}, stop=None), gemini({"text": "nine."})]},
        {"output": [{"type": "message_start", "message": {}}, {"delta": {"text": A}}]},
        {
            "output": [
                {"messageStart": {"role": "assistant"}},
                {"contentBlockDelta": {"delta": {"text": A}}},
                {"messageStop": {"stopReason": "end_turn"}},
                {"metadata": {}},
            ]
        },
        {"output": [{"type": "response.created"}, {"type": "response.completed", "response": response(assistant(A))}]},
        {"output": [{"type": "thinking", "thinking": "Eight?"}, {"type": "text", "text": A, "citations": None}]},
        {"hours": A, "finish_reason": "stop"},
        {"output": {"value": state(assistant(A)), "interrupts": []}},
        {"output": [state(), state(assistant(A))]},
        state(assistant("A draft."), answer=A),
        state(hours=A),
        state(hours=A, context=["Opens at 9"]),
        state(assistant("Let me see.", tool_calls=[CALL]), RESULT | {"content": A}),
    ],
)
def test_the_answer_is_found(outputs):
    found = evidence(ASKED, outputs)
    assert (found.answer, found.error, found.why_no_answer) == (A, None, None)


@pytest.mark.parametrize(
    "outputs",
    [
        chat(assistant("At n"), "length"),
        chat(assistant(None), "content_filter"),
        chat(assistant("<think>Eight, or")),
        chat(assistant(None, tool_calls=[{"function": {"name": "look", "arguments": '{"x'}}])),
        response(assistant("At"), status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
        {"response": "At n", "done_reason": "length"},
        response(),
        gemini(stop="SAFETY"),
        {"raw": {"type": "ai", "content": "{"}, "parsed": None, "parsing_error": "no JSON"},
        {"messages": []},
        state(assistant("Let me see.", tool_calls=[CALL]), RESULT, assistant("")),
        state(assistant(None, tool_calls=[CALL]), RESULT, assistant("Once more.", tool_calls=[CALL])),
        state(assistant(None, tool_calls=[CALL]), RESULT | {"status": "error"}),
        state(assistant(""), structured_response={"from": "the turn before"}),
        state(assistant("Sorry, need more steps to process this request.")),
    ],
)
def test_a_run_that_gave_no_answer_is_not_excused(outputs):
    found = evidence(ASKED, outputs)
    assert (found.error or not found.answer) and not found.why_no_answer


@pytest.mark.parametrize(
    "outputs",
    [
        {"results": [{"outputText": A, "stop_reason": "stop"}], "inputTextTokenCount": 3},
        {"first": assistant(A), "second": assistant("At ten.")},
        {"output": [{"agent": {"messages": [assistant(A)]}}]},
        {"output": "ChatCompletion(id='c1', choices=[Choice(...)])"},
        {"output": [[{"type": "AIMessageChunk", "content": text}, {"langgraph_step": 1}] for text in (A, "")]},
        {"role": "assistant", "data": A, "n": 1},
        {"output": "<generator object answer at 0x7f00>"},
        assistant([{"type": "image_url", "image_url": {}}]),
    ],
)
def test_an_unknown_shape_is_not_guessed_at(outputs):
    found = evidence(ASKED, outputs)
    assert (found.answer, found.why_no_answer[0]) == (None, Reason.UNKNOWN_SHAPE)
    assert evidence(ASKED, outputs, paths={"answer": ["outputs"]}).answer == outputs


@pytest.mark.parametrize(
    "outputs",
    [
        {"question": "2 + 2?", "choices": [{"text": "4"}, {"text": "5"}]},
        {"candidates": [{"name": "Ada"}], "role": "model"},
        {"total": 5, "usage": {"prompt_tokens": 9}},
        {"output": ["red wine", "tea ", "coffee", "water"]},
        {"output": []},
        {"stop_reason": "red light", "message": "Late"},
        {"output": [{"finish_reason": "cancelled"}, {"stop_reason": None}]},
        {"role": "assistant", "id": 7},
        {"type": "ai", "summary": "A paper"},
        {"type": "reasoning", "id": 4},
        {"call_id": "c1", "type": "sales_call"},
        {"messages": [], "total": 5},
        {"raw": "12 EUR", "parsed": 12, "currency": "EUR"},
        {"choices": ["red", "blue"], "model": "Golf"},
        {"content": {"parts": ["bolt"]}, "sku": 1},
        {"object": "response", "verb": "send"},
        {"output": [{"type": "text", "text": "Total", "page": 1}]},
        {"output": "get_user(id=7)"},
        {"output": "RunResult is a class."},
    ],
)
def test_users_own_values_are_no_envelopes(outputs):
    assert evidence({"a": 1}, outputs).answer == outputs.get("output", outputs)


@pytest.mark.parametrize(
    "inputs", [{"ticket": "Late"}, {"input": {"ticket": "Late", "answer": ""}}, {"input": {"resume": 1, "goto": []}}]
)
def test_a_graphs_answer_is_found_however_it_was_started(inputs):
    found = evidence(inputs, {"ticket": "Late", "route": "faq", "answer": A}, metadata=GRAPH)
    assert (found.answer, found.answer_to_compare({"route": "sales"})["route"]) == (A, "faq")


@pytest.mark.parametrize("left", [{"answer": A}, {"messages": [user("When?"), assistant(A)]}])
def test_what_no_node_wrote_is_an_earlier_turns_answer(left):
    def answer(update):
        node = {"outputs": update, "extra": {"metadata": {"thread_id": "t", "langgraph_node": "work"}}}
        return evidence({"q": "Where?"}, {"q": "Where?", **left}, node, metadata=GRAPH).answer

    assert [answer({}), answer(left), answer({"output": {"update": left}})] == [None, A, A]


def test_a_run_that_failed_after_an_interrupt_is_not_paused():
    found = evidence(ASKED, None, {"error": "GraphInterrupt()"}, error="KeyError('decisions')")
    assert (found.is_paused, found.error) == (False, "KeyError('decisions')")


def test_a_label_may_use_up_its_limit_of_tokens():
    found = evidence(ASKED, chat(assistant("spam"), "length"))
    assert (found.answer, found.error) == ("spam", None)


@pytest.mark.parametrize(
    ("outputs", "reference", "compared"),
    [
        (chat(assistant("Here:", tool_calls=[CALL])), {"x": 2}, {"x": 1}),
        (chat(assistant(None, tool_calls=[CALL])), {"name": "a", "args": {}}, {"name": "look", "args": {"x": 1}}),
        (chat(assistant(None, tool_calls=[CALL] * 2)), {"answer": [{"x": 2}]}, [{"x": 1}] * 2),
        ({"output": ["-", "tea"]}, {"answer": ["tea"]}, ["-", "tea"]),
        ({"output": ["Tea", "time"]}, {"answer": "Tea"}, "Teatime"),
        (state(assistant(A), topic="hours"), {"topic": "bags"}, {"topic": "hours"}),
        (state(assistant(A), topic="hours"), {"total": 5}, A),
        ({"label": "<think>Ham?</think>spam"}, {"label": "spam"}, {"label": "spam"}),
    ],
)
def test_the_reference_says_which_form_of_the_answer_it_is_about(outputs, reference, compared):
    assert evidence(ASKED, outputs).answer_to_compare(reference) == compared


def test_context_is_all_that_the_model_saw_or_nothing():
    page = {"type": "document", "source": {"type": "text", "data": "Opens at 9"}}
    asked = {"messages": [user([page]), assistant(None, tool_calls=[CALL]), RESULT]}
    assert evidence(asked, chat(assistant(A))).context == ["Opens at 9", "9"]
    searched = evidence(asked, response({"type": "web_search_call", "status": "completed"}, assistant(A)))
    assert searched.context == [] and [(call["name"], call["hosted"]) for call in searched.tool_calls] == [
        ("web_search", True)
    ]


def test_a_server_tool_that_failed_has_an_error():
    failed = {"type": "web_fetch_tool_result", "tool_use_id": "s", "content": {"error_code": "url_not_accessible"}}
    blocks = [{"type": "server_tool_use", "id": "s", "name": "web_fetch", "input": {}}, failed]
    assert "url_not_accessible" in evidence(ASKED, assistant(blocks)).tool_calls[0]["error"]


def test_a_tool_result_under_the_users_role_is_a_tools_message():
    result = user([{"type": "tool_result", "tool_use_id": "1", "content": "9"}])
    found = evidence({"messages": [user("When?"), assistant(None, tool_calls=[CALL]), result]}, assistant(A))
    assert (found.question, found.messages[2], len(found.messages)) == ("When?", RESULT, 4)


def test_an_example_leaves_out_the_release_under_test():
    request = {"model": "m", "instructions": "Be brief", "temperature": 0, "input": [user("When?")]}
    assert evidence(request, response(assistant(A)), run_type="llm").example_inputs == {"input": [user("When?")]}


def test_states_of_pauses_unknown_shapes_and_empty_lists(bench):
    bench.set_up(expecting("gold"), gold={"key": "id", "observed_at": "at", "value": "truth"})
    bench.contract({"runs": {"name": "App"}}, "misspelt")
    paused = state(assistant(None, tool_calls=[CALL]), __interrupt__=[{"value": "May I?"}])
    outputs = {"paused": paused, "odd": {"a": assistant(A), "b": assistant(A)}, "no items": {"output": []}}
    bench.runs(*(trace(name, value, inputs=ASKED) for name, value in outputs.items()))
    rows = ",".join(f'{{"id": "{name}", "at": "{ago(1)}", "truth": {{"answer": []}}}}' for name in outputs)
    bench.write("inbox/gold/truth.json", f"[{rows}]")
    [warning] = bench.run().warnings
    assert bench.states(*outputs) == ["PENDING", "PENDING", "CONFIRMED"]
    assert "`map.answer`" in bench.row("odd")["reason"]
    assert str(warning) == "misspelt: `runs` selects none of the 3 runs, whose commonest names are `app`"
    assert warning.cause in " ".join(bench.recon("status").stdout.split())


def test_an_edit_that_stops_selecting_is_named(bench):
    bench.contract({"runs": {"name": "app"}})
    bench.runs(trace("a"))
    bench.run()
    bench.contract({"runs": {"name": "ap"}})
    assert not bench.run().warnings
    bench.wait(hours=2)
    bench.runs(trace("b", age=-1 / 24))
    assert "none of the 1 runs since it was edited" in str(*bench.run().warnings)
