"""Runs real agents around a scripted model, and saves what LangSmith's tracers upload. Usage: FOLDER."""

import json
import os
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

script, uploads, ids = [], [], count()


def says(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": f"msg_{next(ids)}", "role": "assistant", "status": "completed", "content": content}


def calls(name, **args):
    return {"type": "function_call", "call_id": f"call_{next(ids)}", "name": name, "arguments": json.dumps(args)}


def searches_files(text):
    found = [{"file_id": "f", "filename": "rules.md", "score": 0.9, "text": text}]
    return {"type": "file_search_call", "id": "fs_1", "status": "completed", "queries": ["pets"], "results": found}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.reply(200, {"batch_ingest_config": {"use_multipart_endpoint": False, **BATCHES}})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/runs/batch"):
            uploads.append(body)
            self.reply(202, {})
        elif (output := script.pop(0)) is None:
            self.reply(400, {"error": {"message": "context too long"}})
        else:
            fixed = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "created_at": 1, "model": "m"}
            self.reply(200, {"id": f"resp_{next(ids)}", "object": "response", "output": output, **fixed})

    def reply(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


BATCHES = {
    "size_limit": 100,
    "size_limit_bytes": None,
    "scale_up_nthreads_limit": 1,
    "scale_up_qsize_trigger": 1000,
    "scale_down_nempty_trigger": 4,
}


@contextmanager
def recording(name, *replies):
    from langsmith.run_trees import get_cached_client

    script[:] = replies
    with suppress(Exception):
        yield
    get_cached_client().flush()
    assert not script, f"{name} left replies unused"
    runs = {kind: [run for upload in uploads for run in upload.get(kind, [])] for kind in ("post", "patch")}
    Path(sys.argv[1], f"{name}.json").write_text(json.dumps(runs))
    uploads.clear()


def record_langgraph():
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langchain.agents.structured_output import ToolStrategy
    from langchain.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Command, interrupt
    from langsmith import traceable
    from typing_extensions import TypedDict

    model = ChatOpenAI(model="m", use_responses_api=True, max_retries=0)
    policy = tool("policy", description="Rules")(lambda topic: "Error: no topic" if topic == "?" else "Pets are free.")
    direct = tool("refund", description="Refunds", return_direct=True)(lambda order: f"Order {order} is refunded.")
    asking = tool("ask", description="Asks a person")(lambda question: interrupt(question))
    ask = {"messages": "And pets?"}

    def thread(name):
        return {"configurable": {"thread_id": name}}

    def graph(state, node, **options):
        return StateGraph(state).add_node("work", node).add_edge(START, "work").compile(**options)

    class Total(TypedDict):
        total: int

    class Ticket(MessagesState):
        category: str

    class Invoice(TypedDict):
        text: str
        total: int

    with recording("lg_direct", [says("One moment."), calls("refund", order="7")]):
        create_agent(model, [direct]).invoke(ask)
    with recording("lg_file_search", [searches_files("Pets are free."), says("Pets are free.")]):
        create_agent(model, [{"type": "file_search", "vector_store_ids": ["v"]}]).invoke(ask)
    with recording("lg_sets_a_field"):
        graph(Ticket, lambda _: {"category": "pets"}).invoke(ask)
    with recording("lg_no_messages"):
        graph(Invoice, lambda _: {"total": 119}, name="reader").invoke({"text": "119 in all"})
    with recording("lg_extracts", [says("Here it is."), calls("Total", total=119)]):
        graph(MessagesState, lambda s: {"messages": model.bind_tools([Total]).invoke(s["messages"])}).invoke(ask)
    with recording("generator"):
        list(traceable(lambda: (yield from ("Pets", " are", " free", ".")))())
    with recording("lg_in_a_function", [calls("policy", topic="pets")], [says("Pets are free.")]):
        traceable(lambda question: create_agent(model, [policy]).invoke({"messages": question}))("And pets?")

    agent = create_agent(model, [], response_format=ToolStrategy(Total), checkpointer=InMemorySaver())
    with recording("lg_structured", [calls("Total", total=119)]):
        agent.invoke(ask, thread("a"))
    with recording("lg_structured_then_empty", [says("")], None):
        agent.invoke({"messages": "And the next one?"}, thread("a"))
        script.clear()

    agent = create_agent(model, [policy, asking], checkpointer=InMemorySaver())
    with recording("lg_failed_tool", [calls("policy", topic="?")], [says("I cannot tell.")]):
        agent.invoke(ask, thread("b"))
    with recording("lg_tool_interrupts", [calls("ask", question="May I?")]):
        agent.invoke(ask, thread("b"))
    with recording("lg_resumed", [says("Pets are free.")]):
        agent.invoke(Command(resume="Pets are free."), thread("b"))

    agent = create_agent(model, [policy], checkpointer=InMemorySaver(), interrupt_before=["tools"])
    with recording("lg_breakpoint", [says("Let me see."), calls("policy", topic="pets")]):
        agent.invoke(ask, thread("c"))
    with recording("lg_continued", [says("Pets are free.")]):
        agent.invoke(None, thread("c"))

    class Faq(TypedDict):
        question: str
        answer: str

    faq = graph(
        Faq, lambda s: {"answer": "Pets are free."} if "pets" in s["question"] else {}, checkpointer=InMemorySaver()
    )
    with recording("lg_answers_in_a_field"):
        faq.invoke({"question": "And pets?"}, thread("e"))
    with recording("lg_leaves_the_field"):
        faq.invoke({"question": "And bags?"}, thread("e"))
    with recording("lg_v2_in_a_function", [says("Pets are free.")]):
        traceable(lambda question: create_agent(model).invoke({"messages": question}, version="v2"))("And pets?")

    approval = HumanInTheLoopMiddleware({"policy": True})
    agent = create_agent(model, [policy], checkpointer=InMemorySaver(), middleware=[approval])
    with recording("lg_awaits_approval", [calls("policy", topic="pets")]):
        agent.invoke(ask, thread("d"))
    with recording("lg_rejected", [says("I may not look.")]):
        agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), thread("d"))


