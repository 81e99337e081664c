import json
from base64 import b64encode

import pytest

from recon_pipeline.core.errors import ReconError
from recon_pipeline.engine.mapping import Evidence, find_key
from recon_pipeline.formats.traces.exports import Export

from .synthetic import ANSWER, QUESTION, TRACE, batch, chat, lines, logs, pairs, read, span, text, value

HTTP = span(1, None, {"http.route": "/chat"}, name="POST /chat", kind=2)
BARE = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small"}
ASKED = {"messages": [{"role": "user", "content": QUESTION}]}
REPLIED = {"messages": [{"role": "assistant", "content": ANSWER}]}
THOUGHT = {"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm."}, *text("", ANSWER)["parts"]]}
CALL = {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "find", "arguments": {"order": 7}}]}
RESULT = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Friday"}]}
DETAILS = {"gen_ai.input.messages": [text("user", QUESTION)], "gen_ai.output.messages": [THOUGHT]}
OLDER = {"gen_ai.user.message": {"content": QUESTION}, "gen_ai.choice": {"index": 0, "message": {"content": ANSWER}}}


def one(tmp_path, *records):
    [trace] = read(tmp_path, {"a.jsonl": lines(*records)})
    return trace


def call(attributes, **fields):
    return batch(span(2, 1, attributes, **fields), HTTP)


