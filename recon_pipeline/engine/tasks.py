"""What passes between the engine and its worker processes."""

from typing import Literal

import msgspec

from recon_pipeline.core.records import Reason

Status = Literal["scored", "unscored", "deferred", "not_sampled"]
Verdict = Literal["pass", "fail", "unscored"]


class Request(msgspec.Struct, frozen=True):
    """A call to a judge model, as a JSON body."""

    body: bytes
    hash: str


class Score(msgspec.Struct, array_like=True, gc=False):
    status: Status
    score: float | None = None
    passed: bool | None = None
    code: Reason | None = None
    reason: str | None = None
    """Why there is no score. Never quotes a run, unlike the comment."""
    comment: str | None = None
    differs: list[str] | None = None
    calls: list[str] | None = None
    awaits: Request | None = None


def unscored(code: Reason, reason: str, comment: str | None = None) -> Score:
    return Score("unscored", code=code, reason=reason, comment=comment)


class Reply(msgspec.Struct, frozen=True):
    request_hash: str
    text: str | None
    failure: str | None = None
    """Why the text is not to be used. Where the endpoint refused, the text is its message."""


class Judged(msgspec.Struct, array_like=True, gc=False):
    """What a run's judgement recorded, which later evaluations of the run keep to."""

    outputs_hash: str
    details: str


class Task(msgspec.Struct, array_like=True, gc=False):
    run_id: str
    spans: list[str]
    """Empty for a comparison that needs no more than `judged`."""
    candidates: list[str]
    """Hashes of snapshots. The first that selects the run is used."""
    bound: bool = False
    """The run is bound to the only candidate, whether or not that selects it now."""
    reference: bytes | None = None
    """If given, `compare` runs against this JSON instead of the checks."""
    only: list[str] | None = None
    """Run just these checks, sampled or not."""
    answer: bytes | None = None
    """JSON to take the place of the run's answer, for a probe."""
    judged: Judged | None = None
    settled: dict[str, Score] | None = None
    replies: dict[str, list[Reply]] | None = None
    ask_again: list[str] | None = None
    """The checks for which a stored reply that cannot be used is asked for again."""
    turns: list[tuple[str, int]] | None = None
    """Of a conversation: each turn's run id, and how many of `spans` are its own."""
    is_ongoing: bool = False


Digests = tuple[str | None, str | None, str | None]
"""Of a key: exact, folded and loose."""


class Assessment(msgspec.Struct, array_like=True, gc=False):
    contract_hash: str
    scores: dict[str, Score]
    finished: bool
    details: bytes
    """The user content, as JSON: comments, and what was mapped from the run. A comparison ends here."""
    inputs_hash: str | None = None
    outputs_hash: str | None = None
    release: str | None = None
    self_contained: bool = False
    group_key: str | None = None
    thread: str | None = None
    keys: list[Digests] = []
    """One for each of the snapshot's outcomes."""
    completed: bool | None = None
    """Whether there is an answer to compare. An earlier turn's failure does not take a conversation's away."""
    later_keys: list[tuple[int, Digests]] | None = None
    """The other keys that a conversation's turns have, each with the position of its outcome."""
    closing_turns: list[bool] | None = None

    @property
    def verdict(self) -> Verdict:
        if any(score.passed is False for score in self.scores.values()):
            return "fail"
        return "unscored" if any(score.status in ("unscored", "deferred") for score in self.scores.values()) else "pass"

    @property
    def is_deferred(self) -> bool:
        return any(score.status == "deferred" for score in self.scores.values())


class Work(msgspec.Struct):
    snapshots: dict[str, str]
    tasks: list[Task]


class _Outcome(msgspec.Struct):
    value: msgspec.Raw


_decode_outcome = msgspec.json.Decoder(_Outcome).decode


def reference_in(stored_outcome: str) -> bytes:
    """The value of an outcome row's content, as `Task.reference` takes it."""
    return bytes(_decode_outcome(stored_outcome).value)
