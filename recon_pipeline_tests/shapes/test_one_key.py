from collections import Counter

import pytest

from recon_pipeline.core.errors import ReconError
from recon_pipeline.ledger import database
from recon_pipeline.settling.matching import match

from ..workbench import EVENTS, LABELS, VALUES, ago, day, expecting, trace

COUNT = 60


@pytest.mark.parametrize(
    ("source", "statuses", "states"),
    [
        (VALUES | {"shared_key": True}, {"matched": 1, "superseded": COUNT - 1}, {"CONFIRMED": COUNT}),
        ({"key": ["id"], "value": "at", "shared_key": True}, {"conflict": COUNT}, {"PENDING": COUNT}),
        (LABELS, {"matched": COUNT}, {"CONFIRMED": COUNT}),
        (EVENTS | {"covers": "until_name"}, {"matched": COUNT}, {"DISAGREED": COUNT}),
    ],
)
def test_runs_and_rows_on_one_key_are_never_paired_each_with_each(bench, source, statuses, states):
    bench.set_up(expecting("s"), s=source)
    bench.runs(*(trace(f"r{n}", {"total": 1}, key="k", age=5 - n / COUNT) for n in range(COUNT)))
    bench.rows(
        f"s/{day(0)}.csv", "id,at,amount,ok", *(("k", ago(5 - (n + 0.5) / COUNT), 1, "yes") for n in range(COUNT))
    )
    bench.run()
    assert Counter(bench.statuses()) == statuses and Counter(row["state"] for row in bench.table("runs")) == states
    with bench.ledger.read() as reader:
        match(reader, None)
        assert reader.value("SELECT max(estimated_size) FROM duckdb_tables() WHERE temporary") == COUNT


def test_a_query_that_spills_past_the_cap_is_stopped_with_a_message(bench, monkeypatch):
    database._stop_engines()
    monkeypatch.setitem(database.SETTINGS, "memory_limit", "40MB")
    assert bench.query("SELECT current_setting('max_temp_directory_size') AS cap") == [{"cap": "7.4 GiB"}]
    with (
        pytest.raises(ReconError, match="needs more than 40MB of memory and 8GB of disk"),
        bench.ledger.read() as reader,
    ):
        reader.execute(
            "SET max_temp_directory_size = '1MB'; CREATE TEMP TABLE t AS SELECT random() FROM range(20000000)"
        )
    assert not list(bench.project.home.glob("spill-*/*"))
