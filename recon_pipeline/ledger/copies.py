"""Whole copies of the ledger's file: a backup, its restoring, and the rewrite that drops deleted bytes."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import private_folder, remove_drafts, written_whole
from recon_pipeline.ledger.connection import Ledger
from recon_pipeline.ledger.database import CATALOG, ROW_GROUP, copy_open_file, literal, nobody_opening
from recon_pipeline.ledger.migrations import fact_tables, forbid_changes


def log_of(path: Path) -> Path:
    """DuckDB's write-ahead log, which a killed writer leaves behind."""
    return path.with_name(f"{path.name}.wal")


@contextmanager
def _at_rest(ledger: Ledger) -> Iterator[duckdb.DuckDBPyConnection]:
    """All of the ledger is in its one file, and nobody can write to it."""
    while True:
        with ledger.connect(read_only=True) as db:
            if not log_of(ledger.path).exists():
                yield db
                return
        with ledger.connect(read_only=False) as db:
            db.execute("FORCE CHECKPOINT")


def copy_ledger(ledger: Ledger, copy: Path) -> None:
    with ExitStack() as afterwards, _at_rest(ledger):
        copy_open_file(ledger.path, copy, afterwards)


@contextmanager
def restoring(backup: Path, ledger: Ledger) -> Iterator[Ledger]:
    """Yields a copy of the backup, which becomes the ledger unless the block fails."""
    private_folder(ledger.path.parent)
    with ledger.exclusively("create"):
        for present in filter(Path.exists, (ledger.path, log_of(ledger.path))):
            raise ReconError(f"{present} exists, and is never overwritten. Move it away first.")
        if log_of(backup).exists():
            raise ReconError(f"{backup} has a .wal file beside it, so it is not whole. Use `recon backup` on it.")
        with written_whole(ledger.path) as draft:
            draft.touch(0o600)
            shutil.copyfile(backup, draft)
            yield Ledger(draft, is_copy=True)


def rewrite(ledger: Ledger) -> None:
    """Deleted rows stay in the file's free blocks until it is rewritten."""
    with ledger.exclusively("create"), _at_rest(ledger) as db:
        remove_drafts(ledger.path)
        for spilled in ledger.path.parent.glob("spill-*.tmp"):
            if not _is_running(int(spilled.stem.removeprefix("spill-"))):
                shutil.rmtree(spilled)
        with ExitStack() as while_replacing, written_whole(ledger.path) as draft:
            db.execute(f"ATTACH {literal(draft)} AS fresh (TYPE duckdb, ROW_GROUP_SIZE {ROW_GROUP})")
            try:
                db.execute(f"COPY FROM DATABASE {CATALOG} TO fresh; USE fresh")
                for table in fact_tables(db):
                    forbid_changes(db, table)  # the copy leaves triggers out
                db.execute("CHECKPOINT fresh")
            finally:
                db.execute(f"USE {CATALOG}; DETACH fresh")
            shutil.copymode(ledger.path, draft)
            while_replacing.enter_context(nobody_opening(ledger.path.parent))


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
