"""One attempt to fit a contract's model: drawing its labels, testing it, and recording what came of it."""

from dataclasses import dataclass, field

import msgspec
import numpy as np
import pyarrow as pa

from recon_pipeline.contracts.snapshot import Mask
from recon_pipeline.engine.risk_subjects import Subject
from recon_pipeline.ledger import Batch, Ledger, Reader, Row
from recon_pipeline.ledger.views.population import POPULATION
from recon_pipeline.ledger.views.risk import NoRisk
from recon_pipeline.risk.late_metadata import Seen, late_subjects
from recon_pipeline.risk.scoring import MOST_SCORED, read_subjects, scored
from recon_pipeline.stats.accuracy import Sample
from recon_pipeline.stats.check_quality import MIN_OF_EACH
from recon_pipeline.stats.label_sample import draw_labels
from recon_pipeline.stats.risk_fitting import Design, Labelled
from recon_pipeline.stats.risk_model import Model
from recon_pipeline.stats.risk_tests import Grade, grade_on_later_runs
from recon_pipeline.stats.runs import ALONE, UNKNOWN, Array, Runs

MOST_LABELS = 5_000
PROBED = 1_000
"""Runs without truth, whose metadata is held against that of the labels."""
RESCORED_DAYS = 14
"""An older run that no longer waits keeps the risk that it has."""
_WITH_RISK = "SELECT p.rowid FROM $runs p SEMI JOIN current_risks USING (run_id, contract)"
_UNFINISHED = (
    "SELECT p.rowid FROM $runs p SEMI JOIN (FROM current_judgements WHERE NOT finished) USING (run_id, contract)"
)


@dataclass(frozen=True)
class Material:
    """What a fit needs of the ledger's state, read at one moment. Rows are in the order of time."""

    obstacle: str | None
    labels: list[Row]
    """With `is_wrong` None for a run that nothing speaks for."""
    without_truth: list[Row]
    to_score: list[str]
    """The runs whose truth does not count yet."""


@dataclass(frozen=True)
class Attempt:
    code: NoRisk | None = None
    reason: str | None = None
    test: Grade | None = None
    model: Model | None = None
    labels: list[Row] = field(default_factory=list)
    risks: list[Row] = field(default_factory=list)
    late_subjects: int = 0


def gather(reader: Reader, runs: Runs, sample: Sample) -> Material:
    """`runs` are out of the reader's POPULATION."""
    if sample.obstacle:
        return Material(sample.obstacle, [], [], [])
    erased = reader.column("SELECT rowid FROM $runs WHERE run_id IN (SELECT run_id FROM erasures)", runs=POPULATION)
    weights = (sample.weights + sample.is_open) * ~np.isin(sample.runs.position, erased)
    drawn = draw_labels(weights, ~sample.is_right, MOST_LABELS)
    is_wrong = pa.array(~sample.is_right[drawn.places], mask=sample.is_open[drawn.places])
    is_kept = ~np.isin(runs.position, erased)
    has_counted = np.isin(runs.position, sample.runs.position[sample.has_truth])
    has_risk = np.isin(runs.position, reader.arrow(_WITH_RISK, runs=POPULATION)[0].to_numpy())
    is_of_use = runs.is_waiting | (runs.start > sample.runs.start[-1] - RESCORED_DAYS) | ~has_risk
    is_of_use &= ~np.isin(runs.position, reader.column(_UNFINISHED, runs=POPULATION))
    to_score = runs[np.flatnonzero(is_kept & ~has_counted & is_of_use)[-MOST_SCORED:]]
    return Material(
        None,
        _rows(reader, sample.runs[drawn.places], weight=drawn.weights, is_wrong=is_wrong),
        _rows(reader, runs[np.flatnonzero(is_kept & (runs.truth == UNKNOWN))[-PROBED:]]),
        [row["run_id"] for row in _rows(reader, to_score)],
    )


