"""An answer that is a JSON object as a text for each field, and changed texts as a correction."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.evaluators.fields import _readings
from recon_pipeline.formats.tables.cells import Typed, Unreadable, sheet_text, tidy
from recon_pipeline.formats.traces.spans import parse_run_json
from recon_pipeline.ledger.views.value_fields import FieldPath
from recon_pipeline.review.cells import Kind, has_lost_digits, kind_of, may_be_converted, text_of, value_of
from recon_pipeline.review.usual_fields import UsualFields, leaves

MAX_FIELDS = 500
CELL_LIMIT = 32_000
Medium = Literal["form", "workbook", "csv"]

_JSON = msgspec.json.Encoder(decimal_format="number")
_ABSENT = object()
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True)
class Field:
    path: FieldPath
    value: Json
    """The answer's, or None if it has none."""
    kind: Kind

    @property
    def name(self) -> str:
        return name_of(self.path)

    @property
    def text(self) -> str:
        return text_of(self.value)


@dataclass(frozen=True)
class Fields:
    """Of one answer. There are none where it is text, or has too many."""

    answer: JsonObject = field(default_factory=dict)
    shown: list[Field] = field(default_factory=list)
    also_known: list[Field] = field(default_factory=list)
    """Those that other answers under the contract have. They are not asked for, and may be given."""
    turn: int | None = None
    """The turn of a conversation that gave them, counted from 1."""
    is_whole: bool = False
    """They are all that there is to correct."""


@dataclass
class Edit:
    """What a reviewer did to the fields. Each mapping is by field name, and no cause quotes a text."""

    changed: dict[str, str] = field(default_factory=dict)
    """The texts that are surely another than was shown."""
    unclear: dict[str, str] = field(default_factory=dict)
    """Why a text cannot be used. Ends the sentence "the field ..."."""
    correction: JsonObject | None = None
    """The whole answer as it should be. None if nothing is changed, or anything is unclear."""


def name_of(path: FieldPath) -> str:
    """Dotted. A step that would not survive as a column's title, or has a dot, is quoted."""
    return ".".join(
        step if step and step.isprintable() and tidy(step) == step and not set(step) & set('."') else json.dumps(step)
        for step in path
    )


def cut_short(text: str) -> str:
    return text if len(text) <= CELL_LIMIT else f"{text[:CELL_LIMIT]}\n[cut short: `recon explain` has all of it]"


def fields_of(run: Evidence, usual: UsualFields) -> Fields:
    """The answer's own fields, and after them those of the contract's truth that it lacks."""
    answer, turn = _as_object(run.answer), None
    is_whole = answer is not None and not isinstance(run, Conversation)
    truth = dict.fromkeys(path[0] for path in usual.of_truth)
    if isinstance(run, Conversation):
        position = run.turn_with(truth) if answer is None and truth else run.parts.index(run.answering_turn)
        turn = position + 1
    if answer is None and truth:
        answer = _object_within(run.answer_to_compare(truth), truth)
    if answer is None:
        return Fields()
    own = dict(leaves(answer))
    if len(own) > MAX_FIELDS:
        own = {(name,): value for name, value in answer.items()}
    if len(own) > MAX_FIELDS:
        return Fields()
    lacking = [path for path in usual.kinds if path not in own and _has_room(answer, path)]
    asked = [path for path in lacking if path in usual.of_truth][: MAX_FIELDS - len(own)]
    # A null gives way to the fields that the truth has in its place.
    opened = {path[:depth] for path in asked for depth in range(1, len(path))} & own.keys()
    shown = [path for path in (*own, *asked) if path not in opened]
    others = [path for path in (*lacking, *opened) if path not in set(shown)]

    def made(paths: list[FieldPath]) -> list[Field]:
        return [Field(path, own.get(path), usual.kind_at(path, kind_of(own.get(path)))) for path in paths]

    return Fields(answer, made(shown), made(others), turn, is_whole and bool(shown))


def _as_object(answer: Json) -> JsonObject | None:
    """A model's answer is often JSON in a string."""
    if isinstance(answer, str):
        fenced = _FENCED.fullmatch(answer.strip())
        with suppress(ValueError):
            answer = parse_run_json(fenced[1] if fenced else answer)
    return answer if isinstance(answer, dict) else None


def _object_within(answer: Json, truth: JsonObject) -> JsonObject:
    """As the default comparison finds it, also amid prose. Empty where there is none, or several."""
    found = _readings(answer, truth)
    if len(found) != 1 or not isinstance(found[0], dict):
        return {}
    return _as_object(_JSON.encode(found[0]).decode()) or {}


def _has_room(holder: Json, path: FieldPath) -> bool:
    for step in path:
        if not isinstance(holder, dict | None):
            return False
        holder = (holder or {}).get(step)
    return holder is None


