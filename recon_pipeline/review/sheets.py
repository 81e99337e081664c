"""Review without LangSmith: the queue as a spreadsheet, and filled-in sheets from inbox/review."""

import json
from collections.abc import Collection
from itertools import chain, count
from pathlib import Path

from recon_pipeline.config.settings import REVIEW_FOLDER
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.exchanges import transcript_text
from recon_pipeline.core.files import hash_file, inbox_files, written_whole
from recon_pipeline.core.moves import find_moves
from recon_pipeline.core.records import Json, Problem, Report, hash_bytes
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.judged_runs import load_evidence
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.tables import check_bytes, read_table
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.reader import texts
from recon_pipeline.review.placing import Review, typed_number
from recon_pipeline.review.recording import record_reviews

RUN, CONTRACT, VERDICT, CORRECTION, REVIEWER = "Run", "Contract", "Right or wrong", "Corrected answer", "Reviewer"
TURN, JUDGEMENT = "Wrong turn", "Judgement"
SHEET_NAME = "review-{}.xlsx"
WIDTHS = {
    "Conversation": 80,
    "Question": 50,
    "Answer": 50,
    "Outcome": 30,
    VERDICT: 16,
    TURN: 11,
    CORRECTION: 50,
    REVIEWER: 14,
    "Context": 60,
    "Why chosen": 17,
    "Key": 18,
    CONTRACT: 14,
    RUN: 38,
    JUDGEMENT: 11,
}
_ASKED = (VERDICT, TURN, CORRECTION, REVIEWER)
CELL_LIMIT = 32_000
VERDICTS = {
    **dict.fromkeys(("right", "correct", "yes", "y", "true", "1", "ok"), True),
    **dict.fromkeys(("wrong", "incorrect", "no", "n", "false", "0"), False),
}


def open_reviews(reader: Reader, contract: str | None = None) -> list[dict[str, str]]:
    picks = reader.rows(
        """SELECT run_id, contract, why, j.batch, j.content_hash, if(basis IS NULL, '', reason) AS outcome
        FROM unanswered_picks JOIN current_judgements j USING (run_id, contract)
        LEFT JOIN current_states USING (run_id, contract)
        WHERE expires_at > $now AND contract = coalesce($contract, contract) ORDER BY contract, md5(run_id)""",
        contract=contract,
    )
    rows, details = [], reader.content_of("judgement", picks)
    for name in dict.fromkeys(pick["contract"] for pick in picks):
        own = [pick for pick in picks if pick["contract"] == name]
        evidence = load_evidence(reader, name, (pick["run_id"] for pick in own))
        rows += [
            _row(pick, run, details[pick["content_hash"]]["keys"])
            for pick in own
            if (run := evidence.get(pick["run_id"])) and not run.answer_changed
        ]
    return rows


def _row(pick: Row, run: Evidence, keys: dict[str, list[str] | None]) -> dict[str, str]:
    row = {"Why chosen": pick["why"].replace("_", " "), CONTRACT: pick["contract"], RUN: pick["run_id"]}
    row |= {"Key": _cell("\n".join(dict.fromkeys(", ".join(key) for key in keys.values() if key)))}
    row |= {"Outcome": pick["outcome"] or "", "Context": _cell("\n\n".join(run.context))}
    if not isinstance(run, Conversation):
        return row | {"Question": _cell(run.question), "Answer": _cell(run.answer)}
    row |= {"Conversation": _cell(transcript_text(run.exchanges())), JUDGEMENT: str(pick["batch"])}
    return row if isinstance(run.answer, str | None) else row | {"Answer": _cell(run.answer)}


def _cell(value: Json) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, indent=1, ensure_ascii=False)
    return text if len(text) <= CELL_LIMIT else f"{text[:CELL_LIMIT]}\n[cut short: `recon explain` has all of it]"


