"""What can be said of a run before its truth is known. Weak spots and risks are made of it."""

import re
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum, auto
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from recon_pipeline.contracts.masking import Masker
from recon_pipeline.contracts.snapshot import Terms
from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import Json
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.traces.messages import find_messages

MAX_CHARACTERS = 20_000
"""Of an input, in which words are looked for."""
MAX_VALUE = 80
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LETTERS = re.compile(rf"[^\W\d_{_UNSPACED}]{{3,30}}")
_UNSPACED_TEXT = re.compile(f"[{_UNSPACED}]{{2,}}")
_SEPARATORS = re.compile(r"""[\s,;()\[\]{}<>"|=]+|:(?!//)""")
_NO_WORD = re.compile(r"[\d@]|://")
_NAME_BREAK = re.compile(r"\W+|(?<=[a-z])(?=[A-Z])")
_PERSON = "user|customer|client|patient|employee|contact|person|author|first|last|full|given|family|sur|nick"
_ID_FIELD = re.compile(rf"_(ids?|uuid|guid|({_PERSON})_?name)$")
_ID_LABEL = re.compile(r"_(user|login|session|thread|ip|(ip|remote)_addr(ess)?|phone|api_key|token)$")
"""Ids only in metadata. In an input, `user` or `thread` is sooner what was said."""
_ID_VALUE = re.compile(
    r"""[0-9a-f]{8}-[0-9a-f]{4}- | [0-9a-f]{16} | \d{7} | \S@\S+\. | ^[a-z]+[-_\#]?\d{5,}$
    | (?<![a-z\d]) (?=[a-z\d]{14}) [a-z\d]* [a-z]\d+[a-z]  # random letters and digits""",
    re.IGNORECASE | re.VERBOSE,
)
_DATE = re.compile(r"(?<=[-_@])20\d\d[01]\d[0-3]\d(?!\d)")
"""As in a model's name."""
_FUNCTION_WORDS = frozenset(
    _LETTERS.findall(
        """the and for are was were been has have had with from this that these those not but you your our its their
        they there which who can will would could should into than then also all any please"""
    )
)


class Kind(IntEnum):
    """Of conditions that hold for the same runs, the earlier kind says most about the cause."""

    RELEASE = auto()
    VALUE = auto()
    TAG = auto()
    TOOL = auto()
    NO_TOOL = auto()
    WORD = auto()
    AT_LEAST = auto()
    UNDER = auto()
    CHECK = auto()


class Condition(NamedTuple):
    kind: Kind
    subject: str
    value: str = ""

    @property
    def is_symptom(self) -> bool:
        return self.kind is Kind.CHECK or self.subject == INPUT

    def __str__(self) -> str:
        subject, value = self.subject, self.value
        unit = " characters" * (subject == INPUT)
        text = {
            Kind.RELEASE: f"the release is {subject}",
            Kind.VALUE: f"{subject} is {value}",
            Kind.TAG: f"it is tagged {subject}",
            Kind.TOOL: f"it calls {subject}",
            Kind.NO_TOOL: f"it does not call {subject}",
            Kind.WORD: f'the input has "{subject}"',
            Kind.AT_LEAST: f"{subject} is at least {value}{unit}",
            Kind.UNDER: f"{subject} is under {value}{unit}",
            Kind.CHECK: f"the check {subject} fails",
        }[self.kind]
        # A line break or a change of direction would rearrange the figures that follow.
        return "".join(one if one.isprintable() else repr(one)[1:-1] for one in text)


INPUT = "the input"


def own_paths(terms: Terms) -> set[str]:
    """Where a run has its key, group and release. A part of a longer key, such as a vendor, is no id by itself."""
    keys = [outcome.key[0] for outcome in terms.outcomes if len(outcome.key) == 1]
    groups = [*terms.map.get("case", ()), *(terms.conversation.by if terms.conversation else ())]
    return {path.replace('"', "") for path in (*keys, *groups, *terms.map.get("release", ()))}


def conditions_of(
    run: Evidence, release: str | None, failed_checks: Iterable[str], left_out: Collection[str]
) -> tuple[set[Condition], dict[str, float]]:
    """Those that hold for it whatever other runs are like, and the numbers in its metadata by path."""
    found, numbers = {Condition(Kind.CHECK, check) for check in failed_checks}, {}
    found |= {Condition(Kind.TOOL, str(call["name"])) for call in run.tool_calls or ()}
    found |= {Condition(Kind.TAG, tag) for root in run.roots for _, tag in _texts(root.get("tags"))}
    found |= {Condition(Kind.RELEASE, release)} if release else set()
    for path, value in (("name", run.roots[0].get("name")), *leaves(run.metadata, "metadata")):
        if path not in left_out and (text := key_text(value)) and not _is_id(path, value):
            found.add(Condition(Kind.VALUE, path, text))
            if isinstance(value, int | float) and abs(value) < 1e6:
                numbers[path] = value
    return found, numbers


def is_masked(masker: Masker, subject: str, text: str) -> bool:
    """Whether the path leads through a masked field, or the mask would change it or the text that stands there."""
    steps = subject.split(".")
    is_in_field = any(masker.apply("any", step) != "any" for step in steps)
    return is_in_field or masker.apply(text, steps[-1]) != text or masker.in_text(subject) != subject


def looks_like_an_id(text: str) -> bool:
    return len(text) > MAX_VALUE or bool(_ID_VALUE.search(_DATE.sub("", text)))


@lru_cache(4_096)
def _snake_case(path: str) -> str:
    return _NAME_BREAK.sub("_", path).lower()


def _is_id(path: str, value: Json) -> bool:
    name = _snake_case(path)
    return not isinstance(value, bool) and bool(_ID_FIELD.search(name) or _ID_LABEL.search(name))


def leaves(value: Json, path: str, depth: int = 4) -> Iterator[tuple[str, Json]]:
    if not isinstance(value, dict | list):
        yield path, value
    elif depth and isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, f"{path}.{name}", depth - 1)
    elif depth:
        for item in value:
            yield from leaves(item, path, depth - 1)


def _texts(value: Json) -> Iterator[tuple[str, str]]:
    return ((path, text) for path, text in leaves(value, "", depth=8) if isinstance(text, str))


def input_texts(run: Evidence) -> list[str]:
    """What the user gave, without the system prompt or the application's own earlier answers."""
    if isinstance(run, Conversation):
        given = [turn.question for turn in run.parts if not turn.is_closing]
    else:
        inputs = run.example_inputs
        messages = find_messages(inputs)
        given = [one.text for one in messages if one.is_question] if messages else [inputs]
    return [
        text for path, text in _texts(given) if not (_ID_FIELD.search(_snake_case(path)) or text.startswith("data:"))
    ]


def words_in(text: str) -> set[str]:
    """Not the parts of ids, numbers and addresses. Where a script has no spaces, each two characters are a word."""
    pieces = set(_SEPARATORS.split(text.casefold()))
    words = set(_LETTERS.findall(" ".join(piece for piece in pieces if not _NO_WORD.search(piece))))
    pairs = (first + second for run in _UNSPACED_TEXT.findall(text) for first, second in pairwise(run))
    return words.union(pairs) - _FUNCTION_WORDS
