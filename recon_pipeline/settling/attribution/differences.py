"""What differs between two snapshots, in the words of the contract."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import unified_diff

import msgspec

from recon_pipeline.contracts.snapshot import Snapshot
from recon_pipeline.core.records import Json

_DERIVED = ("needs", "optional", "semantic", "each_turn")
"""Follow from an evaluator's source, whose difference is shown."""


@dataclass(frozen=True)
class Difference:
    path: str
    before: Json = None
    after: Json = None
    source_diff: str | None = None


def differences(before: Snapshot, after: Snapshot) -> list[Difference]:
    return list(_walk("", _as_written(before), _as_written(after)))


def _as_written(snapshot: Snapshot) -> Json:
    terms = msgspec.to_builtins(snapshot.terms)
    for evaluator in (terms["compare"], *terms["checks"].values()):
        for name in _DERIVED:
            evaluator.pop(name, None)
        evaluator["source"] = _Source(evaluator["source"])
        evaluator |= evaluator.pop("settings")
    terms["outcomes"] = {
        outcome.pop("source"): outcome | {"rank": rank} for rank, outcome in enumerate(terms["outcomes"], start=1)
    }
    return terms


@dataclass(frozen=True)
class _Source:
    text: str


def _walk(path: str, before: Json, after: Json) -> Iterator[Difference]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for name in sorted({*before, *after}):
            yield from _walk(f"{path}.{name}".lstrip("."), before.get(name), after.get(name))
    elif isinstance(before, _Source) and isinstance(after, _Source):
        lines = unified_diff(before.text.splitlines(), after.text.splitlines(), lineterm="", n=1)
        yield Difference(path, source_diff="\n".join(list(lines)[2:]))
    else:
        yield Difference(path, _without_source(before), _without_source(after))


def _without_source(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: item for name, item in value.items() if item is not None and not isinstance(item, _Source)}
    return None if isinstance(value, _Source) else value
