"""The step: watch each contract's model, fit a new one when enough is new, and give new runs their risk."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.metadata import version

import numpy as np

from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.records import Problem, Report, canonical, digest
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.views.population import POPULATION, runs_by_contract
from recon_pipeline.ledger.views.risk import NoRisk, Standing, standings
from recon_pipeline.risk.fitting import PROBED, Attempt, Material, attempt, gather, record
from recon_pipeline.risk.scoring import score_new_runs
from recon_pipeline.stats.accuracy import Sample, Weighed
from recon_pipeline.stats.risk_tests import MIN_LABELS, Grade, watch
from recon_pipeline.stats.runs import Runs

WATCH = 0.02, timedelta(hours=6)
REFIT = 0.1, timedelta(days=7)
"""Each is due when so many of the runs with truth have a new state, or any has after so long."""

_TRUTH = """SELECT contract, count(*) FILTER (is_right) AS "right", count(*) FILTER (NOT is_right) AS wrong,
    count_if(batch > coalesce($fitted[contract], 0)) AS since_fit,
    count_if(batch > coalesce($looked[contract], 0)) AS since_look
FROM states WHERE NOT is_gate_case AND (is_right IS NOT NULL OR replaces IS NOT NULL)
    AND contract IN (SELECT contract FROM current_pins WHERE contract_hash IS NOT NULL)
GROUP BY 1 ORDER BY 1"""
# What makes a model outdated at once, however little truth is new.
_UPHEAVAL = """SELECT [
    (SELECT max(batch) FROM pins WHERE contract = $contract), (SELECT max(batch) FROM sources),
    (SELECT max(batch) FROM batches WHERE step = 'retractions'),
    (SELECT max(batch) FROM erasures WHERE why NOT IN ('retention', 'gate_case'))
]"""
_WITHOUT_TRUTH = """SELECT count(*) FROM current_states ANTI JOIN erasures USING (run_id)
WHERE contract = $contract AND is_right IS NULL AND NOT is_gate_case"""
_AHEAD = """SELECT p.rowid AS position, risk, model FROM $runs p JOIN current_risks USING (run_id, contract)
WHERE contract = $contract AND is_ahead AND is_right IS NOT NULL"""


@dataclass(frozen=True)
class _Look:
    contract: str
    standing: Standing | None
    through: int
    premises: str
    watched: list[Grade]
    failure: Grade | None
    material: Material | None
    """Set if a fit is due."""


def learn_risks(ledger: Ledger, masks: Masks) -> Report:
    report = Report()
    with ledger.exclusively("risk"):
        with ledger.read() as reader:
            current = standings(reader)
            looks = _looks(reader, current, masks)
        for look in looks:
            report += _act_on(ledger, look, masks)
        if looks:
            with ledger.read() as reader:
                current = standings(reader)
        for contract, standing in current.items():
            if not standing.code:
                report.counts["risks"] += score_new_runs(ledger, contract, standing)
    return report


def _looks(reader: Reader, current: dict[str, Standing], masks: Masks) -> list[_Look]:
    """Nearly nothing is read where nothing is due."""
    cursors = {
        name: {"key": ["", *current], "value": [0, *(getattr(one, field) for one in current.values())]}
        for name, field in (("fitted", "through"), ("looked", "looked"))
    }
    looks, population = [], dict[str, Runs]()
    for truth in reader.rows(_TRUTH, **cursors):
        contract, standing = truth["contract"], current.get(truth["contract"])
        if min(truth["right"], truth["wrong"]) < MIN_LABELS:
            continue
        premises = digest([version("recon-pipeline"), reader.value(_UPHEAVAL, contract=contract), masks.get(contract)])
        must_fit = not standing or standing.premises != premises
        if standing and not must_fit:
            # Trying often is cheap where it ends before the test, and would only invite luck where the test failed.
            pace = REFIT if standing.code in (None, NoRisk.CHANCE) else WATCH
            must_fit = _is_due(truth, truth["since_fit"], pace, standing.fitted_at, reader.now)
            must_fit = must_fit or _can_probe_more(reader, contract, standing)
            must_watch = _is_due(truth, truth["since_look"], WATCH, standing.looked_at, reader.now)
            if not must_fit and (standing.code or not must_watch):
                continue
        population = population or runs_by_contract(reader)
        looks.append(_look(reader, contract, population[contract], standing, premises, must_fit))
    return looks


def _is_due(truth: Row, changes: int, pace: tuple[float, timedelta], last: datetime, now: datetime) -> bool:
    return changes > 0 and (changes >= pace[0] * (truth["right"] + truth["wrong"]) or now - last >= pace[1])


def _can_probe_more(reader: Reader, contract: str, standing: Standing) -> bool:
    """A model of an export in which every run had truth may rest on metadata that came with the outcome."""
    enough = 2 * standing.most_probed + MIN_LABELS
    return not standing.code and enough <= PROBED and reader.value(_WITHOUT_TRUTH, contract=contract) >= enough


def _look(reader: Reader, contract: str, runs: Runs, standing: Standing | None, premises: str, must_fit: bool) -> _Look:
    sample, watched, failure = Sample(Weighed.of(runs)), list[Grade](), None
    if standing and standing.test and not standing.code and not sample.obstacle:
        given = reader.arrow(_AHEAD, runs=POPULATION, contract=contract)
        risk, model = np.full((2, runs.position.max() + 1), np.nan)
        places = given["position"].to_numpy()
        risk[places], model[places] = given["risk"].to_numpy(), given["model"].to_numpy()
        watched = watch(sample, risk[sample.runs.position])
        # What earlier models got wrong has had its new fit.
        own = watch(sample, np.where(model == standing.number, risk, np.nan)[sample.runs.position])
        must_fit = must_fit or any(one.is_miscalibrated for one in own[-1:])
        failure = next((one for one in reversed(watched) if one.falls_short_of(standing.test)), None)
    is_due = must_fit or sample.obstacle or failure
    through = reader.value("SELECT max(batch) FROM batches")
    return _Look(
        contract, standing, through, premises, watched, failure, gather(reader, runs, sample) if is_due else None
    )


def _act_on(ledger: Ledger, look: _Look, masks: Masks) -> Report:
    contract, standing, made = look.contract, look.standing, None
    if look.material:
        since = look.failure.since if look.failure else standing.withdrawn_since if standing else None
        made = attempt(ledger, contract, look.material, masks.get(contract), since)
    # A withdrawal and what takes the model's place are recorded together.
    with ledger.write("risk_models") as batch:
        if standing and not standing.code:
            shown = look.failure or next(iter(look.watched), None)
            watched = {"test": shown and canonical(shown).decode(), "is_withdrawn": bool(look.failure)}
            batch.append("risk_watches", [{"contract": contract, "model": standing.number, **watched}])
        if made and look.material:
            record(batch, contract, made, look.through, look.premises, len(look.material.without_truth))
    return _told(look, made) if made else Report()


def _told(look: _Look, made: Attempt) -> Report:
    report = Report()
    report.counts.update({"models": bool(made.model), "risks": len(made.risks)})
    if look.failure:
        cause = f"its risk model is withdrawn, as it failed on truth that came after it ({look.failure})"
        report.warnings.append(Problem(look.contract, cause))
    said = f"a new risk model ({made.test} that came later)" if made.model else f"no risk model: {made.reason}"
    report.notes.append(f"{look.contract}: {said}.")
    if made.late_subjects:
        left_out = f"{made.late_subjects} tags or metadata fields are left out of the risk"
        report.notes.append(f"{look.contract}: {left_out}, as they seem to be added with the outcome.")
    return report
