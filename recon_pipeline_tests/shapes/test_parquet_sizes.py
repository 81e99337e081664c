import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats import parquet_parts
from recon_pipeline.formats.tables import limits
from recon_pipeline.formats.tables.outcomes import read_outcomes
from recon_pipeline.formats.traces import exports

SOURCE, TEXT = Source(key=["id"], label="ok"), "x" * 10_000


def written(path, table, **options):
    pq.write_table(table, path, store_schema=False, **options)
    return path


def test_a_small_file_that_unpacks_to_gigabytes_is_refused_by_the_limit(tmp_path):
    ids = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), 4_000), ["x" * 10**6])
    data = written(tmp_path / "f", pa.table({"id": ids, "ok": [True] * 4_000})).read_bytes()
    with pytest.raises(ReconError, match="the unpacked file is larger than 1,000,000,000 bytes"):
        read_outcomes("f.parquet", data, SOURCE)
    assert len(data) < 100_000


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (pa.array([[TEXT]] * 200), {}),
        (pa.array([{"a": {"b": TEXT}}] * 200), {}),
        (pa.array([[("k", TEXT)]] * 200, pa.map_(pa.string(), pa.string())), {}),
        (pa.array([[0] * 1_000] * 200), {}),
        (pa.array([TEXT.encode()] * 200, pa.binary(len(TEXT))), {}),
        (pa.array([TEXT] * 200), {"use_dictionary": False, "column_encoding": {"more": "DELTA_BYTE_ARRAY"}}),
    ],
)
def test_the_limit_holds_however_the_bytes_are_packed(tmp_path, monkeypatch, cells, options):
    table = pa.table({"id": list(map(str, range(200))), "ok": [True] * 200, "more": cells})
    data = written(tmp_path / "f", table, **options).read_bytes()
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1_000_000)
    with pytest.raises(ReconError, match="the unpacked file is larger"):
        read_outcomes("f.parquet", data, SOURCE)


def test_a_run_export_is_read_in_parts_by_bytes_and_only_an_oversized_run_is_rejected(tmp_path, monkeypatch):
    inputs = [json.dumps({"text": TEXT * (9 if n == 7 else 1)}) for n in range(20)]
    runs = {"id": list(map(str, range(20))), "start_time": ["2026-03-01T00:00:00"] * 20, "inputs": inputs}
    path = written(tmp_path / "runs.parquet", pa.table(runs), row_group_size=12)
    monkeypatch.setattr(parquet_parts, "PORTION_BYTES", 35_000)
    monkeypatch.setattr(exports, "MAX_LINE", 50_000)
    assert max(size for part, size in parquet_parts.parts(path) if len(part) > 1) <= 35_000
    export = exports.Export(path)
    assert [span.run_id for span in export] == [str(n) for n in range(20) if n != 7]
    assert export.first_rejection.startswith("line 8: longer than")
