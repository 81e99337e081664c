from datetime import timedelta

import pytest

from recon_pipeline.formats.tables import read_table
from recon_pipeline.onboarding.columns import Columns
from recon_pipeline.onboarding.contract_parts import case_path
from recon_pipeline.onboarding.joining import find_join
from recon_pipeline.onboarding.readings import find_readings
from recon_pipeline.onboarding.timing import choose_window

from ..workbench import NOW, day
from . import exports as x

THINGS = list(x.items(40))
TICKETS, INVOICES = ([run | run["extra"] for run in runs] for runs in (x.runs(THINGS), x.invoice_runs(THINGS)))
REOPENS = {"column": "Reopens", "wrong": {"above": 0}, "so_far": "right"}
FILLED = {"at_least": "2000-01-01"}
ASKS = None


def total(column, **more):
    return {"total": {"column": column, "type": "decimal", **more}}


CASES = {
    "zendesk.csv": (x.zendesk(THINGS), {"observed_at": "Updated at", "label": REOPENS}),
    "west.csv": (x.zendesk(THINGS, -5), {"observed_at": "Updated at", "label": REOPENS, "timezone": "Etc/GMT+5"}),
    "east_day_first.csv": (
        x.zendesk(THINGS, 2, "%d/%m/%Y %H:%M"),
        {"observed_at": "Updated at", "label": REOPENS, "dates": "dmy", "timezone": "Etc/GMT-2"},
    ),
    "bare_dates.csv": (x.zendesk(THINGS, 0, "%Y-%m-%d"), {"observed_at": "Updated at", "label": REOPENS}),
    "solved_at.csv": (
        x.zendesk(THINGS, without=["Updated at"]),
        {"observed_at": "Solved at", "where": {"Solved at": FILLED}, "label": REOPENS},
    ),
    "created_only.csv": (
        x.zendesk(THINGS, without=["Updated at", "Solved at"]),
        {"where": {"Reopens": {"above": 0}}, "label": {"column": "Reopens", "wrong": {"above": 0}}},
    ),
    "ratings.csv": (
        x.zendesk(THINGS, without=["Reopens", "Escalated"]),
        {
            "observed_at": "Updated at",
            "where": {"Satisfaction Score": {"not": ["offered", "unoffered"]}},
            "label": {"column": "Satisfaction Score", "right": ["good"], "wrong": ["bad"], "so_far": "right"},
        },
    ),
    "freshdesk.csv": (
        x.freshdesk(THINGS),
        {
            "observed_at": "Last update time",
            "label": {
                "column": "Survey results",
                "right": ["5 (positive)"],
                "wrong": ["1 (negative)"],
                "so_far": "right",
            },
        },
    ),
    "intercom.json": (
        x.intercom(THINGS),
        {"observed_at": "updated_at", "label": REOPENS | {"column": "statistics.count_reopens"}},
    ),
    "resolved_so_far.csv": (
        x.as_csv(
            [{"id": one.number, "updated_at": x.at(one.updated), "resolved": not one.went_wrong} for one in THINGS]
        ),
        ASKS,
    ),
    "rated_when_closed.csv": (
        x.as_csv([{"id": one.number, "Closed at": x.at(one.updated), "CSAT": x.rating(one, 4, 2)} for one in THINGS]),
        {
            "observed_at": "Closed at",
            "label": {
                "column": "CSAT",
                "right": {"at_least": 4},
                "wrong": {"at_least": 1, "at_most": 2},
                "so_far": "right",
            },
        },
    ),
    "jira.csv": (x.jira(THINGS), ASKS),
    f"reopened_{day(40)}_{day(0)}.csv": (
        x.reopenings(THINGS),
        {"observed_at": "Reopened at", "event": "wrong", "covers": "days_in_name"},
    ),
    f"reopened_{day(0)}.csv": (
        x.reopenings(THINGS),
        {"observed_at": "Reopened at", "label": {"column": "Reopened at", "wrong": FILLED}},
    ),
    "xero_bills.csv": (
        x.xero(THINGS),
        {"where": {"Status": {"not": ["draft", "voided"]}}, "value": total("Total") | {"currency": "Currency"}},
    ),
    "quickbooks_bills.csv": (
        x.quickbooks(THINGS),
        {"observed_at": "Date", "value": total("Amount", combine="sum"), "dates": "mdy"},
    ),
    "datev_bills.csv": (
        x.datev(THINGS),
        {
            "observed_at": "Buchungsdatum",
            "value": total("Umsatz (ohne Soll/Haben-Kz)") | {"currency": "WKZ Umsatz"},
            "decimal": ",",
            "dates": "dmy",
        },
    ),
    "prs.json": (
        x.pull_requests(THINGS),
        {
            "observed_at": "updatedAt",
            "label": {"column": "state", "right": ["merged"], "wrong": ["closed", "open"], "so_far": "wrong"},
        },
    ),
    "closed_prs.json": (
        x.pull_requests(THINGS, ["updatedAt"]),
        {
            "observed_at": "closedAt",
            "where": {"state": {"not": ["open"]}},
            "label": {"column": "state", "right": ["merged"], "wrong": ["closed"]},
        },
    ),
    "merged_at_alone.json": (
        x.pull_requests(THINGS, ["state"]),
        {"observed_at": "updatedAt", "label": {"column": "mergedAt", "right": FILLED, "so_far": "wrong"}},
    ),
    "reopened_at.csv": (
        x.as_csv(
            [
                {"id": one.number, "updated": x.at(one.updated), "reopened": x.at(one.updated) * one.went_wrong}
                for one in THINGS
            ]
        ),
        {"observed_at": "updated", "label": {"column": "reopened", "wrong": FILLED, "so_far": "right"}},
    ),
    "resolved_tickets.csv": (
        x.as_csv([{"ticket": one.number, "resolved": not one.went_wrong} for one in THINGS]),
        ASKS,
    ),
    "credited_bills.csv": (
        x.as_csv(
            [
                {"No": one.number, "Type": kind, "Posted": x.at(one.known), "Amount": f"{amount:.2f}"}
                for one in THINGS
                for kind, amount in [("Invoice", one.booked), ("Credit note", -20)][: 1 + (one.number % 4 == 0)]
                if one.known
            ]
        ),
        {"observed_at": "Posted", "where": {"Type": {"not": ["credit note"]}}, "value": total("Amount")},
    ),
    "thumbs.csv": (
        x.thumbs(THINGS),
        {"observed_at": "created_at", "label": {"column": "thumb", "right": ["up"], "wrong": ["down"]}},
    ),
    "feedback.csv": (
        x.thumbs(THINGS, 1, -1, "score"),
        {"observed_at": "created_at", "label": {"column": "score", "right": {"above": 0}, "wrong": {"below": 0}}},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_first_reading_of_an_export(name):
    text, expected = CASES[name]
    join = find_join(INVOICES if "bills" in name else TICKETS, Columns.of(read_table(name, text.encode(), None)))
    first = next((one.settings for one in find_readings(join, name, {}, NOW) if not one.doubt), None)
    assert len(join.key) == 1 and first == (expected and expected | {"key": list(join.key)})


@pytest.mark.parametrize(
    ("oldest", "longest", "is_open_ended", "days"),
    [
        (60, 0.5, False, 1),
        (60, 0.5, True, 7),
        (60, 10, True, 14),
        (200, 25, False, 30),
        (3, 25, False, 14),
        (20, 60, True, 30),
    ],
)
def test_a_window_is_never_short_because_the_sample_is_young(oldest, longest, is_open_ended, days):
    ages = [timedelta(oldest * n / 500) for n in range(500)]
    delays = [(delay, age) for n, age in enumerate(ages) if (delay := timedelta(longest * (n * 7 % 50) / 50)) <= age]
    assert choose_window(delays, ages, is_open_ended=is_open_ended)[0] == days


@pytest.mark.parametrize(
    ("name", "groups", "has_same_inputs", "is_case"),
    [("repository", 12, False, True), ("sourceFile", 12, False, True), ("puzzle", 12, True, True),
     ("region", 12, False, False), ("task", 2, False, False), ("file", 48, False, False)],
)  # fmt: skip
def test_a_case_is_something_that_runs_work_on_again(name, groups, has_same_inputs, is_case):
    roots = [{"metadata": {name: n % groups}, "inputs": {"q": n % groups if has_same_inputs else n}} for n in range(48)]
    assert case_path(roots, []) == (f"metadata.{name}" if is_case else None)
