"""The text that was finally used is nearly the answer, as when a draft is sent almost unchanged."""

import json
import unicodedata
from typing import Any

from rapidfuzz.distance import Levenshtein

MIN = 0.9

_LONGEST = 200_000


def evaluate(answer: Any, reference_outputs: dict[str, Any], *, ignore_case: bool = False) -> dict[str, Any]:
    if not isinstance(answer, dict):
        if len(reference_outputs) != 1:
            return {"score": None, "comment": "The answer is one text, but the reference has several fields."}
        answer = dict.fromkeys(reference_outputs, answer)
    if answer.keys().isdisjoint(reference_outputs):
        return {
            "score": None,
            "comment": f"The answer has none of the fields {', '.join(reference_outputs)}.",
        }
    pairs = {
        field: (_plain(answer.get(field), ignore_case), _plain(final, ignore_case))
        for field, final in reference_outputs.items()
    }
    if any(len(text) > _LONGEST for pair in pairs.values() for text in pair):
        return {"score": None, "comment": f"A text is longer than {_LONGEST:,} characters."}
    scores = {field: Levenshtein.normalized_similarity(*pair) for field, pair in pairs.items()}
    differs = sorted(field for field, score in scores.items() if score < 1)
    changes = [f"{field} is {scores[field]:.1%} the same: {_changes(*pairs[field])}" for field in differs]
    return {"score": min(scores.values()), "comment": "; ".join(changes) or "Unchanged.", "differs": differs}


def _plain(value: Any, ignore_case: bool) -> str:
    if not isinstance(value, str):
        value = "" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)
    text = " ".join(unicodedata.normalize("NFC", value).split())
    return text.casefold() if ignore_case else text


def _changes(draft: str, final: str) -> str:
    """The first few edits: by word where the text has spaces, else by character."""
    space = " " if draft.count(" ") > len(draft) / 20 else ""
    before, after = (text.split() if space else list(text) for text in (draft, final))
    edits = [edit for edit in Levenshtein.opcodes(before, after) if edit.tag != "equal"]
    return ", ".join(
        f'"{space.join(before[edit.src_start : edit.src_end])[:60]}" became '
        f'"{space.join(after[edit.dest_start : edit.dest_end])[:60]}"'
        for edit in edits[:5]
    )
