"""Readers run on every trace, whatever an application puts into it."""

import json
from random import Random

from recon_pipeline.core.records import canonical
from recon_pipeline.engine.mapping import MAPPED, Evidence
from recon_pipeline.formats.traces.trace import Trace

from ..loop.test_mapping import CALL, assistant
from .test_answers import ASKED, RESULT, A, chat, gemini, response, state

OUTPUTS = [
    chat(assistant(A, tool_calls=[CALL])),
    gemini({"text": A}, {"functionCall": {"name": "look", "args": {}}}),
    response({"type": "file_search_call", "results": [{"text": A}]}, assistant(A)),
    state(assistant(None, tool_calls=[CALL]), RESULT, assistant(None, tool_calls=[CALL])),
    {"output": {"value": state(assistant(A)), "interrupts": []}},
    {"raw": {"type": "ai", "content": [{"type": "text", "text": A}]}, "parsed": {"total": 5}},
]
ODD = ["null", "[]", "{}", '""', "1", "true", '"x"', "[[]]", "[null]", '[{"a": 1}]']
METADATA = [{}, {"ls_integration": "langgraph", "thread_id": "t"}, {"ls_integration": "openai-agents-sdk"}]


def places(value):
    for name in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, name
        yield from places(value[name])


def test_no_mutation_of_a_trace_raises():
    random, endings = Random(0), set()
    for _ in range(2000):
        content = json.loads(json.dumps({"inputs": ASKED, "outputs": random.choice(OUTPUTS)}))
        for holder, name in random.sample([*places(content)], 2):
            holder[name] = json.loads(random.choice(ODD))
        root = {"id": "a", "metadata": random.choice(METADATA), "thread_id": None, **content}
        child = root | {"run_type": random.choice(["llm", "tool", "retriever"])}
        found = Evidence(Trace(root, [child | random.choice([{}, {}, {"error": "GraphInterrupt()"}])]))
        canonical(
            [
                found.to_store(MAPPED),
                found.needs_trace([]),
                found.example_inputs,
                found.answer_to_compare({"parsed": 1}),
            ]
        )
        endings.add(found.why_no_answer and found.why_no_answer[0].name)
    assert endings >= {None, "PAUSED", "UNKNOWN_SHAPE"}
