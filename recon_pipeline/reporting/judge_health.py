"""Whether each check is measuring anything, going by its latest scores."""

from collections import Counter
from dataclasses import dataclass, field

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.contracts.snapshot import Evaluator
from recon_pipeline.core.records import Reason
from recon_pipeline.ledger import Reader, Row

RECENT_RUNS = 5_000
MAX_UNSCORED = 0.2
MIN_FOR_CONSTANT = 30


@dataclass
class JudgeHealth:
    contract: str
    check: str
    contract_hash: str
    scored: int = 0
    passed: int = 0
    deferred: int = 0
    waits_for_idle: int = 0
    """Conversations that may go on, which a model is rightly not asked about yet. They are not in `deferred`."""
    unscored: dict[str, int] = field(default_factory=dict)
    """Runs by reason."""
    constant_score: float | None = None
    probe: Row | None = None
    concerns: dict[str, str] = field(default_factory=dict)
    """Sentences by kind: `unscored`, `constant` and `noise`."""


def judge_health(reader: Reader) -> list[JudgeHealth]:
    """For each contract, the checks of the snapshot that its latest run is bound to."""
    snapshots = load_snapshots(reader)
    probes = {
        (row.pop("contract_hash"), row.pop("check")): row for row in reader.rows("SELECT * EXCLUDE (batch) FROM probes")
    }
    healths = []
    for contract in reader.column("SELECT contract FROM current_pins WHERE contract_hash IS NOT NULL ORDER BY 1"):
        groups = _recent_scores(reader, contract)
        for check, evaluator in snapshots[groups[0]["contract_hash"]].terms.checks.items() if groups else ():
            health = JudgeHealth(contract, check, groups[0]["contract_hash"])
            health.probe = probes.get((health.contract_hash, check))
            _count(health, [group for group in groups if group["check"] == check])
            _find_concerns(health, evaluator)
            healths.append(health)
    return healths


def _recent_scores(reader: Reader, contract: str) -> list[Row]:
    reader.execute(
        f"""CREATE OR REPLACE TEMP TABLE recent AS
        FROM (
            SELECT run_id, contract, contract_hash, started_at, batch FROM current_judgements
            WHERE contract = $contract AND receipt_id IS NULL
            ORDER BY started_at > $now, started_at DESC, run_id LIMIT {RECENT_RUNS}
        )
        QUALIFY contract_hash = first(contract_hash) OVER (ORDER BY started_at > $now, started_at DESC, run_id)""",
        contract=contract,
    )
    return reader.rows(
        """SELECT contract_hash, "check", status, reason, code_of(code, reason) = $unfinished AS is_unfinished,
            code = $idle AS waits_for_idle,
            count(*) AS runs, count_if(passed) AS passed,
            min(score) AS lowest, max(score) AS highest
        FROM scores JOIN recent USING (run_id, contract, batch) GROUP BY ALL ORDER BY runs DESC, reason""",
        unfinished=str(Reason.UNFINISHED),
        idle=str(Reason.WAITS_FOR_IDLE),
    )


def _count(health: JudgeHealth, groups: list[Row]) -> None:
    for group in groups:
        if group["status"] == "scored":
            health.scored, health.passed = group["runs"], group["passed"]
            if group["lowest"] == group["highest"] and group["runs"] >= MIN_FOR_CONSTANT:
                health.constant_score = group["lowest"]
        elif group["waits_for_idle"]:
            health.waits_for_idle += group["runs"]
        elif group["status"] == "deferred":
            health.deferred += group["runs"]
        elif group["status"] == "unscored" and not group["is_unfinished"]:
            health.unscored[group["reason"]] = health.unscored.get(group["reason"], 0) + group["runs"]


def _find_concerns(health: JudgeHealth, evaluator: Evaluator) -> None:
    unscored = Counter(health.unscored)
    if (share := unscored.total() / max(1, unscored.total() + health.scored)) > MAX_UNSCORED:
        health.concerns["unscored"] = f"{share:.0%} unscored, most often: {unscored.most_common(1)[0][0]}"
    # A built-in rule, such as a schema, that every run meets is good news and not a stuck judge.
    is_plain_rule = evaluator.is_built_in and not evaluator.semantic and not evaluator.model
    if health.constant_score is not None and not (is_plain_rule and health.passed):
        health.concerns["constant"] = f"scored {health.constant_score:g} on all of {health.scored:,} runs"
    if health.probe and health.probe["is_noise"]:
        own, swapped = health.probe["own_mean"], health.probe["swapped_mean"]
        health.concerns["noise"] = f"noise: {own:.2f} on runs' own answers, {swapped:.2f} on other runs' answers"
