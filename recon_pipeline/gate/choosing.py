"""Which examples a gate run takes. The ledger and the LangSmith SDK are imported only if they are the source."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from recon_pipeline.config.settings import Project, Settings
from recon_pipeline.contracts.masking import Masker
from recon_pipeline.contracts.snapshot import Snapshot, Terms
from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.receipts import Receipt
from recon_pipeline.gate.examples import Examples, distinct, read_examples_file
from recon_pipeline.gate.groups import groups_of, value_sources


@dataclass(frozen=True)
class Choice:
    file: Path | None = None
    origin: Literal["ledger", "langsmith"] | None = None
    as_of: datetime | None = None
    pending: int = 0


def choose_examples(
    project: Project, settings: Settings, snapshot: Snapshot, choice: Choice, baseline: Receipt | None
) -> Examples:
    if choice.file and (choice.origin or choice.as_of):
        raise ReconError("--examples is the dataset, so it goes with neither --from nor --as-of")
    if baseline:
        examples = _as_in_receipt(project, baseline, choice)
    elif choice.file:
        examples = read_examples_file(choice.file)
    else:
        examples = _masked(
            _stored(project, settings, snapshot, choice), snapshot.terms, value_sources(settings, snapshot.terms)
        )
    if choice.pending:
        from recon_pipeline.gate.ledger_examples import awaiting_truth

        known = {example.case_id for example in examples.items}
        live = awaiting_truth(project, snapshot, choice.pending, known)
        examples.sources = {example.id: source for example, source in live}
        if (added := examples.add(example for example, _ in live)) < choice.pending:
            examples.notes.append(f"Only {added:,} production inputs await a value, not {choice.pending:,}.")
    if not examples.items:
        dataset = examples.dataset
        version = "" if dataset.origin == "file" else f" in version {dataset.version}"
        raise ReconError(f"{dataset.name} has no examples{version}")
    return examples


def _stored(project: Project, settings: Settings, snapshot: Snapshot, choice: Choice) -> Examples:
    dataset = snapshot.terms.dataset
    if not dataset:
        raise ReconError(f"the contract `{snapshot.terms.name}` names no `dataset`. Name one, or pass --examples FILE.")
    only_langsmith = settings.langsmith and not project.ledger_file.exists() and not project.home_is_moved
    if choice.origin == "langsmith" or (only_langsmith and not choice.origin):
        from recon_pipeline.gate import langsmith_examples

        return langsmith_examples.dataset_examples(dataset.name, choice.as_of)
    from recon_pipeline.gate import ledger_examples

    return ledger_examples.dataset_examples(project, dataset.name, choice.as_of)


def _masked(examples: Examples, terms: Terms, sources: Collection[str]) -> Examples:
    """A version of a dataset may be older than the mask, which would hide what its groups share."""
    if (mask := terms.mask) is None:
        return examples
    items, ids = [], {one.case_id: one.id for one in examples.items}
    for one, group in zip(examples.items, groups_of(examples.items, terms, sources), strict=True):
        given = [one.inputs, one.reference, one.metadata]
        # An answer to a pending example will meet unmasked truth, so that one is masked in the receipt only.
        inputs, reference, metadata = Masker(mask, given).apply(given) if one.reference else given
        items.append(replace(one, inputs=inputs, reference=reference, metadata=metadata, group=ids[group]))
    masked = distinct(examples.dataset, items)
    masked.notes[:0] = examples.notes
    return masked


def _as_in_receipt(project: Project, baseline: Receipt, choice: Choice) -> Examples:
    """A receipt holds its version of the dataset. Only cases with no reference may be newer."""
    if choice.as_of:
        raise ReconError("the baseline's receipt pins the dataset's version, so it does not go with --as-of")
    erased: set[str] = set()
    if project.ledger_file.exists():
        from recon_pipeline.gate.ledger_examples import erased_origins

        erased = erased_origins(project)
    cases = [case for case in baseline.cases if not case.example.is_live]
    kept = [one for one in cases if not one.is_erased and one.example.source_run_id not in erased]
    today = read_examples_file(choice.file) if choice.file else None
    is_same_file = today is not None and today.dataset.version == baseline.dataset.version
    unmasked = {example.case_id: example for example in today.items} if today and is_same_file else {}
    # The candidate must get the inputs that the baseline got.
    found = [
        unmasked.get(one.case_id, None if one.masking and one.masking.altered_example else one.example) for one in kept
    ]
    examples = Examples(baseline.dataset, list(filter(None, found)))
    if lacking := sum(
        example is None and bool(one.example.reference) for one, example in zip(kept, found, strict=True)
    ):
        raise ReconError(
            f"the baseline's receipt has {lacking:,} of its examples only masked. "
            f"Pass the version of {baseline.dataset.name} that it ran on with --examples, or run the baseline again."
        )
    if len(kept) < len(cases):
        examples.notes.append(f"Cases of the baseline that are erased, and left out: {len(cases) - len(kept):,}.")
    if choice.file and today and not is_same_file:
        examples.items = [example for example in examples.items if example.reference]
        examples.add(example for example in today.items if not example.reference)
        examples.notes.append(
            f"{choice.file.name} is not the version in the baseline's receipt. Cases with a reference are the "
            "receipt's; only those without one come from the file."
        )
    return examples
