"""Cutting the turns of a thread into conversations."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Self

from recon_pipeline.core.records import JsonObject
from recon_pipeline.core.times import microseconds
from recon_pipeline.engine.mapping import find_thread
from recon_pipeline.formats.traces.readers.langgraph import is_resumed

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

    @classmethod
    def of(
        cls, root: JsonObject, started: datetime, by: Sequence[str] | None, stored: tuple[str, int, str] = ("", 0, "")
    ) -> Self:
        """`stored` are its trace id, trace batch and snapshot, which a sample's runs do not have."""
        ended = max(started, datetime.fromisoformat(root["end_time"])) if root.get("end_time") else started
        thread, resumes = find_thread(by, root) if by is not None else None, is_resumed(root.get("inputs"))
        return cls(root["id"], *stored, microseconds(started), microseconds(ended), thread, resumes)


@dataclass
class Erased:
    run_id: str
    turns: list[TurnFacts]
    on_request: bool


def late_turns(
    fresh: list[TurnFacts], kept: list[TurnFacts], erased: list[Erased], idle: Mapping[str, int]
) -> dict[str, str]:
    """The fresh turns that would have been part of an erased conversation, each with that one's run id."""
    known = {turn.turn_id for turn in kept}
    by_thread = defaultdict(list)
    owners: dict[str, str] = {}
    for turn in {turn.turn_id: turn for turn in (*kept, *fresh)}.values():
        by_thread[turn.thread].append(turn)
    for one in erased:
        first = min(one.turns, key=lambda turn: turn.started_at)
        gap, room = idle[first.contract_hash], MAX_TURNS - len(one.turns)
        start, end = first.started_at, max(turn.ended_at for turn in one.turns)
        thread = sorted(by_thread[first.thread], key=lambda turn: turn.started_at)
        earlier = [turn for turn in thread if turn.started_at < start]
        taken: list[TurnFacts] = []
        for turn in thread[len(earlier) :]:
            # What is said after a conversation has expired is not old itself.
            goes_on = one.on_request and len(taken) < room and (turn.resumes or turn.started_at - end <= gap)
            if turn.turn_id in known or not (turn.started_at <= end or goes_on):
                break
            taken.append(turn)
            end = max(end, turn.ended_at) if one.on_request else end
        for turn in reversed(earlier):
            if turn.turn_id in known or len(taken) >= room or start - turn.ended_at > gap:
                break
            taken.append(turn)
            start = turn.started_at
        owners |= {turn.turn_id: one.run_id for turn in taken}
    return owners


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
