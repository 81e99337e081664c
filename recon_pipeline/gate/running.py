"""One run of the gate, from a contract and a target to a receipt."""

import re
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from recon_pipeline.config.settings import Project, Settings
from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.contracts.snapshot import COMPARE, COMPLETED, Evaluator, Mask, Snapshot, Terms
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Report
from recon_pipeline.core.times import utc_now
from recon_pipeline.formats.receipts import (
    RECEIPT_FORMAT,
    Case,
    Grade,
    Mark,
    Receipt,
    Target,
    case_run_id,
    read_receipt,
)
from recon_pipeline.gate.case_runs import keys_of, root_of
from recon_pipeline.gate.choosing import Choice, choose_examples
from recon_pipeline.gate.decision import decide
from recon_pipeline.gate.examples import Examples
from recon_pipeline.gate.grading import Answered, grade, needs_children
from recon_pipeline.gate.masked_cases import mask_case, unmask_case
from recon_pipeline.gate.provenance import checked_out, named_artifacts, own_modules
from recon_pipeline.gate.target_process import Setup
from recon_pipeline.gate.targets import TargetRunner

MASKED_BASELINE = "its receipt is masked, and was made under another snapshot"
_FUNCTION = re.compile(r"[\w.-]+:[\w.]+")


@dataclass(frozen=True)
class Plan:
    contract: str
    target: str
    baseline: str | None
    choice: Choice
    margin: float
    floor: float | None
    concurrency: int
    timeout: float
    for_experiment: bool = False
    commit: str | None = None
    config: dict[str, str] = field(default_factory=dict)
    artifacts: Sequence[Path] = ()


def run_gate(project: Project, plan: Plan) -> tuple[Receipt, Report]:
    """All that can be refused is refused before the target is called, since calls cost money."""
    settings = project.load_settings()
    snapshot = load_contracts(project.root, settings.sources).named(plan.contract)
    earlier = _baseline_receipt(plan)
    examples = choose_examples(project, settings, snapshot, plan.choice, earlier)
    if plan.for_experiment:
        _check_experiment(examples)
    artifacts = named_artifacts(plan.artifacts)
    commit, dirty = checked_out(project.root)
    receipt_id, ran_at = str(uuid.uuid4()), utc_now()

    answered, modules = _answer(project, plan, snapshot, examples, earlier)
    grades, report = grade(answered, snapshot, settings.judges)
    cases = [_case(receipt_id, one, *both, snapshot.terms) for one, both in zip(answered, grades, strict=True)]
    if earlier:
        cases = _with_recorded_grades(cases, earlier, snapshot)
    decision = decide(
        [(case.candidate.result, case.baseline.result if case.baseline else None) for case in cases],
        plan.margin,
        plan.floor,
        baseline_worked=any(case.baseline and case.baseline.scores[COMPLETED].passed for case in cases),
    )
    receipt = Receipt(
        format=RECEIPT_FORMAT,
        receipt_id=receipt_id,
        ran_at=ran_at,
        commit=plan.commit or commit,
        dirty=dirty,
        contract=plan.contract,
        contract_hash=snapshot.hash,
        dataset=examples.dataset,
        target=Target(plan.target, plan.config, modules | artifacts),
        baseline=f"receipt {earlier.receipt_id}" if earlier else plan.baseline,
        decision=decision,
        case_count=len(cases),
        cases=cases,
    )
    report.notes += [*examples.notes, *_notes_on_settling(receipt, settings)]
    if mask := snapshot.terms.mask:
        cases, notes = _masked(project, cases, answered, mask, snapshot.terms.compare)
        receipt = replace(receipt, cases=cases)
        report.notes += notes
    return receipt, report


def _with_recorded_grades(cases: list[Case], earlier: Receipt, snapshot: Snapshot) -> list[Case]:
    """What a mask has altered cannot be scored again. Under other terms, the baseline gets the benefit of the doubt."""
    recorded = {case.case_id: case.candidate for case in earlier.cases if case.masking}

    def grade_of(case: Case) -> Grade:
        before = recorded[case.case_id]
        if earlier.contract_hash == snapshot.hash:
            return before
        scores = {COMPLETED: before.scores[COMPLETED], COMPARE: Mark("unscored", reason=MASKED_BASELINE)}
        return Grade("unscored" if case.example.reference else "pending", scores)

    return [replace(case, baseline=grade_of(case)) if case.case_id in recorded else case for case in cases]


