"""Reading a run export: JSONL, JSON or CSV, each also gzipped, or Parquet."""

import csv
import gzip
import io
import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import pyarrow as pa

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Json, Span, canonical
from recon_pipeline.formats.parquet_parts import parts
from recon_pipeline.formats.traces.spans import parse_run_json, spans_of
from recon_pipeline.formats.traces.tracers import langfuse
from recon_pipeline.formats.traces.tracers.records import converted

MAX_LINE = 64 * 2**20
MAX_DOCUMENT = 512 * 2**20
_LIST_FIELDS = ("runs", "items", "data", "post", "patch")
_ZSTD = b"\x28\xb5\x2f\xfd"


class Rejected(NamedTuple):
    line: int
    cause: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


@dataclass
class Export:
    """The spans of a file, counted as they are read."""

    path: Path
    spans: int = 0
    rejected: int = 0
    first_rejection: str | None = None

    def __iter__(self) -> Iterator[Span]:
        for item in read_export(self.path):
            if isinstance(item, Span):
                self.spans += 1
                yield item
            else:
                self.rejected, self.first_rejection = self.rejected + 1, self.first_rejection or str(item)
        if self.rejected and not self.spans:
            raise ReconError(f"it holds no run; {self.first_rejection}")

    @property
    def warning(self) -> str | None:
        return rejections_in_words(self.rejected, self.first_rejection) if self.rejected else None


def rejections_in_words(count: int, first: str | None) -> str:
    return f"{count:,} rejected, the first at {first}"


def read_export(path: Path) -> Iterator[Span | Rejected]:
    """Raises ReconError at the point where the rest of the file cannot be read."""
    name = path.name.lower()
    try:
        _refuse_binary_otlp(path)
        if name.endswith(".parquet"):
            yield from _read_parquet(path)
        elif name.removesuffix(".gz").endswith((".jsonl", ".ndjson", ".json", ".csv")):
            with gzip.open(path) if name.endswith(".gz") else path.open("rb") as file:
                read = _read_csv if name.removesuffix(".gz").endswith(".csv") else _read_json
                yield from read(_as_text(file))  # type: ignore[arg-type]
        else:
            raise ReconError("not a run export: expected .jsonl, .json or .csv (also .gz), or .parquet")
    except EOFError:
        raise ReconError("the file is cut short") from None
    except UnicodeError:
        raise ReconError("not valid UTF-8") from None
    except (OSError, zlib.error, pa.ArrowException) as error:
        raise ReconError(f"cannot be read: {str(error).splitlines()[0][:200]}") from None


def _refuse_binary_otlp(path: Path) -> None:
    """A collector's file exporter puts the length before each message that is protobuf or compressed."""
    with path.open("rb") as file:
        start = file.read(8)
    has_length = start.startswith(b"\0") and start[4:].startswith((b"\n", _ZSTD))
    if has_length or start.startswith(_ZSTD) or path.suffix.lower() in (".pb", ".binpb", ".proto"):
        raise ReconError("protobuf or zstd is not read. Give the file exporter `format: json` and no `compression`")


def _read_parquet(path: Path) -> Iterator[Span | Rejected]:
    position = 0
    for part, size in parts(path, coerce_int96_timestamp_unit="us"):
        if size > MAX_LINE:
            yield Rejected(position := position + 1, f"longer than {MAX_LINE // 2**20} MiB")
            continue
        for row in part.to_pylist(maps_as_pydicts="strict"):
            position += 1
            yield from _read_text(canonical({name: _plain(cell) for name, cell in row.items()}), position)


def _plain(cell: Json) -> Json:
    """Nanosecond times arrive as pandas objects, and a struct has a null for each field of any other row."""
    if isinstance(cell, dict):
        return {name: value for name, value in cell.items() if value is not None}
    if isinstance(cell, bytes):
        return cell.decode()
    return cell.isoformat() if hasattr(cell, "isoformat") else cell


