"""Choosing runs for review within the daily budget, each with a known probability.

The runs judged since the last draw form a cohort, and each stratum of it is sampled by a hash, leaning towards
risky runs where there are risks. Every run has a chance, and an estimate can weigh a review by it.
"""

from collections import Counter

import numpy as np
import pyarrow as pa

from recon_pipeline.core.records import Report, hash_fraction
from recon_pipeline.ledger import Batch, Ledger, Row, sql_file
from recon_pipeline.stats.leaning import can_lean, draw_leaning

FAILED, NEEDS_CORRECTION, RANDOM = "failed", "needs_correction", "random"
# Each use of chance has a hash of its own, so that none depends on another.
_WITH_RISKS = """SELECT run_id, risk FROM review_candidates
LEFT JOIN (FROM current_risks WHERE contract = $contract) USING (run_id)
WHERE why = $why AND cohort = $cohort ORDER BY md5('lean ' || run_id)"""
_EVENLY = """SELECT run_id, $contract AS contract, why, cohort, $least AS least_probability,
    $least + (1 - $least) * coalesce(lean, 0) AS probability
FROM review_candidates LEFT JOIN (FROM review_leans WHERE contract = $contract AND $why = 'failed') USING (run_id)
WHERE why = $why AND cohort IS NOT DISTINCT FROM $cohort ORDER BY md5('review ' || run_id)"""


def pick_for_review(ledger: Ledger, daily_budget: int) -> Report:
    report = Report()
    with ledger.write("review_picks") as batch:
        for contract in batch.column("SELECT contract FROM current_pins WHERE contract_hash IS NOT NULL ORDER BY 1"):
            spent = batch.value(
                """SELECT count(*) FROM review_picks JOIN batch_times USING (batch)
                WHERE contract = $contract AND recorded_at >= date_trunc('day', $now)""",
                contract=contract,
                now=batch.now,
            )
            if spent < daily_budget:
                report.counts["picked"] += _draw(batch, contract, daily_budget - spent, daily_budget)
    return report


def _draw(batch: Batch, contract: str, places: int, daily_budget: int) -> int:
    since = batch.value(
        "SELECT coalesce(max(through), 0) FROM review_cohorts WHERE contract = $contract", contract=contract
    )
    through = batch.value(
        "SELECT coalesce(max(batch), 0) FROM judgements WHERE contract = $contract", contract=contract
    )
    batch.execute(sql_file(__package__, "candidates"), contract=contract, new_cohort=through)
    sizes: dict[tuple[str, int | None], int] = batch.pairs(
        "SELECT (why, cohort), count(*) FROM review_candidates GROUP BY 1"
    )
    new = {why: sizes.get((why, through), 0) if through > since else 0 for why in (RANDOM, FAILED)}
    # The last few places of a day would give a large cohort a poor sample; it waits for tomorrow's.
    if places < min(sum(new.values()), max(daily_budget // 2, min(2, daily_budget))):
        return 0
    shares = share_out(
        places,
        {RANDOM: new[RANDOM], FAILED: new[FAILED], NEEDS_CORRECTION: sizes.get((NEEDS_CORRECTION, None), 0)},
    )
    draws = {(why, None if why == NEEDS_CORRECTION else through): count for why, count in shares.items()}
    # Spare places go to failed runs that earlier days had no room for, the latest first.
    for cohort in sorted(
        (cohort or 0 for why, cohort in sizes if why == FAILED and (cohort or 0) <= since), reverse=True
    ):
        draws[FAILED, cohort] = min(sizes[FAILED, cohort], places - sum(draws.values()))
    if through > since:
        batch.append("review_cohorts", [{"contract": contract, "since": since, "through": through}])
    return sum(_pick(batch, contract, *stratum, count, sizes[stratum]) for stratum, count in draws.items() if count)


def share_out(places: int, sizes: dict[str, int]) -> Counter[str]:
    """In turn, so that a flood of failures cannot crowd out the random sample that accuracy rests on."""
    shares: Counter[str] = Counter()
    turns = [RANDOM, FAILED, NEEDS_CORRECTION, FAILED]
    while shares.total() < min(places, sum(sizes.values())):
        why = turns.pop(0)
        turns.append(why)
        shares[why] += shares[why] < sizes[why]
    return shares


def _pick(batch: Batch, contract: str, why: str, cohort: int | None, count: int, waiting: int) -> int:
    stratum = {"contract": contract, "why": why, "cohort": cohort}
    before = batch.value(
        """SELECT coalesce(max(least_probability), 0) FROM current_picks
        WHERE (contract, why) = ($contract, $why) AND cohort = $cohort""",
        **stratum,
    )
    # Only a cohort's first draw leans. By the next, its risks may have learned from the runs that were picked.
    if why != NEEDS_CORRECTION and not before:
        runs = batch.arrow(_WITH_RISKS, **stratum)
        if can_lean(runs["risk"].to_numpy(), count):
            return _pick_leaning(batch, stratum, runs, count)
    return batch.append_query(
        "review_picks", f"{_EVENLY} LIMIT {count}", least=before + (1 - before) * (count / waiting), **stratum
    )


def _pick_leaning(batch: Batch, stratum: Row, runs: pa.Table, count: int) -> int:
    ids = runs["run_id"]
    picked, chances = draw_leaning(runs["risk"].to_numpy(), count, hash_fraction(f"start {ids[0].as_py()}"))
    least = float(chances.min())
    if stratum["why"] == FAILED:
        leans = {"run_id": ids, "contract": [stratum["contract"]] * len(ids), "lean": (chances - least) / (1 - least)}
        batch.append("review_leans", pa.table(leans).take(np.setdiff1d(np.arange(len(ids)), picked)))
    picks = [
        stratum | {"run_id": ids[place].as_py(), "probability": chances[place], "least_probability": least}
        for place in picked
    ]
    return batch.append("review_picks", picks)
