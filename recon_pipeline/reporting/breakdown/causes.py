"""The weak spots and wrong fields of a contract's runs, at a cost that a sample bounds."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from recon_pipeline.contracts.pinned import latest_snapshots
from recon_pipeline.contracts.snapshot import Mask
from recon_pipeline.core.records import digest, hash_fraction, parse_json
from recon_pipeline.engine.judged_runs import evidence_in, judged_chunks
from recon_pipeline.ledger import Reader, Row, sql_file
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.views.population import POPULATION
from recon_pipeline.reporting.breakdown.conditions import Conditions
from recon_pipeline.reporting.breakdown.fields import field_figures
from recon_pipeline.reporting.breakdown.records import Causes, WeakSpot
from recon_pipeline.reporting.tables.run_content import truths_of
from recon_pipeline.stats.accuracy import Sample, Weighed
from recon_pipeline.stats.runs import REPLACED, RIGHT, UNKNOWN, WRONG, Array
from recon_pipeline.stats.weak_spots import Labelled, comparable_strata, find_weak_spots

SAMPLE = 4_000
"""So many runs with truth are read, and so many of any kind. Up to twice as many runs are read whole."""
POOL = 20_000
"""The sample is of the period that has the latest so many runs with truth."""
MAX_BYTES = 200 * 2**20
MIN_WRONG = 20
EXAMPLES = 3
MOST_OF_A_DOCUMENT = 50
"""A text that more runs have is sooner a template."""


def runs_in_view(weighed: Weighed, release: str | None) -> Weighed:
    """Of that release or of all, without the replaced."""
    own = weighed[weighed.runs.release == weighed.runs.releases.index(release)] if release else weighed
    return own[own.runs.phase != REPLACED]


def causes_of(reader: Reader, contract: str, weighed: Weighed, mask: Mask | None, release: str | None = None) -> Causes:
    """`weighed` are all the contract's runs, out of the reader's POPULATION."""
    weighed = runs_in_view(weighed, release)
    strata = comparable_strata(weighed.runs)
    drawn = _draw(reader, weighed, strata >= 0)
    conditions, rows = Conditions(latest_snapshots(reader)[contract].terms, mask), []
    for chunk in judged_chunks(reader, contract, texts("run_id", drawn)):
        for run_id, evidence in evidence_in(reader, chunk):
            rows.append(row := drawn[run_id])
            conditions.add(evidence, row["release"], row["failed_checks"])
    if mask and mask.fields:
        query = "FROM current_states SEMI JOIN $runs USING (run_id) WHERE contract = $contract"
        states = reader.arrow(query, runs=texts("run_id", drawn), contract=contract)
        conditions.hide([parse_json(truth).get("value") for truth in truths_of(reader, states).values()])
    columns, matrix = conditions.matrix()
    _add_groups(rows, conditions.documents)
    # From here on they are in the order of time, as statistics take them.
    order = np.argsort([row["place"] for row in rows])
    rows, matrix = [rows[position] for position in order], matrix[order.astype(int)]
    places = np.array([row["place"] for row in rows], int)
    read, groups = weighed[places], np.array([row["group"] for row in rows], np.uint64)
    everything = Labelled(read.runs.truth == WRONG, strata[places], groups, matrix)
    labelled = everything[everything.stratum >= 0]
    spots = []
    for spot in find_weak_spots(labelled, {column for column, one in enumerate(columns) if one.is_symptom}):
        where = " and ".join(str(columns[column]) for column in spot)
        spots.append(_described(digest([contract, release, where])[:8], where, everything.meeting(spot), read, rows))
    fields = [one for one in field_figures(reader, read.runs, mask) if not conditions.quotes_hidden(one.field)]
    return Causes(len(weighed.runs), len(rows), spots, fields, None if spots else _why_none(read.runs.truth, labelled))


def _draw(reader: Reader, weighed: Weighed, is_telling: Array) -> dict[str, Row]:
    places, most = np.arange(len(is_telling)), 2 * SAMPLE
    if len(places) > most:
        telling = np.flatnonzero(is_telling)[-POOL:]
        places, most = places[telling[0] : telling[-1] + 1] if len(telling) else places[-SAMPLE:], SAMPLE
    pool = pa.table({"place": places, "position": weighed.runs.position[places], "is_telling": is_telling[places]})
    given = {"population": POPULATION, "pool": pool, "most": most, "most_bytes": MAX_BYTES}
    return {row["run_id"]: row for row in reader.rows(sql_file(__package__, "sampled"), **given)}


def _add_groups(rows: list[Row], documents: Sequence[str | None]) -> None:
    """A few runs on one document share its words and much of their fate, whether or not a `case` says so."""
    sizes = Counter([*documents, *(row["group_hash"] for row in rows)])
    for row, document in zip(rows, documents, strict=True):
        is_grouped = row["group_hash"] and sizes[row["group_hash"]] > 1
        shared = document if document and sizes[document] <= MOST_OF_A_DOCUMENT else row["run_id"]
        row["group"] = int(2**48 * hash_fraction(str(row["group_hash"]) if is_grouped else shared))


def _described(name: str, where: str, inside: Array, read: Weighed, rows: list[Row]) -> WeakSpot:
    is_even = np.array([row["is_even"] for row in rows])
    has_truth, is_wrong = read.runs.truth != UNKNOWN, read.runs.truth == WRONG
    latest = {rows[place]["group"]: place for place in np.flatnonzero(inside & is_wrong)}
    return WeakSpot(
        id=name,
        where=where,
        runs=int(inside.sum()),
        labelled=int(has_truth[inside].sum()),
        wrong=int(is_wrong[inside].sum()),
        labelled_elsewhere=int(has_truth[~inside].sum()),
        wrong_elsewhere=int(is_wrong[~inside].sum()),
        accuracy=Sample(read[inside & is_even]).accuracy,
        elsewhere=Sample(read[~inside & is_even]).accuracy,
        examples=[rows[place]["run_id"] for place in sorted(latest.values(), reverse=True)[:EXAMPLES]],
        run_ids=[rows[place]["run_id"] for place in np.flatnonzero(inside)],
    )


def _why_none(truth: Array, labelled: Labelled) -> str:
    wrong, right = (int((truth == side).sum()) for side in (WRONG, RIGHT))
    if not wrong + right:
        return "no run has truth yet"
    if min(wrong, right) < MIN_WRONG:
        return f"it takes about {MIN_WRONG} wrong and {MIN_WRONG} right runs, and there are {wrong:,} and {right:,}"
    if min(labelled.is_wrong.sum(), (~labelled.is_wrong).sum()) < MIN_WRONG:
        return "too few wrong and right runs have had equally long for their truth; wait for more windows to close"
    return f"among {len(labelled.is_wrong):,} runs with truth, no condition clearly goes with wrong answers"
