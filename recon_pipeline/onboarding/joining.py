"""Finding, by the values that they share, the key that joins an outcome table to runs."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from recon_pipeline.contracts.paths import finder
from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.onboarding.columns import Columns

Key = dict[str, str]
"""Path in the run, by column."""

MAX_KEY = 200
ROWS_AT_EACH_END = 1_000
"""Kept though they find no run: they show how recent the export is, and how it writes dates."""
# What the model wrote is a last resort: where it is wrong, the run would find no row and look merely late.
_TRUST = {"id": 1, "metadata": 1, "inputs": 0.9, "outputs": 0.2}


@dataclass(frozen=True)
class Join:
    key: Key
    roots: Sequence[JsonObject]
    columns: Columns

    @cached_property
    def rows_by_key(self) -> dict[tuple[str | None, ...], list[int]]:
        found = defaultdict(list)
        for row, parts in enumerate(zip(*(map(folded, self.columns[name].cells) for name in self.key), strict=True)):
            if all(parts):
                found[parts].append(row)
        return dict(found)

    def key_of(self, root: JsonObject) -> tuple[str | None, ...]:
        return tuple(folded(finder(path)(root)) for path in self.key.values())

    @cached_property
    def matches(self) -> list[tuple[JsonObject, list[int]]]:
        """Each run that has rows, with their positions."""
        return [(root, rows) for root in self.roots if (rows := self.rows_by_key.get(self.key_of(root)))]

    @cached_property
    def keys_matched(self) -> int:
        return len({rows[0] for _, rows in self.matches})

    @cached_property
    def starts(self) -> dict[int, datetime]:
        """By row, when the first run with its key began."""
        first: dict[tuple[str | None, ...], datetime] = {}
        for root, _ in self.matches:
            key, started = self.key_of(root), datetime.fromisoformat(root["start_time"])
            first[key] = min(started, first.get(key, started))
        return {row: started for key, started in first.items() for row in self.rows_by_key[key]}

    def narrowed(self) -> "Join":
        """Without most of the rows that find no run."""
        every = range(self.columns.length)
        kept = [*self.starts, *every[:ROWS_AT_EACH_END], *every[-ROWS_AT_EACH_END:]]
        return Join(self.key, self.roots, self.columns.with_rows(kept))


def step(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else json.dumps(name, ensure_ascii=False)


def leaves(value: Json, path: str, depth: int = 4) -> Iterator[tuple[str, Json]]:
    if not isinstance(value, dict):
        yield path, value
    elif depth:
        for name, item in value.items():
            yield from leaves(item, f"{path}.{step(name)}", depth - 1)


def folded(value: Json) -> str | None:
    text = key_text(value)
    return text.casefold() if text and len(text) <= MAX_KEY else None


def find_join(roots: Sequence[JsonObject], columns: Columns) -> Join:
    """Its key is empty if no column shares a value with the runs."""
    in_runs: dict[str, set[str | None]] = defaultdict(set)
    for root in roots:
        for part in _TRUST:
            for path, value in leaves(root.get(part), part):
                in_runs[path].add(folded(value))
    overlaps: dict[tuple[str, str], float] = {}
    for column in columns:
        in_file = set(map(folded, set(column.cells))) - {None}
        for path, values in in_runs.items():
            # A count or a flag shares a few values with any numbered thing.
            if (shared := len(values & in_file)) and (len(in_file) > 5 or columns.length <= 4 * len(in_file)):
                overlaps[column.name, path] = shared * _TRUST[path.partition(".")[0]]
    ranked = sorted(overlaps, key=lambda pair: -overlaps[pair])
    join = Join(dict(ranked[:1]), roots, columns).narrowed()
    for name, path in _further_parts(in_runs, join):
        if name not in join.key and path not in join.key.values():
            longer = Join(join.key | {name: path}, roots, join.columns)
            join = longer if longer.keys_matched > join.keys_matched else join
    return join


def _further_parts(in_runs: dict[str, set[str | None]], join: Join) -> list[tuple[str, str]]:
    """Columns that may tell apart the rows of one key, as a vendor does for invoice numbers."""
    if all(len(rows) == 1 for _, rows in join.matches):
        return []
    in_file = {column.name: set(map(folded, column.cells)) - {None} for column in join.columns}
    shared = {
        (name, path): count
        for name, cells in in_file.items()
        for path, values in in_runs.items()
        if not path.startswith("outputs") and (count := len(values & cells)) > 1
    }
    return sorted(shared, key=lambda pair: -shared[pair])[:10]
