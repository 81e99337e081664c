"""Opening the ledger: short connections that wait out whoever holds the file."""

import logging
import random
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

import duckdb
from filelock import FileLock, Timeout

from recon_pipeline.errors import ReconError
from recon_pipeline.files import written_whole
from recon_pipeline.ledger.batch import Batch
from recon_pipeline.ledger.chain import GENESIS
from recon_pipeline.ledger.migrations import MIGRATIONS, fact_tables, migrate, stored_format
from recon_pipeline.ledger.reader import Reader, sql_file
from recon_pipeline.records import utc_now
from recon_pipeline.settings import Project

log = logging.getLogger(__name__)

CONFIG: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "1GB",
}
# DuckDB refuses a second connection with another mode within one process, where it would wait for another.
_one_thread_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Ledger:
    path: Path
    clock: Callable[[], datetime] = utc_now
    patience: float = 600
    """Seconds to wait for another process to let go of the file."""
    migrations: Sequence[str] = MIGRATIONS

    @classmethod
    def of(cls, project: Project, *, create: bool = False, clock: Callable[[], datetime] = utc_now) -> Self:
        """A project's ledger. A moved home never gets a new one this way: a volume may be missing."""
        ledger = cls(project.ledger_file, clock)
        if ledger.path.exists():
            return ledger
        if project.home_is_moved:
            raise ReconError(
                f"RECON_HOME is {project.home}, which holds no ledger. Mount the volume that has it, "
                "or run `recon init` to start a new history there."
            )
        project.load_settings()
        if not create:
            raise ReconError(f"{project.root} has no ledger yet. `recon run` starts one.")
        return ledger.create()

    def create(self) -> Self:
        with self.exclusively("create"):
            if not self.path.exists():
                with written_whole(self.path) as draft, duckdb.connect(draft, config=CONFIG) as db:
                    migrate(db, self.migrations, 0)
        return self

    @contextmanager
    def exclusively(self, work: str) -> Iterator[None]:
        """Keep other processes from doing the same work meanwhile. The ledger itself stays free."""
        lock = FileLock(self.path.parent / "locks" / f"{work}.lock")
        try:
            lock.acquire(timeout=2)
        except Timeout:
            log.info("Waiting for another job that is busy with %s", work)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def read(self, as_of: datetime | None = None) -> Iterator[Reader]:
        with self.connect(read_only=True) as db:
            if as_of:
                _hide_later_facts(db, as_of)
            db.execute(sql_file("views"))
            yield Reader(db, as_of or self.clock())

    @contextmanager
    def write(self, step: str) -> Iterator[Batch]:
        """All that the block appends is recorded together, or none of it."""
        with self.connect(read_only=False) as db:
            db.execute(sql_file("views"))
            db.begin()
            last = db.execute("SELECT batch, recorded_at, hash FROM batches ORDER BY batch DESC LIMIT 1").fetchall()
            number, previous_hash, now = 1, GENESIS, self.clock()
            for last_number, recorded_at, last_hash in last:
                # Recorded times must rise for `as_of` to be a prefix of the history, whatever the clock does.
                number, previous_hash, now = (
                    last_number + 1,
                    last_hash,
                    max(now, recorded_at + timedelta(microseconds=1)),
                )
            batch = Batch(db, now, number)
            yield batch
            batch.seal(step, previous_hash)
            db.commit()

    @contextmanager
    def connect(self, *, read_only: bool) -> Iterator[duckdb.DuckDBPyConnection]:
        with _one_thread_at_a_time:
            try:
                with self._open_in_current_format(read_only) as db:
                    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                    yield db
            except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
                raise ReconError(f"{self.path}: {str(error).splitlines()[0]}") from None

    def _open_in_current_format(self, read_only: bool) -> duckdb.DuckDBPyConnection:
        db = self._open(read_only)
        try:
            stored = stored_format(db, len(self.migrations))
        except ReconError as error:
            db.close()
            raise ReconError(f"{self.path}: {error}") from None
        if stored == len(self.migrations):
            return db
        db.close()
        with self._open(read_only=False) as db:
            migrate(db, self.migrations, stored_format(db, len(self.migrations)))
        return self._open(read_only)

    def _open(self, read_only: bool) -> duckdb.DuckDBPyConnection:
        if not self.path.exists():
            raise ReconError(f"{self.path}: no such ledger")
        started, announced = time.monotonic(), False
        while True:
            try:
                return duckdb.connect(self.path, read_only=read_only, config=CONFIG)
            except duckdb.IOException as error:
                if "Could not set lock" not in str(error):
                    raise
                holder = re.search(r"held in (.*?\(PID \d+\))", str(error))
            who, waited = holder[1] if holder else "another process", time.monotonic() - started
            if waited > self.patience:
                raise ReconError(f"{self.path} is held by {who}. Close that connection and run again.")
            if waited > 5 and not announced:
                log.warning("Waiting for the ledger, which is held by %s", who)
                announced = True
            time.sleep(random.uniform(0.02, 0.1))


def _hide_later_facts(db: duckdb.DuckDBPyConnection, as_of: datetime) -> None:
    [(catalog, last)] = db.execute(
        "SELECT current_database(), coalesce(max(batch), 0) FROM batches WHERE recorded_at <= ?", [as_of]
    ).fetchall()
    for table in fact_tables(db):
        db.execute(f'CREATE TEMP VIEW {table} AS FROM "{catalog}".main.{table} WHERE batch <= {last}')