def read_edit(fields: Fields, texts: Mapping[str, str], medium: Medium) -> Edit:
    """`texts` are by field name. The fields that are as they were shown keep their exact values."""
    edit, answer = Edit(), deepcopy(fields.answer)
    known = {one.name: one for one in (*fields.shown, *fields.also_known)}
    for name in (name for name, text in texts.items() if name not in known and text.strip()):
        # It is no change: a column that was renamed holds the run's own value.
        edit.unclear[name] = "is no field of this contract's answers or truth"
    for name, one in known.items():
        if name not in texts or is_unchanged(one, text := _tidied(texts[name]), medium):
            continue
        if medium != "form" and _may_be_untouched(one, text, medium):
            edit.unclear[name] = (
                "may have been converted by the spreadsheet program, and not by a person. "
                "Type it again as it should be, in double quotes if it is a text"
            )
            continue
        try:
            value = _value(one, text, medium)
            if value is None and _at(answer, one.path) is _ABSENT:
                # It belongs in a correction, and alone corrects only an answer that has no field at all.
                _put(answer, one.path, None)
                if fields.answer:
                    continue
            elif _is_same(value, one.value):
                continue
            _put(answer, one.path, value)
        except Unreadable as fault:
            edit.unclear[name] = str(fault)
        edit.changed[name] = str(text)
    if edit.changed:
        # Copying them from the answer would make truth of what nobody saw.
        edit.unclear |= dict.fromkeys(_unseen(fields, texts), "is missing, so nobody has vouched for that field")
        edit.correction = None if edit.unclear else answer
    return edit


def texts_for(fields: Fields, correction: JsonObject) -> dict[str, str]:
    """What `read_edit` reads from a form as that correction again."""
    return {one.name: _text_for(one, _at(fields.answer, one.path), _at(correction, one.path)) for one in fields.shown}


def _text_for(one: Field, given: Json, wanted: Json) -> str:
    if wanted is None and given is _ABSENT:
        return "null"
    plain = "" if wanted is _ABSENT else text_of(wanted)
    if not _is_same(wanted, given):
        # Such as "7" for a number, or 1.2340.
        for text in (plain, f'"{plain}"', f"{plain}0"):
            with suppress(Unreadable):
                if not is_unchanged(one, text, "form") and _is_same(_value(one, text, "form"), wanted):
                    return text
    return plain


def _is_same(value: Json, other: Json) -> bool:
    return value == other and kind_of(value) == kind_of(other)


def _at(holder: Json, path: FieldPath) -> Json:
    for step in path:
        holder = holder.get(step, _ABSENT) if isinstance(holder, dict) else _ABSENT
    return holder


def _unseen(fields: Fields, texts: Mapping[str, str]) -> Iterator[str]:
    return (one.name for one in fields.shown if one.text and one.name not in texts)


def _tidied(text: str) -> str:
    return text if isinstance(text, Typed) else tidy(text.replace("\r\n", "\n").replace("\r", "\n"))


def is_unchanged(one: Field, text: str, medium: Medium) -> bool:
    """Apart from what files and browsers do to spaces, line ends and control characters."""
    shown = _tidied(one.text if medium == "form" else cut_short(one.text))
    spellings = [shown] if medium == "form" else [shown, sheet_text(shown)]
    if isinstance(text, Typed) and kind_of(one.value) == "decimal" and abs(one.value) < 1e300:
        spellings.append(f"{one.value:.15g}")
    return _bare(text) in map(_bare, spellings)


def _bare(text: str) -> str:
    return _CONTROL.sub("", text).replace("\ufffd", "").strip()


def _may_be_untouched(one: Field, text: str, medium: Medium) -> bool:
    with suppress(Unreadable):
        if value_of(text, one.kind, one.value) == one.value:
            return False
    return may_be_converted(one.value, _tidied(one.text), text, is_csv=medium == "csv")


def _value(one: Field, text: str, medium: Medium) -> Json:
    if medium != "form" and text and len(one.text) > CELL_LIMIT:
        raise Unreadable("was cut short to fit the cell, so it cannot be corrected on a sheet")
    if (medium == "csv" or isinstance(text, Typed)) and has_lost_digits(one.value, text):
        raise Unreadable("may have lost digits on becoming a number. Write all of them, in double quotes for a text")
    return value_of(text, one.kind, one.value)


def _put(holder: JsonObject, path: FieldPath, value: Json) -> None:
    for step in path[:-1]:
        if holder.get(step) is None:
            holder[step] = {}
        if not isinstance(holder := holder[step], dict):
            raise Unreadable("lies within another field that was given too")
    if isinstance(holder.get(path[-1]), dict) and not isinstance(value, dict | None) and holder[path[-1]]:
        raise Unreadable("holds another field that was given too")
    holder[path[-1]] = value
