"""The append-only record of facts, and the only DuckDB connection."""

from recon_pipeline.ledger.batch import Batch, Contents
from recon_pipeline.ledger.connection import Ledger
from recon_pipeline.ledger.reader import Reader, Row, Table, sql_file, tables

__all__ = ["Batch", "Contents", "Ledger", "Reader", "Row", "Table", "sql_file", "tables"]
