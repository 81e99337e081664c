"""One transaction's worth of new facts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from recon_pipeline.core.records import Json, canonical, hash_bytes
from recon_pipeline.ledger.chain import batch_hash, describe_part
from recon_pipeline.ledger.reader import Reader, Row, texts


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
    _written: set[str] = field(default_factory=set)

    def append(self, table: str, rows: Sequence[Row] | pa.Table) -> int:
        if not len(rows):
            return 0
        return self.append_query(
            table, "FROM $rows", rows=pa.Table.from_pylist(rows) if isinstance(rows, Sequence) else rows
        )

    def append_query(self, table: str, sql: str, /, **inputs: Any) -> int:
        added: int = self.value(f"INSERT INTO {table} BY NAME SELECT *, {self.number} AS batch FROM ({sql})", **inputs)
        if added and table != "content":
            self._written.add(table)
        return added

    def store(self, kind: str, bodies: Mapping[str, bytes]) -> None:
        if bodies:
            table = pa.table({"hash": list(bodies), "body": pa.array(bodies.values(), pa.string())})
            self.append_query("content", "SELECT hash, body, $kind AS kind FROM $bodies", kind=kind, bodies=table)

    def withhold(self, hashes: str, /, **inputs: Any) -> list[str]:
        """Record as erased what a query gives: content that has come for a run or a key erased before."""
        if found := self.column(f"SELECT DISTINCT * FROM ({hashes})", **inputs):
            new = "FROM $found ANTI JOIN erased_content USING (hash)"
            self.append_query("erased_content", new, found=texts("hash", found))
        return found

    def seal(self, step: str, previous_hash: str) -> None:
        if not self._written:
            return
        parts = canonical({table: describe_part(self, table, self.number) for table in self._written}).decode()
        link = (self.number, self.now, step, parts, previous_hash)
        self.db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?)", [*link, batch_hash(*link)])
