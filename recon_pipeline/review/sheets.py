"""Review without LangSmith: the queue as a spreadsheet, and filled-in sheets from inbox/review."""

import json
from collections.abc import Collection
from itertools import chain, count
from pathlib import Path

from recon_pipeline.config.settings import REVIEW_FOLDER, Project
from recon_pipeline.core.buckets import Unreachable
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import written_whole
from recon_pipeline.core.folders import Folders, Listing
from recon_pipeline.core.moves import find_moves
from recon_pipeline.core.records import Json, Problem, Report
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.exchanges import message_lines, transcript_text
from recon_pipeline.formats.tables import check_bytes
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.review.fields import cut_short
from recon_pipeline.review.sheet_columns import (
    CONTRACT,
    CORRECTION,
    FIELD,
    JUDGEMENT,
    PREFILLED,
    REVIEWER,
    RUN,
    TURN,
    VERDICT,
)
from recon_pipeline.review.sheet_intake import ingest_sheet, read_sheet
from recon_pipeline.review.shown import Shown, as_shown, open_picks

SHEET_NAME = "review-{}.xlsx"
WIDTHS = {
    "Conversation": 80,
    "Question": 50,
    "Answer": 50,
    "Outcome": 30,
    VERDICT: 16,
    TURN: 11,
    FIELD: 20,
    CORRECTION: 50,
    REVIEWER: 14,
    "Context": 60,
    "Why chosen": 17,
    "Key": 18,
    CONTRACT: 14,
    RUN: 38,
    JUDGEMENT: 11,
    PREFILLED: 14,
}
_ASKED = (VERDICT, TURN, FIELD, CORRECTION, REVIEWER)
MAX_FIELD_COLUMNS = 2_000
"""A run whose fields would take the sheet past this is corrected in one cell."""


def open_reviews(reader: Reader, contract: str | None = None) -> list[dict[str, str]]:
    """Each row has the columns that apply to it."""
    picks = {(pick["run_id"], pick["contract"], pick["batch"]): pick for pick in open_picks(reader, contract)}
    shown, rows, titles = as_shown(reader, picks), [], set[str]()
    for judgement in (one for one in picks if one in shown):
        fields = {FIELD + one.name: cut_short(one.text) for one in shown[judgement].fields.shown}
        fields = fields if len(titles | fields.keys()) <= MAX_FIELD_COLUMNS else {}
        titles |= fields.keys()
        rows.append(_row(picks[judgement], shown[judgement], fields))
    return rows


def _row(pick: Row, shown: Shown, fields: dict[str, str]) -> dict[str, str]:
    run, row = shown.run, {VERDICT: "", REVIEWER: "", CONTRACT: pick["contract"], RUN: pick["run_id"]}
    row |= {"Why chosen": pick["why"].replace("_", " "), "Key": _cell("\n".join(shown.keys))}
    row |= {"Outcome": pick["outcome"] or "", "Context": _cell("\n\n".join(run.context))}
    row |= fields | {PREFILLED: str(pick["batch"])} if fields else {}
    row |= {} if fields and shown.fields.is_whole else {CORRECTION: ""}
    if not isinstance(run, Conversation):
        # The last of several requests may be no more than "thank you".
        said = [one for one in run.messages or () if one["role"] in ("user", "assistant") and one["content"]]
        if sum(one["role"] == "user" for one in said) > 1:
            row["Conversation"] = _cell("\n".join(message_lines(said)))
        return row | {"Question": _cell(run.question), "Answer": _cell(run.answer)}
    row |= {"Conversation": _cell(transcript_text(run.exchanges())), JUDGEMENT: str(pick["batch"]), TURN: ""}
    return row if isinstance(run.answer, str | None) else row | {"Answer": _cell(run.answer)}


def _cell(value: Json) -> str:
    return cut_short(value or "" if isinstance(value, str | None) else json.dumps(value, indent=1, ensure_ascii=False))


def _group(title: str) -> str:
    return FIELD if title.startswith(FIELD) else title


