"""A run's risk with its main reasons. A model holds no text, so they are put into words from the run itself."""

from dataclasses import dataclass
from math import exp

from recon_pipeline.engine.judged_runs import judged_chunks
from recon_pipeline.engine.risk_subjects import subjects_in
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.views.risk import load_model

MAX_REASONS = 3
MIN_SHIFT = 0.15
"""In the log odds."""


@dataclass(frozen=True)
class RiskReason:
    because: str
    odds: float
    """How many times it multiplies the odds of a wrong answer."""


@dataclass(frozen=True)
class RunRisk:
    risk: float
    model: int
    reasons: list[RiskReason]
    """Users' content. None are left of an erased run."""


def risk_of(reader: Reader, contract: str, run_id: str) -> RunRisk | None:
    query = "SELECT (risk, model) FROM current_risks WHERE run_id = $run AND contract = $contract"
    if not (found := reader.value(query, run=run_id, contract=contract)):
        return None
    (risk, number), reasons = found, []
    model = load_model(reader, number)
    for chunk in judged_chunks(reader, contract, texts("run_id", [run_id])):
        for run in subjects_in(reader, contract, chunk, with_words=model.reads_words):
            sayings, terms = run.described.sayings(), model.reasons(run.described.features(), run.fold)
            reasons += [
                RiskReason(" and ".join(sayings[key] for key in keys), float(f"{exp(shift):.2g}"))
                for keys, shift in terms[:MAX_REASONS]
                if abs(shift) >= MIN_SHIFT and not run.is_incomplete
            ]
    return RunRisk(risk, number, reasons)
