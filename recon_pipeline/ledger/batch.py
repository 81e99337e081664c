"""One transaction's worth of new facts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from recon_pipeline.ledger.chain import batch_hash, describe_part
from recon_pipeline.ledger.reader import Reader, Row
from recon_pipeline.records import Json, canonical, hash_bytes


class Contents(dict[str, bytes]):
    """User content on its way into a batch, by hash."""

    def add(self, value: Json) -> str:
        body = canonical(value)
        content_hash = hash_bytes(body)
        self[content_hash] = body
        return content_hash


@dataclass
class Batch(Reader):
    """Reads see what the batch has appended so far. A batch that appends nothing leaves no trace."""

    number: int
    _written: set[str] = field(default_factory=set)

    def append(self, table: str, rows: Sequence[Row] | pa.Table) -> int:
        if not len(rows):
            return 0
        with self.given("new_rows", rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows)):
            return self.append_query(table, "FROM new_rows")

    def append_query(self, table: str, sql: str, **parameters: Any) -> int:
        added: int = self.value(
            f"INSERT INTO {table} BY NAME SELECT *, {self.number} AS batch FROM ({sql})", **parameters
        )
        if added and table != "content":
            self._written.add(table)
        return added

    def store(self, kind: str, bodies: Mapping[str, bytes], *, unless_stored: bool = False) -> None:
        """Keep content. `unless_stored` costs a scan, and is for kinds that come again and again."""
        if not bodies:
            return
        table = pa.table({"hash": list(bodies), "body": pa.array(bodies.values(), pa.string())})
        known = "ANTI JOIN (SELECT hash FROM content WHERE kind = $kind) USING (hash)" if unless_stored else ""
        with self.given("bodies", table):
            self.append_query("content", f"SELECT hash, body, $kind AS kind FROM bodies {known}", kind=kind)

    def seal(self, step: str, previous_hash: str) -> None:
        if not self._written:
            return
        parts = canonical({table: describe_part(self, table, self.number) for table in self._written}).decode()
        link = (self.number, self.now, step, parts, previous_hash)
        self.db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?)", [*link, batch_hash(*link)])
