"""Reading Parquet a part at a time. A file of a few kilobytes may repeat a text until it unpacks to gigabytes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from recon_pipeline.core.portions import PORTION_BYTES

if TYPE_CHECKING:
    from pyarrow.parquet import RowGroupMetaData

MOST_ROWS = 2_000
ROWS_OF_UNKNOWN_SIZE = 16


def parts(source: Any, **options: Any) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Each with the bytes that it unpacks to, which are within a portion unless it is one row.

    Texts stay in dictionaries, so that their size is known before they take up that much.
    """
    from pyarrow.parquet import ParquetFile

    with ParquetFile(source) as file:
        about = file.metadata
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    # Arrow makes no dictionary of a column that stores each text as its difference from the one before.
    by_difference = {
        column
        for group in groups
        for column in range(about.num_columns)
        if not {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}.isdisjoint(group.column(column).encodings)
    }
    as_dictionaries = [column for column in range(about.num_columns) if column not in by_difference]
    with ParquetFile(source, read_dictionary=as_dictionaries, buffer_size=2**20, pre_buffer=False, **options) as file:
        for number, group in enumerate(groups):
            rows = min(_rows_at_a_time(group), ROWS_OF_UNKNOWN_SIZE if by_difference else MOST_ROWS)
            for batch in file.iter_batches(rows, [number]):
                yield from _cut(batch)


def _rows_at_a_time(group: "RowGroupMetaData") -> int:
    values = sum(group.column(column).num_values for column in range(group.num_columns))
    return max(1, int(group.num_rows * PORTION_BYTES // max(1, group.total_byte_size, 8 * values)))


def _cut(batch: pa.RecordBatch) -> Iterator[tuple[pa.RecordBatch, int]]:
    if (size := sum(map(_unpacked_bytes, batch.columns))) <= PORTION_BYTES or len(batch) == 1:
        yield batch, size
    else:
        yield from _cut(batch.slice(0, len(batch) // 2))
        yield from _cut(batch.slice(len(batch) // 2))


def _unpacked_bytes(array: Any) -> int:
    from pyarrow import compute

    if isinstance(array, pa.ExtensionArray):
        return _unpacked_bytes(array.storage)
    if isinstance(array, pa.DictionaryArray):
        return compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if isinstance(array, pa.StructArray):
        return sum(map(_unpacked_bytes, array.flatten()))
    if isinstance(array, pa.MapArray):
        start, end = array.offsets[0].as_py(), array.offsets[-1].as_py()
        return _unpacked_bytes(array.values[start:end])
    return _unpacked_bytes(array.flatten()) if hasattr(array, "flatten") else int(array.nbytes)
