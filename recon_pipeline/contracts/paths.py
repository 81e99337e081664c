"""JMESPath expressions over a root run."""

import re
from collections.abc import Callable
from functools import cache

import jmespath
from jmespath.exceptions import JMESPathError

from recon_pipeline.core.errors import suggest
from recon_pipeline.core.records import Json

ROOT_FIELDS = ("id", "name", "tags", "inputs", "outputs", "metadata", "thread_id")
_DOTTED = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)


def checked_path(path: str) -> str:
    path = path.strip()
    try:
        jmespath.compile(path)
    except JMESPathError:
        raise ValueError(
            f'`{path}` is not a JMESPath expression. A name with a dash, space or accent needs double quotes: a."b-c"'
        ) from None
    first = re.match(r"\w+\b(?!\s*\()", path)
    if first and first[0] not in ROOT_FIELDS:
        raise ValueError(f"a run has no `{first[0]}`. {suggest(first[0], ROOT_FIELDS)}")
    return path


@cache
def finder(path: str) -> Callable[[Json], Json]:
    """A function that gives what the path finds, or None."""
    names, expression = path.split("."), jmespath.compile(path)

    def walk(value: Json) -> Json:
        for name in names:
            if not isinstance(value, dict):
                return None
            value = value.get(name)
        return value

    def search(value: Json) -> Json:
        try:
            return expression.search(value)
        except (JMESPathError, TypeError):
            return None

    # Nearly every path is plain names, and walking those is twenty times as fast.
    return walk if _DOTTED.fullmatch(path) else search
