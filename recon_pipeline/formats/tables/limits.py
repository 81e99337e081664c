"""Sizes past which a file is refused instead of read."""

from recon_pipeline.core.errors import ReconError

MAX_FILE_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_ROW_CHARACTERS = 10_000_000
MAX_NESTING = 64


def check_bytes(size: int, what: str) -> None:
    if size > MAX_FILE_BYTES:
        raise ReconError(f"{what} is larger than {MAX_FILE_BYTES:,} bytes; split it into several files")


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise ReconError(
            f"{rows:,} rows by {columns:,} columns is more than {MAX_CELLS:,} cells; export fewer of either"
        )


def check_row(line: int, characters: int) -> None:
    if characters > MAX_ROW_CHARACTERS:
        raise ReconError(f"line {line}: the row is longer than {MAX_ROW_CHARACTERS:,} characters")