def write_sheet(rows: list[dict[str, str]], path: Path) -> None:
    from xlsxwriter import Workbook

    with written_whole(path) as draft, Workbook(draft, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Review")
        text = {"num_format": "@", "text_wrap": True, "valign": "top"}
        shown, asked = book.add_format(text), book.add_format(text | {"bg_color": "#FFF8DC", "border": 1})
        heading = book.add_format({"bold": True})
        has_turns = any(JUDGEMENT in row for row in rows)
        filled = {title for row in rows for title in row} | set(_ASKED) - (set() if has_turns else {TURN})
        titles = [title for title in WIDTHS if title in filled]
        for column, title in enumerate(titles):
            sheet.set_column(column, column, WIDTHS[title])
            sheet.write_string(0, column, title, heading)
            for line, row in enumerate(rows, start=1):
                # As a string whatever it starts with, so that no run's text becomes a formula or a link.
                sheet.write_string(line, column, row.get(title, ""), asked if title in _ASKED else shown)
                sheet.set_row(line, 300 if JUDGEMENT in row else 120)
        verdicts = titles.index(VERDICT)
        sheet.data_validation(1, verdicts, len(rows), verdicts, {"validate": "list", "source": ["right", "wrong"]})
        sheet.freeze_panes(1, 0)


def blank_sheet(path: Path, erased: Collection[str]) -> None:
    """Empty the rows of erased runs. In place, since the other rows may hold someone's answers."""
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


def ingest_sheets(ledger: Ledger, inbox: Path, quiet_for: float = 0) -> Report:
    report, hashes, folder = Report(), {}, inbox / REVIEW_FOLDER
    with ledger.exclusively("reviews"):
        for name, path in inbox_files(folder, quiet_for).items():
            try:
                check_bytes(path.stat().st_size, "the file")
                hashes[name] = hash_file(path)
            except (ReconError, OSError) as error:
                report.problems.append(Problem(f"inbox/{REVIEW_FOLDER}/{name}", str(error)))
        if not hashes:
            return report
        with ledger.read() as reader:
            readings = reader.rows("FROM sheet_readings")
        last, moves = find_moves(readings, folder, hashes)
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
                report += _ingest(ledger, name, first_name, (folder / name).read_bytes())
            except (ReconError, OSError) as error:
                report.problems.append(Problem(place, str(error)))
    return report


def _unused(name: str, taken: Collection[str]) -> str:
    """A new sheet may have the name that another had before it was moved."""
    return next(one for one in chain([name], (f"{name} ({n})" for n in count(2))) if one not in taken)


def _ingest(ledger: Ledger, name: str, first_name: str, data: bytes) -> Report:
    """A sheet that was moved is still the same reviewer's, so its reviews keep its first name."""
    report, path, origin = Report(), f"inbox/{REVIEW_FOLDER}/{name}", f"inbox/{REVIEW_FOLDER}/{first_name}"
    columns = [RUN, CONTRACT, VERDICT, CORRECTION, REVIEWER]
    table = read_table(name, data, columns)
    of_turns = [table.column(one) if table.columns(one) else [""] * len(table.rows) for one in (TURN, JUDGEMENT)]
    rows = list(zip(table.lines, *map(table.column, columns), *of_turns, strict=True))
    report.warnings += [
        Problem(f"{path}: line {row.line}", f"rejected: {row.reason}")
        for row in table.odd_rows
        if row.kind == "rejected"
    ]
    with ledger.write("reviews") as batch:
        # Any turn's id finds a conversation, and a review that names a turn is kept under that turn's.
        judged = batch.pairs(
            """SELECT (id, contract), list(DISTINCT turn_id) FROM (
                SELECT run_id AS id, contract, run_id AS turn_id FROM judgements SEMI JOIN $runs USING (run_id)
                UNION ALL
                SELECT own.turn_id, contract, other.turn_id
                FROM turns own JOIN turns other USING (run_id, contract, batch)
                WHERE own.turn_id IN (FROM $runs)
            ) GROUP BY id, contract""",
            runs=texts("run_id", (row[1] for row in rows)),
        )
        reviews, covered = [], set()
        for line, run_id, contract, verdict, correction, reviewer, turn, judgement in rows:
            place = f"{path}: line {line}"
            if verdict and verdict.casefold() not in VERDICTS:
                report.warnings.append(Problem(place, f"rejected: `{VERDICT}` is neither right nor wrong"))
            elif turn and typed_number(turn) is None:
                report.warnings.append(Problem(place, f"rejected: `{TURN}` is not the number of one turn"))
            elif (run_id, contract) in judged:
                covered |= {(turn_id, contract) for turn_id in judged[run_id, contract]}
                # Unsigned sheets count as one reviewer each, so that two of them can differ.
                said = (reviewer or origin, VERDICTS.get(verdict.casefold()), correction, batch.now, place)
                reviews.append(Review(run_id, contract, *said, typed_number(judgement), typed_number(turn)))
            elif verdict or correction or turn:
                report.warnings.append(Problem(place, "rejected: no such run under that contract"))
        report.counts["reviews"], warnings = record_reviews(batch, "file", origin, reviews, covered)
        batch.append("review_files", [{"name": first_name, "content_hash": hash_bytes(data)}])
        if name != first_name:
            batch.append("sightings", [{"reading": batch.number, "name": name}])
    report.warnings += warnings
    return report
