"""A user's query, told apart from its comments and quoted text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from recon_pipeline.core.errors import ReconError

_STANDARD = [r"'[^']*'", r'"[^"]*"']
_MYSQL = [r"'(?:[^'\\]|\\.)*'", r'"(?:[^"\\]|\\.)*"', r"`[^`]*`"]
_QUOTED = {
    "postgresql": [r"[eE]'(?:[^'\\]|\\.|'')*'", r"\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$", *_STANDARD],
    "sqlite": [*_STANDARD, r"`[^`]*`", r"\[[^]]*\]"],
    "mssql": [*_STANDARD, r"\[[^]]*\]"],
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
}
_NESTING_COMMENTS = ("postgresql", "mssql")
_READING = ("select", "with", "values", "table", "(")


@dataclass(frozen=True)
class Statement:
    text: str
    """For SQLAlchemy's `text`, with `:since` as its only parameter."""
    names_since: bool


def parse_statement(query: str, dialect: str) -> Statement:
    """Refuses all but one statement that reads. A second could end the read-only transaction."""
    tokens = list(_tokens(query, dialect))
    code = [(place, token.lower()) for place, (token, is_code) in enumerate(tokens) if is_code]
    while code and code[-1][1] == ";":
        tokens = tokens[: code.pop()[0]]
    words = [word for _, word in code]
    if ";" in words:
        raise ReconError("the query has several statements; write one SELECT")
    if not words or words[0] not in _READING or "into" in words:
        raise ReconError("the query may only read; write one SELECT")
    # The brackets keep a cast that follows apart from the name.
    parts = ["(:since)" if token.lower() == ":since" else token.replace(":", r"\:") for token, _ in tokens]
    return Statement("".join(parts), ":since" in words)


def _tokens(query: str, dialect: str) -> Iterator[tuple[str, bool]]:
    """Each piece of the query, and whether it is more than space or a comment."""
    line_comment = r"(?:--(?=\s)|\#)[^\n]*" if dialect in ("mysql", "mariadb") else r"--[^\n\r]*"
    quoted = "|".join(_QUOTED.get(dialect, _STANDARD))
    token = re.compile(rf"(?P<blank>\s+|{line_comment})|{quoted}|::|:?\w[\w$]*|.", re.DOTALL)
    start = 0
    while found := token.match(query, start):
        is_comment = query.startswith("/*", start)
        end = _end_of_comment(query, start, dialect in _NESTING_COMMENTS) if is_comment else found.end()
        yield query[start:end], not is_comment and not found["blank"]
        start = end


def _end_of_comment(query: str, start: int, nests: bool) -> int:
    depth = 1
    for mark in re.compile(r"/\*|\*/" if nests else r"\*/").finditer(query, start + 2):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(query)
