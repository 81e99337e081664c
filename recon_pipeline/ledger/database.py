"""Attaching the ledger's file to DuckDB for a moment, once whoever holds it has let go."""

import atexit
import fcntl
import logging
import os
import random
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from recon_pipeline.errors import ReconError

log = logging.getLogger(__name__)

CATALOG = "ledger"
ROW_GROUP = 8_192
"""Every write compresses a table's last group again, and every look-up unpacks a whole one."""

# One process can hold the file once only, and gets an error where another process would wait.
_one_thread_at_a_time = threading.RLock()
# Starting DuckDB costs four times what attaching does. Between uses it holds no file.
_engines: dict[Path, duckdb.DuckDBPyConnection] = {}


def literal(path: Path) -> str:
    """ATTACH takes no parameters."""
    return "'" + str(path.absolute()).replace("'", "''") + "'"


@contextmanager
def attached(path: Path, *, read_only: bool, patience: float) -> Iterator[duckdb.DuckDBPyConnection]:
    with _one_thread_at_a_time:
        try:
            engine = _engine(path.parent)
            _attach(engine, path, read_only, patience)
            try:
                with engine.cursor() as db:
                    db.execute(f"USE {CATALOG}; SET TimeZone = 'UTC'; SET enable_progress_bar = false")
                    yield db
            finally:
                engine.execute(f"DETACH {CATALOG}")
        except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
            _stop_engines()
            raise ReconError(f"{path}: {str(error).splitlines()[0]}") from None


@contextmanager
def nobody_opening(folder: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """DuckDB opens a file and then locks it. Were the file replaced in between, writes would go to the old one."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


def _engine(folder: Path) -> duckdb.DuckDBPyConnection:
    if folder not in _engines:
        _stop_engines()
        _engines[folder] = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "memory_limit": "800MB",
                "temp_directory": str(folder.absolute() / f"spill-{os.getpid()}.tmp"),
            }
        )
    return _engines[folder]


@atexit.register
def _stop_engines() -> None:
    while _engines:
        _engines.popitem()[1].close()


def _attach(engine: duckdb.DuckDBPyConnection, path: Path, read_only: bool, patience: float) -> None:
    options = "READ_ONLY" if read_only else f"ROW_GROUP_SIZE {ROW_GROUP}"
    started, announced = time.monotonic(), False
    while True:
        try:
            with nobody_opening(path.parent, fcntl.LOCK_SH):
                engine.execute(f"ATTACH {literal(path)} AS {CATALOG} (TYPE duckdb, {options})")
            return
        except duckdb.IOException as error:
            if "Could not set lock" not in str(error):
                raise
            holder = re.search(r"held in (.*?\(PID \d+\))", str(error))
        who, waited = holder[1] if holder else "another process", time.monotonic() - started
        if waited > patience:
            raise ReconError(f"{path} is held by {who}. Close that connection and run again.")
        if waited > 5 and not announced:
            log.warning("Waiting for the ledger, which is held by %s", who)
            announced = True
        time.sleep(random.uniform(0.02, 0.1))
