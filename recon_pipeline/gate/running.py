"""One run of the gate, from a contract and a target to a receipt."""

import re
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from recon_pipeline.config.settings import Project, Settings
from recon_pipeline.contracts.loading import load_contracts
from recon_pipeline.contracts.snapshot import COMPLETED, Snapshot, Terms
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Report
from recon_pipeline.core.times import utc_now
from recon_pipeline.formats.receipts import RECEIPT_FORMAT, Case, Grade, Receipt, Target, case_run_id, read_receipt
from recon_pipeline.gate.case_runs import keys_of, root_of
from recon_pipeline.gate.choosing import Choice, choose_examples
from recon_pipeline.gate.decision import decide
from recon_pipeline.gate.examples import Examples
from recon_pipeline.gate.grading import Answered, grade, needs_children
from recon_pipeline.gate.provenance import checked_out, named_artifacts, own_modules
from recon_pipeline.gate.target_process import Setup
from recon_pipeline.gate.targets import TargetRunner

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
        _check_experiment(examples, snapshot.terms)
    artifacts = named_artifacts(plan.artifacts)
    commit, dirty = checked_out(project.root)
    receipt_id, ran_at = str(uuid.uuid4()), utc_now()

    answered, modules = _answer(project, plan, snapshot, examples, earlier)
    grades, report = grade(answered, snapshot, settings.judges)
    cases = [_case(receipt_id, one, *both, snapshot.terms) for one, both in zip(answered, grades, strict=True)]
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
    return receipt, report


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


def _check_experiment(examples: Examples, terms: Terms) -> None:
    if not examples.dataset.langsmith_id:
        raise ReconError("an experiment needs the dataset in LangSmith, and the baseline's receipt is of another one")
    if terms.mask and any(example.is_live for example in examples.items):
        raise ReconError("--pending with --experiment would upload production inputs without the contract's `mask`")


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
