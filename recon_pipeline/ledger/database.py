"""Attaching the ledger's file to DuckDB for a moment, once whoever holds it has let go."""

import atexit
import fcntl
import logging
import os
import random
import re
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from string import Template
from typing import Any

import duckdb

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.keys import MAX_INPUTS_OF_A_KEY
from recon_pipeline.ledger.reader import parsed, sql_file
from recon_pipeline.ledger.waiting import waiting_for

log = logging.getLogger(__name__)

CATALOG = "ledger"
VIEWS = ("intake", "current", "shared", "format_1")
MAX_SPILL = "8GB"
"""By default a query may fill nine tenths of the disk."""
SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # Where DuckDB guesses that few rows will come, it would pair each with every row of the other side.
    "asof_loop_join_threshold": 0,
    "memory_limit": "600MB",
    "max_temp_directory_size": MAX_SPILL,
}
ROW_GROUP = 8_192
"""Every write compresses a table's last group again, and every look-up unpacks a whole one."""

# One process can hold the file once only, and gets an error where another process would wait.
one_thread_at_a_time = threading.RLock()
# Starting DuckDB costs four times what attaching does. Between uses it holds no file.
_engines: dict[Path, duckdb.DuckDBPyConnection] = {}
_attached: dict[Path, duckdb.DuckDBPyConnection] = {}


class Busy(ReconError):
    """Another process has the ledger, or waits for it."""


def literal(path: Path) -> str:
    """ATTACH takes no parameters."""
    return "'" + str(path.absolute()).replace("'", "''") + "'"


@contextmanager
def attached(path: Path, *, read_only: bool, patience: float) -> Iterator[duckdb.DuckDBPyConnection]:
    with (
        one_thread_at_a_time,
        nullcontext() if path in _attached else holding(path, read_only, patience),
        _attached[path].cursor() as db,
    ):
        for statement in parsed(f"SET search_path = '{CATALOG}.main,memory.main'; SET enable_progress_bar = false"):
            db.execute(statement)
        yield db


@contextmanager
def holding(path: Path, read_only: bool, patience: float) -> Iterator[None]:
    """Connections in the block share one attachment, and other processes wait until it ends."""
    try:
        engine = _engine(path.parent)
        _attach(engine, path, read_only, patience)
        _attached[path] = engine
        try:
            yield
        finally:
            let_go(path)
    except duckdb.OutOfMemoryException:
        _stop_engines()
        limits = f"{SETTINGS['memory_limit']} of memory and {MAX_SPILL} of disk"
        raise ReconError(f"{path}: a query needs more than {limits}. What was recorded before it is kept.") from None
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        _stop_engines()
        raise ReconError(f"{path}: {str(error).splitlines()[0]}") from None


def let_go(path: Path) -> None:
    if engine := _attached.pop(path, None):
        engine.execute(f"DETACH {CATALOG}")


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
    """With the shared views in its own memory, so that they follow `as_of` and are no part of the format."""
    if folder not in _engines:
        spill = f"SET temp_directory = {literal(folder / f'spill-{os.getpid()}.tmp')}"
        with suppress(KeyError, duckdb.NotImplementedException):  # there is none, or it has spilled already
            _engines[folder] = _engines.popitem()[1].execute(spill)
            return _engines[folder]
        _engines[folder] = duckdb.connect(config=SETTINGS)
        views = "".join(sql_file(f"{__package__}.views", name) for name in VIEWS)
        views = Template(views).safe_substitute(max_inputs=MAX_INPUTS_OF_A_KEY)
        _engines[folder].execute(f"{spill}; SET GLOBAL TimeZone = 'UTC'; {views}")
    return _engines[folder]


@atexit.register
def _stop_engines() -> None:
    while _engines:
        _engines.popitem()[1].close()


def _attach(engine: duckdb.DuckDBPyConnection, path: Path, read_only: bool, patience: float) -> None:
    started, announced = time.monotonic(), False
    if not (who := _holder_or_attach(engine, path, read_only)):
        return
    # The explorer lets go for whoever waits, and has no patience itself.
    with waiting_for(path) if patience else nullcontext():
        while who:
            if (waited := time.monotonic() - started) > patience:
                raise Busy(f"{path} is held by {who}. Close that connection and run again.")
            if waited > 5 and not announced:
                log.warning("Waiting for the ledger, which is held by %s", who)
                announced = True
            time.sleep(0.01 if waited < 0.1 else random.uniform(0.02, 0.1))
            who = _holder_or_attach(engine, path, read_only)


def _holder_or_attach(engine: duckdb.DuckDBPyConnection, path: Path, read_only: bool) -> str | None:
    options = "READ_ONLY" if read_only else f"ROW_GROUP_SIZE {ROW_GROUP}"
    try:
        with nobody_opening(path.parent, fcntl.LOCK_SH):
            engine.execute(f"ATTACH {literal(path)} AS {CATALOG} (TYPE duckdb, {options})")
    except duckdb.IOException as error:
        if "Could not set lock" not in str(error):
            raise
        holder = re.search(r"held in (.*?\(PID \d+\))", str(error))
        return holder[1] if holder else "another process"
    return None


def copy_open_file(path: Path, copy: Path, after_detaching: ExitStack) -> None:
    """Closing any handle on the file drops this process's lock, so ours outlives the connection."""
    with copy.open("wb") as target:
        shutil.copymode(path, copy)
        shutil.copyfileobj(after_detaching.enter_context(path.open("rb")), target, 2**20)
