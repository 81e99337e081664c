"""How well closing turns are told from requests and answers, and what that costs for each answer.

The phrases were developed on tau_airline. tau_retail is held out, and its turns are model-labelled.

Run: python benchmarks/closing_turns.py
"""

import gzip
import json
import timeit
from collections.abc import Iterator
from typing import NamedTuple

from labelled_runs import DATA

from recon_pipeline.engine.pleasantries import is_closing, is_courtesy, may_be_closing

# Episodes and turns count from 0. Each episode's last turn is a closing, but for these. One earlier turn is too.
END_WITH_A_REQUEST = {0, 6, 13, 14, 27, 39, 45}
EARLIER_CLOSINGS = {(38, 6)}
SIMULATORS_MARK = "###STOP###"


class Turn(NamedTuple):
    request: str
    reply: str
    closes: bool


def later_turns() -> Iterator[Turn]:
    with gzip.open(DATA / "tau_retail" / "runs.jsonl.gz") as file:
        roots = [run for run in map(json.loads, file) if not run.get("parent_run_id")]
    for episode, root in enumerate(roots):
        turns: list[list[str]] = []
        for message in root["outputs"]["messages"]:
            if message["role"] == "user":
                turns.append([message["content"].replace(SIMULATORS_MARK, "").strip(), ""])
            elif message["role"] == "assistant" and not message.get("tool_calls"):
                turns[-1][1] = message["content"]
        for position, (request, reply) in enumerate(turns):
            ends = position == len(turns) - 1 and episode not in END_WITH_A_REQUEST
            if position and request:
                yield Turn(request, reply, ends or (episode, position) in EARLIER_CLOSINGS)


def main() -> None:
    turns = list(later_turns())
    closings, others = ([turn for turn in turns if turn.closes is closes] for closes in (True, False))
    print(f"{len(closings)} closings, {sum(bool(turn.reply) for turn in closings)} with a reply; {len(others)} others")
    for rule in (is_closing, may_be_closing):
        found, wrong = (sum(rule(turn.request, turn.reply) for turn in side) for side in (closings, others))
        print(f"{rule.__name__}: {found} of the closings, {wrong} of the others")
    answers = [turn.reply for turn in others if turn.reply]
    print(f"is_courtesy: {sum(map(is_courtesy, answers))} of {len(answers)} real answers")
    for name, texts in (("all", answers), ("cut to 100 characters", [answer[:100] for answer in answers])):
        seconds = min(timeit.repeat(lambda texts=texts: list(map(is_courtesy, texts)), number=1, repeat=50))
        print(f"  {seconds / len(texts) * 1e6:.1f} µs an answer ({name})")


if __name__ == "__main__":
    main()
