"""The real data sets as evaluators see them, and the statistic that the judge benchmarks share."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scipy.stats import mannwhitneyu

from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.traces.exports import Rejected, read_export
from recon_pipeline.formats.traces.trace import Trace

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# For each set: the business key, the label's column, and the key that correlated cases share.
COLUMNS = {
    "ragtruth": ("answer_id", "grounded", "document_id"),
    "rct_extraction": ("extraction_id", "correct", "document_id"),
    "tau_airline": ("ticket_id", "resolved", "task_id"),
    "tau_retail": ("ticket_id", "resolved", "task_id"),
}
MAPS = {"rct_extraction": {"answer": ["outputs.fields"]}}
NEEDS = ("metadata", "question", "answer", "context", "tool_calls")


@dataclass(frozen=True)
class Case:
    needs: dict[str, Any]
    is_right: bool
    group: str
    evidence: Evidence


def read_cases(name: str) -> list[Case]:
    key, label, group = COLUMNS[name]
    with (DATA / name / "outcomes.csv").open(encoding="utf-8", newline="") as file:
        is_right = {row[key]: row[label] == "true" for row in csv.DictReader(file)}
    traces = defaultdict(list)
    for span in read_export(DATA / name / "runs.jsonl.gz"):
        if isinstance(span, Rejected):
            raise ValueError(f"{name}: {span}")
        traces[span.trace_id].append(span.payload)
    cases = []
    for run_id, spans in traces.items():
        evidence = Evidence(Trace.assemble(spans, run_id), MAPS.get(name))
        needs = {need: getattr(evidence, need) for need in NEEDS}
        cases.append(Case(needs, is_right[evidence.metadata[key]], str(evidence.metadata[group]), evidence))
    return cases


def auroc(scores: Sequence[float], is_right: Sequence[bool]) -> float:
    """The chance that a right case scores above a wrong one. Ties count half."""
    right = [score for score, label in zip(scores, is_right, strict=True) if label]
    wrong = [score for score, label in zip(scores, is_right, strict=True) if not label]
    return float(mannwhitneyu(right, wrong, method="asymptotic").statistic) / len(right) / len(wrong)
