"""The ledger's format: a list of steps that only grows. A step never rewrites recorded facts."""

from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files

import duckdb

from recon_pipeline.errors import ReconError


def _script(folder: str) -> str:
    parts = sorted(files(__package__).joinpath("sql", folder).iterdir(), key=lambda part: part.name)
    return "\n".join(part.read_text(encoding="utf-8") for part in parts)


MIGRATIONS: Sequence[str] = (_script("format_1"),)


def stored_format(db: duckdb.DuckDBPyConnection, known: int) -> int:
    try:
        stored, release = db.execute("FROM ledger_format ORDER BY format DESC LIMIT 1").fetchall()[0]
    except (duckdb.CatalogException, IndexError):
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
        " AND table_name NOT IN ('content', 'ledger_format', 'append_only') ORDER BY 1"
    )
    return [name for (name,) in found.fetchall()]


def migrate(db: duckdb.DuckDBPyConnection, migrations: Sequence[str], stored: int) -> None:
    for number, script in enumerate(migrations[stored:], start=stored + 1):
        db.begin()
        db.execute("CREATE TABLE IF NOT EXISTS ledger_format (format INTEGER, release VARCHAR)")
        db.execute("CREATE TABLE IF NOT EXISTS append_only (never VARCHAR)")
        guarded = fact_tables(db)
        db.execute(script)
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
