"""A step's report as Dagster shows it, and as `recon run` reads it back."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import wraps
from inspect import Signature, signature
from typing import Any

import dagster as dg

from recon_pipeline.errors import ReconError
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.chain import column_types
from recon_pipeline.records import Report

ALL_PROCESSED = "all_processed"
MOST_MESSAGES = 50
HOURLY = dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=6), warn_window=timedelta(hours=2))
Result = dg.MaterializeResult[Any]
Step = Callable[..., Any]


def without_traceback(step: Step) -> Callable[..., Iterator[Any]]:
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


def loop_asset(
    group: str, deps: Sequence[str] = (), *, optional: bool = False
) -> Callable[[Step], dg.AssetsDefinition]:
    """An asset that keeps what it could process, and names the rest in a check that blocks nothing."""

    def decorate(step: Step) -> dg.AssetsDefinition:
        description = "No setting or file was refused, and no service was out of reach."
        return dg.asset(
            group_name=group,
            deps=list(deps),
            kinds={"langsmith" if optional else "duckdb"},
            check_specs=[dg.AssetCheckSpec(ALL_PROCESSED, asset=step.__name__, description=description)],
            freshness_policy=None if optional else HOURLY,
            output_required=not optional,
        )(without_traceback(step))

    return decorate


def switched_off(context: dg.AssetExecutionContext, why: str) -> Iterator[Any]:
    context.log.info(f"Off: {why}.")
    yield dg.AssetObservation(context.asset_key, description=f"Off: {why}.", metadata={"off": why})
    yield dg.AssetCheckResult(check_name=ALL_PROCESSED, passed=True, description=f"Off: {why}.")


def materialized(
    ledger: Ledger,
    report: Report,
    table: str,
    rows: str | None = None,
    extra: Mapping[str, Any] | None = None,
) -> Result:
    """`rows` is what to count, where that is not the whole table."""
    with ledger.read() as reader:
        row_count = reader.value(f"SELECT count(*) FROM {rows or table}")
        columns = [dg.TableColumn(name, kind) for name, kind in column_types(reader, table).items()]
    metadata = {
        "dagster/table_name": table,
        "dagster/row_count": row_count,
        "dagster/column_schema": dg.TableSchema(columns),
        **report_metadata(report),
        **(extra or {}),
    }
    check = dg.AssetCheckResult(
        check_name=ALL_PROCESSED,
        passed=not report.problems,
        description=as_markdown_list(report.problems[:MOST_MESSAGES]) or None,
        metadata=_messages(problems=report.problems),
    )
    return dg.MaterializeResult(metadata=metadata, check_results=[check])


def report_metadata(report: Report) -> dict[str, Any]:
    counts = {f"new {name}": count for name, count in report.counts.items()}
    return counts | _messages(notes=report.notes, warnings=report.warnings)


def _messages(**kinds: Sequence[object]) -> dict[str, Any]:
    shown = {}
    for kind, messages in kinds.items():
        more = [f"and {len(messages) - MOST_MESSAGES:,} more"] if len(messages) > MOST_MESSAGES else []
        if messages:
            shown[kind] = dg.MetadataValue.json([*map(str, messages[:MOST_MESSAGES]), *more])
    return shown


def as_markdown(text: object) -> str:
    """Names of files, releases and columns are the user's, and must not turn into links or images."""
    return re.sub(r"([\\`*_\[\]<>|!#&~])", r"\\\1", " ".join(str(text).split()))


def as_markdown_list(items: Iterable[object]) -> str:
    return "\n".join(f"- {as_markdown(item)}" for item in items)


def concerns_check(
    name: str, concerns: Sequence[str], metadata: Mapping[str, Any] | None = None
) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=name,
        passed=not concerns,
        severity=dg.AssetCheckSeverity.WARN,
        description=as_markdown_list(concerns) or None,
        metadata={**_messages(concerns=concerns), **(metadata or {})},
    )
