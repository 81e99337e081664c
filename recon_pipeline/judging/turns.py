"""Cutting the turns of a thread into conversations."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby

MAX_TURNS = 500
"""So many are sooner strangers who share a default thread id than one conversation. The next turn begins another."""


@dataclass(slots=True)
class TurnFacts:
    """Times are in microseconds since 1970."""

    turn_id: str
    trace_id: str
    trace_batch: int
    contract_hash: str
    started_at: int
    ended_at: int
    thread: str | None
    resumes: bool
    """It takes up a paused run, however long that has waited."""


def conversations_of(turns: list[TurnFacts], idle: Mapping[str, int]) -> Iterator[list[TurnFacts]]:
    """`idle` is by snapshot. A conversation goes by that of its first turn."""
    ordered = sorted(turns, key=lambda turn: (turn.thread or "", turn.started_at, turn.ended_at, turn.turn_id))
    for thread, alike in groupby(ordered, lambda turn: turn.thread):
        current: list[TurnFacts] = []
        ended_at = 0
        for turn in alike:
            if current:
                goes_on = turn.resumes or turn.started_at - ended_at <= idle[current[0].contract_hash]
                if not (thread and goes_on and len(current) < MAX_TURNS):
                    yield current
                    current = []
            current.append(turn)
            ended_at = max(ended_at, turn.ended_at)
        yield current
