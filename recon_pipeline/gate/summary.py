"""What a person should read first about a gate run, in words that the terminal, Markdown and JUnit share."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recon_pipeline.contracts.snapshot import COMPARE, COMPLETED
from recon_pipeline.core.records import short_hash
from recon_pipeline.formats.receipts import UNCOMPARED, Case, Grade, Receipt
from recon_pipeline.stats.estimates import Estimate

MAX_CASES = 10
MAX_CAUSES = 10
MAX_LINE = 300
HEADLINES = {"pass": "PASSED", "regression": "REGRESSION", "undecided": "UNDECIDED"}
NO_ANSWER = "gave no answer (the outputs must have the shape of production's, for `map.answer` to find it)"


@dataclass(frozen=True)
class Section:
    title: str
    lines: list[str]


@dataclass(frozen=True)
class GateSummary:
    headline: str
    reason: str
    figures: list[tuple[str, str]]
    sections: list[Section]


def summarise_gate(receipt: Receipt, notes: Sequence[str]) -> GateSummary:
    cases = receipt.cases
    broken = [case for case in cases if _changed(case, ("right", "pending"), ("wrong", "unscored", "failed"))]
    fixed = [case for case in cases if _changed(case, ("wrong",), ("right",))]
    unpaired = [case for case in cases if not case.baseline and case.candidate.result in ("wrong", "failed")]
    candidate, baseline = [case.candidate for case in cases], [case.baseline for case in cases if case.baseline]
    sections = [
        _listing("Newly broken", [(case, case.candidate) for case in broken]),
        _listing("Newly fixed, with the baseline's fault", [(c, c.baseline) for c in fixed if c.baseline]),
        _listing("Wrong", [(case, case.candidate) for case in unpaired]),
        Section("The target's commonest errors", _errors(cases)),
        Section("Unscored, and counted against the candidate", _causes(candidate, "unscored")),
        Section("Unscored on the baseline", _causes(baseline, "unscored")),
        Section("Checks skipped on both sides, for lack of evidence", _causes(candidate, "skipped")),
        Section("Notes", list(notes)),
    ]
    headline = f"{HEADLINES[receipt.decision.outcome]}: {receipt.contract}"
    return GateSummary(headline, receipt.decision.reason, _figures(receipt), [one for one in sections if one.lines])


def name_of(case: Case) -> str:
    example = case.example
    if example.is_live:
        return f"production run {example.id}"
    key = next(filter(None, case.keys.values()), None)
    return f"{example.id} ({_cut(', '.join(key) if key else json.dumps(example.inputs, ensure_ascii=False), 60)})"


def fault_of(case: Case, grade: Grade) -> str:
    """Why a case is not right."""
    faults = {name: mark for name, mark in grade.scores.items() if mark.passed is False}
    faults = faults or {name: mark for name, mark in grade.scores.items() if mark.status == "unscored"}
    reasons = []
    for name, mark in faults.items():
        if mark.status == "unscored":
            what = f"{name} is unscored ({mark.reason})"
        else:
            what = f"differs in {', '.join(mark.differs) or 'the answer'}" if name == COMPARE else f"failed {name}"
        reasons.append(f"{what}: {mark.comment}" if mark.comment and not case.example.is_live else what)
    return "; ".join(reasons)


def _changed(case: Case, before: Sequence[str], after: Sequence[str]) -> bool:
    return case.baseline is not None and case.baseline.result in before and case.candidate.result in after


def _listing(title: str, graded: Sequence[tuple[Case, Grade]]) -> Section:
    lines = [_cut(f"{name_of(case)}: {fault_of(case, grade)}") for case, grade in graded[:MAX_CASES]]
    if len(graded) > MAX_CASES:
        fields = Counter(field for _, grade in graded for mark in grade.scores.values() for field in mark.differs)
        commonest = ", ".join(f"{field} ({count:,})" for field, count in fields.most_common(MAX_CAUSES))
        more = f"and {len(graded) - MAX_CASES:,} more"
        lines.append(_cut(f"{more}; fields that differ, in all: {commonest}" if fields else more))
    return Section(f"{title} ({len(graded):,})", lines)


def _errors(cases: Iterable[Case]) -> list[str]:
    """Grouped by what was raised and where, as messages often quote the input."""
    groups: dict[str, list[str]] = {}
    for case in cases:
        if case.candidate.scores[COMPLETED].passed is False:
            error = case.attempt.error or NO_ANSWER
            kind = case.attempt.error_kind or error
            groups.setdefault(kind, []).append(kind if case.example.is_live else error)
    return _tally(errors[0] for errors in groups.values() for _ in errors)


def _causes(grades: Iterable[Grade], status: str) -> list[str]:
    return _tally(
        f"{name}: {mark.reason}"
        for grade in grades
        for name, mark in grade.scores.items()
        if mark.status == status and (status == "skipped" or grade.result == "unscored")
    )


def _tally(causes: Iterable[str]) -> list[str]:
    return [_cut(f"{count:,} × {cause}") for cause, count in Counter(causes).most_common(MAX_CAUSES)]


def _figures(receipt: Receipt) -> list[tuple[str, str]]:
    decision, dataset = receipt.decision, receipt.dataset
    results = Counter(case.candidate.result for case in receipt.cases)
    referenced = results["right"] + results["wrong"] + results["unscored"]
    figures = []
    if decision.accuracy:
        right = f"{results['right']:,} of {referenced:,} right"
        figures.append(("Candidate", f"{receipt.target.name}: {right}, {_interval(decision.accuracy, '.1%')}"))
    if decision.difference:
        before = sum(case.baseline is not None and case.baseline.result == "right" for case in receipt.cases)
        figures.append(
            ("Baseline", f"{receipt.baseline}: {before:,} of {referenced:,} right, {before / referenced:.1%}")
        )
        if silent := sum(bool(case.baseline and not case.baseline.scores[COMPLETED].passed) for case in receipt.cases):
            figures.append(("Caution", f"the baseline crashed or gave no answer on {silent:,} cases, which are wrong"))
        figures.append(("Difference", _interval(decision.difference, "+.1%")))
    if without := results["pending"] + results["failed"]:
        failed = f"; {results['failed']:,} failed a check" if results["failed"] else ""
        figures.append(("No reference", f"{results['pending']:,} of {without:,} PENDING, not verified{failed}"))
    if groups := _groups(receipt.cases):
        figures.append(("Groups", groups))
    version = short_hash(dataset.version) if dataset.origin == "file" else dataset.version
    figures.append(("Dataset", f"{dataset.name} ({dataset.origin}), version {version}"))
    figures.append(("Contract", f"{receipt.contract}, snapshot {short_hash(receipt.contract_hash)}"))
    if receipt.commit:
        figures.append(("Commit", receipt.commit + (", with uncommitted changes" if receipt.dirty else "")))
    return figures


def _groups(cases: Sequence[Case]) -> str:
    counts = []
    for name, is_compared in (("compared cases", True), ("cases with no reference", False)):
        sizes = Counter(case.group for case in cases if (case.candidate.result not in UNCOMPARED) == is_compared)
        if len(sizes) < sizes.total():
            counts.append(f"{sizes.total():,} {name} in {len(sizes):,} (the largest has {max(sizes.values()):,})")
    return f"{'; '.join(counts)}. A group counts as one draw" if counts else ""


def _interval(estimate: Estimate, style: str) -> str:
    return f"{estimate.estimate:{style}} (95% interval {estimate.low:{style}} to {estimate.high:{style}})"


def _cut(text: str, length: int = MAX_LINE) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 1]}…"
