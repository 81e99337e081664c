import gzip
import json
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from ..shared_data import SHARED, needs_shared
from ..workbench import LABELS, run_id
from .tickets import support

pytestmark = pytest.mark.slow
TOOL_CHECKS = ("tool_errors", "tool_loops", "retries")


def test_a_langgraph_agent_with_a_checkpointer(bench):
    folder = bench.root / "inbox" / "runs"
    folder.mkdir(parents=True)
    subprocess.run([sys.executable, "-m", f"{__package__}.record_tickets", folder], check=True)
    bench.set_up(support("desk", checks={name: name for name in TOOL_CHECKS}, dataset="tickets"), desk=LABELS)
    now = datetime.now(UTC).isoformat()
    bench.rows("desk/1.csv", "id,at,ok", ("good", now, "yes"), ("lost", now, "no"), ("paused", now, "yes"))
    bench.wait(days=8)
    bench.run()
    assert {row["keys"]["desk"][0]: (row["state"], row["verdict"], row["turns"]) for row in bench.table("runs")} == {
        "good": ("CONFIRMED", "pass", 3),
        "lost": ("DISAGREED", "fail", 2),
        "paused": ("CONFIRMED", "pass", 3),
        "waiting": ("MISSING_EVIDENCE", "unscored", 1),
    }
    [paused] = json.loads(bench.recon("explain", "paused", "--json").stdout)["runs"]
    assert [call["name"] for turn in paused["turns"] for call in turn["tool_calls"]] == ["look_up", "refund"]
    assert [[one["content"] for one in turn["messages"]] for turn in paused["turns"]] == [
        ["Refund order 7"],
        ["Order 7 is refunded."],
        ["Thanks", "You're welcome! Anything else?"],
    ]
    examples = {one["metadata"]["key"]: one for one in bench.table("examples")}
    assert {key: one["outputs"]["answer"] for key, one in examples.items()} == {
        "good": "It ships on Friday.",
        "paused": "Order 7 is refunded.",
    }
    roles = [one["role"] for one in examples["good"]["inputs"]["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]


def one_run_for_each_turn(root, tools, repeats_history):
    messages, tools = root["outputs"]["messages"], iter(tools)
    starts = [position for position, one in enumerate(messages) if one["role"] == "user"]
    for number, (start, end) in enumerate(pairwise([*starts, len(messages)])):
        own_id = run_id(f"{root['id']} {number} {repeats_history}")
        at = (datetime.fromisoformat(root["start_time"]) + timedelta(milliseconds=number)).isoformat()
        where = {"trace_id": own_id, "dotted_order": None, "start_time": at, "end_time": at}
        yield root | where | {
            "id": own_id,
            "name": "repeating" if repeats_history else "own",
            "inputs": {"messages": messages[0 if repeats_history else start : start + 1]},
            "outputs": {"messages": messages[0 if repeats_history else start + 1 : end]},
        }  # fmt: skip
        for position, message in enumerate(messages[start:end]):
            if message["role"] == "tool":
                child = next(tools)
                yield child | {
                    "trace_id": own_id,
                    "dotted_order": None,
                    "parent_run_id": own_id,
                    "id": f"{own_id} {position:03}",
                }


@needs_shared
def test_tau_airline_settles_alike_whole_and_cut_into_turns(bench):
    data = SHARED / "data" / "tau_airline"
    runs = list(map(json.loads, gzip.decompress((data / "runs.jsonl.gz").read_bytes()).splitlines()))
    roots = [run for run in runs if not run["parent_run_id"]]
    bench.settings(sources={"desk": {"key": ["ticket_id"], "observed_at": "observed_at", "label": "resolved"}})
    bench.write("inbox/desk/outcomes.csv", (data / "outcomes.csv").read_bytes())
    checks = {name: name for name in TOOL_CHECKS}
    terms = {"checks": checks, "outcomes": [{"source": "desk", "key": "metadata.ticket_id", "within": "14d"}]}
    bench.contract({"runs": {"name": roots[0]["name"]}, **terms}, "whole")
    bench.runs(runs)
    for name in ("own", "repeating"):
        bench.contract({"runs": {"name": name}, "conversation": {"by": "metadata.ticket_id"}, **terms}, name)
        children = ([run for run in runs if run["parent_run_id"] == root["id"]] for root in roots)
        bench.runs(*map(one_run_for_each_turn, roots, children, [name == "repeating"] * len(roots)))
    bench.run()
    rows = bench.table("runs")
    tickets = {(row["run_id"], row["contract"]): row["keys"]["desk"][0] for row in rows}
    scores = {name: {} for name in ("whole", "own", "repeating")}
    for row in bench.table("scores"):
        if row["check"] in checks:
            scores[row["contract"]][tickets[row["run_id"], row["contract"]], row["check"]] = row["score"]
    for name in scores:
        assert Counter(row["state"] for row in rows if row["contract"] == name) == {"CONFIRMED": 48, "DISAGREED": 72}
    assert scores["whole"] == scores["own"] == scores["repeating"] and len(set(scores["whole"].values())) > 1
    assert min(row["turns"] for row in rows if row["contract"] == "own") > 1
