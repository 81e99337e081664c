"""The two sets of runs that are compared: a release, or a period."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.times import parse_time
from recon_pipeline.ledger import Reader, Row, Table

IN_SIDE = """contract = $contract AND phase <> 'replaced'
    AND ($release::VARCHAR IS NULL OR release = $release) AND started_at BETWEEN $since AND $until"""
_EVER = (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))


@dataclass(frozen=True)
class Side:
    name: str
    runs: int
    contract_hash: str
    """The snapshot that most of its runs are bound to."""
    on_other_snapshots: int
    scope: Row
    """The parameters of IN_SIDE."""


def find_sides(reader: Reader, runs: Table, contract: str, before: str, after: str) -> tuple[Side, Side]:
    """`runs` is the `population`."""
    first, second = _find_side(reader, runs, contract, before), _find_side(reader, runs, contract, after)
    other = IN_SIDE.replace("$", "$other_")
    shared = reader.value(
        f"SELECT count(*) FROM $runs WHERE {IN_SIDE} AND {other}",
        runs=runs,
        **first.scope,
        **{f"other_{name}": value for name, value in second.scope.items()},
    )
    if shared:
        raise ReconError(
            f"{shared:,} runs are in both {first.name} and {second.name}; choose sides that do not overlap"
        )
    return first, second


def _find_side(reader: Reader, runs: Table, contract: str, text: str) -> Side:
    releases = reader.column(
        """SELECT release FROM $runs WHERE contract = $contract AND release IS NOT NULL
        GROUP BY 1 ORDER BY median(started_at) DESC""",
        runs=runs,
        contract=contract,
    )
    release = text if text in releases else None
    period = _EVER if release else _period(text)
    if period is None:
        known = suggest(text, releases[:20]) if releases else "Its runs have no release; see `map.release`."
        raise ReconError(
            f"`{text}` is neither a period such as 2026-11-01..2026-11-07 nor a release of `{contract}`. {known}"
        )
    name, scope = f"release {text}" if release else text, {"contract": contract, "release": release}
    scope |= dict(zip(("since", "until"), (moment.isoformat() for moment in period), strict=True))
    bound: dict[str, int] = reader.pairs(
        f"""SELECT contract_hash, count(*) FROM $runs WHERE {IN_SIDE}
        GROUP BY 1 ORDER BY 2 DESC, median(started_at) DESC""",
        runs=runs,
        **scope,
    )
    if not bound:
        raise ReconError(f"`{contract}` has no run in {name}")
    snapshot, count = next(iter(bound)), sum(bound.values())
    return Side(name, count, snapshot, count - bound[snapshot], scope)


def _period(text: str) -> tuple[datetime, datetime] | None:
    """FIRST..LAST with either end left open, or one day."""
    first, dots, last = text.partition("..")
    if not dots:
        try:
            last = date.fromisoformat(text.strip()).isoformat()
        except ValueError:
            return None
    since = parse_time(first) if first.strip() else _EVER[0]
    until = parse_time(last, day_means=time.max) if last.strip() else _EVER[1]
    if until < since:
        raise ReconError(f"the period `{text}` ends before it begins")
    return since, until
