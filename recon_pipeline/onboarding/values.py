"""The columns of an outcome table that give the right value for what runs answered."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from recon_pipeline.contracts.paths import finder
from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import Json, JsonObject
from recon_pipeline.formats.tables import numbers, times
from recon_pipeline.formats.tables.words import word
from recon_pipeline.onboarding.columns import Column
from recon_pipeline.onboarding.joining import Join, folded, leaves, step
from recon_pipeline.onboarding.meanings import STATUS, Kind, Meaning

RUNS_COMPARED = 500
MIN_AGREEMENT = 0.3
_COPIED = re.compile(r"\b(title|subject|body|url|branch|ref name|sha)$")
"""What a system stores as it was given."""
_NOT_FINAL = re.compile(r"draft|entwurf|submitted|(awaiting|pending|needs).approval|unapproved|void(ed)?|deleted")
_FOLLOWS_AN_INVOICE = re.compile(r"credit|payment|refund|gutschrift|zahlung")


def find_value(join: Join) -> Meaning | None:
    """If some columns repeat what runs gave."""
    columns = [one for one in join.columns if one.name not in join.key and not one.says(STATUS)]
    for column in columns:
        if column.kind == "json" and (answer := _object_like(join, column)):
            return Meaning(Kind.VALUE, column.name, {"value": column.name, **_final_rows(join)}, answer=answer)
    found = _agreeing(join, [one for one in columns if not one.says(_COPIED)])
    if not found:
        return None
    answer = Counter(path.rpartition(".")[0] for path in found).most_common(1)[0][0]
    found = {path: field for path, field in found.items() if path.rpartition(".")[0] == answer}
    if all(_is_handed_through(join, path) for path in found):
        return None
    fields = {
        path.rpartition(".")[2].strip('"'): field["column"] if field["type"] == "text" else field
        for path, field in found.items()
    }
    settings = {"value": fields, **_decimal_mark(join, found), **_final_rows(join)}
    return Meaning(Kind.VALUE, next(iter(found.values()))["column"], settings, answer=answer)


def _agreeing(join: Join, columns: list[Column]) -> dict[str, JsonObject]:
    """A field of `value` for each path in the outputs that some column often agrees with."""
    # Rows are counted and not runs, since only one turn of a conversation may have the result.
    hits: dict[tuple[str, str, bool, int], None] = {}
    for root, rows in join.matches[:RUNS_COMPARED]:
        outputs = [(path, value) for path, value in leaves(root.get("outputs"), "outputs") if "." in path]
        for column in columns:
            cells = [column.cells[row] for row in rows[-50:]]
            for path, value in outputs:
                if all(_same(cell, value) for cell in cells):
                    hits[column.name, path, False, rows[0]] = None
                if column.kind == "decimal" and _is_number(value) and Decimal(str(value)) in _sums(cells).values():
                    hits[column.name, path, True, rows[0]] = None
    keys = len({rows[0] for _, rows in join.matches[:RUNS_COMPARED]})
    agreeing = Counter((name, path, is_sum) for name, path, is_sum, _ in hits)
    found: dict[str, JsonObject] = {}
    for (name, path, is_sum), count in sorted(agreeing.items(), key=lambda item: (-item[1], item[0][2])):
        if count >= MIN_AGREEMENT * keys and path not in found and all(one["column"] != name for one in found.values()):
            found[path] = {"column": name, "type": _type(join, name, path)} | ({"combine": "sum"} if is_sum else {})
    return found


def _type(join: Join, name: str, path: str) -> str:
    """An account number that runs give as text stays text, and a count of 0 or 1 is no boolean."""
    kind, given = join.columns[name].kind, [finder(path)(root) for root, _ in join.matches[:RUNS_COMPARED]]
    if kind == "boolean" and not any(isinstance(one, bool) for one in given):
        return "decimal" if any(map(_is_number, given)) else "text"
    return kind


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _sums(cells: list[str]) -> dict[str, Decimal]:
    """Under each decimal mark that fits all the cells."""
    read = [numbers.readings(cell) for cell in cells]
    return {mark: numbers.exact_sum([one[mark] for one in read]) for mark in ".," if all(mark in one for one in read)}


def _same(cell: str, value: Json) -> bool:
    if not cell:
        return False
    if _is_number(value):
        return Decimal(str(value)) in numbers.readings(cell).values()
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return any(day.isoformat().startswith(value) for day in times.readings(cell).values())
    if isinstance(value, str) and re.fullmatch(r"-?\d{1,15}\.\d\d", value):
        return Decimal(value) in numbers.readings(cell).values()
    return cell.casefold() == (key_text(value) or "").casefold()


def _is_handed_through(join: Join, path: str) -> bool:
    """Whether runs only repeat there what they were given, so that agreeing with it shows nothing."""

    def given(root: JsonObject) -> Iterator[str | None]:
        return (folded(value) for part in ("metadata", "inputs") for _, value in leaves(root.get(part), part))

    return all(folded(finder(path)(root)) in {None, *given(root)} for root, _ in join.matches[:RUNS_COMPARED])


def _decimal_mark(join: Join, fields: dict[str, JsonObject]) -> JsonObject:
    """Stated wherever a comma or a doubt is seen, since a later file may have no cell that decides."""
    agreeing, seen = Counter[str](), []
    for path, field in fields.items():
        for root, rows in join.matches[:RUNS_COMPARED] if field["type"] == "decimal" else ():
            seen.append(read := numbers.readings(join.columns[field["column"]].cells[rows[0]]))
            agreeing.update(mark for mark, number in read.items() if len(read) == 1 or number == finder(path)(root))
    if agreeing[","] > agreeing["."]:
        return {"decimal": ","}
    return {"decimal": "."} if any(len(set(one.values())) > 1 for one in seen) else {}


def _final_rows(join: Join) -> JsonObject:
    """A draft in the books still holds what the run wrote, and would confirm it."""
    where = {}
    for column in (one for one in join.columns if one.says(STATUS)):
        # The next export may have drafts, though this one has none.
        usual = ["draft", "voided"] if {"paid", "authorised", "approved", "posted"} & set(column.words) else []
        if words := sorted({*usual, *filter(_NOT_FINAL.fullmatch, column.words)}):
            where[column.name] = {"not": words}
    # A credit note or payment under an invoice's number would take the invoice's place.
    for column in (one for one in join.columns if one.says(r"type$|\bart$|belegart")):
        types = [{word(column.cells[row]) for row in rows} for _, rows in join.matches]
        later = set(filter(_FOLLOWS_AN_INVOICE.search, column.words))
        if any(one & later and one - later for one in types):
            where[column.name] = {"not": sorted(later)}
    return {"where": where} if where else {}


def _object_like(join: Join, column: Column) -> str | None:
    """The path of the object in runs' outputs that has the fields of a JSON column."""
    parents: Counter[str] = Counter()
    for root, rows in join.matches[:RUNS_COMPARED]:
        with suppress(ValueError):
            if isinstance(reference := json.loads(column.cells[rows[-1]]), dict):
                paths = (path.rpartition(".") for path, _ in leaves(root.get("outputs"), "outputs"))
                parents.update(parent for parent, _, name in paths if name.strip('"') in reference)
    return next((parent for parent, _ in parents.most_common(1)), None)


def answer_among_turns(meaning: Meaning, join: Join) -> str | None:
    """A path that finds nothing in the turns which only talk, so that a later one does not hide the result."""
    if not meaning.answer:
        return None
    value, fields = meaning.settings["value"], set[str]()
    for _, rows in join.matches[:RUNS_COMPARED]:
        with suppress(ValueError):
            reference = json.loads(join.columns[value].cells[rows[-1]]) if isinstance(value, str) else value
            fields.update(reference if isinstance(reference, dict) else ())
    answers = (finder(meaning.answer)(root) for root, _ in join.matches)
    if all(isinstance(one, dict) and any(one.get(name) is not None for name in fields) for one in answers if one):
        return meaning.answer
    return f"[{meaning.answer}][?not_null({', '.join(map(step, sorted(fields)))}) != `null`] | [0]"
