"""Running a user's query: read-only, within a time-out, and without letting the address out."""

import json
import math
import os
import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, Self

import sqlalchemy as sa

from recon_pipeline.config.sql_source import Sql
from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.tables import Table
from recon_pipeline.formats.tables.results import table_of_result
from recon_pipeline.outcomes.sql.failures import TIMED_OUT, why_failed
from recon_pipeline.outcomes.sql.statement import Statement, parse_statement

BEGINNING = date(1970, 1, 1)
"""`:since` when everything is read."""
ROWS_AT_A_TIME = 1_000
GRACE_SECONDS = 1
"""For the database to report its own time-out."""
_DRIVERS = {"postgres": "postgresql+psycopg2", "postgresql": "postgresql+psycopg2", "mysql": "mysql+pymysql"}


@dataclass(frozen=True)
class Database:
    url: sa.URL = field(repr=False)
    root: Path
    seconds: float
    timezone: str

    @classmethod
    def of(cls, sql: Sql, root: Path, timezone: str) -> Self:
        if not (address := os.environ.get(sql.url_env, "").strip()):
            raise ReconError(f"the environment variable {sql.url_env} is not set; it holds the database's address")
        if not (url := _parsed(address)):
            raise ReconError(
                f"{sql.url_env} holds no database address. Write postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE"
            )
        return cls(url, root, to_timedelta(sql.timeout).total_seconds(), timezone)

    @property
    def dialect(self) -> str:
        return self.url.get_backend_name()

    def names_since(self, query: str) -> bool:
        return parse_statement(query, self.dialect).names_since

    def fetch(self, query: str, since: date = BEGINNING, first: int | None = None) -> Table:
        """The result, or its `first` rows. A ReconError says why there is none, and has no driver's error behind it."""
        statement = parse_statement(query, self.dialect)
        outcome: Future[Table | str] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._read(statement, since, first))
            except ReconError as error:
                outcome.set_result(str(error))
            except Exception as error:
                outcome.set_result(why_failed(error, query, self.dialect))

        # No driver's time-out covers a server that falls silent, so the waiting is done here.
        worker = Thread(target=work, daemon=True)
        worker.start()
        worker.join(self.seconds + GRACE_SECONDS)
        result = outcome.result() if outcome.done() else TIMED_OUT
        if isinstance(result, str):
            raise ReconError(result)
        return result

    def _read(self, statement: Statement, since: date, first: int | None) -> Table:
        deadline = time.monotonic() + self.seconds
        # A bare day compares rightly with every type of time, and with text however it goes on after the day.
        given = {"since": since.isoformat() if self.dialect == "sqlite" else since} if statement.names_since else {}

        def in_time(result: sa.CursorResult[Any]) -> Iterator[Any]:
            for rows in result.partitions(ROWS_AT_A_TIME):
                if time.monotonic() > deadline:
                    raise ReconError(TIMED_OUT)
                yield from rows

        with self._read_only(deadline) as connection:
            streaming = connection.execution_options(yield_per=ROWS_AT_A_TIME)
            with streaming.execute(sa.text(statement.text), given) as result:
                return table_of_result(list(result.keys()), in_time(result), first)

    @contextmanager
    def _read_only(self, deadline: float) -> Iterator[sa.Connection]:
        """Nothing is ever committed: closing rolls back."""
        engine = sa.create_engine(self.url, poolclass=sa.NullPool, hide_parameters=True, **self._options(deadline))
        milliseconds = min(round(self.seconds * 1000), 2**31 - 1)
        with engine.connect() as connection:
            if self.dialect == "postgresql":
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                # For this transaction only, since a pooler hands the session on.
                settings = {
                    "statement_timeout": str(milliseconds),
                    "standard_conforming_strings": "on",
                    "timezone": self.timezone,
                }
                for name, value in settings.items():
                    connection.execute(sa.select(sa.func.set_config(name, value, True)))
            elif self.dialect in ("mysql", "mariadb"):
                is_mariadb = getattr(engine.dialect, "is_mariadb", False)
                limit = f"max_statement_time = {self.seconds}" if is_mariadb else f"max_execution_time = {milliseconds}"
                connection.exec_driver_sql(f"SET SESSION {limit}")
                connection.exec_driver_sql("START TRANSACTION READ ONLY")
            yield connection

    def _options(self, deadline: float) -> dict[str, Any]:
        if self.dialect == "sqlite":
            return {"creator": partial(self._open_sqlite, deadline), "paramstyle": "named"}
        if self.url.drivername in ("postgresql+psycopg2", "postgresql+psycopg"):
            return {
                "connect_args": {"connect_timeout": math.ceil(self.seconds)},
                "json_deserializer": partial(json.loads, parse_float=Decimal),
            }
        return {}

    def _open_sqlite(self, deadline: float) -> sqlite3.Connection:
        name = self.url.database or ""
        path = self.root / Path(name.removeprefix("file:") if "uri" in self.url.query else name).expanduser()
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=min(self.seconds, 30))
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        return connection


def _parsed(address: str) -> sa.URL | None:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        return None
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
