"""One transaction's worth of new facts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa

from recon_pipeline.core.records import Json, canonical, hash_bytes
from recon_pipeline.ledger.chain import batch_hash, describe_parts
from recon_pipeline.ledger.pieces import CONTENT_TABLES, content_rows
from recon_pipeline.ledger.reader import Reader, Row, texts

_CHAIN = ["batch", "recorded_at", "step", "parts", "previous_hash", "hash"]


class Contents(dict[str, bytes]):
    """User content on its way into a batch, by hash."""

    def add(self, value: Json) -> str:
        body = canonical(value)
        content_hash = hash_bytes(body)
        self[content_hash] = body
        return content_hash

    def without(self, hashes: Sequence[str]) -> "Contents":
        return Contents((key, self[key]) for key in self.keys() - set(hashes)) if hashes else self


@dataclass
class Batch(Reader):
    """Reads see what the batch has appended so far. A batch that appends nothing leaves no trace."""

    number: int
    count: int = 1
    """Of the batches that this transaction writes, from `number` on. Each must get a fact."""
    _written: set[str] = field(default_factory=set)

    def append(self, table: str, rows: Sequence[Row] | pa.Table) -> int:
        if not len(rows):
            return 0
        return self.append_query(
            table, "FROM $rows", rows=pa.Table.from_pylist(rows) if isinstance(rows, Sequence) else rows
        )

    def append_query(self, table: str, sql: str, /, **inputs: Any) -> int:
        return self.append_numbered(table, f"SELECT *, {self.number} AS batch FROM ({sql})", **inputs)

    def append_numbered(self, table: str, sql: str, /, **inputs: Any) -> int:
        """Rows that say which `batch` they are of."""
        added: int = self.value(f"INSERT INTO {table} BY NAME {sql}", **inputs)
        if added and table not in CONTENT_TABLES:
            self._written.add(table)
        return added

    def time_of(self, number: int) -> datetime:
        return self.now + timedelta(microseconds=number - self.number)

    def store(self, kind: str, bodies: Mapping[str, bytes] | pa.Table) -> None:
        """A table has `hash` and `body`."""
        if isinstance(bodies, Mapping):
            bodies = pa.table({"hash": list(bodies), "body": pa.array(bodies.values(), pa.string())})
        for table, rows in content_rows(kind, bodies).items() if len(bodies) else ():
            self.append(table, rows)

    def delete_content(self, hashes: str, /, **inputs: Any) -> None:
        """What a query gives."""
        for table in CONTENT_TABLES:
            self.execute(f"DELETE FROM {table} WHERE hash IN ({hashes})", **inputs)

    def withhold(self, hashes: str, /, **inputs: Any) -> list[str]:
        """Record as erased what a query gives: content that has come for a run or a key erased before."""
        if found := self.column(f"SELECT DISTINCT * FROM ({hashes})", **inputs):
            new = "FROM $found ANTI JOIN erased_content USING (hash)"
            self.append_query("erased_content", new, found=texts("hash", found))
        return found

    def seal(self, step: str, previous_hash: str) -> None:
        if not self._written:
            return
        numbers, links = range(self.number, self.number + self.count), []
        described = {table: describe_parts(self, table, numbers[0], numbers[-1]) for table in self._written}
        for number in numbers:
            parts = canonical({table: its[number] for table, its in described.items() if number in its}).decode()
            link = (number, self.time_of(number), step, parts, previous_hash)
            links.append((*link, previous_hash := batch_hash(*link)))
        self.execute("INSERT INTO batches FROM $links", links=pa.table(list(zip(*links, strict=True)), _CHAIN))
