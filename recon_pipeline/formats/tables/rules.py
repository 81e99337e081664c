"""Which cells of a column a source wants: by a list of words, by all but some, or by a range."""

from datetime import date
from decimal import Decimal

from recon_pipeline.config.sources import Label, Rule, Source
from recon_pipeline.core.records import Json
from recon_pipeline.formats.tables.cells import SHEET_ERROR, Unreadable, parse_each
from recon_pipeline.formats.tables.values import parse_column
from recon_pipeline.formats.tables.words import NO_ANSWER, label_parser, where_parser, word

Found = bool | Unreadable


def meeting(
    wanted: list[str] | Rule, column: str, lines: list[int], repeats: list[list[str]], source: Source
) -> list[Found]:
    """For each row. `repeats` are the cells of each column that has this name."""
    if not isinstance(wanted, Rule):
        return _listed(wanted, repeats)
    found: list[Found] = [True] * len(lines)
    if wanted.excluded:
        found = [one if isinstance(one, Unreadable) else not one for one in _listed(wanted.excluded, repeats)]
    if wanted.bounds:
        left = ([cell if kept is True else "" for cell, kept in zip(cells, found, strict=True)] for cells in repeats)
        rows = zip(found, *(_in_range(wanted, column, lines, cells, source) for cells in left), strict=True)
        found = [_any(row) if kept is True else kept for kept, *row in rows]
    return found


def _any(found: list[Json] | tuple[Json, ...]) -> Found:
    return True in found or next(filter(None, found), False)


def _listed(words: list[str], repeats: list[list[str]]) -> list[Found]:
    is_wanted = where_parser(words)
    rows = zip(*(parse_each(cells, is_wanted) for cells in repeats), strict=True)
    return [is_wanted("") if set(row) == {None} else _any(row) for row in rows]


def _in_range(rule: Rule, column: str, lines: list[int], cells: list[str], source: Source) -> list[Found]:
    """An empty cell is in no range."""
    bounds = rule.bounds
    is_of_days = isinstance(bounds[0][1], date)

    def holds(value: Json) -> bool:
        typed = date.fromisoformat(value) if is_of_days else Decimal(str(value))
        return all(compare(typed, bound) for compare, bound in bounds)

    values = parse_column(column, "date" if is_of_days else "decimal", lines, cells, source)
    return [value if isinstance(value, Unreadable) else value is not None and holds(value) for value in values]


def read_labels(label: Label, lines: list[int], cells: list[str], source: Source) -> list[Json]:
    """For each cell whether it says right and the word that says so; None if it says nothing; or an Unreadable."""
    if not isinstance(label.right, Rule) and not isinstance(label.wrong, Rule):
        return parse_each(cells, label_parser(label.right, label.wrong))
    sides = (
        meeting(one, label.column, lines, [cells], source) if one else [None] * len(cells)
        for one in (label.right, label.wrong)
    )
    empty = (label.so_far == "right", "") if _is_time_of_turning(label) else None
    return [_verdict(*row) if row[0] else empty for row in zip(cells, *sides, strict=True)]


def _is_time_of_turning(label: Label) -> bool:
    """As `merged_at` is, which is empty until the merge."""
    final, so_far = (label.wrong, label.right) if label.so_far == "right" else (label.right, label.wrong)
    is_of_days = isinstance(final, Rule) and any(isinstance(bound, date) for _, bound in final.bounds)
    return bool(label.so_far) and is_of_days and not so_far


def _verdict(cell: str, right: Found | None, wrong: Found | None) -> Json:
    """A side that is not given is all that the other leaves. Between two ranges, as 3 stars may be, is no verdict."""
    if right is True and wrong is True:
        return Unreadable("fits both `right` and `wrong`")
    if word(cell) in NO_ANSWER or SHEET_ERROR.fullmatch(cell):
        return Unreadable("holds an error or a placeholder for no answer")
    if True in (right, wrong):
        return right is True, word(cell)
    if unreadable := right or wrong:
        return unreadable
    return (right is None, word(cell)) if None in (right, wrong) else None
