import pytest
from opentelemetry.exporter.otlp.json.file._log_exporter import FileLogExporter
from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.trace import SpanKind

from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.ledger.lookup import find_runs
from recon_pipeline.onboarding.samples import Sample
from recon_pipeline.upkeep.erasure.recording import erase
from recon_pipeline.upkeep.verify import verify

from ..shared_data import SHARED, needs_shared
from .synthetic import ANSWER, QUESTION, TRACE, batch, chat, lines, read, span

HEALTH, HEADLESS, BEHIND_A_GATEWAY = "1" * 32, "2" * 32, "3" * 32


def states(bench):
    return {row["run_id"]: row["state"] for row in bench.table("runs")}


@pytest.mark.slow
def test_a_collectors_growing_and_rotating_files(bench):
    bench.contract({"runs": {}})
    served = span(2, 1, trace=BEHIND_A_GATEWAY, kind=2, during=(0, 9)), span(3, 2, chat(), trace=BEHIND_A_GATEWAY)
    first = lines(batch(span(2, 1, chat()), span(1, trace=HEALTH), span(2, 1, chat(), trace=HEADLESS), *served))
    second = lines(batch(span(1, name="POST /chat")))
    live = bench.write("inbox/runs/data.json", first + second[:50])
    assert "Traces that wait for their root span, for up to an hour: 2." in bench.run().notes
    assert states(bench) == {BEHIND_A_GATEWAY: "PASS"}

    live.write_text(first + second)
    live.rename(live.with_name("data-2026-11-01T10-05-00.000.json"))
    live.write_text("")
    bench.run()
    assert states(bench) == {BEHIND_A_GATEWAY: "PASS", TRACE: "PASS"}
    assert len(bench.query("FROM spans WHERE NOT is_root")) == 6

    bench.wait(hours=2)
    bench.run()
    assert states(bench) == {BEHIND_A_GATEWAY: "PASS", TRACE: "PASS", HEADLESS: "PASS"}
    assert bench.query("FROM spans WHERE project_id IS NOT NULL") == []  # which write-back goes by
    with bench.ledger.read() as reader:
        assert find_runs(reader, [TRACE.upper()]) == [TRACE]
    plan = erase(bench.ledger, [TRACE])
    assert (plan.content["span"], plan.same_text) == (3, [HEADLESS, BEHIND_A_GATEWAY])
    assert erase(bench.ledger, [HEALTH]).content == {"span": 1}
    assert verify(bench.ledger).faults == []


def test_what_the_opentelemetry_sdk_writes(tmp_path):
    resource = Resource({"service.version": "1.4"})
    spans, logs = TracerProvider(resource=resource), LoggerProvider(resource=resource)
    spans.add_span_processor(SimpleSpanProcessor(FileSpanExporter(tmp_path / "spans.jsonl")))
    logs.add_log_record_processor(SimpleLogRecordProcessor(FileLogExporter(tmp_path / "logs.jsonl")))
    tracer, logger = spans.get_tracer("shop"), logs.get_logger("shop")
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find", "order.id": 7}
    with tracer.start_as_current_span("GET /health", kind=SpanKind.SERVER):
        pass
    with tracer.start_as_current_span("POST /chat", kind=SpanKind.SERVER) as request:
        with pytest.raises(KeyError), tracer.start_as_current_span("execute_tool find", attributes=tool):
            raise KeyError("order")
        with tracer.start_as_current_span("chat small", attributes={"gen_ai.operation.name": "chat"}):
            logger.emit(event_name="gen_ai.user.message", body={"content": QUESTION})
            logger.emit(event_name="gen_ai.choice", body={"index": 0, "message": {"content": ANSWER}})
    spans.shutdown()
    logs.shutdown()

    [found] = map(Evidence, read(tmp_path, {path.name: path.read_text() for path in tmp_path.glob("*.jsonl")}))
    assert found.trace.root["id"] == f"{request.get_span_context().trace_id:032x}"
    assert (found.question, found.answer, found.error) == (QUESTION, ANSWER, None)
    assert [(call["name"], call["error"]) for call in found.tool_calls] == [("find", "KeyError: 'order'")]
    assert (found.metadata["order.id"], found.metadata["service.version"]) == (7, "1.4")


@needs_shared
@pytest.mark.parametrize(
    "file, question, answer, tools",
    [
        ("otlp_genai_spans", "What is the weather", "It is sunny", ["get_weather", "get_time"]),
        ("otlp_openinference_rag", "what was meta's", "Meta Platforms", []),
        ("tempo_openllmetry", "list all helm", "There are two", ["helm_list_releases"]),
        ("langfuse_openai_agents", "What's the weather", "The weather in Tokyo is currently", ["get_weather"]),
    ],
)
def test_recorded_traces(file, question, answer, tools):
    sample = Sample()
    assert sample.add_export(SHARED / f"data/otel/{file}.json") is None
    [found] = map(Evidence, sample.traces())
    assert found.question.startswith(question) and found.answer.startswith(answer) and found.context
    assert [call["name"] for call in found.tool_calls or []] == tools