def _rows(reader: Reader, runs: Runs, **more: Array | pa.Array) -> list[Row]:
    given = pa.table({"position": runs.position, "start": runs.start, "group": runs.group, **more})
    query = """SELECT run_id, g.* EXCLUDE (position) FROM $given g JOIN $runs r ON r.rowid = g.position
    ORDER BY start, run_id"""
    return reader.rows(query, given=given, runs=POPULATION)


def attempt(ledger: Ledger, contract: str, material: Material, mask: Mask | None, since: float | None) -> Attempt:
    """`since` keeps runs from before a model's failure out of the test."""
    if material.obstacle:
        cause = f"runs with truth may not be typical until there is an estimate of accuracy: {material.obstacle}"
        return Attempt(NoRisk.NO_ESTIMATE, cause)
    known = [row for row in material.labels if row["is_wrong"] is not None]
    wanted = [row["run_id"] for row in (*known, *material.without_truth)]
    subjects = {one.run_id: one for one in read_subjects(ledger, contract, wanted, with_words=True, mask=mask)}
    known = [row for row in known if row["run_id"] in subjects and not subjects[row["run_id"]].is_incomplete]
    late = late_subjects(_seen(known, subjects), _seen(material.without_truth, subjects))
    own = [subjects[row["run_id"]] for row in known]
    is_wrong, weight, group, start = (
        np.array([row[name] for row in known]) for name in ("is_wrong", "weight", "group", "start")
    )
    features, folds = [one.described.without(late).features() for one in own], np.array([one.fold for one in own])
    design = Design(Labelled(features, is_wrong, weight, group, folds)) if known else None
    if not design or not (test := grade_on_later_runs(design, start, since or -np.inf)):
        cause = f"its test takes {MIN_OF_EACH} right and {MIN_OF_EACH} wrong runs in the later half of those with truth"
        return Attempt(NoRisk.TOO_LITTLE_TRUTH, cause)
    if not test.beats_chance:
        cause = (
            f"nothing that is known when a run ends clearly beats chance ({test}). "
            "It takes more truth, or a check that sees what goes wrong (`recon try`)"
        )
        return Attempt(NoRisk.CHANCE, cause, test, late_subjects=len(late))
    model, ahead = design.model(), set(material.to_score)
    risks = scored(ledger, contract, model, ahead.union(row["run_id"] for row in material.labels))
    risk_of = {row["run_id"]: row["risk"] for row in risks}
    labels = [row | {"risk": risk_of[row["run_id"]]} for row in material.labels if row["run_id"] in risk_of]
    risks = [row | {"is_ahead": row["run_id"] in ahead} for row in risks]
    return Attempt(test=test, model=model, labels=labels, risks=risks, late_subjects=len(late))


def _seen(rows: list[Row], subjects: dict[str, Subject]) -> list[Seen]:
    return [
        Seen(
            row["start"],
            row["run_id"] if row["group"] == ALONE else str(row["group"]),
            subject.described,
            bool(row.get("is_wrong")),
        )
        for row in rows
        if (subject := subjects.get(row["run_id"]))
    ]


def record(batch: Batch, contract: str, made: Attempt, through: int, premises: str, probed: int) -> None:
    stored = {
        name: value and msgspec.json.encode(value).decode()
        for name, value in (("model", made.model), ("test", made.test))
    }
    about = {"contract": contract, "through": through, "premises": premises, "probed": probed}
    batch.append("risk_models", [about | stored | {"code": made.code, "reason": made.reason}])
    if made.model:
        labels, risks = map(pa.Table.from_pylist, (made.labels, made.risks))
        query = "SELECT * EXCLUDE (start), $contract AS contract FROM $labels"
        batch.append_query("risk_labels", query, contract=contract, labels=labels)
        batch.append_query(
            "risks",
            """SELECT *, $model AS model FROM $risks WHERE is_ahead OR run_id NOT IN (
                SELECT run_id FROM current_risks WHERE contract = $contract
            )""",
            contract=contract,
            model=batch.number,
            risks=risks,
        )
