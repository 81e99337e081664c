"""The answer does not repeat itself. The score is the share of its text that is new."""

import re
from typing import Any

SEMANTIC = False
EACH_TURN = True
MIN = 0.55

# Stretches of characters work in every script, and also catch a model stuck on one letter.
_STRETCH = 30
_LAYOUT = re.compile(r"[\s|:=_*#─-]+")


def evaluate(answer: Any) -> dict[str, Any]:
    text = _LAYOUT.sub(" ", _text(answer)).strip().casefold()
    seen: set[int] = set()
    repeated = covered_until = 0
    example = ""
    for start in range(len(text) - _STRETCH + 1):
        end = start + _STRETCH
        stretch = text[start:end]
        if hash(stretch) in seen:
            repeated += end - max(start, covered_until)
            covered_until = end
            example = example or stretch
        seen.add(hash(stretch))
    if not repeated:
        return {"score": 1.0}
    share = repeated / len(text)
    return {
        "score": 1 - share,
        "comment": f'{share:.0%} of the answer is repeated, starting with "{example}".',
    }


def _text(value: Any) -> str:
    """The values in any JSON, one to a line."""
    if isinstance(value, dict | list):
        return "\n".join(map(_text, value.values() if isinstance(value, dict) else value))
    return "" if value is None or isinstance(value, bool) else str(value)
