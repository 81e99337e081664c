"""Deriving the state of each run that may have changed, and appending those that did."""

import logging
from collections import Counter

import pyarrow as pa

from recon_pipeline.core.overlap import overlapped
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.engine.engine import Engine
from recon_pipeline.engine.on_ledger import WorkersDown
from recon_pipeline.ledger import Batch, Ledger, Reader, Table, sql_file
from recon_pipeline.ledger.chain import column_types
from recon_pipeline.ledger.traces import Chunk, in_chunks
from recon_pipeline.settling.comparisons import compare_values, failed_comparisons
from recon_pipeline.settling.matching import match
from recon_pipeline.settling.queries import known_from_reads
from recon_pipeline.settling.rounds import Round, latest_moment, proven_sources

log = logging.getLogger(__name__)

SLICE = 200_000
"""Runs settled in one transaction."""
Move = tuple[str, str | None, str]
"""A contract, and the state before and after."""
_MOVES = "SELECT (contract, previous_state, state), count(*) FROM states WHERE batch = $number GROUP BY 1 ORDER BY 1"
# What settle.sql needs of a match. It is kept in memory, since the ledger is closed while answers are compared.
_KEPT = {
    "runs": "SELECT * EXCLUDE (trace_id, outputs_hash, content_hash) FROM $runs",
    "readings": """FROM $readings WHERE covers_until IS NOT NULL OR taken_at IS NOT NULL
        OR provider = 'sql' AND (kind = 'event' OR so_far IS NOT NULL)""",
    "expectations": "FROM $expectations",
    "claims": "FROM $claims WHERE decides",
    "event_candidates": "FROM $event_candidates",
}


def settle_runs(ledger: Ledger, engine: Engine) -> Report:
    report = Report()
    with ledger.read() as reader:
        this_round = Round.begin(reader)
    total = len(this_round.runs)
    starts = range(0, total, SLICE)

    def compare(start: int) -> dict[str, pa.Table]:
        with ledger.read() as reader:
            matched, due = _match(reader, this_round.runs.slice(start, SLICE), this_round.through)
        try:
            report.counts["comparisons"] += 0 if report.problems else compare_values(ledger, engine, due)
        except WorkersDown as error:
            report.problems.append(Problem("workers", str(error)))
        return matched

    def settle(matched: dict[str, pa.Table]) -> Counter[Move]:
        with ledger.write("states") as batch:
            batch.execute(sql_file(__package__, "settle"), now=this_round.now, proven=this_round.proven, **matched)
            changes = _append_changes(batch, Table("derived_states"))
            return Counter(batch.pairs(_MOVES, number=batch.number) if changes else {})

    moves = Counter[Move]()
    for start, changes in zip(starts, overlapped(settle, map(compare, starts)), strict=True):
        moves += changes
        if total > SLICE:
            log.info("%s of %s runs settled", f"{min(start + SLICE, total):,}", f"{total:,}")
    report.counts["changes"], report.done = moves.total(), _in_words(moves)
    if report.counts["comparisons"]:
        with ledger.read() as reader:
            report.warnings += failed_comparisons(reader, this_round.through)
    if this_round.has_news:
        with ledger.write("settlings") as batch:
            done = {"through": this_round.through, "settled_at": this_round.now, "premises": this_round.premises}
            batch.append("settlings", [done])
    return report


def _in_words(moves: Counter[Move]) -> list[str]:
    def clause(before: str | None, after: str, runs: int) -> str:
        if before == after:
            return f"{runs:,} stay {after} on new evidence"
        return f"{runs:,} went from {before} to {after}" if before else f"{runs:,} new ones are {after}"

    return [
        f"of the {contract} runs, "
        + ", ".join(clause(*move[1:], runs) for move, runs in moves.most_common() if move[0] == contract)
        for contract in sorted({move[0] for move in moves})
    ]


def derive_states(reader: Reader, runs: pa.Table) -> pa.Table:
    """What a round would make of some runs, without recording it and without comparing anything new."""
    through, now = latest_moment(reader)
    proven, slices = proven_sources(reader, through), []
    for start in range(0, max(len(runs), 1), SLICE):
        matched, _ = _match(reader, runs.slice(start, SLICE), through)
        reader.execute(sql_file(__package__, "settle"), now=now, proven=proven, **matched)
        slices.append(
            reader.arrow("SELECT run_id, contract, state, uncompared FROM derived_states WHERE NOT is_gate_case")
        )
    return pa.concat_tables(slices)


def _match(reader: Reader, runs: pa.Table, through: int) -> tuple[dict[str, pa.Table], list[Chunk]]:
    """The inputs of settle.sql for some runs, and the comparisons that are due for them."""
    reader.execute(sql_file(__package__, "slice"), slice=runs)
    inputs = {name: Table(f"slice_{name}") for name in ("keys", "rows", "judgements")}
    matched = match(reader, through, **inputs) | {"runs": Table("own_judgements")}
    kept = {name: reader.arrow(query, **matched) for name, query in _KEPT.items()}
    kept |= known_from_reads(reader, through, matched)
    if kept["claims"]["filled"].null_count == len(kept["claims"]):  # no value among them
        return kept, []
    due = reader.arrow(sql_file(__package__, "comparisons_due"), **matched).sort_by("trace_batch")
    # Stored answers take far less room than their traces, and each chunk costs a checkpoint.
    return kept, in_chunks(reader, due, times=3 if all(due["self_contained"].to_pylist()) else 1)


def _append_changes(batch: Batch, derived: Table) -> int:
    changed = " OR ".join(f"new.{name} IS DISTINCT FROM old.{name}" for name in column_types(batch, derived))
    return batch.append_query(
        "states",
        f"""SELECT new.*, old.state AS previous_state, old.batch AS replaces FROM $derived new
        LEFT JOIN (FROM current_states SEMI JOIN $derived USING (run_id, contract)) old USING (run_id, contract)
        WHERE {changed}""",
        derived=derived,
    )
