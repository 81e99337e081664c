"""An answer beside its truth, value by value. Which fields are wrong is the comparison's word, not decided here."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import zip_longest
from typing import Literal

from recon_pipeline.core.records import Json, JsonObject

# How the default comparison finds the fields in an answer, such as in JSON within a text.
from recon_pipeline.evaluators.fields import _aligned, _is_lone, _opened, _readings

ABSENT = object()
MAX_DEPTH = 12
MAX_PAIRED = 200
"""Items of a list. Longer ones stay in their order."""

Mark = Literal["same", "differs", "accepted", "unequal", "extra"]
"""`accepted`: not identical, in a comparison that passed. `unequal`: not identical, and no comparison names it.
`extra`: truth does not have the field."""


@dataclass(frozen=True)
class Pair:
    place: str
    field: str
    """The place without list indices, as `differs` names it."""
    answer: Json
    truth: Json
    mark: Mark


def side_by_side(answer: Json, reference: JsonObject, differs: Collection[str], *, passed: bool = False) -> list[Pair]:
    if _is_lone(reference):
        reference = {"answer": _opened(reference["answer"])}
    readings = _readings(answer, reference)
    found, reference = _aligned(readings[0] if len(readings) == 1 else answer, reference)
    if isinstance(found, dict):
        pairs = list(_pairs(found, reference, "", "", 0))
    else:
        # Giving no object is not the same as giving nulls.
        pairs = [
            replace(pair, mark="unequal") if pair.answer is ABSENT else pair
            for pair in _pairs({"answer": found}, reference, "", "", 0)
        ]

    def is_named(pair: Pair) -> bool:
        return any(pair.field == name or pair.field.startswith(f"{name}.") for name in differs)

    unequal: Mark = "accepted" if passed else "unequal"
    return [
        replace(pair, mark="differs" if is_named(pair) else unequal) if pair.mark == "unequal" else pair
        for pair in pairs
    ]


def _pairs(answer: Json, truth: Json, place: str, field: str, depth: int) -> Iterator[Pair]:
    if isinstance(answer, dict | list) or isinstance(truth, dict | list):
        answer, truth = _opened(answer), _opened(truth)
    if depth < MAX_DEPTH and truth and isinstance(truth, dict) and (_is_nothing(answer) or isinstance(answer, dict)):
        given = answer if isinstance(answer, dict) else {}
        for name in truth | given:
            its_place, its_field = (f"{place}.{name}", f"{field}.{name}") if depth else (name, name)
            if name in truth:
                yield from _pairs(given.get(name, ABSENT), truth[name], its_place, its_field, depth + 1)
            else:
                yield Pair(its_place, its_field, given[name], ABSENT, "extra")
    elif depth < MAX_DEPTH and isinstance(answer, list) and isinstance(truth, list) and (answer or truth):
        for position, (item, wanted) in enumerate(_partners(answer, truth)):
            if item is ABSENT or wanted is ABSENT:
                yield Pair(f"{place}[{position}]", field, item, wanted, "unequal")
            else:
                yield from _pairs(item, wanted, f"{place}[{position}]", field, depth + 1)
    else:
        yield Pair(place, field, answer, truth, "same" if _is_same(answer, truth) else "unequal")


def _partners(items: list[Json], wanted: list[Json]) -> list[tuple[Json, Json]]:
    """In the answer's order. Objects are compared in any order, so each stands beside the one most like it."""
    both = [*items, *wanted]
    if len(both) > 2 * MAX_PAIRED or not all(isinstance(one, dict) for one in both):
        return list(zip_longest(items, wanted, fillvalue=ABSENT))
    gaps = sorted(
        (sum(not _is_same(item.get(name), value) for name, value in other.items()), abs(left - right), left, right)
        for left, item in enumerate(items)
        for right, other in enumerate(wanted)
    )
    partners, free = {}, dict(enumerate(wanted))
    for *_, left, right in gaps:
        if left not in partners and right in free:
            partners[left] = free.pop(right)
    return [(item, partners.get(left, ABSENT)) for left, item in enumerate(items)] + [
        (ABSENT, other) for other in free.values()
    ]


def _is_nothing(value: Json) -> bool:
    return value is None or value is ABSENT


def _is_same(answer: Json, truth: Json) -> bool:
    if type(answer) in (int, float, Decimal) and type(truth) in (int, float, Decimal):
        return Decimal(str(answer)) == Decimal(str(truth))
    return (_is_nothing(answer) and truth is None) or (type(answer) is type(truth) and answer == truth)
