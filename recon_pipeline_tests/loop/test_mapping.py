import pytest

from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.traces.spans import spans_of
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.onboarding.samples import Sample

from ..shared_data import SHARED, needs_shared
from ..workbench import run_id, trace


def evidence(inputs, outputs, *children, paths=None, **fields):
    [root] = trace("a", outputs, inputs=inputs, **fields)
    runs = [root, *(root | {"id": str(n), "parent_run_id": root["id"]} | child for n, child in enumerate(children))]
    return Evidence(Trace.assemble([span.payload for run in runs for span in spans_of(run)], run_id("a")), paths)


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def serialised(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


CALL = {"id": "1", "type": "function", "function": {"name": "look", "arguments": '{"x": 1}'}}
Q, A = "营业时间？", "٩ صباحًا"


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        ({"text": Q}, {"output": A}),
        ({"messages": [["user", Q]]}, {"messages": [{"type": "human", "content": Q}, {"type": "ai", "content": A}]}),
        ({"messages": [user("old"), assistant("older"), user(Q)]}, {"choices": [{"message": assistant(A)}]}),
        (
            {"messages": [[serialised("SystemMessage", content="Be kind"), serialised("HumanMessage", content=Q)]]},
            {"generations": [[{"text": A, "message": serialised("AIMessage", content=A)}]], "llm_output": {}},
        ),
        (
            {"messages": [user([{"type": "image_url"}, {"type": "text", "text": Q}])]},
            assistant([{"type": "text", "text": A}]),
        ),
        (
            {"input": [user(Q)]},
            {"id": "r", "output": [{"type": "reasoning"}, assistant([{"type": "output_text", "text": A}])]},
        ),
        ({"input": Q}, {"output": {"type": "ai", "content": A}}),
        ({"input": Q}, {"input": Q, "context": [{"page_content": "x"}], "answer": A}),
        ({"messages": [user("hi")]}, {"messages": [user("hi"), assistant("Yes?"), user(Q), assistant(A), user("bye")]}),
    ],
)
def test_question_and_answer_are_found_in_the_usual_shapes(inputs, outputs):
    found = evidence(inputs, outputs)
    assert (found.question, found.answer) == (Q, A)


def test_an_earlier_turns_answer_is_not_this_runs():
    history = [user("first"), assistant("an old answer"), user("second")]
    for given in (history, history[-1:]):
        assert (
            evidence({"messages": given}, {"messages": [*history, assistant(None, tool_calls=[CALL])]}).answer is None
        )


@pytest.mark.parametrize(
    "outputs",
    [
        {"total": 5, "currency": "EUR"},
        {"vendor": "A", "role": "user", "content": "a field that is so named", "total": 5},
    ],
)
def test_structured_outputs_are_taken_whole(outputs):
    assert evidence({"a": 1, "b": 2}, outputs).answer == outputs


def test_a_lone_output_is_compared_under_its_name_if_the_reference_uses_it():
    lone = evidence({}, {"total": 5})
    assert (lone.answer, lone.answer_to_compare({"total": 5}), lone.answer_to_compare({"answer": 5})) == (
        5,
        {"total": 5},
        5,
    )


@pytest.mark.parametrize(
    "outputs",
    [
        {"documents": [{"page_content": "one", "metadata": {}}, {"page_content": " "}, {"pageContent": "two"}]},
        {"output": ["one", "two"]},
        {"output": [[{"page_content": "one"}, 0.9], [{"page_content": "two"}, 0.8]]},
        {"matches": [{"text": "one", "score": 1}, {"text": "two"}], "took": 3},
    ],
)
def test_context_is_what_retrievers_found(outputs):
    assert evidence({}, {}, {"run_type": "retriever", "outputs": outputs}).context == ["one", "two"]


def test_tools_are_the_context_only_where_there_is_no_retriever():
    tool = {"run_type": "tool", "name": "look", "inputs": {"input": "{'x': 1}"}, "outputs": {"output": "found"}}
    failed = tool | {"outputs": {"output": {"type": "tool", "content": "no", "status": "error"}}}
    found = evidence({}, {}, tool, failed)
    assert [(call["args"], call["output"], call["error"]) for call in found.tool_calls] == [
        ({"x": 1}, "found", None),
        ({"x": 1}, "no", "no"),
    ]
    assert found.context == ["found"]
    assert evidence({}, {}, tool, {"run_type": "retriever", "outputs": {"documents": []}}).context == []


def test_tool_calls_come_from_the_conversation_where_children_are_missing():
    messages = [
        user(Q),
        assistant(None, tool_calls=[CALL]),
        {"role": "tool", "tool_call_id": "1", "content": "9"},
        assistant(A),
    ]
    assert evidence({"messages": [user(Q)]}, {"messages": messages}).tool_calls == [
        {"name": "look", "args": {"x": 1}, "output": "9", "error": None}
    ]
    assert evidence({"messages": [user(Q)]}, {"messages": [user(Q), assistant(A)]}).tool_calls == []
    assert evidence({"text": Q}, {"output": A}).tool_calls is None


def test_a_path_that_finds_nothing_does_not_fall_back():
    found = evidence({"q": Q}, {"output": A}, paths={"answer": ["outputs.text"], "release": ["name", "metadata.model"]})
    assert (found.answer, found.label("release"), found.label("case")) == (None, "app / -", None)


def test_a_chats_example_is_the_conversation_up_to_its_answer_without_ids():
    said = [
        {"type": "human", "content": "hi", "id": "1"},
        {"type": "ai", "content": "Yes?"},
        {"type": "human", "content": Q},
    ]
    found = evidence({"messages": said[:1], "shop": 7}, {"messages": [*said, {"type": "ai", "content": A}]})
    assert found.example_inputs == {"shop": 7, "messages": [user("hi"), assistant("Yes?"), user(Q)]}


@needs_shared
@pytest.mark.parametrize(
    ("file", "question", "answer", "tools"),
    [
        ("langsmith_js_wrap_openai_stream.json", "howdy", "Howdy!", 0),
        ("langsmith_py_wrap_openai_.json", "howdy", "Howdy!", 0),
        ("trace_genres_revenue.jsonl", "Which 3 genres", "The three genres", 3),
        ("trace_albums_tracks.jsonl", "albums", "The query has returned the albums", 3),
    ],
)
def test_traces_as_the_sdks_recorded_them(file, question, answer, tools):
    sample = Sample()
    sample.add_export(SHARED / "data/exports" / file)
    [found] = map(Evidence, sample.traces())
    assert found.trace.root["finished"] and question in found.question and found.answer.startswith(answer)
    assert len(found.tool_calls) == len(found.context) == tools
    assert all(isinstance(call["args"], dict) and "input" not in call["args"] for call in found.tool_calls)
