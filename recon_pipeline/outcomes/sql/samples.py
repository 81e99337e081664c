"""A look at the first rows of a query, without a ledger. Both functions raise a ReconError that is safe to show."""

from pathlib import Path

from recon_pipeline.config.sql_source import Sql, SqlSource
from recon_pipeline.core.records import OutcomeRow
from recon_pipeline.formats.tables import Table
from recon_pipeline.formats.tables.results import outcomes_of_result, with_columns_of
from recon_pipeline.outcomes.sql.database import Database

SAMPLE_ROWS = 20_000


def sample_table(sql: Sql, root: Path, rows: int = SAMPLE_ROWS, timezone: str = "UTC") -> Table:
    """Its `gap` is set if the result has more rows."""
    return Database.of(sql, root, timezone).fetch(sql.query, first=rows)


def sample_outcomes(source: SqlSource, root: Path, rows: int = SAMPLE_ROWS) -> list[OutcomeRow]:
    """If the result has more rows, sums and lists are left out, as they may be partial."""
    return outcomes_of_result(with_columns_of(source, sample_table(source.sql, root, rows, source.timezone)), source)
