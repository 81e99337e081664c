"""One run of the gate, from a contract and a target to a receipt."""

import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from recon_pipeline.config.settings import Project, Settings
from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.contracts.snapshot import COMPARE, COMPLETED, Evaluator, Mask, Snapshot, Terms
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Report, canonical
from recon_pipeline.core.times import utc_now
from recon_pipeline.formats.receipt_files import read_receipt
from recon_pipeline.formats.receipts import (
    RECEIPT_FORMAT,
    UNCOMPARED,
    Case,
    Grade,
    Mark,
    Receipt,
    Target,
    baseline_run_id,
    case_run_id,
)
from recon_pipeline.gate.case_runs import case_of, keys_of, root_of
from recon_pipeline.gate.choosing import Choice, choose_examples
from recon_pipeline.gate.decision import NO_REFERENCE, decide
from recon_pipeline.gate.examples import Examples
from recon_pipeline.gate.free_text import Reference, notes_on, references_of
from recon_pipeline.gate.grading import FROM_CHILDREN, Answered, grade, needs_children
from recon_pipeline.gate.groups import groups_of, value_sources
from recon_pipeline.gate.masked_cases import mask_case, unmask_case
from recon_pipeline.gate.provenance import checked_out, named_artifacts, own_modules
from recon_pipeline.gate.sources import Source
from recon_pipeline.gate.target_process import Setup
from recon_pipeline.gate.targets import TargetRunner
from recon_pipeline.stats.paired_cases import PairedCases

MASKED_BASELINE = "its receipt is masked, and was made under another snapshot"
ONLY_FREE_TEXT = "The references are free text, and the contract names no `compare` for it, so nothing was verified."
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
    sources = value_sources(settings, snapshot.terms)
    references = references_of(examples.items, snapshot.terms, project.root, has_values=bool(sources))
    groups = groups_of(examples.items, snapshot.terms, sources)

    answered, modules = _answer(project, plan, snapshot, examples, references, earlier)
    grades, report = grade(answered, snapshot, settings.judges)
    cases = [
        _case(receipt_id, one, *both, group, snapshot.terms)
        for one, both, group in zip(answered, grades, groups, strict=True)
    ]
    if earlier:
        cases = _with_recorded_grades(cases, earlier, snapshot)
    decision = decide(
        PairedCases.of(
            (one.group, (one.candidate.result, one.baseline.result if one.baseline else None)) for one in cases
        ),
        plan.margin,
        plan.floor,
        baseline_worked=any(case.baseline and case.baseline.scores[COMPLETED].passed for case in cases),
        if_none_compared=ONLY_FREE_TEXT if any(one.left_out for one in references) else NO_REFERENCE,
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
    report.notes += [
        *examples.notes,
        *notes_on(references),
        *_notes_on_groups(answered, snapshot.terms),
        *_notes_on_settling(receipt, settings),
    ]
    if mask := snapshot.terms.mask:
        cases, notes = _masked(cases, answered, examples.sources, mask, snapshot.terms.compare)
        receipt = replace(receipt, cases=cases)
        report.notes += notes
    return receipt, report


def _with_recorded_grades(cases: list[Case], earlier: Receipt, snapshot: Snapshot) -> list[Case]:
    """What a mask has altered cannot be scored again. Under other terms, the baseline gets the benefit of the doubt."""
    recorded = {case.case_id: case.candidate for case in earlier.cases if case.masking}

    def grade_of(case: Case) -> Grade:
        before = recorded[case.case_id]
        is_compared = case.candidate.result not in UNCOMPARED
        if earlier.contract_hash == snapshot.hash and is_compared == (before.result not in UNCOMPARED):
            return before
        scores = {COMPLETED: before.scores[COMPLETED], COMPARE: Mark("unscored", reason=MASKED_BASELINE)}
        return Grade("unscored" if is_compared else "pending", scores)

    return [
        replace(case, baseline=grade_of(case), same_answer=False, baseline_case=None)
        if case.case_id in recorded
        else case
        for case in cases
    ]


def _masked(
    cases: list[Case], answered: list[Answered], sources: Mapping[str, Source], mask: Mask, compare: Evaluator
) -> tuple[list[Case], list[str]]:
    """The cases as they may leave the machine, and notes."""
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
    project: Project,
    plan: Plan,
    snapshot: Snapshot,
    examples: Examples,
    references: list[Reference],
    earlier: Receipt | None,
) -> tuple[list[Answered], dict[str, str]]:
    """What both sides answered, and the hashes of the candidate's modules."""
    folders = [project.root, Path.cwd()]
    names = [plan.target, plan.baseline] if plan.baseline and not earlier else [plan.target]
    setups = [Setup(name, list(map(str, folders)), needs_children(snapshot.terms)) for name in names]
    with ExitStack() as stack:
        runners = [stack.enter_context(TargetRunner(setup, plan.concurrency, plan.timeout)) for setup in setups]
        modules = own_modules(runners[0].files, folders)
        candidate, *baseline = (runner.run([example.inputs for example in examples.items]) for runner in runners)
    before = {case.case_id: case.attempt for case in earlier.cases if not case.is_erased} if earlier else {}
    return [
        Answered(
            example,
            references[position],
            root_of(example, snapshot.terms),
            candidate[position],
            baseline[0][position] if baseline else before.get(example.case_id),
        )
        for position, example in enumerate(examples.items)
    ], modules


def _case(
    receipt_id: str, answered: Answered, candidate: Grade, baseline: Grade | None, group: str, terms: Terms
) -> Case:
    example, root, attempt, other = answered.example, answered.root, answered.candidate, answered.baseline
    run_id, keys = case_run_id(receipt_id, example.case_id), keys_of(example, root, attempt, terms)
    case = Case(example.case_id, run_id, example, root, keys, attempt, candidate, baseline, group=group)
    if not other or not baseline:
        return case
    reads_children = not {"run", *FROM_CHILDREN}.isdisjoint(terms.compare.needs + terms.compare.optional)
    answers = {canonical([one.outputs, bool(one.error), reads_children and one.children]) for one in (attempt, other)}
    if len(answers) == 1 and candidate.result == baseline.result:
        return replace(case, same_answer=True)
    if candidate.result not in UNCOMPARED and not any(keys.values()):
        return case
    as_case = replace(case, run_id=baseline_run_id(run_id), attempt=other, candidate=baseline, baseline=None)
    return replace(case, baseline_case=as_case)


def _notes_on_groups(answered: list[Answered], terms: Terms) -> list[str]:
    lacking = "case" in terms.map and sum(not case_of(one.example, one.root, terms) for one in answered)
    return [f"Examples that lack the contract's `case`, and are not grouped by it: {lacking:,}."] if lacking else []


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
