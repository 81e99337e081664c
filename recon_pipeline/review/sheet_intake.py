"""The rows of one filled-in review sheet, as reviews."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from recon_pipeline.config.settings import REVIEW_FOLDER
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Problem, Report, hash_bytes
from recon_pipeline.formats.tables import Table, read_table
from recon_pipeline.formats.tables.workbooks import SIGNATURES
from recon_pipeline.ledger import Ledger, Reader
from recon_pipeline.ledger.reader import texts
from recon_pipeline.review.fields import Fields, Medium, read_edit
from recon_pipeline.review.placing import Review, typed_number
from recon_pipeline.review.recording import record_reviews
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
from recon_pipeline.review.shown import Judgement, Shown, as_shown, with_edit

VERDICTS = {
    **dict.fromkeys(("right", "correct", "yes", "y", "true", "1", "ok"), True),
    **dict.fromkeys(("wrong", "incorrect", "no", "n", "false", "0"), False),
}
NO_TURN = ("", "-", "–", "—", "0", "n/a", "na", "none")


@dataclass(frozen=True)
class _Row:
    line: int
    run_id: str
    contract: str
    verdict: str
    reviewer: str
    correction: str
    turn: str
    judgement: str
    prefilled: str
    fields: dict[str, str]


def read_sheet(name: str, data: bytes) -> Table:
    """Twice, since a guess at the encoding is checked only in the columns that are named, and the header names them."""
    own = [RUN, CONTRACT, VERDICT, REVIEWER]
    first = read_table(name, data, own)
    fields = [title for title in first.header if _is_field(title)]
    return read_table(name, data, own + fields + ([CORRECTION] if first.columns(CORRECTION) or not fields else []))


def _is_field(title: str) -> bool:
    return title.casefold().startswith(FIELD.casefold())


def _field_columns(table: Table) -> dict[str, int]:
    """By exact name, since two fields may differ only in case."""
    columns: dict[str, int] = {}
    for at, title in enumerate(table.header):
        if _is_field(title) and (first := columns.setdefault(title[len(FIELD) :], at)) != at:
            raise ReconError(f"columns {first + 1} and {at + 1} are for the same field; remove one")
    return columns


def _rows(table: Table, field_columns: Mapping[str, int]) -> list[_Row]:
    columns = [
        table.column(title) if table.columns(title) else [""] * len(table.rows)
        for title in (RUN, CONTRACT, VERDICT, REVIEWER, CORRECTION, TURN, JUDGEMENT, PREFILLED)
    ]
    fields = [{name: row[at] for name, at in field_columns.items()} for row in table.rows]
    rows = [_Row(*cells) for cells in zip(table.lines, *columns, fields, strict=True)]
    return [replace(row, turn="") if row.turn.casefold() in NO_TURN else row for row in rows]


def ingest_sheet(ledger: Ledger, name: str, first_name: str, data: bytes, table: Table) -> Report:
    """A sheet that was moved is still the same reviewer's, so its reviews keep its first name."""
    report, path, origin = Report(), f"inbox/{REVIEW_FOLDER}/{name}", f"inbox/{REVIEW_FOLDER}/{first_name}"
    field_columns = _field_columns(table)
    rows = _rows(table, field_columns)
    report.warnings += [
        Problem(f"{path}: line {row.line}", f"rejected: {row.reason}")
        for row in table.odd_rows
        if row.kind == "rejected"
    ]
    with ledger.write("reviews") as batch:
        judged = _judged(batch, rows)
        fields = _FieldReader(field_columns, "workbook" if data.startswith(SIGNATURES) else "csv", batch, rows)
        reviews, covered = [], set()
        for row in rows:
            place, run = f"{path}: line {row.line}", (row.run_id, row.contract)
            is_right, turn = VERDICTS.get(row.verdict.casefold()), typed_number(row.turn) or None
            unclear_turn = f"`{TURN}` is not the number of one turn" if row.turn and not turn else None
            try:
                if row.verdict and is_right is None:
                    raise ValueError(f"`{VERDICT}` is neither right nor wrong")
                if unclear_turn and is_right is not False:
                    raise ValueError(unclear_turn)
                if run not in judged and (row.verdict or row.correction or row.turn or any(row.fields.values())):
                    raise ValueError("no such run under that contract")
            except ValueError as error:
                report.warnings.append(Problem(place, f"rejected: {error}"))
                continue
            if run in judged:
                # Unsigned sheets count as one reviewer each, so that two of them can differ.
                said = (row.reviewer or origin, is_right, row.correction, batch.now, place)
                review = Review(row.run_id, row.contract, *said, typed_number(row.judgement), turn)
                if whole := fields.added_to(review, row, report.warnings):
                    covered |= {(turn_id, row.contract) for turn_id in judged[run]}
                    reviews.append(replace(whole, unusable=unclear_turn) if unclear_turn else whole)
        report.counts["reviews"], warnings = record_reviews(batch, "file", origin, reviews, covered)
        batch.append("review_files", [{"name": first_name, "content_hash": hash_bytes(data)}])
        if name != first_name:
            batch.append("sightings", [{"reading": batch.number, "name": name}])
    report.warnings += warnings
    return report


