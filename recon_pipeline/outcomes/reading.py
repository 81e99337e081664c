"""One reading of an outcome file, as rows of the ledger."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

import pyarrow as pa

from recon_pipeline.config.sources import Source
from recon_pipeline.core.keys import key_digests, loose_digest
from recon_pipeline.core.records import OutcomeRow, Problem, canonical, digest, hash_bytes
from recon_pipeline.ledger import Reader, Row
from recon_pipeline.ledger.reader import table_of

PIECE = 20_000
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
        pieces, unused, rest = [], [], rejecting_future(rows, read_at)
        # A piece at a time, since rows take five times the memory in Python that they do in Arrow.
        while some := list(islice(rest, PIECE)):
            pieces.append(table_of(list(map(_facts, some)), _SCHEMA))
            unused += [row for row in some if row.kind in ("rejected", "ignored")]
        table = pa.concat_tables(pieces) if pieces else _SCHEMA.empty_table()
        return cls(table, sum(row.kind == "rejected" for row in unused), row_warnings(place, unused, len(table)))

    def equals(self, reader: Reader, earlier: Row) -> bool:
        """Whether an earlier reading of the same bytes has the same rows, whatever the wording of their reasons."""
        facts = "line, kind, key::UUID, observed_at, day_start, is_right, filled, fingerprint::UUID, part"
        facts += ", loose_key::UUID" * (earlier["kind"] == "event")
        now, then = f"SELECT {facts} FROM $rows", f"SELECT {facts} FROM delivered_rows WHERE batch = $earlier"
        query = f"SELECT NOT EXISTS ({now} EXCEPT {then}) AND NOT EXISTS ({then} EXCEPT {now})"
        return bool(reader.value(query, rows=self.table, earlier=earlier["batch"]))

    def lacks(self, reader: Reader, earlier: Row) -> int:
        """How many rows of an earlier reading are not among these."""
        query = """SELECT count(*) FROM delivered_rows old
            ANTI JOIN $rows new ON new.key::UUID = old.key AND new.observed_at = old.observed_at
            WHERE old.batch = $earlier AND old.kind = 'stated'"""
        return int(reader.value(query, rows=self.table, earlier=earlier["batch"]))
