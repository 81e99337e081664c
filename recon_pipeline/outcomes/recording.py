"""One reading of an outcome file, as rows of the ledger."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from recon_pipeline.ledger import Batch, Contents, Row
from recon_pipeline.records import OutcomeRow, Problem, canonical, digest, key_digests
from recon_pipeline.sources import Source

_TIME = pa.timestamp("us", "UTC")
_SCHEMA = pa.schema(
    {
        "line": pa.int64(),
        "kind": pa.string(),
        "reason": pa.string(),
        "key": pa.string(),
        "folded_key": pa.string(),
        "observed_at": _TIME,
        "day_start": _TIME,
        "is_right": pa.bool_(),
        "filled": pa.string(),
        "fingerprint": pa.string(),
        "part": pa.int32(),
        "content_hash": pa.string(),
    }
)


def settings_text(source: Source) -> str:
    """Without defaults, so that a release that adds a setting does not have every file read again."""
    return canonical(source.model_dump(mode="json", exclude_defaults=True)).decode()


def row_warnings(place: str, rows: Sequence[OutcomeRow], rows_in_file: int) -> list[Problem]:
    if rejected := [row for row in rows if row.kind == "rejected"]:
        return [
            Problem(place, f"{len(rejected):,} rejected, the first at line {rejected[0].line}: {rejected[0].reason}")
        ]
    if rows and sum(row.kind == "ignored" for row in rows) == rows_in_file:
        return [Problem(place, f"every row is ignored: {rows[0].reason}")]
    return []


@dataclass
class Reading:
    """Rows made ready for the ledger before it is opened."""

    table: pa.Table
    contents: Contents
    rejected: int
    warnings: list[Problem]

    @classmethod
    def of(cls, place: str, rows: Iterable[OutcomeRow]) -> "Reading":
        contents, facts, unused = Contents(), [], []
        for row in rows:
            value = row.value if row.part == 0 else None
            content_hash = contents.add({"key": row.key, "cells": row.cells, "value": value})
            filled = None if row.value is None else "none" if not row.value else "all" if row.complete else "some"
            fingerprint = row.fingerprint and digest(row.fingerprint)
            what = (row.observed_at, row.day_start, row.is_right, filled, fingerprint, row.part, content_hash)
            facts.append((row.line, row.kind, row.reason, *key_digests(row.key), *what))
            if row.kind in ("rejected", "ignored"):
                unused.append(row)
        table = pa.table(list(zip(*facts, strict=True)), schema=_SCHEMA) if facts else _SCHEMA.empty_table()
        return cls(
            table, contents, sum(row.kind == "rejected" for row in unused), row_warnings(place, unused, len(facts))
        )

    def record(self, batch: Batch, file: Row, replaces: Row | None) -> None:
        """`file` is the row for `outcome_files`, and `replaces` the reading that this one supersedes."""
        same_bytes = replaces is not None and replaces["content_hash"] == file["content_hash"]
        first_read_at: datetime = replaces["first_read_at"] if replaces and same_bytes else batch.now
        earlier = replaces["batch"] if replaces else None
        file = file | {"first_read_at": first_read_at, "rejected": self.rejected, "replaces": earlier}
        batch.append("outcome_files", [file])
        with batch.given("arrived", self.table):
            # A row with no time of its own keeps the time at which its line was first read.
            batch.append_query(
                "outcome_rows",
                """SELECT a.*, coalesce(before.first_read_at, $first_read_at) AS first_read_at
                FROM arrived a LEFT JOIN (FROM outcome_rows WHERE batch = $earlier) before
                ON a.line = before.line AND a.observed_at IS NULL
                    AND ($same_bytes OR a.fingerprint::UUID = before.fingerprint)""",
                first_read_at=first_read_at,
                earlier=earlier,
                same_bytes=same_bytes,
            )
        batch.store("outcome", self.contents, unless_stored=True)
