"""The agent does not go round in circles, making the same call and getting the same result."""

import json
from collections import Counter
from typing import Any

SEMANTIC = False


def evaluate(
    tool_calls: list[dict[str, Any]] | None = None,
    *,
    max_identical: int = 2,
    max_calls: int | None = None,
    ignore: list[str] | None = None,
) -> dict[str, Any]:
    if tool_calls is None:
        return {"score": None, "comment": "The trace does not show whether tools were called."}
    calls = [call for call in tool_calls if call["name"] not in (ignore or ())]
    # A call whose result changes is polling, which makes progress.
    counts = Counter((call["name"], _json(call["args"]), _json(call.get("output"))) for call in calls)
    faults = [
        f"{name} was called {count} times with {arguments[:200]} and the same result"
        for (name, arguments, _), count in counts.most_common(5)
        if count > max_identical
    ]
    if max_calls is not None and len(calls) > max_calls:
        faults.append(f"{len(calls)} calls, more than {max_calls}")
    if faults:
        return {"score": 0.0, "comment": "; ".join(faults)}
    return {"score": 1.0, "comment": f"No loop in the tool calls ({len(calls)} made)."}


def validate_settings(max_identical: int, max_calls: int | None, **_: Any) -> None:
    if max_identical < 1 or (max_calls or 0) < 0:
        raise ValueError("`max_identical` must be 1 or more, and `max_calls` 0 or more")


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
