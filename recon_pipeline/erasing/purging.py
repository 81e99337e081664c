"""Removing the copies that erased content has left: in the ledger's free space, and in the files that we wrote."""

from collections.abc import Callable, Collection
from pathlib import Path
from zipfile import BadZipFile

import msgspec
from msgspec.structs import replace

from recon_pipeline.errors import ReconError
from recon_pipeline.files import remove_drafts, written_whole
from recon_pipeline.ledger import Ledger, Reader
from recon_pipeline.ledger.copies import rewrite
from recon_pipeline.receipts import ERASED, Attempt, Case, Example, Grade, read_receipt
from recon_pipeline.records import Problem, Report
from recon_pipeline.settings import Project


def unpurged_through(reader: Reader) -> int | None:
    """The batch of the latest erasure, if its copies may still be there."""
    through: int | None = reader.value(
        """SELECT max(batch) FROM batches
        WHERE step = 'erasures' AND batch > (SELECT coalesce(max(through), 0) FROM purges)"""
    )
    return through


def purge(ledger: Ledger, project: Project, rewrite_outputs: Callable[[], None]) -> Report:
    """Each part can be repeated, and is until all have worked. `rewrite_outputs` is for datasets and reports."""
    report = Report()
    with ledger.exclusively("purging"):
        with ledger.read() as reader:
            through = unpurged_through(reader)
            erased = set(reader.column("SELECT run_id FROM erasures"))
            origins = set(reader.column("FROM erased_origins"))
        if through is None:
            return report
        rewrite(ledger)
        rewrite_outputs()
        remove_drafts(project.root / "review-*.xlsx")
        remove_drafts(project.gate_folder / "*")
        files = [(_blank_sheet, path, erased) for path in project.root.glob("review-*.xlsx")]
        files += [(_blank_receipt, path, origins) for path in project.gate_folder.glob("receipt-*.json")]
        for blank, path, run_ids in files:
            try:
                blank(path, run_ids)
            except (ReconError, OSError, BadZipFile) as error:
                report.problems.append(Problem(str(path), f"may still hold erased content; delete it ({error})"))
        if not report.problems:
            with ledger.write("purges") as batch:
                batch.append("purges", [{"through": through}])
    return report


def _blank_sheet(path: Path, erased: Collection[str]) -> None:
    """In place, since the other rows may hold someone's answers."""
    from openpyxl import load_workbook

    book = load_workbook(path)
    rows = [row for sheet in book for row in sheet.iter_rows() if any(cell.value in erased for cell in row)]
    for row in rows:
        for cell in row:
            if cell.value is not None:
                cell.value = None
    if rows:
        with written_whole(path) as draft:
            book.save(draft)


def _blank_receipt(path: Path, erased: Collection[str]) -> None:
    """Its results stay, so that it can still be settled. The summaries quote cases, and go."""
    receipt = read_receipt(path)
    cases = [
        _blank_case(case) if case.run_id in erased or case.example.source_run_id in erased else case
        for case in receipt.cases
    ]
    if cases != receipt.cases:
        for name in ("junit.xml", "summary.md"):
            path.with_name(name).unlink(missing_ok=True)
        with written_whole(path) as draft:
            draft.write_bytes(msgspec.json.encode(replace(receipt, cases=cases)) + b"\n")


def _blank_case(case: Case) -> Case:
    return replace(
        case,
        example=Example(case.example.id, {}, None, {}, case.example.source_run_id, case.example.is_live),
        root={},
        keys={},
        attempt=Attempt(error=ERASED),
        candidate=Grade(case.candidate.result, {}),
        baseline=case.baseline and Grade(case.baseline.result, {}),
    )


def left_in_langsmith(reader: Reader, run_ids: list[str]) -> list[str]:
    """What LangSmith and the judge model's provider still have of erased runs, in words."""
    ours = "run_id IN (SELECT unnest($runs::VARCHAR[]))"
    projects = reader.column(f"SELECT DISTINCT project FROM langsmith_runs WHERE {ours} ORDER BY 1", runs=run_ids)
    datasets = reader.column(
        """SELECT DISTINCT place FROM current_deliveries d JOIN erased_examples e ON e.example_id = d.item_id
        WHERE channel = 'datasets' AND (status = 'waiting' OR d.batch < e.batch) ORDER BY 1"""
    )
    experiments = reader.column(
        f"""SELECT DISTINCT origin FROM receipts WHERE origin LIKE 'LangSmith%'
        AND receipt_id IN (SELECT receipt_id FROM gate_cases WHERE {ours}) ORDER BY 1""",
        runs=run_ids,
    )
    models = reader.column(f"SELECT DISTINCT model FROM model_calls WHERE {ours} ORDER BY 1", runs=run_ids)
    return [
        *(f"the trace itself and its feedback, in the LangSmith project {name}" for name in projects),
        *(f"the example in the LangSmith dataset {name}, until a job may write to it" for name in datasets),
        *experiments,
        *(f"whatever the provider of the judge model {name} keeps" for name in models),
    ]