def _masked(
    project: Project, cases: list[Case], answered: list[Answered], mask: Mask, compare: Evaluator
) -> tuple[list[Case], list[str]]:
    """The cases as they may leave the machine, and notes."""
    sources = {}
    if any(case.example.is_live for case in cases):
        from recon_pipeline.gate.ledger_examples import live_sources

        sources = live_sources(project, (case.example for case in cases))
    masked = [
        mask_case(case, mask, compare, sources.get(case.example.id), one.baseline)
        for case, one in zip(cases, answered, strict=True)
    ]
    lost = sum(not case.example.reference and not unmask_case(case, sources.get(case.example.id)) for case in masked)
    note = f"Pending cases whose answer or key is masked beyond recovery, which no later truth can settle: {lost:,}."
    return masked, [note] if lost else []


def _baseline_receipt(plan: Plan) -> Receipt | None:
    if not _FUNCTION.fullmatch(plan.target):
        raise ReconError(f"--target {plan.target}: write it as module:function, such as app.extractor:extract")
    if plan.baseline is None and plan.floor is None:
        raise ReconError(
            "give --baseline (module:function, or an earlier receipt), or a floor with --min. Production's own "
            "results are no baseline, because the dataset is enriched with its failures."
        )
    if plan.baseline is None or _FUNCTION.fullmatch(plan.baseline):
        return None
    try:
        if not Path(plan.baseline).is_file():
            raise ReconError("neither module:function nor a receipt's file")
        receipt = read_receipt(Path(plan.baseline))
        if receipt.contract != plan.contract:
            raise ReconError(f"a receipt for the contract `{receipt.contract}`")
    except ReconError as error:
        raise ReconError(f"--baseline {plan.baseline}: {error}") from None
    return receipt


def _check_experiment(examples: Examples) -> None:
    if not examples.dataset.langsmith_id:
        raise ReconError("an experiment needs the dataset in LangSmith, and the baseline's receipt is of another one")


def _answer(
    project: Project, plan: Plan, snapshot: Snapshot, examples: Examples, earlier: Receipt | None
) -> tuple[list[Answered], dict[str, str]]:
    """What both sides answered, and the hashes of the candidate's modules."""
    folders = [project.root, Path.cwd()]
    names = [plan.target, plan.baseline] if plan.baseline and not earlier else [plan.target]
    setups = [Setup(name, list(map(str, folders)), needs_children(snapshot.terms)) for name in names]
    with ExitStack() as stack:
        runners = [stack.enter_context(TargetRunner(setup, plan.concurrency, plan.timeout)) for setup in setups]
        modules = own_modules(runners[0].files, folders)
        candidate, *baseline = (runner.run([example.inputs for example in examples.items]) for runner in runners)
    before = {case.case_id: case.attempt for case in earlier.cases} if earlier else {}
    return [
        Answered(
            example,
            root_of(example, snapshot.terms),
            candidate[position],
            baseline[0][position] if baseline else before.get(example.case_id),
        )
        for position, example in enumerate(examples.items)
    ], modules


def _case(receipt_id: str, answered: Answered, candidate: Grade, baseline: Grade | None, terms: Terms) -> Case:
    example, root, attempt = answered.example, answered.root, answered.candidate
    run_id, keys = case_run_id(receipt_id, example.case_id), keys_of(example, root, attempt, terms)
    return Case(example.case_id, run_id, example, root, keys, attempt, candidate, baseline)


def _notes_on_settling(receipt: Receipt, settings: Settings) -> list[str]:
    notes = []
    if keyless := sum(
        not case.example.reference
        and not any(key and settings.sources[source].kind == "value" for source, key in case.keys.items())
        for case in receipt.cases
    ):
        notes.append(f"Pending cases with no key for a value source, which only a review can settle: {keyless:,}.")
    if not receipt.commit:
        notes.append("No commit was found, so `recon status --commit` will not find this run. Pass --commit.")
    return notes
