"""The ledger, and the short connections through which it is read and written."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

import duckdb
import pyarrow as pa
from filelock import FileLock, Timeout

from recon_pipeline.config.settings import Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import keep_private, private_folder, remove_drafts, written_whole
from recon_pipeline.core.times import utc_now
from recon_pipeline.ledger.batch import Batch
from recon_pipeline.ledger.chain import GENESIS
from recon_pipeline.ledger.clock import time_of_next_batch
from recon_pipeline.ledger.database import CATALOG, attached, copy_open_file
from recon_pipeline.ledger.migrations import MIGRATIONS, Migration, fact_tables, migrate, stored_format
from recon_pipeline.ledger.reader import Reader, Row

log = logging.getLogger(__name__)

MIGRATION_BACKUP = "ledger-format-{}.duckdb"


@dataclass(frozen=True)
class Ledger:
    path: Path
    clock: Callable[[], datetime] = utc_now
    patience: float = 600
    """Seconds to wait for another process to let go of the file."""
    migrations: Sequence[Migration] = MIGRATIONS
    is_copy: bool = False
    """Its original is kept, so it needs no backup before a migration."""

    @classmethod
    def of(cls, project: Project, *, create: bool = False, clock: Callable[[], datetime] = utc_now) -> Self:
        """A project's ledger. A moved home never gets a new one this way: a volume may be missing."""
        ledger = cls(project.ledger_file, clock)
        if ledger.path.exists():
            keep_private(project.home, ledger.path)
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
        private_folder(self.path.parent)
        with self.exclusively("create"):
            if not self.path.exists():
                with written_whole(self.path) as draft, attached(draft, read_only=False, patience=0) as db:
                    migrate(db, self.migrations, 0)
                    db.execute("CHECKPOINT")
                    keep_private(draft)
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
            yield Reader(db, as_of or self.clock())

    @contextmanager
    def write(self, step: str, batches: int = 1) -> Iterator[Batch]:
        """All that the block appends is recorded together, or none of it."""
        with self.connect(read_only=False) as db:
            db.begin()
            last = "SELECT (max(batch), arg_max(recorded_at, batch), arg_max(hash, batch)) FROM batches"
            number, recorded_at, previous_hash = (reader := Reader(db, self.clock())).value(last)
            batch = Batch(db, time_of_next_batch(reader, recorded_at), (number or 0) + 1, batches)
            yield batch
            batch.seal(step, previous_hash or GENESIS)
            db.commit()

    @contextmanager
    def connect(self, *, read_only: bool) -> Iterator[duckdb.DuckDBPyConnection]:
        """In the current format, to which an older ledger is migrated first."""
        if not self.path.exists():
            raise ReconError(f"{self.path}: no such ledger")
        while True:
            with attached(self.path, read_only=read_only, patience=self.patience) as db:
                if self._stored_format(db) == len(self.migrations):
                    yield db
                    return
            self._migrate()

    def _migrate(self) -> None:
        with ExitStack() as afterwards, attached(self.path, read_only=False, patience=self.patience) as db:
            stored = self._stored_format(db)
            if stored < len(self.migrations) and not self.is_copy:
                backup = self.path.parent / "backups" / MIGRATION_BACKUP.format(stored)
                db.execute("FORCE CHECKPOINT")
                remove_drafts(backup)
                with written_whole(backup) as draft:
                    copy_open_file(self.path, draft, afterwards)
                log.info("Migrating the ledger to format %s. Its backup is %s", len(self.migrations), backup)
            migrate(db, self.migrations, stored)

    def _stored_format(self, db: duckdb.DuckDBPyConnection) -> int:
        try:
            return stored_format(db, len(self.migrations))
        except ReconError as error:
            raise ReconError(f"{self.path}: {error}") from None


def _hide_later_facts(db: duckdb.DuckDBPyConnection, as_of: datetime) -> None:
    [(last,)] = db.execute("SELECT coalesce(max(batch), 0) FROM batches WHERE recorded_at <= ?", [as_of]).fetchall()
    for table in fact_tables(db):
        db.execute(f"CREATE TEMP VIEW {table} AS FROM {CATALOG}.main.{table} WHERE batch <= {last}")


def suppose(reader: Reader, table: str, rows: list[Row]) -> None:
    """From here on, this reader sees the ledger as if a further batch had appended the rows."""
    reader.execute(
        f"""CREATE TEMP TABLE {table} AS FROM {CATALOG}.main.{table}
        UNION ALL BY NAME SELECT *, (SELECT max(batch) + 1 FROM batches) AS batch FROM $rows""",
        rows=pa.Table.from_pylist(rows),
    )