def _judged(reader: Reader, rows: list[_Row]) -> dict[tuple[str, str], list[str]]:
    """Any turn's id finds a conversation, and a review that names a turn is kept under that turn's."""
    return reader.pairs(
        """SELECT (id, contract), list(DISTINCT turn_id) FROM (
            SELECT run_id AS id, contract, run_id AS turn_id FROM judgements SEMI JOIN $runs USING (run_id)
            UNION ALL
            SELECT own.turn_id, contract, other.turn_id
            FROM turns own JOIN turns other USING (run_id, contract, batch)
            WHERE own.turn_id IN (FROM $runs)
        ) GROUP BY id, contract""",
        runs=texts("run_id", (row.run_id for row in rows)),
    )


def _titles_by_field(fields: Fields, titles: Collection[str]) -> dict[str, str]:
    """A title in another case still names its field, unless that has a column of its own."""
    names = {one.name for one in (*fields.shown, *fields.also_known)}
    without_column, found = {one.name.casefold(): one.name for one in fields.shown if one.name not in titles}, {}
    for title in titles:
        found[title if title in names else without_column.pop(title.casefold(), title)] = title
    return found


class _FieldReader:
    """Compares each row's fields with the answer that they were filled in from."""

    def __init__(self, columns: Mapping[str, int], medium: Medium, reader: Reader, rows: list[_Row]) -> None:
        self._columns, self._medium = columns, medium
        self._shown: dict[Judgement, Shown] = as_shown(reader, {self._judgement(row) for row in rows if row.prefilled})
        runs = texts("run_id", (row.run_id for row in rows))
        query = "SELECT run_id FROM erasures SEMI JOIN $runs USING (run_id)"
        self._erased = reader.column(query, runs=runs) if columns else []

    @staticmethod
    def _judgement(row: _Row) -> Judgement:
        return row.run_id, row.contract, typed_number(row.prefilled) or 0

    def added_to(self, review: Review, row: _Row, warnings: list[Problem]) -> Review | None:
        """None where the row's meaning is unknown, so that what it said before stands."""
        if not (shown := self._shown.get(self._judgement(row))):
            if not any(row.fields.values()):
                return review
            if row.run_id not in self._erased:
                cause = f"rejected: without the row's own `{PREFILLED}`, nothing tells which of its fields were changed"
                warnings.append(Problem(review.place, cause))
            elif row.verdict:
                warnings.append(Problem(review.place, "not read, as its run is erased"))
            return None
        titles = _titles_by_field(shown.fields, row.fields)
        edit = read_edit(shown.fields, {name: row.fields[title] for name, title in titles.items()}, self._medium)
        labels = {name: self._label(titles.get(name)) for name in edit.unclear}
        if not edit.changed and edit.unclear and not review.is_right:
            warnings += [Problem(review.place, f"{labels[name]} {cause}") for name, cause in edit.unclear.items()]
            if review.is_right is None and not row.correction and not row.turn:
                return None
        return with_edit(review, shown.fields, edit, labels)

    def _label(self, field: str | None) -> str:
        """A field's name comes out of the user's data, which no warning may hold."""
        from xlsxwriter.utility import xl_col_to_name

        return f"column {xl_col_to_name(self._columns[field])}" if field else "a field's column"
