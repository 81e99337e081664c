"""Hashing everything again: the chain, each batch's rows, the content and the snapshots."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import JsonObject, hash_bytes, parse_json
from recon_pipeline.ledger import Ledger, Reader, Row
from recon_pipeline.ledger.chain import GENESIS, batch_hash, column_types, digests_by_batch, line_sql
from recon_pipeline.ledger.migrations import fact_tables
from recon_pipeline.ledger.pieces import Damaged, outline
from recon_pipeline.ledger.reader import in_batches

log = logging.getLogger(__name__)

ROWS_AT_A_TIME = 500_000
"""Jobs get their turn at the ledger between two such chunks."""
# Where each kind of content is referred to, and whether it must be in the batch that does.
_CONTENT = {
    "spans": ("span", True),
    "judgements": ("judgement", True),
    "comparisons": ("comparison", True),
    "model_calls": ("call", False),
    "outcome_rows": ("outcome", False),
    "reviews": ("review", False),
    "examples": ("example", False),
    "finding_notes": ("note", False),
    "gate_cases": ("gate_case", False),
    "receipts": ("receipt", False),
}
# Facts that may refer to erased content without bringing it back.
_NOT_STORED_AGAIN = {
    "outcome_rows": "true",
    "reviews": "true",
    "examples": "NOT live",
    "model_calls": "run_id IN (SELECT run_id FROM erasures)",
    "gate_cases": "run_id IN (SELECT run_id FROM erasures)",
}


@dataclass(frozen=True, order=True)
class Fault:
    batch: int
    cause: str

    def __str__(self) -> str:
        return f"batch {self.batch}: {self.cause}"


@dataclass(frozen=True)
class Verification:
    batches: int
    head: str
    faults: list[Fault]
    """The earliest batch first."""
    erased_runs: int
    kept_head_batch: int | None
    """Where the head that was kept elsewhere is in the chain."""


def verify(ledger: Ledger, kept_head: str | None = None) -> Verification:
    with ledger.read() as reader:
        chain = reader.rows("FROM batches ORDER BY batch")
        faults = list(_broken_links(chain))
        parts = {row["batch"]: _parts(row) for row in chain}
        faults += [*_miscounted_rows(reader, parts), *_changed_snapshots(reader), *_missing_content(reader)]
        erased_runs = reader.value("SELECT count(*) FROM erasures")
    chunks = list(_chunks(parts))
    for position, chunk in enumerate(chunks, start=1):
        with ledger.read() as reader:
            faults += [*_changed_rows(reader, chunk), *_changed_content(reader, min(chunk), max(chunk))]
        if len(chunks) > 1:
            log.info("%s of %s chunks of the chain hashed", position, len(chunks))
    hashes = {GENESIS: 0} | {row["hash"]: row["batch"] for row in chain}
    head = chain[-1]["hash"] if chain else GENESIS
    return Verification(len(chain), head, sorted(set(faults)), erased_runs, hashes.get(kept_head or ""))


def parse_head(text: str) -> str:
    digits = text.strip().lower().removeprefix("sha256:")
    if len(digits) != 64 or digits.strip("0123456789abcdef"):
        raise ReconError("--head takes a head as `recon verify` prints it: sha256: and 64 hex digits")
    return f"sha256:{digits}"


def _broken_links(chain: list[Row]) -> Iterator[Fault]:
    known = {GENESIS, *(row["hash"] for row in chain)}
    expected, previous_hash = 1, GENESIS
    for row in chain:
        link = [row[name] for name in ("batch", "recorded_at", "step", "parts", "previous_hash")]
        if row["batch"] > expected:
            yield Fault(expected, "it was removed")
        elif row["previous_hash"] != previous_hash:
            is_moved = row["previous_hash"] in known
            yield Fault(
                row["batch"], "it was reordered" if is_moved else "the batch before it was rewritten or removed"
            )
        elif batch_hash(*link) != row["hash"]:
            yield Fault(row["batch"], "its entry in the chain was changed")
        expected, previous_hash = row["batch"] + 1, row["hash"]


def _parts(row: Row) -> dict[str, JsonObject]:
    """Nothing, for an entry that was changed: it is no measure of the rows."""
    link = [row[name] for name in ("batch", "recorded_at", "step", "parts", "previous_hash")]
    return parse_json(row["parts"]) if batch_hash(*link) == row["hash"] else {}


def _miscounted_rows(reader: Reader, parts: dict[int, dict[str, JsonObject]]) -> Iterator[Fault]:
    present = set(fact_tables(reader.db)) - {"batches"}
    for table in present | {table for written in parts.values() for table in written}:
        found = reader.pairs(f"SELECT batch, count(*) FROM {table} GROUP BY 1") if table in present else {}
        recorded = {batch: written[table]["rows"] for batch, written in parts.items() if table in written}
        for batch in found.keys() | recorded.keys():
            if (now := found.get(batch, 0)) != (then := recorded.get(batch, 0)) and parts.get(batch) != {}:
                yield Fault(batch, f"`{table}` has {now:,} rows of it, and the chain says {then:,}")
    for batch in reader.column("SELECT DISTINCT batch FROM content ANTI JOIN batches USING (batch)"):
        yield Fault(batch, "it was removed")


def _chunks(parts: dict[int, dict[str, JsonObject]]) -> Iterator[dict[int, dict[str, JsonObject]]]:
    chunk, rows = {}, 0
    for batch, written in parts.items():
        chunk[batch] = written
        rows += sum(part["rows"] for part in written.values())
        if rows >= ROWS_AT_A_TIME:
            yield chunk
            chunk, rows = {}, 0
    if chunk:
        yield chunk


def _changed_rows(reader: Reader, chunk: dict[int, dict[str, JsonObject]]) -> Iterator[Fault]:
    alike: dict[tuple[str, tuple[str, ...]], dict[int, JsonObject]] = defaultdict(dict)
    for batch, written in chunk.items():
        for table, part in written.items():
            alike[table, tuple(part["columns"])][batch] = part
    present = fact_tables(reader.db)
    for (table, columns), parts in alike.items():
        types = column_types(reader, table) if table in present else {}
        if lost := [column for column in columns if column not in types]:
            yield Fault(min(parts), f"`{table}` has lost its column `{lost[0]}`")
            continue
        # No digest covers a column that a later format added, so it must still be empty.
        for column in types.keys() - {"batch", *columns}:
            filled = f'SELECT DISTINCT batch FROM {table} WHERE {in_batches(parts)} AND "{column}" IS NOT NULL'
            yield from (Fault(batch, f"its rows in `{table}` were changed") for batch in reader.column(filled))
        found = digests_by_batch(reader, table, line_sql(columns, types), min(parts), max(parts))
        for batch, (rows, digest) in found.items():
            if batch in parts and rows == parts[batch]["rows"] and digest != parts[batch]["digest"]:
                yield Fault(batch, f"its rows in `{table}` were changed")


def _changed_content(reader: Reader, first: int, last: int) -> Iterator[Fault]:
    stored = f"FROM content WHERE batch BETWEEN {first} AND {last} AND whole_size"
    changed = reader.column(f"SELECT DISTINCT batch {stored} IS NULL AND hash <> 'sha256:' || sha256(body)")
    large = reader.rows(f"SELECT hash, kind, encode(body) AS outline, batch, whole_size {stored} IS NOT NULL")
    large.sort(key=itemgetter("batch"))
    changed += [batch for batch, rows in groupby(large, itemgetter("batch")) if not _are_intact(reader, list(rows))]
    return (Fault(batch, "content of it was changed") for batch in changed)


def _are_intact(reader: Reader, outlines: list[Row]) -> bool:
    try:
        return all(
            hash_bytes(body) == row["hash"] and outline(row["kind"], body) == row["outline"]
            for row, (_, body) in zip(outlines, reader.put_together(pa.Table.from_pylist(outlines)), strict=True)
        )
    except Damaged:
        return False


def _missing_content(reader: Reader) -> Iterator[Fault]:
    """An erasure excuses what was stored before it. The same content may have been stored again since."""
    for table in _CONTENT.keys() & fact_tables(reader.db):
        kind, in_own_batch = _CONTENT[table]
        for batch in reader.column(
            f"""SELECT DISTINCT batch FROM (
                SELECT content_hash AS hash, batch, {_NOT_STORED_AGAIN.get(table, "false")} AS not_stored_again
                FROM {table} WHERE hash IS NOT NULL
            ) fact
            ANTI JOIN (FROM content WHERE kind = $kind) USING ({"hash, batch" if in_own_batch else "hash"})
            WHERE NOT EXISTS (
                FROM erased_content e WHERE e.hash = fact.hash AND (e.batch >= fact.batch OR not_stored_again)
            )""",
            kind=kind,
        ):
            yield Fault(batch, f"content of `{table}` is gone, and was not erased")


def _changed_snapshots(reader: Reader) -> Iterator[Fault]:
    for batch in reader.column("SELECT batch FROM snapshots WHERE contract_hash <> 'sha256:' || sha256(body)"):
        yield Fault(batch, "a snapshot does not match its hash")
