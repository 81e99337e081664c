from datetime import timedelta

import pytest

from recon_pipeline.onboarding.dry_run import dry_run
from recon_pipeline.reporting.early_rows import EarlyRows
from recon_pipeline.reporting.source_health import source_health

from ..workbench import LABELS, ago, expecting, trace


def test_check_and_status_count_the_rows_that_settling_matches(bench):
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(*(trace(name, age=2) for name in ("a", "b", "c", "d", "e", "Twin", "TWIN")))
    rows = [("a", ago(1)), ("B", ago(1)), ("twin", ago(1)), ("nobody", ago(1)), *((key, ago(2.1)) for key in "cde")]
    for name in ("qa/1.csv", "qa/2.csv"):
        bench.rows(name, "id,at,ok", *((*row, "yes") for row in rows))
    checked = dry_run(bench.project)
    bench.run()
    with bench.ledger.read() as reader:
        [health] = source_health(reader)
    [keys], statuses = checked.contracts[0].keys, bench.statuses()
    assert (keys.rows_matched, keys.rows, health.match_rate) == (2, 7, 2 / 7)
    assert (statuses.count("matched"), statuses.count("unmatched")) == (2, 5)
    assert [warning.cause for warning in checked.report.warnings] == [health.concerns["early"]]
    assert health.concerns["early"].startswith("3 of 5 rows")


@pytest.mark.parametrize(
    ("hours", "swapped", "named"), [(0.1, 0, []), (5, 0, ["timezone"]), (900, 10, ["dates"]), (900, 3, [])]
)
def test_the_gap_suggests_the_setting(hours, swapped, named):
    said = str(EarlyRows(10, 20, timedelta(hours=hours), swapped))
    assert [name for name in ("observed_at", "timezone", "dates") if f"`{name}`" in said] == ["observed_at", *named]
