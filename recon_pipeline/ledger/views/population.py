"""Production runs as the statistics see them: a table, and for each contract the arrays that are made of it."""

from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from recon_pipeline.core.records import parse_json
from recon_pipeline.ledger.reader import Reader, Row, Table, sql_file
from recon_pipeline.ledger.views.query_coverage import query_coverage
from recon_pipeline.stats.review_weights import represented
from recon_pipeline.stats.runs import (
    NO_RELEASE,
    NOT_EXPECTED,
    PHASES,
    REVIEWS,
    RIGHT,
    STRATA,
    UNKNOWN,
    WRONG,
    Array,
    Arrivals,
    Runs,
    as_days,
    as_groups,
    places_by,
)

POPULATION = Table("population")
# Runs differ in these in few ways, so their texts are fetched once and not for each run.
_KIND = "contract, contract_hash, release, stratum, phase, is_right, source, said, basis = 'silence'"
_KINDS = f"""SELECT DISTINCT hash({_KIND}) AS kind, {_KIND} AS by_silence FROM population ORDER BY kind"""
_RUNS = f"""SELECT hash({_KIND}) AS kind, rowid AS position, group_hash, missed_deadline,
    epoch_us(started_at) / 864e8 AS start, coalesce(epoch_us(closes_at) / 864e8 - start, 0) AS "window",
    greatest(0, coalesce(epoch_us(observed_at) / 864e8 - start, 0)) AS delay
FROM population"""
# A state has the time of the truth that decided. That of an overruled source is looked up again.
_OVERRULED = """WITH overruled AS (
    SELECT * FROM (
        SELECT rowid AS position, run_id, contract, started_at, source AS decider, unnest(json_keys(said)) AS source
        FROM population WHERE contains(said, ',')
    ) WHERE source <> decider
)
SELECT source, list(position) AS positions, list(delay) AS delays FROM (
    SELECT o.source, position, min(epoch_us(coalesce(r.observed_at, r.first_read_at)) - epoch_us(started_at)) / 864e8
        AS delay
    FROM overruled o JOIN keys_by_source k USING (run_id, contract, source)
    JOIN delivered_rows r USING (folded_key) JOIN current_files f ON f.batch = r.batch AND f.source = o.source
    WHERE r.kind = 'stated' AND (f.kind = 'value' OR coalesce(r.observed_at, r.first_read_at) >= started_at)
    GROUP BY ALL
) GROUP BY source"""
_PICKS = """SELECT p.rowid AS position, probability, least_probability, is_even, why, cohort,
    is_right IS NOT NULL AS is_answered,
    phase <> 'replaced' AND (is_right IS NULL OR json_keys(said) = ['review']) AS has_no_other_truth
FROM current_picks JOIN population p USING (run_id, contract) WHERE cohort IS NOT NULL"""
_SOURCES = """SELECT source, coalesce(representative, false) AS is_representative, settings ->> 'event' AS event,
    settings ->> '$.label.so_far' AS so_far,
    (SELECT epoch(max(taken_at)) FROM current_files f WHERE f.source = s.source AND covers_until IS NULL) AS taken_at,
    coalesce((
        SELECT list_sort(list([coalesce(epoch(since), -1e12), epoch(until)])) FROM (
            SELECT source, covers_from AS since, least(covers_until, first_read_at) AS until
            FROM current_files WHERE covers_until IS NOT NULL AND rejected = 0 AND is_part IS NULL
            UNION ALL
            SELECT source, covered_from, max(covered_until) FROM $by_reads GROUP BY ALL
        ) f WHERE f.source = s.source
    ), []) AS covered
FROM current_sources s"""
_EXPECTED = """SELECT contract_hash, list(coalesce(renamed_to, source))
FROM (SELECT contract_hash, unnest(body ->> '$.outcomes[*].source') AS source FROM snapshots)
LEFT JOIN renamed_sources USING (source) GROUP BY 1"""


def runs_by_contract(reader: Reader) -> dict[str, Runs]:
    """Also makes the table POPULATION, with a row for each production run and contract."""
    reader.execute(sql_file(__package__, "population"))
    kinds, columns = reader.rows(_KINDS), _arrays(reader.arrow(_RUNS))
    columns["kind"] = np.searchsorted(np.array([kind["kind"] for kind in kinds], np.uint64), columns["kind"])
    for kind in kinds:
        kind["said"] = parse_json(kind["said"] or "{}")
    contracts = reader.column("SELECT contract FROM current_pins ORDER BY 1")
    by_time = np.argsort(columns["start"], kind="stable")
    owners = np.array([contracts.index(kind["contract"]) for kind in kinds], int)[columns["kind"][by_time]]
    places, facts, found = dict(places_by(owners)), _Facts(reader, kinds), {}
    for number, contract in enumerate(contracts):
        own = by_time[places.get(number, [])]
        found[contract] = facts.runs({name: column[own] for name, column in columns.items()})
    return found


def _arrays(table: pa.Table) -> dict[str, Array]:
    return {name: table[name].to_numpy() for name in table.column_names}


