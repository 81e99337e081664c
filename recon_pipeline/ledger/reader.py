"""Queries on an open ledger."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from importlib.resources import files
from operator import itemgetter
from string import Template
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from recon_pipeline.core.portions import portions
from recon_pipeline.core.records import Json, parse_json
from recon_pipeline.ledger.pieces import joined

Row = dict[str, Any]
Bodies = Iterator[tuple[str, bytes]]
"""Each with its hash."""
Result = TypeVar("Result")


class Table(str):
    """The name of a table or view, or a subquery, as an input of other SQL. Never a user's text."""


def tables(*names: str) -> dict[str, Table]:
    """Temporary tables that one script made, as the inputs of the same names for another."""
    return {name: Table(name) for name in names}


@cache
def sql_file(package: str | None, name: str) -> str:
    return files(str(package)).joinpath(f"{name}.sql").read_text(encoding="utf-8")


@lru_cache(maxsize=512)
def parsed(sql: str) -> list[duckdb.Statement]:
    """Parsing costs as much as running a query on a few rows."""
    return duckdb.extract_statements(sql)


def in_batches(batches: Iterable[int]) -> str:
    """As text, since DuckDB skips the other batches only for constants. None stands for all."""
    numbers = ", ".join(map(str, set(batches)))
    return f"batch IN ({numbers})" if numbers else "true"


def texts(name: str, values: Iterable[str]) -> pa.Table:
    """One column, to join with. A long list is slow as a parameter."""
    return pa.table({name: pa.array(set(values), pa.string())})


def table_of(rows: Iterable[tuple[Any, ...]], schema: pa.Schema) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(rows, pa.struct(schema)))


@dataclass
class Reader:
    """SQL names each input as `$name`: a value, an Arrow table or a `Table`. `$now` is always given."""

    db: duckdb.DuckDBPyConnection
    now: datetime

    def _run(self, sql: str, inputs: Row, last: Callable[[duckdb.Statement, Row], Result]) -> Result:
        names = {name: f"given_{name}" for name, value in inputs.items() if isinstance(value, pa.Table)}
        for name, given in names.items():
            self.db.register(given, inputs[name])
        subqueries = {name: value for name, value in inputs.items() if isinstance(value, Table)}
        values = {"now": self.now, **inputs}
        *statements, final = (
            (statement, {name: values[name] for name in statement.named_parameters})
            for statement in parsed(Template(sql).safe_substitute(names, **subqueries))
        )
        for statement in statements:
            self.db.execute(*statement)
        result = last(*final)
        for given in names.values():
            self.db.unregister(given)
        return result

    def _tuples(self, sql: str, inputs: Row) -> list[tuple[Any, ...]]:
        return self._run(sql, inputs, lambda query, values: self.db.execute(query, values).fetchall())

    def execute(self, sql: str, /, **inputs: Any) -> None:
        self._tuples(sql, inputs)

    def rows(self, sql: str, /, **inputs: Any) -> list[Row]:
        def fetch(query: duckdb.Statement, values: Row) -> list[Row]:
            names = [column[0] for column in self.db.execute(query, values).description]
            return [dict(zip(names, row, strict=True)) for row in self.db.fetchall()]

        return self._run(sql, inputs, fetch)

    def column(self, sql: str, /, **inputs: Any) -> list[Any]:
        return [row[0] for row in self._tuples(sql, inputs)]

    def pairs(self, sql: str, /, **inputs: Any) -> dict[Any, Any]:
        return dict(self._tuples(sql, inputs))

    def value(self, sql: str, /, **inputs: Any) -> Any:
        return next(iter(self.column(sql, **inputs)), None)

    def arrow(self, sql: str, /, **inputs: Any) -> pa.Table:
        return self._run(sql, inputs, lambda query, values: self.db.sql(query, params=values).to_arrow_table())

    def bodies(self, kind: str, hashes: Iterable[str], batches: Iterable[int] = ()) -> dict[str, str]:
        """Stored content by hash, as JSON text. What was erased is left out.

        Content is in the batch of the fact that refers to it, and naming those batches saves a scan of
        all the others. Only outcome rows, which recur from file to file, may be in an earlier one.
        """
        small, large = self._stored(kind, hashes, batches)
        return small | {content_hash: body.decode() for content_hash, body in large}

    def content(self, kind: str, hashes: Iterable[str], batches: Iterable[int] = ()) -> dict[str, Json]:
        small, large = self._stored(kind, hashes, batches)
        return {key: parse_json(body) for key, body in small.items()} | {key: parse_json(body) for key, body in large}

    def _stored(self, kind: str, hashes: Iterable[str], batches: Iterable[int]) -> tuple[dict[str, str], Bodies]:
        if not len(wanted := texts("hash", hashes)):
            return {}, iter(())
        query = "SELECT hash, body, batch, whole_size FROM content SEMI JOIN $wanted USING (hash) WHERE kind = $kind"
        found = self.arrow(f"{query} AND {in_batches(batches)}", wanted=wanted, kind=kind)
        return dict(zip(found["hash"].to_pylist(), found["body"].to_pylist(), strict=True)), self.put_together(found)

    def put_together(self, found: pa.Table) -> Bodies:
        """The whole of each body in pieces, among rows of `content` with `hash`, `batch` and `whole_size`."""
        large = found.select(["hash", "batch", "whole_size"]).drop_null().sort_by("batch").to_pylist()
        for some in portions(large, itemgetter("whole_size")):
            stored = self.arrow(
                f"""SELECT hash, batch, position, piece FROM content_pieces SEMI JOIN $some USING (hash, batch)
                WHERE {in_batches(row["batch"] for row in some)}""",
                some=pa.Table.from_pylist(some),
            )
            pieces: dict[tuple[str, int], dict[int, bytes]] = defaultdict(dict)
            for content_hash, batch, position, piece in zip(*(one.to_pylist() for one in stored.columns), strict=True):
                pieces[content_hash, batch][position] = piece
            yield from ((row["hash"], joined(pieces[row["hash"], row["batch"]], row["whole_size"])) for row in some)

    def content_of(self, kind: str, facts: list[Row]) -> dict[str, Json]:
        """For rows with a `content_hash` and the `batch` that stored it."""
        return self.content(kind, [fact["content_hash"] for fact in facts], [fact["batch"] for fact in facts])
