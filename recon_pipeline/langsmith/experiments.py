"""A gate run as a LangSmith experiment, and its receipt read back from there."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from io import StringIO
from typing import TYPE_CHECKING, Any

import msgspec

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import JsonObject, canonical, digest, parse_json
from recon_pipeline.core.times import utc_now
from recon_pipeline.formats.receipts import Case, Receipt, as_document, as_receipt
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import Unavailable, diagnose
from recon_pipeline.langsmith.paging import cursor_pages, offset_rows
from recon_pipeline.langsmith.runs import PAGE_SIZE
from recon_pipeline.langsmith.values import as_utc

if TYPE_CHECKING:
    from langsmith import Client

RUN_NAME = "recon gate"
# Both are JSON text, which comes back as it was sent where a server may rewrite numbers.
HEAD, CASE = "recon_receipt", "recon_case"
CLOCK_SKEW = timedelta(days=1)


@dataclass(frozen=True)
class Experiment:
    id: str
    name: str
    started_at: datetime
    receipt_id: str
    head: str


def record_experiment(connection: Connection, receipt: Receipt) -> str:
    """Returns the experiment's name. The target is not called again: `evaluate` replays the receipt."""
    with _uploading(connection) as client:
        name, project_id = _replay(client, receipt)
        for case in receipt.cases:
            if case.example.is_live:
                _record_alone(client, name, case)
    # As summary evaluators these would be lost without a word if their upload failed.
    for key, estimate in (("accuracy", receipt.decision.accuracy), ("difference", receipt.decision.difference)):
        if estimate:
            create = partial(
                connection.client.create_feedback,
                None,
                f"recon.{key}",
                score=estimate.estimate,
                comment=f"95% interval {estimate.low:.4f} to {estimate.high:.4f}",
                project_id=project_id,
                feedback_id=digest([receipt.receipt_id, key]),
                stop_after_attempt=1,
            )
            connection.call("record the experiment's summary", create)
    return name


def _replay(client: "Client", receipt: Receipt) -> tuple[str, str]:
    from langsmith import evaluate, get_current_run_tree, schemas, traceable

    cases = {case.example.case_id: case for case in receipt.cases if not case.example.is_live}
    by_example = {case.example.id: case for case in cases.values()}

    @traceable(name=RUN_NAME, process_inputs=lambda arguments: arguments["inputs"])
    def answer(inputs: JsonObject) -> JsonObject:
        case, run = cases[digest(inputs)], get_current_run_tree()
        assert run
        run.metadata[CASE], run.error = canonical(case).decode(), case.attempt.error
        return case.attempt.outputs or {}

    def scores(example: schemas.Example) -> Any:
        return {"results": _feedback(by_example[str(example.id)])}

    dataset_id, version = receipt.dataset.langsmith_id, as_utc(receipt.dataset.version)
    examples = [
        schemas.Example(
            id=example_id,
            dataset_id=dataset_id,
            inputs=case.example.inputs,
            outputs=case.example.reference,
            modified_at=version,
        )
        for example_id, case in by_example.items()
    ]
    metadata = {
        HEAD: canonical(as_document(receipt.without_cases())).decode(),
        "recon_receipt_id": receipt.receipt_id,
        "recon_decision": receipt.decision.outcome,
        "revision_id": receipt.commit,
    }
    results = evaluate(
        answer,
        data=examples,
        evaluators=[scores],
        metadata=receipt.target.config | metadata,
        experiment_prefix=f"recon-{receipt.contract}",
        description=receipt.decision.reason,
        client=client,
        disable_evaluator_tracing=True,
    )
    return results.experiment_name, str(results.experiment_id)


def _feedback(case: Case) -> list[JsonObject]:
    """A pending case has no score, so that no average in LangSmith can turn it green."""
    result = case.candidate.result
    rows = [{"key": "recon.result", "value": result, "score": None if result == "pending" else int(result == "right")}]
    return rows + [
        {"key": f"recon.check.{name}", "score": mark.score, "comment": mark.comment}
        for name, mark in case.candidate.scores.items()
        if mark.status == "scored"
    ]


def _record_alone(client: "Client", experiment: str, case: Case) -> None:
    """`evaluate` takes only the dataset's examples, and the receipt must come back whole."""
    from langsmith import RunTree

    run = RunTree(name=RUN_NAME, inputs=case.example.inputs, session_name=experiment, ls_client=client)
    run.end(outputs=case.attempt.outputs, error=case.attempt.error, metadata={CASE: canonical(case).decode()})
    run.post()


class _Failures(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.errors: list[Exception] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.errors.append(RuntimeError(record.name))


@contextmanager
def _uploading(connection: Connection) -> Iterator["Client"]:
    """A client that batches. `evaluate` only logs what fails, and here that is raised."""
    from langsmith import Client

    failures, logger, plain = _Failures(), logging.getLogger("langsmith"), connection.client
    client = Client(
        api_url=plain.api_url,
        api_key=plain.api_key,
        workspace_id=plain.workspace_id or "",
        info=plain.info,
        tracing_sampling_rate=1.0,
        tracing_mode="langsmith",
        tracing_error_callback=failures.errors.append,
    )
    logger.addHandler(failures)
    try:
        with warnings.catch_warnings(), redirect_stdout(StringIO()):
            warnings.simplefilter("ignore")  # the SDK trips its own
            yield client
    except Exception as error:
        if diagnose(error) is None:
            raise
        failures.errors.insert(0, error)
    finally:
        client.flush()
        client.close()
        logger.removeHandler(failures)
    if failures.errors:
        known = next(filter(None, map(diagnose, failures.errors)), None)
        raise Unavailable(connection.message("record the experiment", known.cause if known else "an upload failed"))


def gate_experiments(connection: Connection, dataset_id: str) -> list[Experiment]:
    def read(row: JsonObject) -> Experiment | None:
        metadata = (row.get("extra") or {}).get("metadata") or {}
        if not {HEAD, "recon_receipt_id"} <= metadata.keys():
            return None
        receipt_id, head = str(metadata["recon_receipt_id"]), str(metadata[HEAD])
        return Experiment(row["id"], row["name"], as_utc(row["start_time"]), receipt_id, head)

    query = {"reference_dataset": dataset_id, "include_stats": False}
    return list(filter(None, offset_rows(connection, "list experiments", "/sessions", query, read)))


def fetch_receipt(connection: Connection, experiment: Experiment) -> Receipt | None:
    """None while LangSmith does not show all of its cases."""
    request = partial(
        connection.api.runs.with_raw_response.query,
        project_ids=[experiment.id],
        min_start_time=experiment.started_at - CLOCK_SKEW,
        max_start_time=min(experiment.started_at, utc_now()) + CLOCK_SKEW,
        is_root=True,
        page_size=PAGE_SIZE,
        selects=["ID", "METADATA"],
    )
    pages = cursor_pages(connection, "read an experiment", request, lambda run: (run.get("metadata") or {}).get(CASE))
    texts = sorted({str(text) for page in pages for text in page if text})
    try:
        head = parse_json(experiment.head) | {"cases": list(map(parse_json, texts))}
        is_whole = len(texts) >= head["case_count"]
    except (msgspec.DecodeError, KeyError, TypeError):
        raise ReconError("its receipt was changed, or is in a format that this release does not read") from None
    return as_receipt(head) if is_whole else None
