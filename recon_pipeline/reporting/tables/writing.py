"""Writing a table as JSONL, CSV or Parquet."""

from typing import IO

import msgspec
import pyarrow as pa

from recon_pipeline.reporting.tables.reading import plain_rows


def write_table(table: pa.Table, format: str, file: IO[bytes]) -> None:
    from pyarrow import csv, parquet

    match format:
        case "csv":
            csv.write_csv(pa.table(list(map(_kept_as_text, table.columns)), table.column_names), file)
        case "parquet":
            parquet.write_table(table, file)
        case _:
            file.writelines(msgspec.json.encode(row) + b"\n" for row in plain_rows(table))


def _kept_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet takes a cell that starts with one of these for a formula, quoted or not."""
    from pyarrow.compute import replace_substring_regex

    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    return replace_substring_regex(column, r"^(\s*[=+\-@＝＋－＠]|[\t\r])", r"'\1") if is_text else column
