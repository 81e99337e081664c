"""What the pages of an API's answer say about rows that they do not hold."""

import re
from collections.abc import Iterator, Sequence

from recon_pipeline.core.records import Json, JsonObject

# Names are matched in lower case, without their punctuation.
_POINTER = r"(page|records|results?|batch)?(token|cursor|link|url|uri|href|path|offset|marker|key|id|number|start\w*)?"
_HAS_MORE = re.compile(
    r"(has|is)?(more|next)(pages?|results|records|items|data|rows)?(available)?|moreitemsincollection"
)
_IS_LAST = re.compile(r"(is)?(last|final)(page)?|endof(stream|results|list)|done|(is)?complete")
_NEXT = re.compile(
    rf"(odata)?next{_POINTER}|continu(e|ation)(token)?|cursor|after(cursor|url)|(page|pagination)token|lastevaluatedkey"
)
_IS_CUT = re.compile(r"(is)?(truncated|partial|incomplete)(results?)?|timedout|exceededtransferlimit")
_HAS_EARLIER = re.compile(r"hasprev(ious)?(page)?")
_IS_FIRST = re.compile(r"(is)?first(page)?")
_PREVIOUS = re.compile(rf"prev(ious)?{_POINTER}")
_FROM_ZERO = re.compile(r"offset|startat|skip|pageindex")
_FROM_ONE = re.compile(r"(current)?page(number|num|no)?|start(index|position)")
_ROW_COUNT = re.compile(
    r"(odata)?count|numfound|(record|result|item|row)s?(count|total)"
    r"|total(numberof)?(size|results?|records?|items?|elements|entries|rows?|hits)?(count)?"
)
_PAGE_COUNT = re.compile(r"(total|num|nb|numberof)?pages|(total)?pagecount|lastpage")
_FLAGS = {"true": True, "false": False}

Field = tuple[str, Json]


def missing_rows(pages: Sequence[JsonObject], rows: int) -> str | None:
    """Why these pages, which hold so many rows, are not the whole list."""
    if not pages:
        return None
    fields = [list(_fields(page)) for page in pages]
    if name := _says_more_follows(fields[-1]):
        return f"`{name}` says that more pages follow"
    if name := _says_not_first(fields[0]):
        return f"`{name}` says that earlier pages are missing"
    for page in fields:
        if name := _flagged(page, _IS_CUT, True):
            return f"`{name}` says that rows are missing"
        if name := _above(page, _ROW_COUNT, rows) or _above(page, _PAGE_COUNT, len(pages)):
            return f"`{name}` counts more than the file holds"
    return None


def says_more_follows(page: JsonObject) -> bool:
    return bool(_says_more_follows(list(_fields(page))))


def _fields(wrapper: JsonObject, levels: int = 6) -> Iterator[Field]:
    """The fields around the rows."""
    for name, value in wrapper.items():
        if isinstance(value, dict):
            yield name, value.get("value", any(value.values()) and value)  # as in {"total": {"value": 70}}
            yield from _fields(value, levels - 1) if levels else ()
        elif not isinstance(value, list):
            yield name, _FLAGS.get(value.lower(), value) if isinstance(value, str) else value
        elif _bare(name) in ("link", "links"):
            links = (link for link in value if isinstance(link, dict))
            yield from ((str(link.get("rel") or link.get("relation")), link) for link in links)


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _named(fields: list[Field], names: re.Pattern[str]) -> Iterator[Field]:
    return ((name, value) for name, value in fields if names.fullmatch(_bare(name)))


def _flagged(fields: list[Field], names: re.Pattern[str], flag: bool) -> str | None:
    return next((name for name, value in _named(fields, names) if value is flag), None)


def _filled(fields: list[Field], names: re.Pattern[str]) -> str | None:
    return next((name for name, value in _named(fields, names) if value and value not in ("0", "-1", -1)), None)


def _above(fields: list[Field], names: re.Pattern[str], limit: int) -> str | None:
    counts = ((name, str(value)) for name, value in _named(fields, names))
    return next((name for name, count in counts if count.isdecimal() and float(count) > limit), None)


def _says_more_follows(fields: list[Field]) -> str | None:
    if name := _flagged(fields, _HAS_MORE, True) or _flagged(fields, _IS_LAST, False):
        return name
    # A last page often keeps its link, for polling.
    if _flagged(fields, _HAS_MORE, False) or _flagged(fields, _IS_LAST, True):
        return None
    tokens = (name for name, value in fields if name == "offset" and isinstance(value, str) and value[:1].isalpha())
    return _filled(fields, _HAS_MORE) or _filled(fields, _NEXT) or next(tokens, None)


def _says_not_first(fields: list[Field]) -> str | None:
    if name := _flagged(fields, _HAS_EARLIER, True) or _flagged(fields, _IS_FIRST, False):
        return name
    if _flagged(fields, _HAS_EARLIER, False) or _flagged(fields, _IS_FIRST, True):
        return None
    return _filled(fields, _PREVIOUS) or _above(fields, _FROM_ZERO, 0) or _above(fields, _FROM_ONE, 1)