CALLS = {
    "genai": [call(chat(reply=[THOUGHT]))],
    "genai, structured": [call(BARE | DETAILS)],
    "details in a log": [
        logs(2, {"eventName": "gen_ai.client.inference.operation.details", "attributes": pairs(DETAILS)}),
        call(BARE),
    ],
    "older events in logs": [
        call(BARE),
        *(logs(2, {"attributes": pairs({"event.name": name}), "body": value(body)}) for name, body in OLDER.items()),
        logs(2, {"body": value("an ordinary log line")}),
    ],
    "older events on the span": [
        call(
            {"gen_ai.system": "openai"},
            events=[
                {"name": name, "attributes": pairs({"gen_ai.event.content": json.dumps(body)})}
                for name, body in OLDER.items()
            ],
        )
    ],
    "openinference": [
        call(
            {
                "openinference.span.kind": "LLM",
                "llm.input_messages.0.message.role": "user",
                "llm.input_messages.0.message.contents.0.message_content.text": QUESTION,
                "llm.output_messages.0.message.role": "assistant",
                "llm.output_messages.0.message.content": ANSWER,
            }
        )
    ],
    "older openllmetry": [
        call(
            {
                "llm.request.type": "chat",
                "gen_ai.prompt.0.role": "user",
                "gen_ai.prompt.0.content": json.dumps([{"type": "text", "text": QUESTION}]),
                "gen_ai.completion.0.role": "thinking",
                "gen_ai.completion.0.content": "Hm.",
                "gen_ai.completion.1.content": ANSWER,
            }
        )
    ],
    "adk": [
        call(
            {
                "gen_ai.request.model": "small",
                "gcp.vertex.agent.llm_request": json.dumps(
                    {"contents": [{"role": "user", "parts": [{"text": QUESTION}]}]}
                ),
                "gcp.vertex.agent.llm_response": json.dumps(
                    {"content": {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": ANSWER}]}}
                ),
            }
        )
    ],
    "langfuse": [
        call(
            {
                "langfuse.observation.type": "generation",
                "langfuse.observation.input": json.dumps(ASKED),
                "langfuse.observation.output": ANSWER,
            }
        )
    ],
}


@pytest.mark.parametrize("name", CALLS)
def test_every_convention_gives_the_same_run(tmp_path, name):
    root = one(tmp_path, *CALLS[name]).root
    assert (root["id"], root["name"], root["inputs"], root["outputs"]) == (TRACE, "POST /chat", ASKED, REPLIED)
    assert root["finished"] and root["content_recorded"] and root["start_time"] == "2026-11-01T10:00:00.000000+00:00"


@pytest.mark.parametrize(
    "spell", [str.upper, lambda id: b64encode(bytes.fromhex(id)).decode(), lambda id: id.lstrip("0")]
)
def test_ids_and_envelopes_in_every_spelling(tmp_path, spell):
    spans = [
        given | {name: spell(given[name]) for name in ("traceId", "spanId", "parentSpanId")}
        for given in (HTTP, span(2, 1, chat()))
    ]
    tempo = {"batches": [{"instrumentationLibrarySpans": [{"spans": spans[:1]}]}]}
    [trace] = read(tmp_path, {"a.json": json.dumps([tempo, batch(spans[1])], indent=1)})
    assert (trace.root["id"], trace.children[0]["parent_run_id"]) == (TRACE, f"{TRACE}:{1:016x}")


def test_a_tool_span_without_content_gets_it_from_the_messages(tmp_path):
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find", "gen_ai.tool.call.id": "c1"}
    calls = span(2, 1, chat(reply=[CALL])), span(4, 1, chat([text("user", QUESTION), CALL, RESULT]))
    for spans in (calls, (*calls, span(3, 1, tool))):
        found = Evidence(one(tmp_path, batch(HTTP, *spans)))
        assert [(c["name"], c["args"], c["output"]) for c in found.tool_calls] == [("find", {"order": 7}, "Friday")]
        assert (found.question, found.answer) == (QUESTION, ANSWER)


def test_decorated_functions_give_their_arguments_and_results(tmp_path):
    def decorated(kind, given, output):
        said = {"span.kind": kind, "entity.name": "find", "entity.input": json.dumps(given), "entity.output": output}
        return {f"traceloop.{name}": held for name, held in said.items()}

    workflow = decorated("workflow", {"args": [QUESTION], "kwargs": {}}, json.dumps(json.dumps({"total": 119})))
    tool = decorated("tool", {"args": [], "kwargs": {"order": 7}}, '"Friday"')
    trace = one(tmp_path, batch(HTTP, span(2, 1, workflow), span(3, 2, tool), span(4, 2, chat())))
    assert (trace.root["inputs"], trace.root["outputs"]) == ({"input": QUESTION}, {"total": 119})
    [found] = trace.children_of_type("tool")
    assert (found["name"], found["inputs"], found["outputs"]) == ("find", {"order": 7}, {"output": "Friday"})


@pytest.mark.parametrize("kind", ["GUARDRAIL", "EVALUATOR", "TOOL"])
def test_a_later_model_call_inside_something_else_is_not_the_answer(tmp_path, kind):
    inner = span(4, 3, chat(reply=[text("assistant", "safe")]))
    trace = one(tmp_path, batch(HTTP, span(2, 1, chat()), span(3, 1, {"openinference.span.kind": kind}), inner))
    assert trace.root["outputs"] == REPLIED and len(trace.children_of_type("tool")) == (kind == "TOOL")


@pytest.mark.parametrize(
    "last",
    [
        BARE,
        chat() | {"gen_ai.output.messages": json.dumps([text("assistant", ANSWER)])[:50]},
        {"llm.request.type": "chat", "gen_ai.completion.0.role": "assistant"},
        {"openinference.span.kind": "LLM", "output.value": "__REDACTED__"},
    ],
    ids=["absent", "cut", "switched off", "hidden"],
)
def test_an_answer_that_was_not_recorded_is_said_to_be_so(tmp_path, last):
    root = one(tmp_path, batch(HTTP, span(2, 1, chat()), span(3, 1, last))).root
    assert root["content_recorded"] is False and "outputs" not in root


def test_a_failure_on_the_way_to_the_answer_is_the_runs_and_a_retried_one_is_not(tmp_path):
    raised = [{"name": "exception", "attributes": pairs({"exception.type": "Timeout", "exception.message": "30 s"})}]
    failed = span(2, 1, BARE, status={"code": "STATUS_CODE_ERROR"}, events=raised)
    root = one(tmp_path, batch(HTTP, failed)).root
    assert (root["error"], root["content_recorded"]) == ("Timeout: 30 s", True)
    assert "error" not in one(tmp_path, batch(HTTP, failed, span(3, 1, chat()))).root
    agent = span(2, 1, {"gen_ai.operation.name": "invoke_agent"}, status={"code": 2, "message": "Max turns"})
    assert one(tmp_path, batch(HTTP, agent, span(3, 2, chat()))).root["error"] == "Max turns"


@pytest.mark.parametrize(
    "attributes, calls",
    [
        ({"gen_ai.tool.name": "find", "gen_ai.tool.call.arguments": '{"order": 7}'}, 1),
        ({"openinference.span.kind": "TOOL", "input.value": '{"args": [], "kwargs": {"order": 7}, "quiet": true}'}, 1),
        ({"gen_ai.tool.name": "(merged tools)", "gcp.vertex.agent.tool_call_args": "N/A"}, 0),
    ],
)
def test_what_counts_as_a_tool_call(tmp_path, attributes, calls):
    trace = one(tmp_path, batch(HTTP, span(2, 1, attributes), span(3, 1, chat())))
    assert [tool["inputs"] for tool in trace.children_of_type("tool")] == [{"order": 7}] * calls


def test_a_retriever_gives_its_texts_and_not_bare_ids(tmp_path):
    ids = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": '[{"id": "d1", "score": 0.9}]'}
    texts = {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": "Friday"}
    assert Evidence(one(tmp_path, batch(HTTP, span(2, 1, ids), span(3, 1, texts)))).context == ["Friday"]


def test_a_reply_that_was_cut_off_says_so(tmp_path):
    root = one(tmp_path, call(chat() | {"gen_ai.response.finish_reasons": ["MAX_TOKENS"]})).root
    assert root["outputs"]["messages"][0]["finish_reason"] == "length"


def test_what_the_user_set_on_any_span_is_found_from_the_root(tmp_path):
    own = {
        "order.id": 7,
        "traceloop.association.properties.ticket": "T-1",
        "metadata": '{"shop": "north"}',
        "session.id": "s1",
        "tag.tags": ["prod"],
    }
    root = one(tmp_path, batch(HTTP, span(2, 1, own), span(3, 2, chat() | {"order.id": 8, "http.url": "x"}))).root
    paths = ["order.id", '"order.id"', "ticket", "shop", "service.version", "model"]
    assert find_key([f"metadata.{path}" for path in paths], root) == ["7", "7", "T-1", "north", "1.4", "small"]
    assert (root["thread_id"], root["tags"]) == ("s1", ["prod"]) and "http.url" not in root["metadata"]


def test_traces_without_a_model_are_no_runs(tmp_path):
    others = span(2, 1, {"db.system": "postgresql"}), span(3, 1, BARE | {"gen_ai.operation.name": "embeddings"})
    assert read(tmp_path, {"a.json": lines(batch(HTTP, *others), {"resourceMetrics": []})}) == []


def test_a_bad_span_costs_no_other_and_is_not_quoted(tmp_path):
    bad = [{"traceId": "secret!"}, {"attributes": "secret"}, {"startTimeUnixNano": "secret"}, {"events": "secret"}]
    (path := tmp_path / "a.json").write_text(lines(batch(*(HTTP | one for one in bad), HTTP), {"resourceSpans": 7}))
    assert len(list(export := Export(path))) == 1
    assert export.warning == "5 rejected, the first at line 1: an id is neither hex nor base64"


@pytest.mark.parametrize("message", [b"\n\x04\n\x02\n\x00", b"\x28\xb5\x2f\xfd\x00\x00"], ids=["protobuf", "zstd"])
def test_a_file_of_binary_messages_says_what_to_set(tmp_path, message):
    (path := tmp_path / "data.json").write_bytes(len(message).to_bytes(4) + message)
    with pytest.raises(ReconError, match="`format: json`"):
        list(Export(path))
