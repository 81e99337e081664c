"""What a risk model is told of a run: only what was known when the run ended."""

import hashlib
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import copysign, log1p
from typing import NamedTuple, Self

from recon_pipeline.contracts.masking import Masker
from recon_pipeline.contracts.snapshot import COMPLETED, Mask, Terms
from recon_pipeline.core.records import Json, canonical, digest, is_blank
from recon_pipeline.engine.conditions import (
    MAX_CHARACTERS,
    Condition,
    Kind,
    conditions_of,
    input_texts,
    is_masked,
    leaves,
    looks_like_an_id,
    own_paths,
    words_in,
)
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.stats.risk_model import Features

MAX_FIELDS = 100
"""Of an answer, whose kinds are features."""
_KINDS: dict[type, str] = {str: "text", dict: "an object", list: "a list"}


class Measure(NamedTuple):
    subject: str
    unit: str = ""
    version: str = ""
    """An edited check has another scale, and is another feature."""


Name = Condition | Measure
Score = tuple[str, float | None, bool | None]
"""A check, its score and whether it passed."""


class Described(NamedTuple):
    """A run's features under the names that people read. These are users' content."""

    conditions: set[Condition]
    measures: dict[Measure, float]
    words: tuple[str, ...]
    """Interned, and not a set: thousands of long inputs are held at once."""

    def features(self) -> Features:
        """Under digests, so that no model holds any text."""
        values = {key_of(name): value if name.version else _squashed(value) for name, value in self.measures.items()}
        flags = frozenset(map(key_of, self.conditions))
        release = next((key_of(one) for one in self.conditions if one.kind is Kind.RELEASE), 0)
        of_checks = [key_of(one) for one in self.conditions if one.kind is Kind.CHECK]
        of_checks += [key_of(name) for name in self.measures if name.version]
        return Features(values, flags, tuple(map(_key_of_word, self.words)), release, frozenset(of_checks))

    def without(self, subjects: Collection[str]) -> "Described":
        conditions = {one for one in self.conditions if one.subject not in subjects}
        measures = {name: value for name, value in self.measures.items() if name.subject not in subjects}
        return Described(conditions, measures, self.words)

    def sayings(self) -> dict[int, str]:
        """Each feature in words, by its digest."""
        conditions = (*self.conditions, *(Condition(Kind.WORD, word) for word in self.words))
        amounts = {key_of(name): _amount(name, value) for name, value in self.measures.items()}
        return {key_of(one): str(one) for one in conditions} | amounts


@dataclass(frozen=True)
class Describer:
    """For the runs of one snapshot."""

    left_out: Collection[str]
    versions: Mapping[str, str]
    """By check."""
    with_words: bool = True
    mask: Mask | None = None
    """What it hides is left out, so that a model does not hold even its digest."""

    @classmethod
    def of(cls, terms: Terms, with_words: bool, mask: Mask | None) -> Self:
        versions = {name: digest([one.source, one.settings, one.model]) for name, one in terms.checks.items()}
        return cls(own_paths(terms), versions, with_words, mask)

    def score_of(self, check: str) -> Measure:
        return Measure(f"the score of {check}", version=self.versions[check])

    def __call__(self, run: Evidence, release: str | None, scores: Sequence[Score]) -> Described:
        failed = [check for check, _, passed in scores if passed is False]
        conditions, numbers = conditions_of(run, release, failed, self.left_out)
        conditions = {one for one in conditions if one.kind is not Kind.VALUE or not _is_id(one.value)}
        conditions.update(_shape(run.answer))
        given = "\n".join(input_texts(run))
        measures = {Measure(path): value for path, value in numbers.items()} | dict(_sizes(run, given))
        for check, score, _ in scores:
            if score is None:
                conditions.add(Condition(Kind.VALUE, f"the check {check}", "unscored"))
            elif check != COMPLETED:
                measures[self.score_of(check)] = score
        text = given[:MAX_CHARACTERS] if self.with_words else ""
        described = Described(conditions, measures, tuple(map(sys.intern, words_in(text))) if text else ())
        return _unmasked_part(described, text, Masker(self.mask, run.recorded)) if self.mask else described


def _unmasked_part(described: Described, text: str, masker: Masker) -> Described:
    hidden = {
        subject
        for kind, subject, value in described.conditions
        if is_masked(masker, subject, value) and kind not in (Kind.RELEASE, Kind.CHECK)
    }
    shown = words_in(masker.in_text(text))
    return described.without(hidden)._replace(words=tuple(word for word in described.words if word in shown))


@lru_cache(65_536)
def key_of(name: Name) -> int:
    # By the kind's name: its number changes when one is added.
    parts = (name.kind.name, *name[1:]) if isinstance(name, Condition) else name
    return int.from_bytes(hashlib.sha256("\0".join(parts).encode(errors="replace")).digest()[:6])


@lru_cache(65_536)
def _key_of_word(word: str) -> int:
    return key_of(Condition(Kind.WORD, word))


_is_id = lru_cache(4_096)(looks_like_an_id)


def _squashed(value: float) -> float:
    return copysign(log1p(abs(value)), value)


def _amount(name: Measure, value: float) -> str:
    shown = f"{value:,.0f}" if value == round(value) else f"{value:.3g}"
    return str(Condition(Kind.VALUE, name.subject, f"{shown} {name.unit}".strip()))


def _kind(value: Json) -> str:
    if is_blank(value):
        return "empty"
    if isinstance(value, bool):
        return str(value).lower()
    return _KINDS.get(type(value), "a number")


def _shape(answer: Json) -> Iterator[Condition]:
    yield Condition(Kind.VALUE, "the answer", _kind(answer))
    if isinstance(answer, dict):
        for name, value in list(answer.items())[:MAX_FIELDS]:
            yield Condition(Kind.VALUE, f"the answer's {name}", _kind(value))


def _sizes(run: Evidence, given: str) -> Iterator[tuple[Measure, float]]:
    answer = run.answer
    text = answer if isinstance(answer, str) else canonical(answer).decode()
    yield Measure("the input", "characters"), len(given)
    yield Measure("the answer", "characters"), len(text)
    if isinstance(answer, str):
        yield Measure("the answer", "lines"), text.count("\n") + 1
    elif isinstance(answer, dict | list):
        kinds = Counter(_kind(value) for _, value in leaves(answer, ""))
        for kind, values in (("empty", "empty values"), ("text", "texts"), ("a number", "numbers")):
            yield Measure(f"the count of {values} in the answer"), kinds[kind]
    yield Measure("the context", "characters"), sum(map(len, run.context))
    yield Measure("the count of documents"), len(run.context)
    yield Measure("the count of turns"), len(run.traces)
    if (calls := run.tool_calls) is not None:
        yield Measure("the count of tool calls"), len(calls)
        yield Measure("the count of failed tool calls"), sum(bool(call["error"]) for call in calls)
