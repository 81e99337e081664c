"""Parquet."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.parquet_parts import parts
from recon_pipeline.formats.tables.cells import Grid, Unreadable, tidy
from recon_pipeline.formats.tables.json_text import as_cell
from recon_pipeline.formats.tables.limits import check_bytes, check_cells


def read_parquet(data: bytes) -> Grid:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        about = file.metadata
        check_cells(about.num_rows, about.num_columns)
        groups = list(map(about.row_group, range(about.num_row_groups)))
        check_bytes(sum(group.total_byte_size for group in groups), "the unpacked file")
        # That size is of the values as they are encoded: a million zeros, or copies of a text, take a few bytes.
        values = sum(group.column(at).num_values for group in groups for at in range(about.num_columns))
        check_bytes(8 * values, "the unpacked file")
        for unpacked in accumulate(size for _, size in parts(pyarrow.py_buffer(data))):
            check_bytes(unpacked, "the unpacked file")
        table = file.read()
        columns = [list(map(as_cell, _values(column))) for column in table.columns]
    except Unreadable as fault:
        raise ReconError(f"a row {fault}") from None
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError):
        raise ReconError("the file is not Parquet, or is damaged or cut short") from None
    rows = {line: row for line, row in enumerate(zip(*columns, strict=True), 1) if any(row)}
    return Grid(tuple(map(tidy, table.column_names)), list(rows), list(rows.values()))


def _values(column: Any) -> Sequence[object]:
    if column.type == "float32":
        column = column.cast("string").cast("float64")  # widened directly, 0.1 would be 0.10000000149
    return list(column.to_pylist(maps_as_pydicts="strict"))
