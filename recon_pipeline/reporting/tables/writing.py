"""Writing a table as JSONL, CSV or Parquet."""

import io
from collections.abc import Iterable, Iterator
from typing import IO

import msgspec
import pyarrow as pa

from recon_pipeline.reporting.tables.reading import plain_rows

ROWS_AT_A_TIME = 20_000


def write_table(pieces: Iterable[pa.Table], format: str, file: IO[bytes]) -> None:
    """There is at least one piece, and all have the same columns."""
    match format:
        case "csv":
            file.writelines(csv_bytes(pieces))
        case "parquet":
            _write_parquet(iter(pieces), file)
        case _:
            file.writelines(msgspec.json.encode(row) + b"\n" for piece in pieces for row in plain_rows(piece))


def csv_bytes(pieces: Iterable[pa.Table]) -> Iterator[bytes]:
    from pyarrow import csv

    for number, piece in enumerate(pieces):
        for start in range(0, len(piece) or 1, ROWS_AT_A_TIME):
            rows, text = piece.slice(start, ROWS_AT_A_TIME), io.BytesIO()
            options = csv.WriteOptions(include_header=number == start == 0)
            csv.write_csv(pa.table(list(map(_kept_as_text, rows.columns)), rows.column_names), text, options)
            yield text.getvalue()


def _write_parquet(pieces: Iterator[pa.Table], file: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    piece = next(pieces)
    with ParquetWriter(file, piece.schema) as writer:
        writer.write_table(piece)
        for piece in pieces:
            writer.write_table(piece)


def _kept_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A spreadsheet takes a cell that starts with one of these for a formula, quoted or not."""
    from pyarrow.compute import replace_substring_regex

    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    return replace_substring_regex(column, r"^(\s*[=+\-@＝＋－＠]|[\t\r])", r"'\1") if is_text else column
