"""Choosing runs for review within the daily budget, each with a known probability.

The runs judged since the last draw form a cohort, and each stratum of it is sampled in the order of a hash.
So every run has a chance, and an estimate can weigh a review by it.
"""

from collections import Counter

from recon_pipeline.core.records import Report
from recon_pipeline.ledger import Batch, Ledger, sql_file

FAILED, NEEDS_CORRECTION, RANDOM = "failed", "needs_correction", "random"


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
        "SELECT count(*) FROM review_picks WHERE (contract, why) = ($contract, $why) AND cohort = $cohort",
        **stratum,
    )
    return batch.append_query(
        "review_picks",
        f"""SELECT run_id, $contract AS contract, why, cohort, $probability AS probability FROM review_candidates
        WHERE why = $why AND cohort IS NOT DISTINCT FROM $cohort ORDER BY md5('review ' || run_id) LIMIT {count}""",
        probability=(before + count) / (before + waiting),
        **stratum,
    )
