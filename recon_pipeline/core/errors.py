"""Failures that a user can put right."""

from collections.abc import Iterable
from difflib import get_close_matches


class ReconError(Exception):
    """Shown without a traceback, so the message names the place and the cause.

    Messages reach Dagster's event log: they quote settings, never the content of a run or an outcome.
    """


class InvalidFile(ReconError):
    def __init__(self, place: str, cause: str) -> None:
        super().__init__(f"{place}: {cause}")
        self.place, self.cause = place, cause


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, else all of them."""
    names = sorted(valid)
    folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := get_close_matches(name.casefold(), folded, n=1, cutoff=0.5):
        return f"Did you mean `{folded[nearest[0]]}`?"
    return f"Valid names: {', '.join(names)}." if names else "There are none."
