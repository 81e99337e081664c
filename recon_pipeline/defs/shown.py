"""What the assets' pages show of the ledger."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import dagster as dg
import yaml

from recon_pipeline.core.explorer_links import ExplorerAddress, runs_path
from recon_pipeline.core.records import State
from recon_pipeline.defs.results import as_markdown
from recon_pipeline.defs.steps import Job
from recon_pipeline.langsmith.outbox import outbox_counts
from recon_pipeline.ledger.chain import column_types
from recon_pipeline.ledger.views.findings import list_findings
from recon_pipeline.reporting.html.writing import Headline, kept_headlines, kept_report
from recon_pipeline.reporting.shown_states import REPLACED
from recon_pipeline.reporting.status import state_counts

Metadata = dict[str, Any]
MAX_CHARTED = 4
"""Contracts. The charts go into Dagster's event log with every job."""
MAX_FINDINGS = 20
_CHARTS = {"accuracy": "Accuracy over time", "releases": "Accuracy by release"}


def table(job: Job, name: str, rows: str | None, first: Metadata) -> Metadata:
    """`rows` is what to count, where that is not the whole table."""
    with job.ledger.read() as reader:
        row_count, types = reader.value(f"SELECT count(*) FROM {rows or name}"), column_types(reader, name)
    described = _descriptions()["any"] | _descriptions()[name]
    columns = [dg.TableColumn(column, kind, described[column]) for column, kind in types.items()]
    return {
        **first,
        "dagster/table_name": name,
        "dagster/row_count": row_count,
        # Dagster puts columns under its own key above all else, which would push the answer off the screen.
        "columns" if first else "dagster/column_schema": dg.TableSchema(columns),
    }


@cache
def _descriptions() -> dict[str, dict[str, str]]:
    return dict(yaml.safe_load(files(__package__).joinpath("columns.yaml").read_bytes()))


def states(job: Job) -> Metadata:
    """Dagster plots each number over time."""
    with job.ledger.read() as reader:
        counts = state_counts(reader)
    names, explorer = [*map(str, State), REPLACED], ExplorerAddress.of(job.project.home).link()

    def cell(contract: str, state: str) -> str:
        count = counts[contract][state]
        return (
            f"[{count:,}]({explorer}{runs_path(contract=contract, state=state)})"
            if explorer and count
            else f"{count:,}"
        )

    lines = ([as_markdown(contract), *(cell(contract, name) for name in names)] for contract in counts)
    return {
        "states": _markdown_table(["Contract", *names], lines),
        **{name: sum(runs[name] for runs in counts.values()) for name in names},
        **{f"{contract}: {name}": runs[name] for contract, runs in counts.items() for name in names},
    }


def findings(job: Job) -> Metadata:
    """Without the fields that differed, whose names come out of the user's data."""
    with job.ledger.read() as reader:
        standing = [finding for finding in list_findings(reader) if finding.open]
    listed: Metadata = {}
    for one in standing[:MAX_FINDINGS]:
        runs = f"{one.open:,} {one.contract} run{'s' * (one.open != 1)}"
        listed[f"finding {one.id}"] = f"{runs}: {one.what_happened} ({one.where})"
    return listed | {"open findings": len(standing)}


def answers(job: Job) -> Metadata:
    headlines = kept_headlines(job.ledger, job.project.root)
    sections = [_section(headline, position < MAX_CHARTED) for position, headline in enumerate(headlines)]
    return {
        **{f"{one.contract} in words": one.answer for one in headlines},
        "summary": dg.MetadataValue.md("\n\n".join(sections)),
        "report": dg.MetadataValue.path(kept_report(job.ledger)),
        **{f"accuracy of {one.contract}": round(one.accuracy, 3) for one in headlines if one.accuracy is not None},
    }


def _section(headline: Headline, with_charts: bool) -> str:
    images = [f"![{_CHARTS[name]}]({url})" for name, url in headline.charts.items() if with_charts]
    return f"### {as_markdown(headline.contract)}\n\n{as_markdown(headline.answer)}\n\n{' '.join(images)}"


def outbox(job: Job, channel: str) -> Metadata:
    with job.ledger.read() as reader:
        return {f"outbox {status}": count for status, count in outbox_counts(reader).get(channel, {}).items()}


def _markdown_table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> dg.MarkdownMetadataValue:
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *lines)))
