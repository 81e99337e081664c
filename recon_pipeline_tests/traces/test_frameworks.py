"""Traces as the frameworks themselves record them."""

import subprocess
import sys
from pathlib import Path

import pytest

from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.onboarding.samples import Sample

from ..langsmith_loop.projects import connect, serve
from ..shared_data import SHARED, needs_shared
from ..workbench import run_id, trace

PETS, BAGS, INVOICE = "Pets are free.", "The bag limit is 23 kg.", {"vendor": "Acme", "total": 119}


def summary(file):
    """The answer or what stands in its place, and the tools, with a `!` for each that raised."""
    sample = Sample()
    sample.add_export(file)
    [run] = map(Evidence, sample.traces())
    answer = "FAILED" if run.error else run.why_no_answer[0].name if run.why_no_answer else run.answer
    return answer, " ".join(call["name"] + "!" * bool(call["error"]) for call in run.tool_calls or [])


@pytest.mark.slow
def test_langgraph_and_the_agents_sdk(tmp_path):
    subprocess.run([sys.executable, Path(__file__).with_name("record_frameworks.py"), tmp_path], check=True)
    assert {file.stem: summary(file) for file in tmp_path.iterdir()} == {
        "generator": (PETS, ""),
        "lg_direct": ("Order 7 is refunded.", "refund"),
        "lg_file_search": (PETS, "file_search"),
        "lg_sets_a_field": ("pets", ""),
        "lg_no_messages": (119, ""),
        "lg_extracts": ({"total": 119}, "Total"),
        "lg_in_a_function": (PETS, "policy"),
        "lg_structured": ({"total": 119}, ""),
        "lg_structured_then_empty": ("FAILED", ""),
        "lg_failed_tool": ("I cannot tell.", "policy"),
        "lg_tool_interrupts": ("PAUSED", "ask"),
        "lg_resumed": (PETS, "ask"),
        "lg_breakpoint": ("PAUSED", "policy"),
        "lg_continued": (PETS, "policy"),
        "lg_awaits_approval": ("PAUSED", "policy"),
        "lg_rejected": ("I may not look.", ""),
        "lg_answers_in_a_field": (PETS, ""),
        "lg_leaves_the_field": (None, ""),
        "lg_v2_in_a_function": (PETS, ""),
        "ag_list": (["cats", "dogs"], ""),
        "ag_private": ("NOT_RECORDED", ""),
        "ag_first_call_fails": ("FAILED", ""),
        "ag_stops_on_tool": (PETS, "policy"),
        "ag_awaits_approval": ("PAUSED", "policy"),
        "ag_handoff": (PETS, ""),
        "ag_guarded": (PETS, ""),
        "ag_tripwire": ("FAILED", ""),
        "ag_subagent_fails": (PETS, "expert!"),
        "ag_search_then_tool": (PETS, "file_search policy"),
        "ag_second_try": (PETS, ""),
        "ag_out_of_turns": ("FAILED", "policy policy"),
    }


@needs_shared
def test_the_shared_recordings():
    expected = {
        "ag_guardrail": (BAGS, "lookup"),
        "ag_max_turns": ("FAILED", "lookup lookup"),
        "ag_model_error": ("FAILED", "lookup"),
        "ag_tool_error": (BAGS, "broken!"),
        "an_cited": (BAGS, ""),
        "an_empty": ("FAILED", ""),
        "an_tool_only": (INVOICE, "inv"),
        "lc_agent_badargs": (None, "policy!"),
        "lc_agent_responses": (BAGS, "policy"),
        "lc_interrupt": ("PAUSED", "refund"),
        "lc_preamble_then_empty": ("FAILED", "policy"),
        "lc_resume": ("Done, refunded.", "refund"),
        "lc_structured_raw": (INVOICE, ""),
        "lc_turn2_string": (PETS, ""),
        "lc_turn2_string_empty": (None, ""),
        "oa_resp_incomplete": ("FAILED", ""),
        "oa_resp_mcp_failed": (BAGS, "lookup!"),
    }
    assert {name: summary(SHARED / f"data/sdk_traces/{name}.jsonl") for name in expected} == expected


def test_a_guardrails_model_call_is_not_the_agents_answer_when_pulled(bench, langsmith):
    def model_call(name, text, **metadata):
        place = {"id": run_id(name), "parent_run_id": root["id"], "run_type": "llm", "outputs": reply(text)}
        return root | place | {"extra": {"metadata": sdk | metadata}}

    def reply(text):
        return {
            "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]
        }

    sdk = {"ls_integration": "openai-agents-sdk"}
    [root] = trace("a", reply("It is safe."), metadata=sdk, age=0.1)
    connect(bench, {"runs": {}, "checks": {"says": {"use": "pattern", "must": "Pets"}}})
    serve(langsmith, [root, model_call("own", PETS), model_call("guard", "It is safe.", ls_agent_type="middleware")])
    bench.run()
    assert bench.states("a") == ["PASS"]


def test_a_threads_earlier_answer_does_not_pass_when_pulled(bench, langsmith):
    thread = {"ls_integration": "langgraph", "thread_id": "t"}
    [root] = trace("a", {"question": "And pets?", "answer": BAGS}, inputs={"question": "And pets?"}, metadata=thread)
    node = {"id": run_id("node"), "parent_run_id": root["id"], "name": "route", "outputs": {}}
    connect(bench, {"runs": {}})
    serve(langsmith, [root, root | node | {"extra": {"metadata": thread | {"langgraph_node": "route"}}}])
    bench.run()
    assert bench.states("a") == ["FAIL"]
