"""Sources and small files for the tests of this package."""

import io
from datetime import UTC, datetime

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.tables import read_outcomes

TOTAL = {"total": {"column": "Amount", "type": "decimal"}}
BOOKS = {"key": "Invoice", "observed_at": "Booked", "value": TOTAL}
AMOUNTS = {"key": "Invoice", "value": TOTAL}
EVENTS = {"key": "id", "observed_at": "at", "event": "wrong", "covers": "days_in_name"}


def read(content, settings=BOOKS, name="export.csv", **more):
    data = content.encode() if isinstance(content, str) else content
    return list(read_outcomes(name, data, Source.model_validate(settings | more)))


def refusal(content, settings=BOOKS, name="export.csv", **more):
    data = content.encode() if isinstance(content, str) else content
    with pytest.raises(ReconError) as caught:
        read_outcomes(name, data, Source.model_validate(settings | more))
    return str(caught.value)


def kinds(rows):
    return [row.kind for row in rows]


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()
