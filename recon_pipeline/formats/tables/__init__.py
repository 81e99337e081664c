"""The bytes of an outcome file in, one record for each of its rows out."""

from recon_pipeline.formats.tables.file_names import coverage
from recon_pipeline.formats.tables.limits import MAX_FILE_BYTES, check_bytes
from recon_pipeline.formats.tables.outcomes import read_outcomes
from recon_pipeline.formats.tables.tables import SUFFIXES, Table, read_table
from recon_pipeline.formats.tables.values import guess_type

__all__ = [
    "MAX_FILE_BYTES",
    "SUFFIXES",
    "Table",
    "check_bytes",
    "coverage",
    "guess_type",
    "read_outcomes",
    "read_table",
]
