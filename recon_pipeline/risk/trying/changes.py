"""Which check in force each check in the file takes the place of."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from recon_pipeline.contracts.snapshot import COMPLETED, Terms

Kind = Literal["new", "edited", "min", "map", "renamed", "unchanged", "removed"]


class Change(NamedTuple):
    check: str
    kind: Kind
    counterpart: str | None

    @property
    def is_tried(self) -> bool:
        """Whether it may judge a run otherwise than a check in force."""
        return self.kind in ("new", "edited", "min", "map")


def checks_of(terms: Terms) -> list[str]:
    return [name for name in terms.checks if name != COMPLETED]


def changes_between(in_force: Terms, today: Terms) -> list[Change]:
    counterparts = {name: name for name in checks_of(today) if name in in_force.checks}

    def pair(fits: Callable[[str, str], bool]) -> None:
        """Only where neither has another candidate."""
        come = [name for name in checks_of(today) if name not in counterparts]
        gone = [name for name in checks_of(in_force) if name not in counterparts.values()]
        pairs = [(new, old) for new in come for old in gone if fits(new, old)]
        counterparts.update((new, old) for new, old in pairs if sum(new == a or old == b for a, b in pairs) == 1)

    pair(lambda new, old: today.checks[new] == in_force.checks[old])
    pair(lambda new, old: today.scores_like(new, in_force, old))
    pair(lambda new, old: today.checks[new].use == in_force.checks[old].use)
    pair(lambda new, old: True)
    return [
        *(Change(name, _kind(name, old := counterparts.get(name), in_force, today), old) for name in checks_of(today)),
        *(Change(name, "removed", None) for name in checks_of(in_force) if name not in counterparts.values()),
    ]


def _kind(name: str, counterpart: str | None, in_force: Terms, today: Terms) -> Kind:
    if counterpart is None:
        return "new"
    new, old = today.checks[name], in_force.checks[counterpart]
    if not today.scores_like(name, in_force, counterpart):
        return "map" if new == old and name == counterpart else "edited"
    if new.min != old.min:
        return "min"
    return "unchanged" if name == counterpart else "renamed"
