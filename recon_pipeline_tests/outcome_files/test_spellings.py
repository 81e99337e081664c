"""Numbers, dates and times."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recon_pipeline.config.sources import Source
from recon_pipeline.core.errors import ReconError
from recon_pipeline.formats.tables import coverage
from recon_pipeline_tests.outcome_files.samples import AMOUNTS, EVENTS, read, refusal, utc


def column(header, cells):
    return header + "".join(f"\nk{n}\t{cell}" for n, cell in enumerate(cells))


def amounts(*cells, **more):
    return [row.value and row.value["total"] for row in read(column("Invoice\tAmount", cells), AMOUNTS, **more)]


def moments(*cells, **more):
    return [row.observed_at for row in read(column("id\tat", cells), EVENTS, **more)]


@pytest.mark.parametrize(
    ("cell", "number"),
    {
        "1,234.50": 1234.5, "1.234,50": 1234.5, "1\u202f234,50 €": 1234.5, "CHF 1’234.50": 1234.5,
        "₹12,34,567.89": 1234567.89, "1.234.567": 1234567, "1 234": 1234, "0,125": 0.125,
        "1234.567": 1234.567,
        "(12.50)": -12.5, "$ (12.50)": -12.5, "-$12.50": -12.5, "$-12.50": -12.5, "12,50-": -12.5, "−3": -3,
        "12,-": 12, "Fr. 12.–": 12, "R$ 5,5": 5.5, "Rs. 500": 500, "+.5": 0.5, "１２.５": 12.5,
        "1.5E+03": 1500, "10.60": 10.6, "-0.00": 0, "9007199254740993": 9007199254740993,
        "0.1234567890123456789010": "0.123456789012345678901",
    }.items(),
)  # fmt: skip
def test_numbers(cell, number):
    (found,) = amounts(cell)
    assert (found, type(found)) == (number, type(number))


@pytest.mark.parametrize(
    "cell",
    [
        "see note",
        "-",
        "NaN",
        "inf",
        "12%",
        "5k",
        "12 CR",
        "INV 12",
        "1,2,3",
        "1 2",
        "(5",
        "-5-",
        "1$2",
        "1€234",
        "25.11.2026",
        "1e9999",
    ],
)
def test_what_is_not_a_number_rejects_its_row(cell):
    assert amounts(cell, "2") == [None, 2]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.decimals(-(10**20), 10**20, places=2),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "€{}", "{} USD"]),
)
def test_any_amount_is_read_exactly(number, marks, money):
    (found,) = amounts(money.format(f"{number:,}".translate(str.maketrans(",.", marks))))
    assert Decimal(str(found)) == number


def test_the_column_then_the_setting_decides_a_number():
    assert amounts("1.234", "5,5") == [1234, 5.5]
    assert amounts("1.234", "5.5") == [1.234, 5.5]
    assert amounts("1.234", "5", decimal=",") == [1234, 5]


@pytest.mark.parametrize(
    ("cells", "more"),
    [(["1.234", "5"], {}), (["1.234", "5,5", "5.5"], {}), (["1.234", "5.5"], {"decimal": ","})],
)
def test_an_undecided_number_refuses_the_file(cells, more):
    message = refusal(column("Invoice\tAmount", cells), AMOUNTS, **more)
    assert "line 2, column `Amount`" in message and "`decimal" in message and "234" not in message


def test_totals_and_filtered_rows_decide_no_format():
    text = "Invoice;Type;Amount\na;sale;1.234\nb;other;5,5\nTotal;;1.239,5\n"
    assert "`decimal" in refusal(text, AMOUNTS, where={"Type": "sale"})


@pytest.mark.parametrize(
    "cell",
    [
        "2026-11-25T14:30:00Z", "2026-11-25 14:30", "2026-11-25T15:30:00.000+0100", "2026-11-25 14:30:00 UTC",
        "2026-11-25 14:30:00+00", "2026/11/25 14:30", "25.11.2026, 14:30 Uhr", "11/25/26 2:30 PM",
        "Nov 25th, 2026 at 9:30am EST", "25/Nov/26 2:30 p.m.", "25 de noviembre de 2026 14:30",
        "Wed, 25 Nov 2026 06:30:00 -0800", "Wed Nov 25 14:30:00 2026", "2026年11月25日 14:30",
        "Wed Nov 25 2026 15:30:00 GMT+0100 (Central European Standard Time)", "20261125T143000Z",
        "1795617000", "1795617000000", "46351.6041666667",
        "/Date(1795617000000)/", "/Date(1795617000000+0100)/", "2026-11-25 15:30 Europe/Berlin",
        "2026-11-25T15:30[Europe/Berlin]", "2026-11-25T15:30+01:00[Europe/Berlin]", "2026-11-25T14:30Z[UTC]",
        "2026-11-25 15:30 (CET)", "2026-11-25 14:30 GMT", "2026-11-25 8:30 CST (America/Chicago)",
        "2026-11-25 17:30 MSK", "2026-11-25 11:30 America/Argentina/Buenos_Aires",
    ],
)  # fmt: skip
def test_times(cell):
    assert moments(cell) == [utc(2026, 11, 25, 14, 30)]


@pytest.mark.parametrize(
    "cell",
    [
        "2026-02-30",
        "2026-02-30T10:00:00Z",
        "Nov 2026",
        "14:30",
        "25/11",
        "7",
        "2026-11-25 14:30 IST",
        "2026-11-25 13:00 PM",
    ],
)
def test_what_is_not_a_time_rejects_its_row(cell):
    assert moments(cell) == [None]


def test_the_column_then_the_setting_decides_a_date():
    assert moments("03/04/2026 12:00 AM", "25/04/2026")[0] == utc(2026, 4, 3)
    assert moments("03/04/2026 12:00 PM", "04/25/2026")[0] == utc(2026, 3, 4, 12)
    assert moments("03/04/2026 0:00", dates="dmy") == [utc(2026, 4, 3)]
    assert moments("04/04/2026 0:00") == [utc(2026, 4, 4)]
    message = refusal("id,at\na,2026-01-25\nb,03/04/2026\n", EVENTS)
    assert "line 3, column `at`" in message and "dates: dmy" in message and "03/04" not in message


def test_the_zone_of_the_source():
    assert moments("2026-07-01 12:00", "2026-07-01T12:00Z", "2026-07-01 12:00 BST", timezone="Europe/London") == [
        utc(2026, 7, 1, 11),
        utc(2026, 7, 1, 12),
        utc(2026, 7, 1, 11),
    ]
    (short_day,) = read("id,at\na,2026-03-29\n", EVENTS, timezone="Europe/Berlin")
    assert (short_day.day_start, short_day.observed_at) == (
        utc(2026, 3, 28, 23),
        utc(2026, 3, 29, 21, 59, 59, 999999),
    )


def test_the_source_says_which_zone_a_name_stands_for():
    cells = ["2026-07-01 12:00 CDT", "2026-07-01 11:00 CST", "2026-07-01 12:00 CT"]
    assert moments(*cells, timezone="America/Chicago") == [utc(2026, 7, 1, 17)] * 3
    assert moments(cells[1], timezone="Asia/Shanghai") == [utc(2026, 7, 1, 3)]


@pytest.mark.parametrize(
    ("cell", "more", "says"),
    [
        ("2026-12-01 12:00 CST", {}, "`timezone`"),
        ("2026-12-01 12:00 Mars/Olympus", {}, "`timezone`"),
        ("2026년 3월 14일", {}, "`dates"),
        ("14:30", {}, "without a date"),
        ("26/03/14 10:00", {"dates": "%y/%m/%d"}, "pattern"),
        ("03/25/2026", {"dates": "%d/%m/%Y"}, "pattern"),
    ],
)
def test_an_unreadable_time_says_what_helps(cell, more, says):
    (row,) = read(column("id\tat", [cell]), EVENTS, **more)
    assert row.kind == "rejected" and says in row.reason and cell not in row.reason


def test_a_pattern_for_dates():
    day, iso = read("id,at\nTotal Energies,2026년 3월 14일\nb,2026-03-14T10:00Z\n", EVENTS, dates="%Y년 %m월 %d일")
    assert (day.day_start, iso.observed_at) == (utc(2026, 3, 14), utc(2026, 3, 14, 10))
    assert moments("26/03/14 10.30", dates="%y/%m/%d %H.%M", timezone="Europe/Berlin") == [utc(2026, 3, 14, 9, 30)]


def test_a_day_stored_as_midnight_in_utc_is_that_day():
    source = {"key": "id", "value": {"due": {"column": "due", "type": "date"}}, "timezone": "America/Chicago"}
    assert read("id,due\na,/Date(1795564800000+0000)/\n", source)[0].value == {"due": "2026-11-25"}


@pytest.mark.parametrize(
    "setting",
    [{"dates": dates} for dates in ("ymd", "DD.MM.YYYY", "%H:%M", "%Y-%M-%d", "%Y%m%d %I", "%Y%m%d%d", "%Y%m%d %Z")]
    + [{"encoding": "klingon"}, {"encoding": "hex"}],
)
def test_settings_that_can_read_nothing_are_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Source.model_validate(EVENTS | setting)


def test_coverage():
    days = Source.model_validate(EVENTS | {"timezone": "Europe/Berlin"})
    assert coverage("2020-01-01/a_2026-03-01.csv", days) == (utc(2026, 2, 28, 23), utc(2026, 3, 1, 23))
    assert coverage("2026-03-01_2026-03-31.csv", days) == (utc(2026, 2, 28, 23), utc(2026, 3, 31, 22))
    until = Source.model_validate(EVENTS | {"covers": "until_name"})
    assert coverage("all_2026-03-08T0600.csv", until) == (None, utc(2026, 3, 8))


@pytest.mark.parametrize(
    "name", ["a.csv", "2026-02-30.csv", "2026-03-02_2026-03-01.csv", "2026-03-01_2026-03-02_2026-03-09.csv"]
)
def test_a_name_that_states_no_coverage(name):
    with pytest.raises(ReconError, match="name"):
        coverage(name, Source.model_validate(EVENTS))
