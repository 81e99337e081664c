"""Each contract's risk model as it stands, and what it was fitted on."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import msgspec

from recon_pipeline.ledger.reader import Reader
from recon_pipeline.stats.risk_model import Model
from recon_pipeline.stats.risk_tests import Bin, Grade, calibration
from recon_pipeline.stats.triage import Risked


class NoRisk(StrEnum):
    NOT_FITTED = "not_fitted"
    TOO_LITTLE_TRUTH = "too_little_truth"
    NO_ESTIMATE = "no_estimate"
    CHANCE = "chance"


@dataclass(frozen=True)
class Standing:
    """The latest attempt to fit a model, and the latest look at the truth that followed."""

    number: int
    fitted_at: datetime
    through: int
    premises: str
    most_probed: int
    """The most runs without truth that any fit has held metadata against."""
    code: NoRisk | None
    reason: str | None
    test: Grade | None
    watched: Grade | None
    """Of this model and those that it took over from. Without a model, why the last was withdrawn."""
    withdrawn_since: float | None
    """The start of the runs that a model last failed on, in days."""
    looked: int
    looked_at: datetime


_STANDINGS = """WITH fits AS (FROM risk_models JOIN batch_times USING (batch)),
watches AS (FROM risk_watches JOIN batch_times USING (batch))
SELECT contract, f.batch AS number, f.recorded_at AS fitted_at, through, premises, most_probed, code, reason, f.test,
    if(w.is_withdrawn, f.model IS NULL AND w.model = last_model, f.model IS NOT NULL AND w.batch > lapsed) AS is_of_it,
    w.test AS watched, withdrawn_since,
    greatest(through, w.batch) AS looked, greatest(f.recorded_at, w.recorded_at) AS looked_at
FROM (
    SELECT *, max(batch) FILTER (model IS NOT NULL) OVER own AS last_model, max(probed) OVER own AS most_probed,
        coalesce(max(batch) FILTER (model IS NULL) OVER own, 0) AS lapsed
    FROM fits WINDOW own AS (PARTITION BY contract) QUALIFY batch = max(batch) OVER own
) f LEFT JOIN (
    SELECT *, max((test ->> 'since')::DOUBLE) FILTER (is_withdrawn) OVER own AS withdrawn_since
    FROM watches WINDOW own AS (PARTITION BY contract) QUALIFY batch = max(batch) OVER own
) w USING (contract)"""


def standings(reader: Reader) -> dict[str, Standing]:
    found = {}
    for row in reader.rows(_STANDINGS):
        contract, is_of_it = row.pop("contract"), row.pop("is_of_it")
        row["test"], row["watched"] = _grade(row["test"]), _grade(row["watched"] if is_of_it else None)
        row["code"] = row["code"] and NoRisk(row["code"])
        found[contract] = Standing(**row)
    return found


def _grade(stored: str | None) -> Grade | None:
    return msgspec.json.decode(stored, type=Grade) if stored else None


def load_model(reader: Reader, number: int) -> Model:
    return msgspec.json.decode(reader.value(f"SELECT model FROM risk_models WHERE batch = {number:d}"), type=Model)


def labels_of(reader: Reader, number: int) -> Risked:
    """A run that nothing speaks for counts as wrong, so that a promise holds whatever its truth is."""
    query = f"""SELECT risk, is_wrong IS false, weight, "group" FROM risk_labels WHERE batch = {number:d}"""
    return Risked(*(column.to_numpy() for column in reader.arrow(query).columns))


def own_calibration(reader: Reader, number: int) -> list[Bin]:
    """Of a model on its labels, each of which has its risk from other groups."""
    query = (
        f"""SELECT risk, is_wrong, weight, "group" FROM risk_labels WHERE batch = {number:d} AND is_wrong IS NOT NULL"""
    )
    return calibration(*(column.to_numpy() for column in reader.arrow(query).columns))
