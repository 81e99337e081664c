"""A step's report as Dagster shows it, and as `recon run` reads it back."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import timedelta
from functools import wraps
from inspect import Signature, signature
from typing import Any, cast

import dagster as dg

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Problem, Report
from recon_pipeline.defs.explorer import PAGES, SERVED_EXPLORER
from recon_pipeline.defs.steps import LOOP, Job, Step
from recon_pipeline.ledger.chain import column_types

ALL_PROCESSED = "all_processed"
MAX_MESSAGES = 50
HOURLY = dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=6), warn_window=timedelta(hours=2))
Result = dg.MaterializeResult[Any]


def without_traceback(step: Callable[..., Any]) -> Callable[..., Iterator[Any]]:
    """Turn a step that returns or yields its results into one that yields them, and fails with a message."""

    @wraps(step)
    def guarded(*args: Any, **kwargs: Any) -> Iterator[Any]:
        try:
            result = step(*args, **kwargs)
            yield from result if isinstance(result, Iterator) else [result]
        except ReconError as error:
            raise dg.Failure(str(error), allow_retries=False) from None

    guarded.__signature__ = signature(step).replace(return_annotation=Signature.empty)  # type: ignore[attr-defined]
    guarded.__annotations__ = {name: kind for name, kind in step.__annotations__.items() if name != "return"}
    return guarded


def loop_asset(group: str, *, optional: bool = False) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """The asset of the step with its name. It keeps what it could process, and names the rest in a check."""

    def decorate(function: Callable[..., Any]) -> dg.AssetsDefinition:
        [step] = [step for step in LOOP if step.__name__ == function.__name__]
        description = "No setting or file was refused, and no service was unreachable."
        return dg.asset(
            description=step.__doc__,
            group_name=group,
            metadata=explorer_link(os.environ.get(SERVED_EXPLORER), step),
            deps=[before.__name__ for before in LOOP[step]],
            kinds={"langsmith" if optional else "duckdb"},
            check_specs=[dg.AssetCheckSpec(ALL_PROCESSED, asset=step.__name__, description=description)],
            freshness_policy=None if optional else HOURLY,
            output_required=not optional,
        )(without_traceback(function))

    return decorate


def explorer_link(address: str | None, step: Step) -> dict[str, Any]:
    page = PAGES.get(step.__name__)
    return {"explorer": dg.MetadataValue.url(address + page)} if address and page else {}


def materialized(
    job: Job,
    report: Report,
    table: str,
    rows: str | None = None,
    extra: Mapping[str, Any] | None = None,
) -> Result:
    """`rows` is what to count, where that is not the whole table."""
    with job.ledger.read() as reader:
        row_count = reader.value(f"SELECT count(*) FROM {rows or table}")
        columns = [dg.TableColumn(name, kind) for name, kind in column_types(reader, table).items()]
    metadata = {
        "dagster/table_name": table,
        "dagster/row_count": row_count,
        "dagster/column_schema": dg.TableSchema(columns),
        **report_metadata(report),
        **(extra or {}),
    }
    return dg.MaterializeResult(metadata=metadata, check_results=[all_processed(report)])


def all_processed(report: Report) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=ALL_PROCESSED,
        passed=not report.problems,
        description=as_markdown_list(report.problems[:MAX_MESSAGES]) or None,
        metadata=_tables(problems=report.problems),
    )


def report_metadata(report: Report) -> dict[str, Any]:
    counts = {f"new {name}": count for name, count in report.counts.items()}
    return (
        counts
        | _tables(warnings=report.warnings)
        | ({"notes": dg.MetadataValue.json(report.notes)} if report.notes else {})
    )


def _tables(**kinds: Sequence[Problem]) -> dict[str, Any]:
    shown = {}
    for kind, problems in kinds.items():
        more = [Problem(kind, f"{len(problems) - MAX_MESSAGES:,} more")] if len(problems) > MAX_MESSAGES else []
        if problems:
            shown[kind] = dg.MetadataValue.table(
                [dg.TableRecord(asdict(one)) for one in (*problems[:MAX_MESSAGES], *more)]
            )
    return shown


def as_markdown(text: object) -> str:
    """Names of files, releases and columns are the user's, and must not turn into links or images."""
    return re.sub(r"([\\`*_\[\]<>|!#&~])", r"\\\1", " ".join(str(text).split()))


def as_markdown_list(items: Iterable[object]) -> str:
    return "\n".join(f"- {as_markdown(item)}" for item in items)


def concerns_check(name: str, concerns: Sequence[Problem]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=name,
        passed=not concerns,
        severity=dg.AssetCheckSeverity.WARN,
        description=as_markdown_list(concerns) or None,
        metadata=_tables(concerns=concerns),
    )


def read_back(result: dg.ExecuteInProcessResult) -> Report:
    def problems(metadata: Any, kind: str) -> list[Problem]:
        return [Problem(**record.data) for record in metadata[kind].records] if kind in metadata else []

    report = Report()
    for event in result.all_events:
        if event.is_successful_output:
            metadata = event.step_output_data.metadata
        elif event.is_step_materialization:
            metadata = event.step_materialization_data.materialization.metadata
        else:
            continue
        report.notes += cast(list[str], metadata["notes"].value) if "notes" in metadata else []
        report.warnings += problems(metadata, "warnings")
        for name, count in metadata.items():
            if isinstance(count.value, int):
                report.counts[f"{event.step_key}: {name}"] = count.value
    for check in result.get_asset_check_evaluations():
        report.problems += problems(check.metadata, "problems")
        report.warnings += problems(check.metadata, "concerns")
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        error = failure.error and (failure.error.cause or failure.error)
        cause = failure.user_failure_data.description if failure.user_failure_data else error and error.message
        report.problems.append(Problem(f"{event.step_key} stopped", str(cause).strip()))
    if not result.success and not report.problems:
        report.problems.append(Problem(result.job_def.name, "the job did not finish; its log is in `recon ui`"))
    return report
