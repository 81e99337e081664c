"""Guessing, from samples, how an outcome file joins to runs and which of its columns hold the truth."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal

from recon_pipeline.contracts.paths import finder
from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.tables import guess_type

Columns = dict[str, list[str]]

MAX_KEY = 200
MIN_AGREEMENT = 0.3
_WHEN = re.compile(r"observ|book|post|clos|resolv|solv|review|updat|_at$| at$| on$", re.IGNORECASE)
_GOOD_NEWS = re.compile(
    r"correct|right|ok|accept|approv|resolv|solv|success|pass|ground|good|valid|helpful", re.IGNORECASE
)
_BAD_NEWS = re.compile(
    r"wrong|incorrect|invalid|^un|^not|reopen|escalat|reject|error|fail|halluc|complain|refund|bad", re.IGNORECASE
)


@dataclass
class Guess:
    key: dict[str, str] = field(default_factory=dict)
    """Path in the run, by column."""
    pairs: list[tuple[JsonObject, int]] = field(default_factory=list)
    """Each matched run with the position of its row."""
    observed_at: str | None = None
    truth: JsonObject = field(default_factory=dict)
    """The source's `value` or `label` setting."""
    answer: str | None = None


def guess_join(roots: Sequence[JsonObject], columns: Columns) -> Guess:
    key = _best_key(roots, columns)
    guess = Guess(key, _pairs(roots, columns, key) if key else [])
    types: dict[str, str] = {name: guess_type(cells) for name, cells in columns.items() if name not in key}
    guess.truth, guess.answer = _values(guess.pairs, columns, types) or (_label(types), None)
    valued = json.dumps(guess.truth)
    # A date that the run also gives, such as the invoice's, is part of the truth and not when it came.
    dates = [name for name, kind in types.items() if kind == "date" and json.dumps(name) not in valued]
    guess.observed_at = next((name for name in dates if _WHEN.search(name) and all(columns[name])), None)
    return guess


def answer_among_turns(guess: Guess, columns: Columns) -> str | None:
    """A path that finds nothing in the turns which only talk, so that a later one does not hide the result."""
    if not guess.answer:
        return None
    value, fields = guess.truth["value"], set[str]()
    for _, position in guess.pairs[:500]:
        with suppress(ValueError):
            reference = json.loads(columns[value][position]) if isinstance(value, str) else value
            fields.update(reference if isinstance(reference, dict) else ())
    answers = (finder(guess.answer)(root) for root, _ in guess.pairs)
    if all(isinstance(one, dict) and any(one.get(name) is not None for name in fields) for one in answers if one):
        return guess.answer
    return f"[{guess.answer}][?not_null({', '.join(map(_step, sorted(fields)))}) != `null`] | [0]"


def _step(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else json.dumps(name, ensure_ascii=False)


def leaves(value: Json, path: str, depth: int = 4) -> Iterator[tuple[str, Json]]:
    if not isinstance(value, dict):
        yield path, value
    elif depth:
        for name, item in value.items():
            yield from leaves(item, f"{path}.{_step(name)}", depth - 1)


def _folded(value: Json) -> str | None:
    text = key_text(value)
    return text.casefold() if text and len(text) <= MAX_KEY else None


def _pairs(roots: Sequence[JsonObject], columns: Columns, key: dict[str, str]) -> list[tuple[JsonObject, int]]:
    rows = zip(*(map(_folded, columns[name]) for name in key), strict=True)
    positions = {parts: position for position, parts in enumerate(rows) if all(parts)}
    keyed = ((root, tuple(_folded(finder(path)(root)) for path in key.values())) for root in roots)
    return [(root, positions[parts]) for root, parts in keyed if parts in positions]


def _best_key(roots: Sequence[JsonObject], columns: Columns) -> dict[str, str]:
    in_runs: dict[str, set[str | None]] = defaultdict(set)
    for root in roots:
        for part in ("id", "metadata", "inputs", "outputs"):
            for path, value in leaves(root.get(part), part):
                in_runs[path].add(_folded(value))
    overlaps: Counter[tuple[str, str]] = Counter()
    for name, cells in columns.items():
        in_file = set(map(_folded, cells)) - {None}
        overlaps.update({(name, path): len(values & in_file) for path, values in in_runs.items()})
    # What the model wrote is a last resort: where it is wrong, the run would find no row and look merely late.
    ranked = sorted(+overlaps, key=lambda pair: -overlaps[pair] * (0.2 if pair[1].startswith("outputs") else 1))
    if not ranked:
        return {}
    key = dict(ranked[:1])
    for name, path in ranked[1:10]:
        if name not in key and not path.startswith("outputs"):
            rows_found = [len({row for _, row in _pairs(roots, columns, one)}) for one in (key, key | {name: path})]
            key |= {name: path} if rows_found[1] > rows_found[0] else {}
    return key


def _values(
    pairs: list[tuple[JsonObject, int]], columns: Columns, types: dict[str, str]
) -> tuple[JsonObject, str] | None:
    """The `value` setting and the path of the answer, if some columns repeat what runs gave."""
    for name in (name for name, kind in types.items() if kind == "json"):
        if answer := _object_like(pairs, columns[name]):
            return {"value": name}, answer
    # Rows are counted and not runs, since only one turn of a conversation may have the result.
    hits = dict.fromkeys(
        (name, path, position)
        for root, position in pairs[:500]
        for path, value in leaves(root.get("outputs"), "outputs")
        for name in types
        if _same(columns[name][position], value)
    )
    agreeing, rows = Counter((name, path) for name, path, _ in hits), len({position for _, position in pairs[:500]})
    found: dict[str, str] = {}
    for (name, path), count in agreeing.most_common():
        if count >= MIN_AGREEMENT * rows and "." in path and name not in found and path not in found.values():
            found[name] = path
    if not found:
        return None
    answer = Counter(path.rpartition(".")[0] for path in found.values()).most_common(1)[0][0]
    fields = {
        path.rpartition(".")[2].strip('"'): name if types[name] == "text" else {"column": name, "type": types[name]}
        for name, path in found.items()
        if path.rpartition(".")[0] == answer
    }
    return {"value": fields}, answer


def _object_like(pairs: list[tuple[JsonObject, int]], cells: list[str]) -> str | None:
    """The path of the object in runs' outputs that has the fields of a JSON column."""
    parents: Counter[str] = Counter()
    for root, position in pairs[:500]:
        with suppress(ValueError):
            if isinstance(reference := json.loads(cells[position]), dict):
                paths = (path.rpartition(".") for path, _ in leaves(root.get("outputs"), "outputs"))
                parents.update(parent for parent, _, name in paths if name.strip('"') in reference)
    return next((parent for parent, _ in parents.most_common(1)), None)


def _same(cell: str, value: Json) -> bool:
    """Loosely: it only has to show which column is which field."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        digits = re.sub(r"\D", "", cell).strip("0")
        return bool(re.search(r"\d", cell)) and digits == re.sub(r"\D", "", f"{Decimal(str(value)):f}").strip("0")
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return sorted(map(int, re.findall(r"\d{1,4}", cell))) == sorted(map(int, value.split("-")))
    return bool(cell) and cell.casefold() == (key_text(value) or "").casefold()


def _label(types: dict[str, str]) -> JsonObject:
    """Only where the column's name says which way round it is: a guess here would turn wrong into right."""
    for name in (name for name, kind in types.items() if kind == "boolean"):
        if _BAD_NEWS.search(name):
            return {"label": {"column": name, "right": ["false", "no", "n", "0"], "wrong": ["true", "yes", "y", "1"]}}
        if _GOOD_NEWS.search(name):
            return {"label": name}
    return {}
