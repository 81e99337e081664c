"""Synthetic OTLP, and reading it without a ledger."""

import json

from recon_pipeline.onboarding.samples import Sample

TRACE = "0af7651916cd43dd8448eb211c80319c"
START = 1_793_527_200 * 10**9
QUESTION, ANSWER = "Where is order 7?", "It ships on Friday."


def value(held):
    if isinstance(held, dict):
        return {"kvlistValue": {"values": pairs(held)}}
    if isinstance(held, list):
        return {"arrayValue": {"values": [value(item) for item in held]}}
    return {"intValue": str(held)} if isinstance(held, int) else {"stringValue": held}


def pairs(attributes):
    return [{"key": key, "value": value(held)} for key, held in attributes.items()]


def span(number, parent=None, attributes=None, *, during=None, trace=TRACE, **fields):
    start, end = during or ((number, number + 1) if parent else (0, 99))
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"span {number}",
        "startTimeUnixNano": str(START + start * 10**9),
        "endTimeUnixNano": START + end * 10**9,
        "attributes": pairs(attributes or {}),
        "status": {},
        **fields,
    }


def batch(*spans):
    resource = {"attributes": pairs({"service.name": "shop", "service.version": "1.4"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": list(spans)}]}]}


def logs(number, *events, trace=TRACE):
    ids = {"traceId": trace, "spanId": f"{number:016x}", "timeUnixNano": str(START)}
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [ids | event for event in events]}]}]}


def text(role, content):
    return {"role": role, "parts": [{"type": "text", "content": content}]}


def chat(prompt=None, reply=None):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "small",
        "gen_ai.input.messages": json.dumps(prompt or [text("user", QUESTION)]),
        "gen_ai.output.messages": json.dumps(reply or [text("assistant", ANSWER)]),
    }


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(folder, files):
    sample = Sample()
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
        assert sample.add_export(folder / name) is None
    return sample.traces()
