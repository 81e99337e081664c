"""The conditions that enough of some runs meet, and that may be shown."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from recon_pipeline.contracts.masking import Masker
from recon_pipeline.contracts.snapshot import Mask, Terms
from recon_pipeline.core.records import Json, hash_json
from recon_pipeline.engine.conditions import (
    INPUT,
    MAX_CHARACTERS,
    Condition,
    Kind,
    conditions_of,
    input_texts,
    is_masked,
    looks_like_an_id,
    own_paths,
    words_in,
)
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.stats.weak_spots import MIN_GROUPS

MAX_WORDS = 20_000
_DOCUMENT = 200
_FEW_VALUES = 12
"""A number with more is cut at its quantiles."""
_QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)


class Conditions:
    """Collects the conditions of runs, each of which becomes a row."""

    def __init__(self, terms: Terms, mask: Mask | None) -> None:
        self.documents: list[str | None] = []
        """For each row, the hash of the long text that its input has."""
        self._mask, self._rows = mask, 0
        self._rows_of: dict[Condition, list[int]] = defaultdict(list)
        self._words: dict[str, list[int]] = defaultdict(list)
        self._numbers: dict[str, dict[int, float]] = defaultdict(dict)
        self._shows_tools: list[int] = []
        self._masked: set[str] = set()
        self._left_out = own_paths(terms)

    def add(self, run: Evidence, release: str | None, failed_checks: Iterable[str]) -> None:
        row, self._rows = self._rows, self._rows + 1
        found, numbers = conditions_of(run, release, failed_checks, self._left_out)
        for path, value in numbers.items():
            self._numbers[path][row] = value
        for condition in found:
            self._rows_of[condition].append(row)
        if run.tool_calls is not None:
            self._shows_tools.append(row)

        texts = input_texts(run)
        longest, text = max(texts, key=len, default=""), "\n".join(texts)
        self.documents.append(hash_json(longest) if len(longest) >= _DOCUMENT else None)
        self._numbers[INPUT][row], text = len(text), text[:MAX_CHARACTERS]
        if self._mask:
            self.hide(run.recorded)
            text = Masker(self._mask, []).in_text(text)
        for word in words_in(text):
            self._words[word].append(row)

    def hide(self, content: Json) -> None:
        """The values of its masked fields, wherever else they stand."""
        if self._mask:
            self._masked.update(value for _, value in Masker(self._mask, []).field_values(content))

    def quotes_hidden(self, name: str) -> bool:
        folded = name.casefold()
        if not (self._mask and (values := [value for value in self._masked if value.casefold() in folded])):
            return False
        return Masker(self._mask, {self._mask.fields[0]: values}).in_text(name) != name

    def matrix(self) -> tuple[list[Condition], Any]:
        """The conditions that enough runs meet and that may be shown, and a sparse matrix of which runs do."""
        from scipy import sparse

        hidden = {word for value in self._masked for word in words_in(value)}
        common = Counter({word: len(rows) for word, rows in self._words.items() if word not in hidden})
        rows_of = {Condition(Kind.WORD, word): self._words[word] for word, _ in common.most_common(MAX_WORDS)}
        for condition, rows in (*self._rows_of.items(), *self._cuts()):
            if len(rows) >= 2 * MIN_GROUPS and self._may_show(condition, hidden):
                rows_of[condition] = rows
                if condition.kind is Kind.TOOL:
                    rows_of[Condition(Kind.NO_TOOL, condition.subject)] = sorted({*self._shows_tools} - {*rows})
        columns = sorted(one for one, rows in rows_of.items() if 2 * MIN_GROUPS <= len(rows) < self._rows)
        places = np.array([row for one in columns for row in rows_of[one]], int)
        starts = np.cumsum([0, *(len(rows_of[one]) for one in columns)])
        return columns, sparse.csc_array((np.ones(len(places)), places, starts), (self._rows, len(columns))).tocsr()

    def _cuts(self) -> Iterator[tuple[Condition, list[int]]]:
        for path, by_row in self._numbers.items():
            rows, values = np.array(list(by_row)), np.array(list(by_row.values()), float)
            if len(np.unique(values)) > (1 if path == INPUT else _FEW_VALUES):
                for cut in {float(f"{value:.2g}") for value in np.quantile(values, _QUANTILES)}:
                    yield Condition(Kind.AT_LEAST, path, f"{cut:,.10g}"), rows[values >= cut].tolist()
                    yield Condition(Kind.UNDER, path, f"{cut:,.10g}"), rows[values < cut].tolist()

    def _may_show(self, condition: Condition, hidden: Collection[str]) -> bool:
        kind, subject, value = condition
        if kind in (Kind.RELEASE, Kind.CHECK) or subject == INPUT:
            return True
        text = value if kind is Kind.VALUE else subject
        if any(map(looks_like_an_id, (text, subject, *subject.split(".")))):
            return False
        if not self._mask:
            return True
        is_hidden = (
            text in self._masked or any(word in hidden for word in words_in(text)) or self.quotes_hidden(subject)
        )
        return not (is_hidden or is_masked(Masker(self._mask, []), subject, text))