def _as_text(file: IO[bytes]) -> IO[str]:
    encoding = json.detect_encoding(file.read(4))  # PowerShell writes UTF-16
    file.seek(0)
    text = io.TextIOWrapper(file, encoding)
    # Each read lets go of Python's lock and takes it back at once, which starves the thread that records.
    text._CHUNK_SIZE = 4 * 2**20  # type: ignore[attr-defined]
    return text


def _read_csv(text: IO[str]) -> Iterator[Span | Rejected]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    rows = csv.DictReader(text, strict=True)
    try:
        for row in rows:
            if None in row or None in row.values():
                yield Rejected(rows.line_num, "it has more or fewer cells than the header")
            elif langfuse.recognises(row):
                yield from _read_run(row, rows.line_num)
            elif any(row.values()):
                yield Rejected(rows.line_num, "not a row of Langfuse's blob export, the only CSV that is read")
    except csv.Error:
        raise ReconError(f"line {rows.line_num}: a quote is not closed, or the file is cut short") from None


def _read_json(text: IO[str]) -> Iterator[Span | Rejected]:
    # Only the first line can be a whole document.
    number, first = next(((number, line) for number, line in _lines(text, MAX_DOCUMENT) if line != ""), (0, ""))
    if first and _opens_a_document(first):
        yield from _read_document(first + "\n" + text.read(MAX_DOCUMENT - len(first)))
        return
    rest = ((number + below, line) for below, line in _lines(text, MAX_LINE) if line != "")
    second = next(rest, None)
    if first is None and not second:
        raise _too_long_a_document()
    if first and second and len(first) > MAX_LINE:
        first = None
    for at, line in chain([(number, first)], [second] if second else [], rest):
        if line is None:
            yield Rejected(at, f"longer than {MAX_LINE // 2**20} MiB")
        elif line:
            yield from _read_text(line, at)


def _lines(text: IO[str], limit: int) -> Iterator[tuple[int, str | None]]:
    """Each line with its number. One over the limit is None, and is never held whole."""
    for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), start=1):
        if len(line) <= limit or line.endswith("\n"):
            yield number, line.rstrip()
            continue
        while line and not line.endswith("\n"):
            line = text.readline(2**20)
        yield number, None


def _opens_a_document(first_line: str) -> bool:
    return first_line.lstrip().startswith("[") or first_line.endswith(("{", "[", ","))


def _too_long_a_document() -> ReconError:
    return ReconError(f"one JSON document of more than {MAX_DOCUMENT // 2**20} MiB; export it as JSONL")


def _read_document(text: str) -> Iterator[Span | Rejected]:
    if len(text) > MAX_DOCUMENT:
        raise _too_long_a_document()
    try:
        document = parse_run_json(text)
    except ValueError as error:
        raise ReconError(str(error)) from None
    for position, run in enumerate(_runs_in(document), start=1):
        yield from _read_run(run, position)


def _read_text(text: str | bytes, line: int) -> Iterator[Span | Rejected]:
    try:
        value = parse_run_json(text)
    except ValueError as error:
        yield Rejected(line, str(error))
        return
    for run in _runs_in(value):
        yield from _read_run(run, line)


def _read_run(run: Json, line: int) -> Sequence[Span | Rejected]:
    if (found := converted(run)) is not None:
        return [Rejected(line, one) if isinstance(one, str) else one for one in found]
    try:
        return list(spans_of(run))
    except ValueError as error:
        return [Rejected(line, str(error))]


def _runs_in(value: Json) -> list[Json]:
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or "id" in value or "run_id" in value:
        return [value]
    fields = [field for field in _LIST_FIELDS if isinstance(value.get(field), list)]
    return (
        [
            {"operation": field, **run} if field in ("post", "patch") and isinstance(run, dict) else run
            for field in fields
            for run in value[field]
        ]
        if fields
        else [value]
    )