class _Facts:
    """What is known of sources, snapshots and kinds of runs, and is spread over each contract's runs."""

    def __init__(self, reader: Reader, kinds: list[Row]) -> None:
        self._kinds, self._now = kinds, as_days(reader.now)
        self._sources = {row["source"]: row for row in reader.rows(_SOURCES, by_reads=query_coverage(reader))}
        self._expected = reader.pairs(_EXPECTED)
        has_several = any(len(kind["said"]) > 1 for kind in kinds)
        self._overruled = {row["source"]: row for row in (reader.rows(_OVERRULED) if has_several else ())}
        self._picks = _arrays(reader.arrow(_PICKS)) if any(REVIEWS in kind["said"] for kind in kinds) else None

    def runs(self, columns: dict[str, Array]) -> Runs:
        is_present = np.bincount(columns["kind"], minlength=len(self._kinds)) > 0
        kinds, which = list(compress(self._kinds, is_present)), (np.cumsum(is_present) - 1)[columns["kind"]]

        def each(values: list[Any], dtype: type = np.int8) -> Array:
            return np.take(np.array(values, dtype), which)

        releases = {name: code for code, name in enumerate(sorted({kind["release"] for kind in kinds} - {None}))}
        snapshots = sorted({kind["contract_hash"] for kind in kinds})
        arrivals = []
        for source in sorted({source for kind in kinds if not kind["by_silence"] for source in kind["said"]}):
            says = each([UNKNOWN if kind["by_silence"] else kind["said"].get(source, UNKNOWN) for kind in kinds])
            decides = each([kind["source"] == source for kind in kinds], bool)
            expects = each(
                [source in (REVIEWS, *self._expected.get(kind["contract_hash"], ())) for kind in kinds], bool
            )
            arrivals.append(self._arrivals(source, columns, says, decides, expects))
        return Runs(
            **{name: columns[name] for name in ("start", "window", "missed_deadline", "position")},
            represents=self._represents(columns["position"]),
            stratum=each([STRATA.index(kind["stratum"]) for kind in kinds]),
            phase=each([PHASES.index(kind["phase"]) for kind in kinds]),
            truth=each([UNKNOWN if kind["is_right"] is None else kind["is_right"] for kind in kinds]),
            group=as_groups(columns["group_hash"]),
            release=each([releases.get(kind["release"], NO_RELEASE) for kind in kinds], np.int32),
            snapshot=each([snapshots.index(kind["contract_hash"]) for kind in kinds], np.int32),
            is_representative=each(list(map(self._is_representative, kinds)), bool),
            arrivals=tuple(arrivals),
            releases=tuple(releases),
            snapshots=tuple(snapshots),
            now=self._now,
        )

    def _represents(self, positions: Array) -> Array:
        represents = np.zeros(len(positions))
        if self._picks:
            picks = {name: column[self._picks["has_no_other_truth"]] for name, column in self._picks.items()}
            _, own, theirs = np.intersect1d(positions, picks["position"], return_indices=True)
            if len(own):
                columns = ("probability", "least_probability", "why", "cohort", "is_answered")
                represents[own] = represented(*(picks[name][theirs] for name in columns))
        return represents

    def _is_representative(self, kind: Row) -> bool:
        fair = {name for name, source in self._sources.items() if source["is_representative"]}
        if kind["is_right"] is None:
            return not fair.isdisjoint(self._expected.get(kind["contract_hash"], ()))
        # A run that another source spoke of too is not like those that have no truth.
        return bool(spoke := kind["said"].keys() - {REVIEWS}) and spoke <= fair

    def _arrivals(
        self, source: str, columns: dict[str, Array], says: Array, decides: Array, expects: Array
    ) -> Arrivals:
        start, delay = columns["start"], np.where(decides & (says != UNKNOWN), columns["delay"], np.inf)
        if overruled := self._overruled.get(source):
            _, own, theirs = np.intersect1d(columns["position"], overruled["positions"], return_indices=True)
            delay[own] = np.maximum(0, np.array(overruled["delays"])[theirs])
        is_leaned = None
        if source == REVIEWS and self._picks:
            # People choose their other reviews, and mostly for being wrong.
            delay[~np.isin(columns["position"], self._picks["position"])] = np.inf
            is_leaned = np.isin(columns["position"], self._picks["position"][~self._picks["is_even"]])
        has_come, settings = np.isfinite(delay), self._sources.get(source, {})
        so_far = settings.get("so_far")
        if event := settings.get("event"):
            delivered = _covered_until(start, settings["covered"])
        elif so_far:
            # Among the outcomes of open windows, all would be of the side that is final at once.
            event = "wrong" if so_far == "right" else "right"
            delivered = np.maximum(_covered_until(start, settings["covered"]), (settings["taken_at"] or 0) / 86_400)
        else:
            delivered = np.max(start + delay, where=has_come, initial=0)
        age = np.where(expects, np.maximum(0, np.minimum(delivered, self._now) - start), NOT_EXPECTED)
        side = {"right": RIGHT, "wrong": WRONG}.get(event or "")
        return Arrivals(source, side, np.where(has_come, says, UNKNOWN), delay, age, is_leaned, bool(so_far))


def _covered_until(starts: Array, periods: list[list[float]]) -> Array:
    """The end of the unbroken coverage that each start lies in. `periods` are in seconds, by their beginnings."""
    unbroken = [[-np.inf, -np.inf]]
    for since, until in periods:
        if since <= unbroken[-1][1]:
            unbroken[-1][1] = max(until, unbroken[-1][1])
        else:
            unbroken.append([since, until])
    beginnings, ends = np.array(unbroken).T / 86_400
    return np.asarray(ends[np.searchsorted(beginnings, starts, "right") - 1])
