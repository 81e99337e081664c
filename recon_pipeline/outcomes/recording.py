"""One reading of an outcome file, as rows of the ledger."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

import pyarrow as pa

from recon_pipeline.config.sources import Source
from recon_pipeline.core.keys import key_digests, loose_digest
from recon_pipeline.core.records import OutcomeRow, Problem, canonical, digest, hash_bytes
from recon_pipeline.core.times import EPOCH
from recon_pipeline.ledger import Batch, Reader, Row
from recon_pipeline.outcomes.withholding import withhold_erased_rows

PIECE = 20_000
CLOCKS_DIFFER = timedelta(minutes=5)
# A row that was dated ahead when it came shows nothing, even once its time has passed.
_LATEST = """SELECT max(coalesce(day_start, observed_at)) FROM $rows new
WHERE coalesce(day_start, observed_at) <= $read_at + $allowed AND NOT EXISTS (
    FROM outcome_rows old JOIN file_readings f USING (batch)
    WHERE f.source = $source AND (old.kind = 'rejected' OR old.observed_at > old.first_read_at)
        AND old.content_hash = new.content_hash
        AND coalesce(new.day_start, new.observed_at) > old.first_read_at + $allowed
)"""
_TIME = pa.timestamp("us", "UTC")
_SCHEMA = pa.schema(
    {
        "line": pa.int64(),
        "kind": pa.string(),
        "reason": pa.string(),
        "key": pa.string(),
        "folded_key": pa.string(),
        "loose_key": pa.string(),
        "observed_at": _TIME,
        "day_start": _TIME,
        "is_right": pa.bool_(),
        "filled": pa.string(),
        "fingerprint": pa.string(),
        "part": pa.int32(),
        "content_hash": pa.string(),
        "body": pa.string(),
    }
)


def settings_text(source: Source) -> str:
    """Without defaults, so that a release that adds a setting does not have every file read again.

    Nor does `representative` change what a file says.
    """
    return canonical(source.model_dump(mode="json", exclude_defaults=True, exclude={"representative"})).decode()


def row_warnings(place: str, rows: Sequence[OutcomeRow], rows_in_file: int) -> list[Problem]:
    if rejected := [row for row in rows if row.kind == "rejected"]:
        return [
            Problem(place, f"{len(rejected):,} rejected, the first at line {rejected[0].line}: {rejected[0].reason}")
        ]
    if rows and sum(row.kind == "ignored" for row in rows) == rows_in_file:
        return [Problem(place, f"every row is ignored: {rows[0].reason}")]
    return []


def rejecting_future(rows: Iterable[OutcomeRow], read_at: datetime) -> Iterator[OutcomeRow]:
    """A mistyped year would outrank every correction. A day is allowed for time zones."""
    latest = read_at + timedelta(days=1)
    for row in rows:
        if row.kind in ("stated", "conflict") and (time := row.day_start or row.observed_at) and time > latest:
            yield OutcomeRow(row.line, row.cells, "rejected", "it is dated later than the file was read", row.key)
        else:
            yield row


def _facts(row: OutcomeRow) -> tuple[object, ...]:
    body = canonical({"key": row.key, "cells": row.cells, "value": row.value if row.part == 0 else None})
    filled = None if row.value is None else "none" if not row.value else "all" if row.complete else "some"
    said = (row.is_right, filled, row.fingerprint and digest(row.fingerprint), row.part, hash_bytes(body), body)
    return (
        row.line,
        row.kind,
        row.reason,
        *key_digests(row.key),
        loose_digest(row.key, of_row=True),
        row.observed_at,
        row.day_start,
        *said,
    )


@dataclass
class Reading:
    """Rows made ready for the ledger before it is opened."""

    table: pa.Table
    rejected: int
    warnings: list[Problem]

    @classmethod
    def of(cls, place: str, rows: Iterable[OutcomeRow], read_at: datetime) -> "Reading":
        pieces, unused, rest = [_SCHEMA.empty_table()], [], rejecting_future(rows, read_at)
        # A piece at a time, since rows take five times the memory in Python that they do in Arrow.
        while some := list(islice(rest, PIECE)):
            pieces.append(pa.table(list(zip(*map(_facts, some), strict=True)), schema=_SCHEMA))
            unused += [row for row in some if row.kind in ("rejected", "ignored")]
        table = pa.concat_tables(pieces)
        return cls(table, sum(row.kind == "rejected" for row in unused), row_warnings(place, unused, len(table)))

    def so_far_terms(self, reader: Reader, name: str, source: Source, read_at: datetime) -> Row:
        """For `outcome_files`. An export is at least as recent as its latest row, however late it was delivered."""
        if not source.so_far:
            return {}
        latest = reader.value(_LATEST, rows=self.table, source=name, read_at=read_at, allowed=CLOCKS_DIFFER)
        return {"so_far": source.so_far == "right", "taken_at": min(latest or EPOCH, read_at)}

    def equals(self, reader: Reader, earlier: Row) -> bool:
        """Whether an earlier reading of the same bytes has the same rows, whatever the wording of their reasons."""
        facts = "line, kind, key::UUID, observed_at, day_start, is_right, filled, fingerprint::UUID, part"
        facts += ", loose_key::UUID" * (earlier["kind"] == "event")
        now, then = f"SELECT {facts} FROM $rows", f"SELECT {facts} FROM outcome_rows WHERE batch = $earlier"
        query = f"SELECT NOT EXISTS ({now} EXCEPT {then}) AND NOT EXISTS ({then} EXCEPT {now})"
        return bool(reader.value(query, rows=self.table, earlier=earlier["batch"]))

    def lacks(self, reader: Reader, earlier: Row) -> int:
        """How many rows of an earlier reading are not among these."""
        query = """SELECT count(*) FROM outcome_rows old
            ANTI JOIN $rows new ON new.key::UUID = old.key AND new.observed_at = old.observed_at
            WHERE old.batch = $earlier AND old.kind = 'stated'"""
        return int(reader.value(query, rows=self.table, earlier=earlier["batch"]))

    def record(self, batch: Batch, file: Row, replaces: Row | None) -> None:
        """`file` is the row for `outcome_files`, and `replaces` the reading that this one supersedes."""
        same_bytes = replaces is not None and replaces["content_hash"] == file["content_hash"]
        first_read_at: datetime = replaces["first_read_at"] if replaces and same_bytes else batch.now
        earlier = replaces["batch"] if replaces else None
        file = file | {"first_read_at": first_read_at, "rejected": self.rejected, "replaces": earlier}
        batch.append("outcome_files", [file])
        # A line keeps the time at which it was first read, or growing would undo other files' corrections.
        # Where a dated line's key has gained rows, they tie with it, as they would in a file that came whole.
        batch.append_query(
            "outcome_rows",
            """SELECT a.* EXCLUDE (body), CASE
                WHEN before.line IS NULL THEN $first_read_at
                WHEN a.observed_at IS NULL OR bool_and(before.line IS NOT NULL) OVER (PARTITION BY a.key)
                    THEN before.first_read_at
                ELSE $first_read_at
            END AS first_read_at
            FROM $arrived a LEFT JOIN (FROM outcome_rows WHERE batch = $earlier) before
            ON a.line = before.line AND ($same_bytes OR a.fingerprint::UUID IS NOT DISTINCT FROM before.fingerprint)"""
            if replaces
            else "SELECT * EXCLUDE (body), $first_read_at AS first_read_at FROM $arrived",
            arrived=self.table,
            first_read_at=first_read_at,
            earlier=earlier,
            same_bytes=same_bytes,
        )
        withhold_erased_rows(batch, self.table, file["source"], earlier)
        # Cumulative exports bring the same rows again and again.
        batch.append_query(
            "content",
            """SELECT DISTINCT content_hash AS hash, body, 'outcome' AS kind FROM $arrived
            WHERE content_hash NOT IN (
                SELECT hash FROM content WHERE kind = 'outcome' UNION ALL SELECT hash FROM erased_content
            )""",
            arrived=self.table,
        )
