import csv
import io
import json
import re

import pytest

from recon_pipeline.core.errors import ReconError
from recon_pipeline.engine.mapping import Evidence

from .synthetic import ANSWER, QUESTION, lines, read

LABELS = {"sessionId": "s1", "release": "1.4", "tags": ["prod"]}
TRACE = {"id": "t1", "timestamp": "2026-11-01T10:00:00Z", "name": "support", "input": None, "output": None, **LABELS}


def observation(number, kind, given=None, output=None, **fields):
    return {
        "id": f"o{number}",
        "traceId": "t1",
        "parentObservationId": "o0" if number else None,
        "type": kind,
        "name": kind.lower(),
        "startTime": f"2026-11-01T10:00:0{number}Z",
        "endTime": f"2026-11-01T10:00:0{number or 9}Z",
        "input": given,
        "output": output,
        "metadata": '{"ticket": "T-1"}',
        "level": "DEFAULT",
        **fields,
    }


OBSERVATIONS = [
    observation(0, "SPAN"),
    observation(1, "TOOL", '{"order": 7}', "Friday"),
    observation(2, "GENERATION", json.dumps(json.dumps([{"role": "user", "content": QUESTION}])), json.dumps(ANSWER)),
    observation(3, "GUARDRAIL", ANSWER, "safe"),
]
WIDE = [one | LABELS | {"traceName": "support"} for one in OBSERVATIONS]
SCORE = {"id": "x", "traceId": "t1", "timestamp": TRACE["timestamp"], "dataType": "NUMERIC", "environment": "default"}


def blob(rows):
    def cell(name, held):
        if name.endswith("Time") or name == "timestamp":
            return held.replace("T", " ").replace("Z", ".000000")
        return json.loads(held) if name == "metadata" else "" if name.startswith("parent") and not held else held

    return [{re.sub("([A-Z])", r"_\1", name).lower(): cell(name, held) for name, held in row.items()} for row in rows]


def as_csv(rows):
    writer = csv.DictWriter(file := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows({name: json.dumps(v) if isinstance(v, dict | list) else v for name, v in r.items()} for r in rows)
    return file.getvalue()


EXPORTS = {
    "older download": {"a.json": json.dumps({"trace": TRACE, "observations": OBSERVATIONS}, indent=2)},
    "newer download": {"a.json": json.dumps({"observations": WIDE, "scores": [SCORE]})},
    "blob json": {"a.json": json.dumps(blob(WIDE))},
    "blob jsonl": {"a.jsonl": lines(*blob(WIDE)), "scores.jsonl": lines(*blob([SCORE]))},
    "blob csv": {"a.csv": as_csv(blob(WIDE)), "scores.csv": as_csv(blob([SCORE]))},
    "older blobs": {"observations.jsonl": lines(*blob(OBSERVATIONS)), "traces.csv": as_csv(blob([TRACE]))},
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_run(tmp_path, name):
    [found] = map(Evidence, read(tmp_path, EXPORTS[name]))
    root = found.trace.root
    assert (root["id"], root["name"], root["thread_id"], root["tags"]) == ("t1", "support", "s1", ["prod"])
    assert (found.question, found.answer, found.context, root["finished"]) == (QUESTION, ANSWER, ["Friday"], True)
    assert (found.metadata["ticket"], found.metadata["release"]) == ("T-1", "1.4")
    assert [(call["name"], call["args"]) for call in found.tool_calls] == [("tool", {"order": 7})]


REPLY = {"messages": [{"role": "assistant", "content": ANSWER}]}
BLOCKS = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": ANSWER}]


@pytest.mark.parametrize(
    "fields, part, expected",
    [
        ({"output": {"choices": [{"message": REPLY["messages"][0]}]}}, "outputs", REPLY),
        ({"output": {"role": "assistant", "content": BLOCKS}}, "outputs", REPLY),
        ({"output": '{"name": "Ann", "role": "CTO"}'}, "outputs", {"name": "Ann", "role": "CTO"}),
        ({"level": "ERROR", "statusMessage": "429"}, "error", "429"),
        ({"input": None}, "content_recorded", False),
        ({"endTime": None}, "finished", False),
    ],
)
def test_how_a_generation_ended(tmp_path, fields, part, expected):
    [trace] = read(tmp_path, {"a.jsonl": lines(observation(0, "GENERATION", QUESTION) | fields)})
    assert trace.root[part] == expected


@pytest.mark.parametrize(
    "text, cause",
    [
        (as_csv(blob(WIDE)).replace("2026-11-01", "01.11.2026"), "`start_time` is not an ISO time"),
        ("id,answer\n1,yes\n", "the only CSV that is read"),
        (as_csv(blob(WIDE)) + 'o9,"cut', "cut short"),
    ],
    ids=["saved by a spreadsheet", "of something else", "cut"],
)
def test_a_csv_that_cannot_be_read_says_why(tmp_path, text, cause):
    with pytest.raises(ReconError, match=cause):
        read(tmp_path, {"a.csv": text})
