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
from recon_pipeline.core.explorer_links import ExplorerAddress
from recon_pipeline.core.records import Problem, Report, Unread
from recon_pipeline.defs.explorer import PAGES, SERVED_EXPLORER
from recon_pipeline.defs.steps import LOOP, Job, Step
from recon_pipeline.defs.telling import MAX_MESSAGES, sentence, tell
from recon_pipeline.defs.watched import seeing

ALL_PROCESSED = "all_processed"
_UNREAD_CHECKS = {
    "production_runs": ("no_rejected_lines", "Warns while a run export in the inbox has lines that cannot be read."),
    "delayed_outcomes": ("no_stray_files", "Warns while the inbox has a file or folder that belongs to no source."),
}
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
        checks = [(ALL_PROCESSED, "Fails when a setting or file is refused, or a service cannot be reached.")]
        checks += filter(None, [_UNREAD_CHECKS.get(step.__name__)])
        return dg.asset(
            description=step.__doc__,
            group_name=group,
            metadata=explorer_link(os.environ.get(SERVED_EXPLORER), step),
            deps=[before.__name__ for before in LOOP[step]],
            kinds={"langsmith" if optional else "duckdb"},
            check_specs=[dg.AssetCheckSpec(name, asset=step.__name__, description=text) for name, text in checks],
            freshness_policy=None if optional else HOURLY,
            output_required=not optional,
        )(without_traceback(function))

    return decorate


def explorer_link(address: str | None, step: Step) -> dict[str, Any]:
    page = PAGES.get(step.__name__)
    return {"explorer": dg.MetadataValue.url(address + page)} if address and page else {}


def performed(step: Step, job: Job) -> Report:
    with seeing(job.project, step.__name__, job.quiet_for):
        report = step(job)
    tell(step.__name__, report)
    return report


def materialized(step: Step, job: Job, report: Report, metadata: Mapping[str, Any]) -> Result:
    checks = [all_processed(report)]
    if step.__name__ in _UNREAD_CHECKS:
        unread = [warning for warning in report.warnings if isinstance(warning, Unread)]
        checks.append(concerns_check(_UNREAD_CHECKS[step.__name__][0], unread))
    link = explorer_link(ExplorerAddress.of(job.project.home).link(), step)
    said = {"last job": sentence(step.__name__, report)}
    return dg.MaterializeResult(metadata={**metadata, **said, **link, **report_metadata(report)}, check_results=checks)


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
        description=as_markdown_list(concerns[:MAX_MESSAGES]) or None,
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
        if check.check_name not in dict(_UNREAD_CHECKS.values()):  # those are among the step's own warnings
            report.warnings += problems(check.metadata, "concerns")
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        error = failure.error and (failure.error.cause or failure.error)
        cause = failure.user_failure_data.description if failure.user_failure_data else error and error.message
        report.problems.append(Problem(f"{event.step_key} stopped", str(cause).strip()))
    if not result.success and not report.problems:
        report.problems.append(Problem(result.job_def.name, "the job did not finish; its log is in `recon ui`"))
    return report
