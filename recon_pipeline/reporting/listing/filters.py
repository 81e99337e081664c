"""What a list of runs is narrowed by. It needs no ledger."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from datetime import date
from typing import NamedTuple, Self

from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.records import State
from recon_pipeline.reporting.shown_states import REPLACED

STATES = (*map(str, State), REPLACED)
RESULTS = ("failed", "passed", "unscored", "deferred", "not_sampled")
STATUSES = ("open", "closed", "resolved")
TRUTHS = ("right", "wrong", "any", "none")
VERDICTS = ("pass", "fail", "unscored")
NO_RELEASE = "(none)"
MAX_LENGTH = 1_000


class Days(NamedTuple):
    """In UTC, both included."""

    first: date
    last: date

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}..{self.last}"


class Qualified(NamedTuple):
    """A check with a result, or a finding with a status."""

    name: str
    qualifier: str | None

    def __str__(self) -> str:
        return f"{self.name}:{self.qualifier}" if self.qualifier else self.name


@dataclass(frozen=True)
class RunFilter:
    """Its fields are named as a URL's parameters are. A run must meet all that are set."""

    contract: str | None = None
    state: tuple[str, ...] | None = None
    release: str | None = None
    snapshot: str | None = None
    day: Days | None = None
    verdict: str | None = None
    truth: str | None = None
    check: Qualified | None = None
    field: str | None = None
    finding: Qualified | None = None
    spot: str | None = None
    max_risk: str | None = None
    risk_above: str | None = None
    """All that `max_risk` leaves, so also runs without a risk."""
    q: str | None = None
    counted: str | None = None
    """The runs that a figure is about: its `counted_before`, with a comma."""

    @classmethod
    def parse(cls, params: Mapping[str, str | None]) -> Self:
        """An empty value is no filter. Whether the ledger has a name is checked when runs are selected."""
        names, given = [one.name for one in fields(cls)], {}
        for name, text in params.items():
            if name not in names:
                raise ReconError(f"no filter `{name}`. {suggest(name, names)}")
            if text and len(text) > MAX_LENGTH:
                raise ReconError(f"`{name}` is longer than {MAX_LENGTH:,} characters")
            if text and text.strip():
                given[name] = _PARSERS.get(name, str)(text.strip().encode(errors="replace").decode())
        return cls(**given)

    def params(self) -> dict[str, str]:
        """What `parse` reads back as this filter."""
        values = {name: value for name, value in vars(self).items() if value}
        return {name: ",".join(value) if name == "state" else str(value) for name, value in values.items()}


def one_of(what: str, text: str, valid: Iterable[str]) -> str:
    by_spelling = {name.casefold(): name for name in valid}
    if found := by_spelling.get(text.strip().casefold()):
        return found
    raise ReconError(f"no {what} `{text.strip()}`. {suggest(text.strip(), by_spelling.values())}")


def _days(text: str) -> Days:
    first, dots, last = text.partition("..")
    try:
        days = Days(date.fromisoformat(first.strip()), date.fromisoformat((last if dots else first).strip()))
    except ValueError:
        raise ReconError(f"`{text}` is not a day. Write 2026-11-05, or 2026-11-05..2026-11-11 for several.") from None
    if days.first > days.last:
        raise ReconError(f"`{text}` ends before it begins. Did you mean `{Days(days.last, days.first)}`?")
    return days


def _qualified(text: str, what: str, valid: Iterable[str]) -> Qualified:
    name, colon, qualifier = text.partition(":")
    return Qualified(name.strip(), one_of(what, qualifier, valid) if colon else None)


def _counted(text: str) -> str:
    if not re.fullmatch(r"-?[0-9]{1,12},-?[0-9]{1,12}", text):
        raise ReconError("`counted` is not as a link of the overview has it")
    return text


def _risk(text: str) -> str:
    if not re.fullmatch(r"0?\.[0-9]+|[01](\.0*)?", text):
        raise ReconError(f"`{text}` is not a risk. Write a number from 0 to 1, such as 0.05.")
    return text


_PARSERS = {
    "max_risk": _risk,
    "risk_above": _risk,
    "counted": _counted,
    "state": lambda text: tuple(dict.fromkeys(one_of("state", name, STATES) for name in text.split(","))),
    "snapshot": lambda text: text.lower().removeprefix("sha256:"),
    "day": _days,
    "verdict": lambda text: one_of("verdict", text, VERDICTS),
    "truth": lambda text: one_of("kind of truth", text, TRUTHS),
    "check": lambda text: _qualified(text, "result of a check", RESULTS),
    "finding": lambda text: _qualified(text.lower(), "status of a finding", STATUSES),
    "spot": str.lower,
}
