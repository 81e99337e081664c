"""The ledger's format: a list of steps that only grows. A step never rewrites recorded facts."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from importlib.resources import files

import duckdb

from recon_pipeline.core.errors import ReconError
from recon_pipeline.ledger.pieces import cut_format_1_content
from recon_pipeline.ledger.reader import parsed

Migration = Callable[[duckdb.DuckDBPyConnection], object]
"""Runs in a transaction. A column that it adds stays null in older rows, whose digests do not cover it."""


def _scripts(folder: str) -> Migration:
    parts = sorted(files(__package__).joinpath(folder).iterdir(), key=lambda part: part.name)
    return lambda db: db.execute("\n".join(part.read_text(encoding="utf-8") for part in parts))


def _to_format_2(db: duckdb.DuckDBPyConnection) -> None:
    _scripts("format_2")(db)
    cut_format_1_content(db)


MIGRATIONS: Sequence[Migration] = (_scripts("format_1"), _to_format_2)


def stored_format(db: duckdb.DuckDBPyConnection, known: int) -> int:
    try:
        stored, release = max(db.execute(parsed("FROM ledger_format")[0]).fetchall())
    except (duckdb.CatalogException, ValueError):
        raise ReconError("not a recon ledger") from None
    if stored > known:
        raise ReconError(
            f"written in format {stored}, and this release reads up to format {known}. "
            f"Install recon-pipeline {release} or later."
        )
    return int(stored)


def fact_tables(db: duckdb.DuckDBPyConnection) -> list[str]:
    found = db.execute(
        "SELECT table_name FROM duckdb_tables() WHERE NOT temporary AND database_name = current_database()"
        " AND table_name NOT IN ('content', 'content_pieces', 'ledger_format', 'append_only') ORDER BY 1"
    )
    return [name for (name,) in found.fetchall()]


def migrate(db: duckdb.DuckDBPyConnection, migrations: Sequence[Migration], stored: int) -> None:
    for number, migration in enumerate(migrations[stored:], start=stored + 1):
        db.begin()
        db.execute("CREATE TABLE IF NOT EXISTS ledger_format (format INTEGER, release VARCHAR)")
        db.execute("CREATE TABLE IF NOT EXISTS append_only (never VARCHAR)")
        guarded = fact_tables(db)
        migration(db)
        for table in fact_tables(db):
            if table not in guarded:
                forbid_changes(db, table)
        db.execute("INSERT INTO ledger_format VALUES (?, ?)", [number, version("recon-pipeline")])
        db.commit()


def forbid_changes(db: duckdb.DuckDBPyConnection, table: str) -> None:
    for change in ("UPDATE", "DELETE"):
        db.execute(
            f"CREATE TRIGGER {table}_no_{change.lower()} BEFORE {change} ON {table} FOR EACH STATEMENT"
            " INSERT INTO append_only SELECT error('the ledger is append-only')"
        )
