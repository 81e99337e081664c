"""The receipt of a gate run: what was run on what, what came out, and what was decided. It holds no code."""

from datetime import datetime
from typing import Annotated, Literal

import msgspec

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Json, JsonObject, Reason, digest
from recon_pipeline.stats.estimates import Estimate

RECEIPT_FORMAT = 1
ERASED = "(erased)"
"""The error of a case whose content was erased from the receipt."""

Result = Literal["right", "wrong", "unscored", "pending", "failed"]
"""The last two are for cases with no reference: `failed` if a check did."""
UNCOMPARED = ("pending", "failed")
Outcome = Literal["pass", "regression", "undecided"]
Origin = Literal["file", "ledger", "langsmith"]


class Example(msgspec.Struct, frozen=True):
    id: str
    """Its id in the dataset, its line in a file, or the id of the production run."""
    inputs: JsonObject
    reference: JsonObject | None
    metadata: JsonObject
    source_run_id: str | None = None
    is_live: bool = False
    """A production input that still awaits truth. No summary quotes it, and under a mask the receipt leaves it out."""
    origin: str | None = None
    """Where recon got the reference: `value`, `correction` or `own_answer`."""
    group: str | None = None
    """Shared by the examples that the ledger has in one group. It outlasts a mask."""

    @property
    def case_id(self) -> str:
        return digest(self.inputs)


class DatasetVersion(msgspec.Struct, frozen=True):
    origin: Origin
    name: str
    version: str
    langsmith_id: str | None = None


class Mark(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one check, or `compare`, said."""

    status: Literal["scored", "unscored", "not_sampled", "skipped"]
    score: float | None = None
    passed: bool | None = None
    code: Reason | None = None
    reason: str | None = None
    comment: str | None = None
    differs: list[str] = []


class Grade(msgspec.Struct, frozen=True):
    result: Result
    scores: dict[str, Mark]


class Attempt(msgspec.Struct, frozen=True):
    """One call of a target."""

    outputs: JsonObject | None = None
    error: str | None = None
    children: list[JsonObject] = []
    """Its retriever and tool runs."""
    seconds: float = 0
    error_kind: str | None = None
    """What was raised and where, without the message, which may quote the input."""
    is_graph: bool = False
    """Its outputs may be the state of a graph that it ran, and are read as production's are."""


class Quote(msgspec.Struct, frozen=True, array_like=True):
    """Where a masked value stands in the text of a production run."""

    start: int
    end: int
    read_as: Literal["text", "float", "json"]


class Masking(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the contract's `mask` did to a case."""

    altered_example: bool
    altered_answer: bool
    """Its keys, its outputs, or whatever else `compare` reads."""
    keys: dict[str, list[str] | None]
    """Masked. The case's own are blank, so that a release that knows no masking settles nothing by them."""
    quotes: dict[str, Quote] = {}
    """By placeholder."""
    proof: str | None = None
    """A digest of the keys and outputs as they were."""


class Case(msgspec.Struct, frozen=True, omit_defaults=True):
    case_id: str
    run_id: str
    example: Example
    root: JsonObject
    """The name, tags, inputs and metadata that production's root run would have had."""
    keys: dict[str, list[str] | None]
    """By source: the key by which truth will find it."""
    attempt: Attempt
    candidate: Grade
    baseline: Grade | None
    masking: Masking | None = None
    group: str | None = None
    """The id of one of the cases in its group."""
    same_answer: bool = False
    """The baseline answered as the candidate did, so that later truth says the same of both."""
    baseline_case: "Case | None" = None
    """The baseline's other answer, in the candidate's place, if later truth can find it."""

    @property
    def is_erased(self) -> bool:
        return not self.root


class Target(msgspec.Struct, frozen=True):
    name: str
    config: dict[str, str]
    artifacts: dict[str, str]
    """Hashes by file name."""


class Decision(msgspec.Struct, frozen=True):
    outcome: Outcome
    reason: str
    margin: float
    floor: float | None
    accuracy: Estimate | None
    difference: Estimate | None


class Receipt(msgspec.Struct, frozen=True):
    format: int = msgspec.field(name="_recon_receipt")
    receipt_id: Annotated[str, msgspec.Meta(min_length=1)]
    ran_at: Annotated[datetime, msgspec.Meta(tz=True)]
    commit: str | None
    dirty: bool
    contract: str
    contract_hash: str
    dataset: DatasetVersion
    target: Target
    baseline: str | None
    decision: Decision
    case_count: int
    cases: list[Case]

    def without_cases(self) -> "Receipt":
        return msgspec.structs.replace(self, cases=[])


def case_run_id(receipt_id: str, case_id: str) -> str:
    """Derived, so that no receipt can name a production run as one of its cases."""
    return digest(["gate case", receipt_id, case_id])


def baseline_run_id(case_run: str) -> str:
    return digest(["baseline", case_run])


def runs_of(run_id: str, started_at: datetime, root: JsonObject, attempt: Attempt) -> list[JsonObject]:
    """A case's trace, as an export would hold it."""
    time = started_at.isoformat()
    shared = {"trace_id": run_id, "start_time": time, "end_time": time}
    given = {name: root.get(name) for name in ("name", "run_type", "tags", "inputs", "metadata")}
    if attempt.is_graph:
        given["metadata"] = (given["metadata"] or {}) | {"ls_integration": "langgraph"}
    runs = [given | shared | {"id": run_id, "outputs": attempt.outputs, "error": attempt.error}]
    for position, child in enumerate(attempt.children):
        kept = {name: child.get(name) for name in ("name", "run_type", "inputs", "outputs", "error")}
        # Children with one start time are read in the order of their ids.
        runs.append(kept | shared | {"id": f"{run_id}.{position:06}", "parent_run_id": run_id})
    return runs


def as_document(receipt: Receipt) -> JsonObject:
    return _renamed(msgspec.to_builtins(receipt), "estimate", "value")


def _renamed(document: JsonObject, old: str, new: str) -> JsonObject:
    """In a receipt's file, the estimate of an `Estimate` is its `value`."""

    def rename(part: Json) -> Json:
        return (
            {new if name == old else name: rename(item) for name, item in part.items()}
            if isinstance(part, dict)
            else part
        )

    return document | {"decision": rename(document.get("decision"))}


def as_receipt(document: Json) -> Receipt:
    if document.get("_recon_receipt") != RECEIPT_FORMAT:
        raise ReconError("the receipt is in a format that this release does not read; upgrade recon-pipeline")
    try:
        receipt = msgspec.convert(_renamed(document, "value", "estimate"), Receipt)
    except msgspec.ValidationError as error:
        place = str(error).partition(" - at ")[2]
        raise ReconError(f"the receipt was changed: a field is missing or wrong at {place or 'the top'}") from None
    derived = {case_run_id(receipt.receipt_id, case.case_id) for case in receipt.cases}
    is_whole = len(derived) == receipt.case_count and sorted(case.run_id for case in receipt.cases) == sorted(derived)
    others = ((case.baseline_case, case.run_id) for case in receipt.cases if case.baseline_case)
    if not is_whole or any(other.run_id != baseline_run_id(run_id) for other, run_id in others):
        raise ReconError("the receipt was changed: its cases are not those that it was written with")
    return receipt