def write_sheet(rows: list[dict[str, str]], path: Path) -> None:
    from xlsxwriter import Workbook

    with written_whole(path) as draft, Workbook(draft, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Review")
        text = {"num_format": "@", "text_wrap": True, "valign": "top"}
        shown, asked = book.add_format(text), book.add_format(text | {"bg_color": "#FFF8DC", "border": 1})
        heading = book.add_format({"bold": True, "text_wrap": True})
        filled = dict.fromkeys(title for row in rows for title in row)
        titles = [title for group in WIDTHS for title in filled if _group(title) == group]
        for column, title in enumerate(titles):
            has_lines = _group(title) == FIELD and any("\n" in row.get(title, "") for row in rows)
            sheet.set_column(column, column, WIDTHS[CORRECTION if has_lines else _group(title)], shown)
            sheet.write_string(0, column, title, heading)
        columns = {title: column for column, title in enumerate(titles)}
        for line, row in enumerate(rows, start=1):
            sheet.set_row(line, 300 if JUDGEMENT in row else 120)
            for title, cell in row.items():
                # As a string whatever it starts with, so that no run's text becomes a formula or a link.
                sheet.write_string(line, columns[title], cell, asked if _group(title) in _ASKED else shown)
        verdicts = columns[VERDICT]
        sheet.data_validation(1, verdicts, len(rows), verdicts, {"validate": "list", "source": ["right", "wrong"]})
        sheet.freeze_panes(1, 0)


def blank_sheet(path: Path, erased: Collection[str]) -> None:
    """Empty the rows of erased runs. In place, since the other rows may hold someone's answers."""
    from openpyxl import load_workbook

    book = load_workbook(path)
    rows = [row for sheet in book for row in sheet.iter_rows() if any(cell.value in erased for cell in row)]
    for cell in (cell for row in rows for cell in row if cell.value is not None or cell.fill.fill_type):
        cell.value, cell.style = None, "Normal"
    # The name of a field that only they had is their data too.
    for title, *cells in (column for sheet in book for column in sheet.columns):
        if str(title.value).startswith(FIELD) and not any(cell.value or cell.fill.fill_type for cell in cells):
            title.value = None
    if rows:
        with written_whole(path) as draft:
            book.save(draft)


def ingest_sheets(ledger: Ledger, project: Project, quiet_for: float = 0) -> Report:
    with ledger.exclusively("reviews"), project.folders("reviews") as folders:
        try:
            return _ingest_listed(ledger, folders, folders.listing(project.inbox / REVIEW_FOLDER), quiet_for)
        except Unreachable as error:
            return Report(problems=[Problem(f"inbox/{REVIEW_FOLDER}", str(error))])


def _ingest_listed(ledger: Ledger, folders: Folders, listing: Listing, quiet_for: float) -> Report:
    report, hashes = Report(), {}
    for name, entry in listing.quiet(quiet_for).items():
        try:
            check_bytes(entry.size, "the file")
            hashes[name] = folders.hash(entry)
        except Unreachable:
            raise
        except (ReconError, OSError) as error:
            report.problems.append(Problem(f"inbox/{REVIEW_FOLDER}/{name}", str(error)))
    if not hashes:
        return report
    with ledger.read() as reader:
        readings = reader.rows("FROM sheet_readings")
    last, moves = find_moves(readings, listing.files, hashes)
    if moves:
        with ledger.write("sightings") as batch:
            batch.append("sightings", moves)
    retracted = {reading["content_hash"] for reading in readings if reading["is_retracted"]}
    for name, content_hash in hashes.items():
        before, place = last.get(name, {}), f"inbox/{REVIEW_FOLDER}/{name}"
        if before.get("content_hash") == content_hash:
            continue
        if content_hash in retracted:
            report.warnings.append(Problem(place, "not read, as a sheet with its content is retracted"))
            continue
        try:
            first_name = before.get("first_name") or _unused(name, {one["first_name"] for one in readings})
            folders.refuse_as_before(entry := listing.files[name])
            data = folders.path(entry).read_bytes()
            with folders.noting_refusal(entry):
                table = read_sheet(name, data)
            report += ingest_sheet(ledger, name, first_name, data, table)
        except (ReconError, OSError) as error:
            report.problems.append(Problem(place, str(error)))
    return report


def _unused(name: str, taken: Collection[str]) -> str:
    """A new sheet may have the name that another had before it was moved."""
    return next(one for one in chain([name], (f"{name} ({n})" for n in count(2))) if one not in taken)
