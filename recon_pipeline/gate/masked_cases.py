"""Masking the cases of a receipt, and making pending ones whole again where the ledger has their production run."""

import re
from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec.structs import replace

from recon_pipeline.contracts.masking import Masker
from recon_pipeline.contracts.snapshot import Evaluator, Mask
from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import Json, canonical, digest, parse_json
from recon_pipeline.formats.receipts import Attempt, Case, Grade, Masking, Quote
from recon_pipeline.gate.grading import FROM_CHILDREN
from recon_pipeline.gate.sources import Source

_FROM_THE_RUN = ("inputs", "metadata")
_READ_AS: dict[type, Literal["text", "float", "json"]] = {str: "text", float: "float"}


def mask_case(case: Case, mask: Mask, compare: Evaluator, source: Source | None, baseline: Attempt | None) -> Case:
    """`source` is that of a live case. Its inputs are left out, since the ledger has them."""
    if other := case.baseline_case:
        case = replace(case, baseline_case=mask_case(other, mask, compare, source, case.attempt))
    example, attempt = case.example, case.attempt
    given = [example.inputs, example.reference, example.metadata]
    production = source and [source.roots, [trace.children for trace in source.traces]]
    known = [given, production, attempt.outputs, attempt.children, baseline and [baseline.outputs, baseline.children]]
    masker = Masker(mask, known, exact=True)
    root = case.root
    if example.is_live:
        example = replace(example, inputs={}, metadata={})
        root = {name: value for name, value in root.items() if name not in _FROM_THE_RUN}
        root |= source.pointer if source else {}
    elif not example.reference or Masker(mask, given).apply(given) != given:
        inputs, reference, metadata = masker.apply(given)
        example = replace(example, inputs=inputs, reference=reference, metadata=metadata)
        root = root | {name: masker.apply(root[name]) for name in _FROM_THE_RUN}
    keys = {name: key and list(map(masker.in_key, key)) for name, key in case.keys.items()}
    outputs = masker.apply(attempt.outputs)
    children = [
        child | {part: masker.apply(child.get(part)) for part in ("inputs", "outputs", "error")}
        for child in attempt.children
    ]
    masker.apply(baseline and baseline.outputs)
    # Comments and errors quote a value cut short or escaped, where no mask would know it.
    may_quote = not example.is_live and not masker.originals
    error = attempt.error and masker.in_text(attempt.error if may_quote else attempt.error_kind or attempt.error)
    masked = replace(
        case,
        example=example,
        root=root,
        attempt=replace(attempt, outputs=outputs, children=children, error=error),
        candidate=_mask_grade(case.candidate, masker, may_quote),
        baseline=case.baseline and _mask_grade(case.baseline, masker, may_quote),
    )
    altered_answer = (keys, outputs) != (case.keys, attempt.outputs)
    if example == case.example and not altered_answer and children == attempt.children:
        return masked
    compared = {*compare.needs, *compare.optional}
    lacks_context = children != attempt.children and not compared.isdisjoint({"run", *FROM_CHILDREN})
    lacks_inputs = example != case.example and not compared.isdisjoint({"question", "run", "example", *_FROM_THE_RUN})
    altered_answer = altered_answer or lacks_context or lacks_inputs
    masking = Masking(altered_example=example != case.example, altered_answer=altered_answer, keys=keys)
    if source is not None and not lacks_context:
        text = _text_of(source)
        quotes = {name: quote for name, value in masker.originals.items() if (quote := _quote(text, value))}
        masking = replace(masking, quotes=quotes, proof=_proof(source, case.keys, attempt.outputs))
    return replace(masked, keys=dict.fromkeys(keys), masking=masking)


def _mask_grade(grade: Grade, masker: Masker, may_quote: bool) -> Grade:
    scores = {
        name: replace(
            mark,
            reason=masker.apply(mark.reason),
            comment=masker.apply(mark.comment) if may_quote else None,
            differs=list(map(masker.in_path, mark.differs)),
        )
        for name, mark in grade.scores.items()
    }
    return Grade(grade.result, scores)


def unmask_case(case: Case, source: Source | None) -> Case | None:
    """The case with the very keys and answer that it had at the gate, or None if they cannot be had."""
    if (masking := case.masking) is None:
        return case
    if not case.example.is_live:
        return None if masking.altered_answer else replace(case, keys=masking.keys)
    if source is None:
        return None
    text = _text_of(source)
    quoted = {name: _quoted(text, quote) for name, quote in masking.quotes.items()}
    keys, outputs, children = _put_back([masking.keys, case.attempt.outputs, case.attempt.children], quoted)
    if _proof(source, keys, outputs) != masking.proof:
        return None
    root = case.root | source.given
    return replace(case, root=root, keys=keys, attempt=replace(case.attempt, outputs=outputs, children=children))


def _proof(source: Source, keys: Json, outputs: Json) -> str:
    """The run's own content goes in, so that nobody without it can test a guess."""
    return digest([[root.get(name) for root in source.roots for name in _FROM_THE_RUN], keys, outputs])


def _text_of(source: Source) -> str:
    # Outputs go last: a run that finishes after the gate moves nothing before them.
    return "\n".join(_texts([root.get(name) for name in ("id", *_FROM_THE_RUN, "outputs") for root in source.roots]))


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        value = [[name, value[name]] for name in sorted(value)]
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    else:
        yield value if isinstance(value, str) else canonical(value).decode()


def _quote(text: str, value: Json) -> Quote | None:
    spelling = value if isinstance(value, str) else key_text(value) or ""
    if (start := text.find(spelling)) < 0:
        return None
    return Quote(start, start + len(spelling), _READ_AS.get(type(value), "json"))


def _quoted(text: str, quote: Quote) -> Json:
    found = text[quote.start : quote.end]
    try:
        return found if quote.read_as == "text" else float(found) if quote.read_as == "float" else parse_json(found)
    except ValueError:
        return found  # the proof will not hold


def _put_back(value: Json, quoted: Mapping[str, Json]) -> Json:
    def in_text(text: str) -> str:
        return re.sub(r"\[[^\[\]]+\]", lambda found: str(quoted.get(found[0], found[0])), text)

    if isinstance(value, dict):
        return {in_text(name): _put_back(item, quoted) for name, item in value.items()}
    if isinstance(value, list):
        return [_put_back(item, quoted) for item in value]
    return quoted.get(value, in_text(value)) if isinstance(value, str) else value
