"""The conversations in a sample of runs, and noticing them where no contract says how to group its runs."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low

from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.contracts.snapshot import Conversation
from recon_pipeline.core.records import JsonObject
from recon_pipeline.core.times import MICROSECOND
from recon_pipeline.engine.mapping import find_key
from recon_pipeline.engine.turns import Turn
from recon_pipeline.formats.traces.trace import Trace
from recon_pipeline.judging.turns import TurnFacts, conversations_of
from recon_pipeline.reporting.replaced_runs import MIN_SHARE_OF_TURNS, TURN_GAP

Turns = list[Trace]

THREAD = ["thread_id"]
THREAD_GAP = timedelta(hours=12)
"""A thread id is meant to name a conversation, so its turns may be as slow as mail."""
LONG_LIVED, CHAT_GAP = timedelta(days=7), timedelta(minutes=5)
"""A value that comes back for longer names a customer or a channel. Only a quick exchange on it is a conversation."""
MANY_TURNS = 50
MAX_MIXED = 0.1


@dataclass(frozen=True)
class Truth:
    """What an outcome's rows are keyed by."""

    key: list[str]
    is_value: bool
    has_row: Callable[[JsonObject], bool]
    """Of a root run."""


@dataclass(frozen=True)
class Noticed:
    setting: Conversation
    conversations: list[Turns]
    is_truth_per_turn: bool

    @property
    def line(self) -> str:
        paths = [path if path.replace(".", "").isidentifier() else json.dumps(path) for path in self.setting.by]
        by = paths[0] if len(paths) == 1 else f"[{', '.join(paths)}]"
        return f"conversation: {{by: {by}, idle: {self.setting.idle}}}"

    def __str__(self) -> str:
        runs, by = sum(map(len, self.conversations)), ", ".join(self.setting.by)
        return f"{runs:,} runs look like the turns of {len(self.conversations):,} conversations, by {by}"


def group(traces: Sequence[Trace], setting: Conversation) -> list[Turns]:
    """As judging would."""
    by_id = {trace.root["id"]: trace for trace in traces}
    facts = [TurnFacts.of(trace.root, _times(trace.root)[0], setting.by) for trace in traces]
    idle = {"": to_timedelta(setting.idle) // MICROSECOND}
    return [[by_id[turn.turn_id] for turn in turns] for turns in conversations_of(facts, idle)]


def _times(root: JsonObject) -> tuple[datetime, datetime]:
    started = datetime.fromisoformat(root["start_time"])
    return started, max(started, datetime.fromisoformat(root.get("end_time") or root["start_time"]))


def notice(traces: Sequence[Trace], truths: Sequence[Truth]) -> Noticed | None:
    """By the thread, unless an outcome's key fits the truth better or holds more turns together."""
    found = []
    for by in (THREAD, *(truth.key for truth in truths if "id" not in truth.key)):
        if idle := _idle_for(traces, by):
            conversations = group(traces, setting := Conversation(by, idle))
            if not is_lumped(conversations, by):
                found.append(Noticed(setting, conversations, any(_is_per_turn(one, conversations) for one in truths)))
    return min(found, key=lambda one: (one.is_truth_per_turn, len(one.conversations)), default=None)


def _idle_for(traces: Sequence[Trace], by: list[str]) -> str | None:
    """None unless runs with one value follow each other soon, and ask different things."""
    threads = [turns for turns in group(traces, Conversation(by, "3650d")) if len(turns) > 1]
    gaps_by_thread = [gaps for turns in threads if (gaps := _gaps(turns))]
    gaps = [gap for gaps in gaps_by_thread for gap in gaps]
    if len(gaps_by_thread) < 2 or len(gaps) < MIN_SHARE_OF_TURNS * len(traces):
        return None
    usual = median_low(gaps)
    if median_low(_times(turns[-1].root)[0] - _times(turns[0].root)[0] for turns in threads) > LONG_LIVED:
        return "1h" if usual <= CHAT_GAP else None
    if usual <= TURN_GAP:
        return "12h"
    return "2d" if by == THREAD and usual <= THREAD_GAP else None


def _gaps(turns: Turns) -> list[timedelta]:
    """Before each run that is neither a retry nor made at the same time as the one before it."""
    gaps = []
    for before, after in pairwise(map(Turn, turns)):
        (began, ended), (started, _) = _times(before.trace.root), _times(after.trace.root)
        if began < started and ended <= started and before.question != after.question:
            gaps.append(started - ended)
    return gaps


def is_lumped(conversations: Sequence[Turns], by: list[str]) -> bool:
    """Whether the paths find something like a model's name or a default id, which strangers share."""
    sizes = Counter[tuple[str, ...]]()
    for turns in conversations:
        sizes[tuple(find_key(by, turns[0].root) or ())] += len(turns)
    runs, commonest = sizes.total(), max((size for value, size in sizes.items() if value), default=0)
    in_long_ones = sum(len(turns) for turns in conversations if len(turns) > MANY_TURNS)
    return commonest > max(runs, MANY_TURNS) / 2 or in_long_ones > runs / 2


def with_several_keys(conversations: Sequence[Turns], key: list[str]) -> int:
    found = ({tuple(one) for turn in turns if (one := find_key(key, turn.root))} for turns in conversations)
    return sum(len(keys) > 1 for keys in found)


def _is_per_turn(truth: Truth, conversations: Sequence[Turns]) -> bool:
    longer = [turns for turns in conversations if len(turns) > 1]
    if "id" not in truth.key:
        return with_several_keys(longer, truth.key) > MAX_MIXED * len(longer)
    # A label on one turn, such as a rating at the end, speaks of the whole conversation.
    rows = [count for turns in longer if (count := sum(truth.has_row(turn.root) for turn in turns))]
    return truth.is_value or sum(count > 1 for count in rows) > len(rows) / 2
