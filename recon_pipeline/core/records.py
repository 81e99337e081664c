"""Frozen records, states and hashing: the words that every other module shares."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, NamedTuple

import msgspec

Json = Any
JsonObject = dict[str, Any]


class State(StrEnum):
    """A run's state under a contract. Only CONFIRMED means verified."""

    CONFIRMED = "CONFIRMED"
    DISAGREED = "DISAGREED"
    FAIL = "FAIL"
    PENDING = "PENDING"
    MISSING_EVIDENCE = "MISSING_EVIDENCE"
    PASS = "PASS"


class Reason(StrEnum):
    """Why an evaluator gave no score. Code decides by these; the message beside one is for people."""

    NO_INPUT = "no_input"
    CANNOT_TELL = "cannot_tell"
    BAD_SCORE = "bad_score"
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"
    NO_MODEL_REPLY = "no_model_reply"
    UNUSABLE_REPLY = "unusable_reply"
    WAITS_FOR_MODEL = "waits_for_model"
    WAITS_FOR_IDLE = "waits_for_idle"
    NOT_SAMPLED = "not_sampled"
    UNFINISHED = "unfinished"
    PAUSED = "paused"
    UNKNOWN_SHAPE = "unknown_shape"
    NOT_RECORDED = "not_recorded"
    ERASED = "erased"
    ANSWER_CHANGED = "answer_changed"


class Span(NamedTuple):
    """One copy of a root or child run."""

    run_id: str
    trace_id: str
    is_root: bool
    name: str | None
    run_type: str | None
    started_at: datetime | None
    finished: bool
    project_id: str | None
    thread: str | None
    payload: JsonObject
    tracer: str | None = None
    """None for a run in LangSmith's form."""
    trace_guessed: bool = False
    """It names no trace, so `trace_id` is its furthest known ancestor, or its own id."""
    is_read: bool = False
    """Readers need it, whatever its type."""


def furthest(run_id: str, above: Mapping[str, str]) -> str:
    """The last of the ancestors that `above` leads to."""
    passed = {run_id}
    while (further := above.get(run_id, run_id)) not in passed:
        passed.add(run_id := further)
    return run_id


@dataclass(slots=True)
class OutcomeRow:
    """One row of an outcome file, as understood. Not frozen, which is slow for millions."""

    line: int
    cells: dict[str, str]
    """The text of the columns that the source names, under those names."""
    kind: Literal["stated", "conflict", "ignored", "rejected"]
    """`conflict` is a row that contradicts another with which it should form one value."""
    reason: str | None = None
    """Why the row is not `stated`. Names columns and never quotes cells, which must stay erasable."""
    key: tuple[str, ...] | None = None
    observed_at: datetime | None = None
    """For a bare date, the last microsecond of that day."""
    day_start: datetime | None = None
    """Set for a bare date only."""
    is_right: bool | None = None
    """What a label or an event says."""
    value: JsonObject | None = None
    """The reference. Rows that form one value each carry all of it. Empty cells are left out."""
    complete: bool = True
    """False if a cell of the value is empty or unreadable: the rest can disagree, but cannot confirm."""
    fingerprint: str | None = None
    """Equal for rows that say the same thing, however their files spell it."""
    part: int = 0
    """Position among the rows that form one value, so that identical line items are not duplicates."""


@dataclass(frozen=True, slots=True)
class Problem:
    """Something that a step could not process, and carried on without."""

    place: str
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


class Unread(Problem):
    """A warning about what lies in the inbox unread. Every job repeats it until it is put right."""


@dataclass
class Report:
    """What a step did. It reaches Dagster's event log, so it never holds the content of a run or outcome."""

    counts: Counter[str] = field(default_factory=Counter)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    done: list[str] = field(default_factory=list)
    """What `counts` cannot say, for the log."""

    def __add__(self, other: "Report") -> "Report":
        return Report(
            self.counts + other.counts,
            self.problems + other.problems,
            self.warnings + other.warnings,
            self.notes + other.notes,
            self.done + other.done,
        )


_encode = msgspec.json.Encoder(order="sorted").encode
parse_json = msgspec.json.Decoder().decode


def canonical(value: Json) -> bytes:
    """The one JSON form that is stored and hashed: UTF-8, sorted keys, no spaces."""
    return _encode(value)


def hash_bytes(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def hash_json(value: Json) -> str:
    return hash_bytes(_encode(value))


def digest(value: Json) -> str:
    """A value's hash cut to a UUID, for ids and for joining on content that is stored apart."""
    bits = hashlib.sha256(_encode(value)).hexdigest()
    return f"{bits[:8]}-{bits[8:12]}-8{bits[13:16]}-8{bits[17:20]}-{bits[20:32]}"


def hash_fraction(value: Json) -> float:
    """A repeatable stand-in for a random number in [0, 1)."""
    return int.from_bytes(hashlib.sha256(_encode(value)).digest()[:6]) / 2**48


def short_hash(tagged: str) -> str:
    return tagged.removeprefix("sha256:")[:12]


def is_blank(value: Json) -> bool:
    """Whether a value is no evidence at all: null, blank text, `{}` or a list of only such."""
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list):
        return all(map(is_blank, value))
    return value is None or value == {}


def as_reference(value: Json) -> JsonObject:
    return value if isinstance(value, dict) else {"answer": value}
