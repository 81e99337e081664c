"""Leaving out of a reference what is only one way to put it: a run's own sentences, or a reviewer's."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from recon_pipeline.config.strict_yaml import read_yaml
from recon_pipeline.contracts.loading import contract_files
from recon_pipeline.contracts.model import Contract
from recon_pipeline.contracts.snapshot import Terms
from recon_pipeline.core.records import Json, JsonObject, canonical, is_blank, parse_json
from recon_pipeline.formats.receipts import Example

HOW_TO_COMPARE = (
    "Set the contract's `compare` to `llm_correctness` (by meaning, with a `model`), `text_similarity` (nearly the "
    "same words) or `{as_text: true}` (the very same)."
)
LABEL_REPEATS = 3
_TEXT_SETTINGS = ("as_text", "ignore_case", "ignore_spacing")
_SENTENCE_END = re.compile("(?<![A-Z])[.!?\u061f\u0964][\"')*\u201d]*(\\s|$)|[\u3002\uff01\uff1f]")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff]")
_WORD = re.compile(r"(?<!\S)[^\W\d_][^\s\d_/@=]*(?!\S)")
_FENCE = re.compile(r"\A```\w*|```\Z")


@dataclass(frozen=True)
class Reference:
    compared: JsonObject | None
    """None if the case gets only the checks."""
    left_out: list[str] = field(default_factory=list)
    """Dotted names of the fields that are free text."""


def references_of(examples: Sequence[Example], terms: Terms, root: Path, *, has_values: bool) -> list[Reference]:
    """What `compare` is given for each example. A source's value, or one written by hand, is given whole."""
    if terms.compare.use != "fields" or _asks_for_fields(root, terms.name):
        return [Reference(example.reference) for example in examples]

    def is_worded(example: Example) -> bool:
        if example.origin is None:
            return bool(example.source_run_id) and not has_values
        return example.origin in ("own_answer", "correction")

    settings = [terms.compare.settings.get(name) for name in _TEXT_SETTINGS]
    is_free = free_text_test([example.reference for example in examples if is_worded(example)])

    def is_left_out(name: str, text: str) -> bool:
        return not any(one is True or name in (one or ()) for one in settings) and is_free(name, text)

    return [without(one.reference, is_left_out) if is_worded(one) else Reference(one.reference) for one in examples]


def _asks_for_fields(root: Path, contract: str) -> bool:
    """A snapshot does not say whether `fields` was chosen or is the default. Beside a setting, it is there for that."""
    [path] = [path for path in contract_files(root) if path.stem == contract]
    compare = read_yaml(path, path.name, typed=True).validate(Contract).compare
    return compare.model_fields_set == {"use"}


def free_text_test(references: Sequence[Json]) -> Callable[[str, str], bool]:
    """Whether a field's text is free. "Done." is among replies, and a long phrase that recurs is a label."""
    texts: dict[str, Counter[str]] = defaultdict(Counter)
    for reference in references:
        for name, text in _texts(reference, ""):
            texts[name][text] += 1
    prose = {name: {text for text in found if _is_prose(text, found[text])} for name, found in texts.items()}
    mostly = {name for name, found in texts.items() if 2 * sum(found[text] for text in prose[name]) > found.total()}
    return lambda name, text: text in prose[name] or (name in mostly and any(map(str.isalpha, text)))


def _is_prose(text: str, repeats: int) -> bool:
    # Names, titles and addresses are capitalised. Where words are not spaced, one is about three characters.
    words = sum(not word[0].isupper() for word in _WORD.findall(text)) + len(_UNSPACED.findall(text)) // 3
    return words >= 2 if _SENTENCE_END.search(text) else words >= 5 and repeats < LABEL_REPEATS


def _opened(value: Json) -> Json:
    if isinstance(value, str) and (text := _FENCE.sub("", value.strip()).strip()).startswith(("{", "[")):
        with suppress(msgspec.DecodeError):
            return parse_json(text)
    return value


def _texts(value: Json, name: str) -> Iterator[tuple[str, str]]:
    value = _opened(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, name)
    elif isinstance(value, str):
        yield name, value


def without(reference: JsonObject | None, is_left_out: Callable[[str, str], bool]) -> Reference:
    left_out: set[str] = set()
    gone = object()

    def rest_of(given: Json, name: str) -> Json:
        if not any(is_left_out(*text) for text in _texts(given, name)):
            return given
        value = _opened(given)
        if isinstance(value, dict):
            items = {key: rest_of(item, f"{name}.{key}" if name else key) for key, item in value.items()}
            kept = {key: item for key, item in items.items() if item is not gone}
            return gone if is_blank(list(kept.values())) else kept
        if isinstance(value, list):
            rests = [rest_of(item, name) for item in value]
            if not any(item is gone for item in rests):
                return rests
            if all(isinstance(item, dict) for item in value):
                return gone if all(item is gone for item in rests) else [{} if one is gone else one for one in rests]
        left_out.add(name)
        return gone

    rest = rest_of(reference, "")
    return Reference(None if rest is gone else rest, sorted(left_out))


def missing_from(answer: Json, left_out: Sequence[str]) -> list[str]:
    """Any wording will do for a field of free text, but none will not. The answer may be JSON within a text."""
    given = {name.rpartition(".")[2] for name, text in _texts(answer, "") if text.strip()}
    text = answer if isinstance(_opened(answer), str) else ""
    return [
        name
        for name in left_out
        if (key := name.rpartition(".")[2]) not in given
        and not re.search(rf'{re.escape(canonical(key).decode())}\s*:\s*\[?\s*"[^"]', text)
    ]


def notes_on(references: Sequence[Reference]) -> list[str]:
    notes = []
    if whole := sum(bool(one.left_out) and not one.compared for one in references):
        notes.append(f"Cases whose reference is free text, which got only the checks: {whole:,}.")
    if partly := sum(bool(one.left_out and one.compared) for one in references):
        notes.append(f"Cases with fields of free text, whose wording was not compared: {partly:,}.")
    return [*notes, HOW_TO_COMPARE] if notes else []