def record_agents_sdk():
    import agents
    from agents import Agent, GuardrailFunctionOutput, Runner, function_tool, output_guardrail
    from langsmith.integrations.openai_agents_sdk import OpenAIAgentsTracingProcessor

    agents.set_trace_processors([OpenAIAgentsTracingProcessor()])

    def policy(topic: str) -> str:
        return "Pets are free."

    def run(**options):
        Runner.run_sync(Agent("support", "Be brief", model="m", **options), "And pets?", max_turns=2)

    def guard(trips):
        async def check(_context, _agent, output):
            await Runner.run(Agent("guard", model="m"), output)
            return GuardrailFunctionOutput(None, trips)

        return [output_guardrail(check)]

    tools, looks_up, answer = [function_tool(policy)], [calls("policy", topic="pets")], [says("Pets are free.")]
    with recording("ag_stops_on_tool", looks_up):
        run(tools=tools, tool_use_behavior="stop_on_first_tool")
    with recording("ag_awaits_approval", looks_up):
        run(tools=[function_tool(policy, needs_approval=True)])
    with recording("ag_handoff", [calls("transfer_to_pets")], answer):
        run(handoffs=[Agent("pets", model="m")])
    with recording("ag_guarded", answer, [says("The reply is safe.")]):
        run(output_guardrails=guard(trips=False))
    with recording("ag_tripwire", answer, [says("The reply is unsafe.")]):
        run(output_guardrails=guard(trips=True))
    with recording("ag_subagent_fails", [calls("expert", input="pets")], None, answer):
        run(tools=[Agent("expert", model="m").as_tool("expert", "Knows")])
    with recording("ag_search_then_tool", [searches_files("Cats count as pets."), *looks_up], answer):
        run(tools=tools)
    with recording("ag_second_try", None, answer), agents.trace("support"):
        with suppress(Exception):
            run()
        run()
    with recording("ag_list", [says('{"response": ["cats", "dogs"]}')]):
        run(output_type=list[str])
    with recording("ag_private", answer):
        private = agents.RunConfig(trace_include_sensitive_data=False)
        Runner.run_sync(Agent("support", model="m"), "And pets?", run_config=private)
    with recording("ag_first_call_fails", None):
        run()
    with recording("ag_out_of_turns", looks_up, [calls("policy", topic="cats")]):
        run(tools=tools)


def serve():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    os.environ |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "x"}
    os.environ |= {"LANGSMITH_ENDPOINT": url, "LANGSMITH_API_KEY": "x", "LANGSMITH_TRACING": "true"}


if __name__ == "__main__":
    serve()
    record_langgraph()
    record_agents_sdk()
