"""Which columns say right or wrong, and which way round. A guess here would turn wrong into right, so few are made."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.tables.words import BOOLEANS
from recon_pipeline.onboarding.columns import Column, spoken
from recon_pipeline.onboarding.joining import Join


class Kind(IntEnum):
    """In the order in which they are tried."""

    REOPENING = 1
    MERGE = 2
    VALUE = 3
    VERDICT = 4
    MISHAP = 5
    """Such as an escalation."""
    RATING = 6
    STATUS = 7
    """Says how far a ticket is, and not whether a run was right. Only its owner can choose it."""


@dataclass(frozen=True)
class Meaning:
    kind: Kind
    column: str
    settings: JsonObject
    """`label`, `value` or `event`, with any `where`."""
    may_turn: Literal["right", "wrong"] | None = None
    undecided: tuple[str, ...] = ()
    """Words on that side that say no more than "not yet"."""
    answer: str | None = None
    """For a value, the path of what it is compared with."""


ANY_DAY = {"at_least": "2000-01-01"}
"""A rule that every filled cell of a column of times meets."""
MAX_WORDS = 10
MAX_SHARE_WITH_EVENTS = 0.7
STATUS = re.compile(r"\b(status|state|resolution)( name)?$")

_REOPENING = re.compile(r"\bre ?open|wiedereröffn")
_MISHAP = re.compile(r"escalat|eskal|hand(ed)? ?(off|over)|complain|\brevert|charge ?back|disputed|refunded")
_MERGE = re.compile(r"\bmerged\b")
_GOOD = r"(correct|right|ok|accepted|approved|success(ful)?|pass(ed)?|grounded|good|valid|resolved|solved|helpful)"
_BAD = re.compile(rf"\b(un|in|not ){_GOOD}\b|\b(wrong|rejected|errors?|fail(ed|ure)?|hallucinat\w+|bad|corrected)\b")
_SOLVED = re.compile(r"solved")
_RATING = re.compile(
    r"rating|csat|\bstars?\b|satisf|thumb|\b(up|down)?vote|feedback|survey|helpful|\b(dis)?liked?\b|bewertung"
)
_DOWN = re.compile(r"down|dislike|negative|dissatisf|unsatisf")
_UP = re.compile(r"\bup\b|upvote|\blike|positive|helpful|satisfied")
_OF_SOMETHING_ELSE = re.compile(
    r"\b(sla|e ?mail|address|spam|tax|vat|mins?|minutes|hours|seconds|days|time|by|id|reason|can|allow\w*|requested"
    r"|sent|offered|comment|remark|predicted|probability|enabled)\b"
)
_GOOD_WORD = re.compile(
    r"(good|great|positive|(thumbs? ?)?up(vote)?|liked?|helpful|satisfied|happy|accepted|approved|correct|right"
    r"|pass(ed)?|gut)"
)
_BAD_WORD = re.compile(
    r"(bad|poor|negative|(thumbs? ?)?down(vote)?|disliked?|(un|dis|not )(helpful|satisfied|happy)|rejected|declined"
    r"|incorrect|wrong|fail(ed)?|schlecht)"
)
_OPPOSITES = {"good": "bad", "up": "down", "positive": "negative", "like": "dislike", "👍": "👎"}
_DONE = ("solved", "resolved", "closed", "done", "fixed", "gelöst", "geschlossen")
_OF_TICKETS = {"solved", "resolved", "reopened", "snoozed", "gelöst"}


def is_of_tickets(join: Join) -> bool:
    """Whether its rows are tickets as they stand today, which may yet be reopened."""
    statuses = {word for column in join.columns if column.says(STATUS) for word in column.words}

    def has(pattern: str | re.Pattern[str], kind: str | None = None) -> bool:
        return any(column.says(pattern) and kind in (None, column.kind) for column in join.columns)

    if has(_REOPENING) or statuses & _OF_TICKETS:
        return True
    if has("amount|total|betrag") or any(map(_is_of_merges, join.columns)):
        return False
    # A time of judging makes `resolved` someone's verdict, and not the ticket's state.
    is_a_state = has("ticket|conversation|chat") and not has("observed|judged|graded|reviewed|verified", "date")
    is_solved_so_far = has(_SOLVED, "boolean") and (has("updat|modif", "date") or is_a_state)
    return {"open", "closed"} <= statuses or has("closed|solved", "date") or is_solved_so_far


def _is_of_merges(column: Column) -> bool:
    return column.says(_MERGE) or "merged" in column.words[:MAX_WORDS]


def find_meanings(join: Join, file_name: str) -> list[Meaning]:
    """All but values."""
    columns = [one for one in join.columns if one.name not in join.key and one.words]
    is_feedback = bool(_RATING.search(spoken(file_name)))
    found = [meaning for column in columns if (meaning := _meaning(column, is_feedback))]
    if sum(one.kind == Kind.RATING and join.columns[one.column].kind == "boolean" for one in found) > 1:
        # With a flag for up and one for down, "no" may be no vote.
        found = [replace(one, kind=Kind.STATUS) if one.kind == Kind.RATING else one for one in found]
    found += [awaited for one in found if (awaited := _awaited(one, join.columns[one.column]))]
    if not any(one.kind in (Kind.REOPENING, Kind.MISHAP) for one in found):
        found += _listed_events(join, columns, file_name)
    if not is_of_tickets(join):
        # A pull request is closed whether or not it was merged.
        return [one for one in found if one.kind != Kind.STATUS or not any(map(_is_of_merges, columns))]
    can_see_reopenings = any(one.kind == Kind.REOPENING for one in found)
    of_tickets = (_for_tickets(one) for one in found if one.kind != Kind.MERGE)
    return [one for one in of_tickets if one.kind != Kind.STATUS or not can_see_reopenings]


def _awaited(meaning: Meaning, column: Column) -> Meaning | None:
    """Empty cells in a column of times say "not yet", unless they are a few gaps in a list of bad news."""
    side, filled = meaning.settings.get("event"), sum(map(bool, column.cells)) / len(column.cells)
    if side == "right" and filled < 1:
        return _label(meaning.kind, column, "wrong", right=ANY_DAY)
    is_of_all = side == "wrong" and filled <= MAX_SHARE_WITH_EVENTS
    return _label(meaning.kind, column, "right", wrong=ANY_DAY) if is_of_all else None


def _for_tickets(meaning: Meaning) -> Meaning:
    if "event" in meaning.settings:
        return meaning
    return replace(
        meaning, kind=Kind.STATUS if _SOLVED.search(spoken(meaning.column)) else meaning.kind, may_turn="right"
    )


def _label(kind: Kind, column: Column, may_turn: Literal["right", "wrong"] | None = None, **sides: Json) -> Meaning:
    return Meaning(kind, column.name, {"label": {"column": column.name, **sides} if sides else column.name}, may_turn)


def _meaning(column: Column, is_feedback: bool) -> Meaning | None:
    news = Kind.REOPENING if column.says(_REOPENING) else Kind.MISHAP if column.says(_MISHAP) else None
    if column.kind == "date":
        if news or column.says(_MERGE):
            return Meaning(news or Kind.MERGE, column.name, {"event": "wrong" if news else "right"})
        return None
    if column.says(_OF_SOMETHING_ELSE):
        return None
    is_rating = column.says(_RATING) or (is_feedback and column.says(r"\b(score|value)$"))
    is_count = sum(word.isdecimal() for word in column.words) >= max(1, len(column.words) - 1)
    is_flag = column.kind == "boolean" and sum(word not in BOOLEANS for word in column.words) <= (not is_count)
    if news or column.says(_BAD) or (is_rating and column.says(_DOWN)):
        kind = news or (Kind.RATING if is_rating else Kind.VERDICT)
        if is_count and not column.says(r"\b(code|status|type)\b"):
            return _label(kind, column, "right" if news else None, wrong={"above": 0})
        return _label(kind, column, "right" if news else None, right=["no"], wrong=["yes"]) if is_flag else None
    if is_flag and column.says(_MERGE):
        return _label(Kind.MERGE, column, "wrong")
    if is_flag and is_rating:
        # A 1 alone may be one star, and `has_feedback` says nothing of which.
        is_clear = column.says(_UP) or column.says("thumb") or (is_count and len(column.words) == 2)
        return _label(Kind.RATING, column) if is_clear and not column.says(r"\b(has|given)\b") else None
    if is_flag:
        return _label(Kind.VERDICT, column) if column.says(rf"\b{_GOOD}\b") else None
    if is_rating and (sides := _scale(column.words)):
        return _label(Kind.RATING, column, None, **sides)
    return _by_words(column, is_rating) if len(column.words) <= MAX_WORDS else None


def _scale(words: list[str]) -> JsonObject | None:
    if not all(re.fullmatch(r"[-+]?\d{1,3}", word) for word in words):
        return None
    lowest, highest = min(map(int, words)), max(map(int, words))
    if lowest < 0:
        return {"right": {"above": 0}, "wrong": {"below": 0}}
    return {"right": {"at_least": 4}, "wrong": {"at_least": 1, "at_most": 2}} if highest in (4, 5) else None


def _side(word: str) -> bool | None:
    text = re.sub(r"^(\d+ |very |extremely |somewhat )+| with(out)? comment$", "", spoken(word))
    if word == "👎" or _BAD_WORD.fullmatch(text):
        return False
    return True if word == "👍" or _GOOD_WORD.fullmatch(text) else None


def _by_words(column: Column, is_rating: bool) -> Meaning | None:
    words = column.words
    if "merged" in words and set(words) <= {"merged", "closed", "open", "opened", "draft", "declined", "abandoned"}:
        waiting = tuple(word for word in words if word in ("opened", "draft"))
        wrong = list(dict.fromkeys(["closed", "open", *(word for word in words if word != "merged")]))
        return replace(_label(Kind.MERGE, column, "wrong", right=["merged"], wrong=wrong), undecided=("open", *waiting))
    right, wrong, neither = ([word for word in words if _side(word) is side] for side in (True, False, None))
    if is_rating:
        right = right or [good for good, bad in _OPPOSITES.items() if bad in wrong]
        wrong = wrong or [bad for good, bad in _OPPOSITES.items() if good in right]
    if right and wrong and not column.says("sentiment|mood|tone|payment|delivery"):
        is_rating = is_rating or right[0] in _OPPOSITES or "thumb" in right[0]
        meaning = _label(Kind.RATING if is_rating else Kind.VERDICT, column, None, right=right, wrong=wrong)
        neither += [word for word in ("offered", "unoffered") if word not in neither and "offered" in "".join(neither)]
        where = {"where": {column.name: {"not": neither}}} if neither else {}
        return replace(meaning, settings=meaning.settings | where)
    if column.says(STATUS) and (done := [word for word in words if word in _DONE]):
        return _label(Kind.STATUS, column, "right", right=done)
    return None


def _listed_events(join: Join, columns: list[Column], file_name: str) -> Iterator[Meaning]:
    """A table whose rows are events, as a column of their types or the file's name says."""
    for column in columns:
        if column.says(r"\b(event|action|type|activity)( type| name)?$") and len(column.words) <= 3 * MAX_WORDS:
            for kind, pattern in ((Kind.REOPENING, _REOPENING), (Kind.MISHAP, _MISHAP)):
                if words := [word for word in column.words if pattern.search(spoken(word))]:
                    yield Meaning(kind, column.name, {"event": "wrong", "where": {column.name: words}})
                    return
    named = re.sub(r"\b(\d+|tickets?|export|events?|until|before|to|from)\b", "", spoken(file_name.partition(".")[0]))
    if len(named.split()) == 1 and len(join.matches) <= MAX_SHARE_WITH_EVENTS * len(join.roots):
        for kind, pattern in ((Kind.REOPENING, _REOPENING), (Kind.MISHAP, _MISHAP)):
            if pattern.search(named):
                yield Meaning(kind, next(iter(join.key)), {"event": "wrong"})
