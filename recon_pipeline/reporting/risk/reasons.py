"""A run's risk with its main reasons. A model holds no text, so they are put into words from the run itself."""

from dataclasses import dataclass
from math import exp

from recon_pipeline.engine.judged_runs import COLUMNS
from recon_pipeline.engine.risk_subjects import subjects_in
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.traces import in_chunks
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
    query = "SELECT (risk, model, judgement) FROM current_risks WHERE run_id = $run AND contract = $contract"
    if not (found := reader.value(query, run=run_id, contract=contract)):
        return None
    (risk, number, judgement), reasons = found, []
    model = load_model(reader, number)
    # A settled run keeps its risk when it is judged again, so the reasons are of the judgement that was read.
    query = f"""SELECT {COLUMNS}, trace_batch FROM judgements
    WHERE run_id = $run AND contract = $contract AND batch = {judgement:d}"""
    for chunk in in_chunks(reader, reader.arrow(query, run=run_id, contract=contract)):
        for run in subjects_in(reader, contract, chunk, with_words=model.reads_words):
            sayings, terms = run.described.sayings(), model.reasons(run.described.features(), run.fold)
            reasons += [
                RiskReason(" and ".join(sayings[key] for key in keys), float(f"{exp(shift):.2g}"))
                for keys, shift in terms[:MAX_REASONS]
                if abs(shift) >= MIN_SHIFT and not run.is_incomplete
            ]
    return RunRisk(risk, number, reasons)
