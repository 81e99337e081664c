"""Questions put to an open ledger."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

import duckdb
import pyarrow as pa

from recon_pipeline.records import Json, parse_json

Row = dict[str, Any]


@cache
def sql_file(name: str) -> str:
    return files(__package__).joinpath("sql", f"{name}.sql").read_text(encoding="utf-8")


def in_batches(batches: Iterable[int]) -> str:
    """As text, since DuckDB skips the other batches only for constants. None stands for all."""
    numbers = ", ".join(map(str, set(batches)))
    return f"batch IN ({numbers})" if numbers else "true"


@cache
def _views() -> dict[str, str]:
    statements = re.findall(r"^(CREATE TEMP \w+ (\w+).*?;$)", sql_file("views"), re.MULTILINE | re.DOTALL)
    return {name: statement for statement, name in statements}


@dataclass
class Reader:
    """Values go in as `$name` parameters or as Arrow tables, never as SQL text."""

    db: duckdb.DuckDBPyConnection
    now: datetime
    _defined: set[str] = field(default_factory=set, kw_only=True)

    def define_views(self, names: Iterable[str] | None = None) -> None:
        """Of views.sql. Making them all would take longer than most connections are open."""
        for name in _views().keys() & set(_views() if names is None else names):
            if name not in self._defined:
                self._defined.add(name)
                self.db.execute(self._with_views(_views()[name]))

    def _with_views(self, sql: str) -> str:
        self.define_views(re.findall(r"\w+", sql))
        return sql

    def execute(self, sql: str, **parameters: Any) -> None:
        self.db.execute(self._with_views(sql), parameters)

    def rows(self, sql: str, **parameters: Any) -> list[Row]:
        result = self.db.execute(self._with_views(sql), parameters)
        names = [column[0] for column in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def column(self, sql: str, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.db.execute(self._with_views(sql), parameters).fetchall()]

    def pairs(self, sql: str, **parameters: Any) -> dict[Any, Any]:
        return dict(self.db.execute(self._with_views(sql), parameters).fetchall())

    def value(self, sql: str, **parameters: Any) -> Any:
        return next(iter(self.column(sql, **parameters)), None)

    def arrow(self, sql: str, **parameters: Any) -> pa.Table:
        return self.db.sql(self._with_views(sql), params=parameters).to_arrow_table()

    def derive(self, *scripts: str, **variables: Any) -> None:
        """Make the temporary tables of the named files in ledger/sql."""
        for name, value in {"now": self.now, **variables}.items():
            self.execute(f"SET VARIABLE {name} = $value", value=value)
        for script in scripts:
            self.execute(sql_file(script))

    def narrow_to_keys(self, folded_keys: str, **parameters: Any) -> None:
        """Have `derive` look only at the keys that a query gives. Matching never reaches across keys."""
        self.execute(f"CREATE OR REPLACE TEMP TABLE scope AS FROM ({folded_keys}) AS keys(folded_key)", **parameters)
        for view, table in (("keys_in_scope", "run_keys"), ("rows_in_scope", "outcome_rows")):
            self.execute(f"CREATE OR REPLACE TEMP VIEW {view} AS FROM {table} SEMI JOIN scope USING (folded_key)")

    @contextmanager
    def given(self, name: str, table: pa.Table) -> Iterator[None]:
        """Let queries in the block read an Arrow table under a name."""
        self.db.register(name, table)
        yield
        self.db.unregister(name)

    def last_batch(self) -> int:
        return int(self.value("SELECT coalesce(max(batch), 0) FROM batches"))

    def content(self, kind: str, hashes: Iterable[str], batches: Iterable[int] = ()) -> dict[str, Json]:
        """Stored content by hash. What was erased is left out.

        Content lies in the batch of the fact that refers to it, and naming those batches spares a scan of
        all the others. Only outcome rows, which recur from file to file, may lie in an earlier one.
        """
        with self.given("wanted", pa.table({"hash": pa.array(set(hashes), pa.string())})):
            found = self.pairs(
                f"""SELECT hash, body FROM content SEMI JOIN wanted USING (hash)
                WHERE kind = $kind AND {in_batches(batches)}""",
                kind=kind,
            )
        return {content_hash: parse_json(body) for content_hash, body in found.items()}
