"""Synthetic runs, and exports about them in the shapes that well-known systems write."""

import csv
import io
import json
import random
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..workbench import NOW, trace


@dataclass
class Item:
    """A ticket, invoice, pull request or answer."""

    number: int
    started: datetime
    is_wrong: bool
    known: datetime | None
    """When its truth came, if it has."""
    luck: float

    @property
    def created(self):
        return self.started - timedelta(minutes=3)

    @property
    def went_wrong(self):
        return self.is_wrong and self.known is not None

    @property
    def updated(self):
        return self.known if self.went_wrong else self.started + timedelta(minutes=20)

    @property
    def total(self):
        return round(900.25 + self.number % 1000 * 7.5, 2)

    @property
    def booked(self):
        return self.total + 10 * self.is_wrong


def items(count=60, days=40, longest_delay=4):
    """Every fifth is wrong. The last began an hour ago."""
    dice = random.Random(1)
    for n in range(count):
        started = NOW - timedelta(days=days * (count - 1 - n) / count, hours=1)
        known = started + timedelta(days=dice.uniform(0.02, longest_delay))
        yield Item(1000 + n, started, n % 5 == 0, known if known < NOW else None, dice.random())


def runs(things, name="app", key="ticket_id", outputs=None, **metadata):
    return [
        trace(
            str(one.number),
            outputs and outputs(one),
            start=one.started.isoformat(),
            extra={"metadata": {key: one.number, **{field: value(one) for field, value in metadata.items()}}},
        )[0]
        | {"name": name}
        for one in things
    ]


def invoice_runs(things, name="app"):
    def outputs(one):
        return {"fields": {"total": one.total, "currency": "EUR"}}

    return [
        run | {"inputs": {"text": f"Invoice {one.number}: {one.total:.2f} EUR"}}
        for one, run in zip(things, runs(things, name, "invoice_no", outputs), strict=True)
    ]


def as_jsonl(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def as_csv(rows, delimiter=","):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def at(moment, pattern="%Y-%m-%dT%H:%M:%SZ", hours=0):
    return moment and f"{moment + timedelta(hours=hours):{pattern}}"


def rating(one, good, bad, none=None):
    return none if one.luck > 0.3 else bad if one.is_wrong else good


def zendesk(things, hours=0, pattern="%Y-%m-%d %H:%M", without=()):
    rows = [
        {
            "Id": one.number,
            "Status": "Open" if one.went_wrong and one.luck < 0.5 else "Solved",
            "Created at": at(one.created, pattern, hours),
            "Updated at": at(one.updated, pattern, hours),
            "Solved at": None if one.went_wrong and one.luck < 0.5 else at(one.updated, pattern, hours),
            "Due date": at(one.created, pattern, 48),
            "Satisfaction Score": rating(one, "Good", "Bad", "Offered" if one.luck < 0.7 else "Unoffered"),
            "Reopens": one.went_wrong * (1 + (one.luck > 0.8)),
            "Replies": 1 + one.number % 3,
            "Escalated": "yes" if one.number % 20 == 1 else "no",
        }
        for one in things
    ]
    return as_csv([{name: cell for name, cell in row.items() if name not in without} for row in rows])


def freshdesk(things):
    return as_csv(
        [
            {
                "Ticket ID": one.number,
                "Status": "Resolved",
                "Created time": at(one.created, "%Y-%m-%d %H:%M:%S"),
                "Due by Time": at(one.created, "%Y-%m-%d %H:%M:%S", 24),
                "Last update time": at(one.updated, "%Y-%m-%d %H:%M:%S"),
                "Resolution status": "Within SLA",
                "Survey results": rating(one, "5 (Positive)", "1 (Negative)"),
            }
            for one in things
        ]
    )


def intercom(things):
    conversations = [
        {
            "id": str(one.number),
            "created_at": int(one.created.timestamp()),
            "updated_at": int(one.updated.timestamp()),
            "state": "open" if one.went_wrong else "closed",
            "conversation_rating": rating(one, {"rating": 5}, {"rating": 1}),
            "statistics": {"count_reopens": int(one.went_wrong), "count_assignments": 1},
        }
        for one in things
    ]
    return json.dumps({"type": "conversation.list", "conversations": conversations})


def jira(things):
    def row(one):
        times = (at(moment, "%d/%b/%y %I:%M %p") for moment in (one.created, one.updated))
        return f"SUP-{one.number},{one.number},{'Reopened' if one.went_wrong else 'Done'},{','.join(times)},bot,web\n"

    return "Issue key,Issue id,Status,Created,Updated,Labels,Labels\n" + "".join(map(row, things))


def reopenings(things):
    return as_csv([{"Ticket": one.number, "Reopened at": at(one.known)} for one in things if one.went_wrong])


def xero(things):
    """A row for each line of a bill. A draft holds what the run wrote."""
    return as_csv(
        [
            {
                "InvoiceNumber": one.number,
                "InvoiceDate": at(one.started, "%d/%m/%Y", -72),
                "DueDate": at(one.started, "%d/%m/%Y", 720),
                "Total": f"{one.booked if one.known else one.total:.4f}",
                "LineAmount": f"{amount:.4f}",
                "Currency": "EUR",
                "Status": "Paid" if one.known else "Draft",
            }
            for one in things
            for amount in (100, one.booked - 100)
        ]
    )


def quickbooks(things):
    rows = [
        {"Date": at(one.known, "%m/%d/%Y"), "Transaction Type": "Bill", "Num": one.number, "Amount": f"{amount:,.2f}"}
        for one in things
        if one.known
        for amount in ((100, one.booked - 100) if one.luck < 0.5 else (one.booked,))
    ]
    return f'Example Ltd\nTransaction List by Date\n\n{as_csv(rows)}TOTAL,,,"1,000.00"\n'


def datev(things):
    rows = [
        {
            "Umsatz (ohne Soll/Haben-Kz)": f"{one.booked:.2f}".replace(".", ","),
            "Soll/Haben-Kennzeichen": "H",
            "WKZ Umsatz": "EUR",
            "Konto": 70001,
            "Belegdatum": at(one.started, "%d%m", -72),
            "Belegfeld 1": one.number,
            "Buchungsdatum": at(one.known, "%d.%m.%Y"),
        }
        for one in things
        if one.known
    ]
    return '"EXTF";700;21;"Buchungsstapel";13\n' + as_csv(rows, ";")


def pull_requests(things, without=()):
    rows = [
        {
            "closedAt": at(one.known),
            "createdAt": at(one.started + timedelta(minutes=5)),
            "mergedAt": None if one.is_wrong else at(one.known),
            "number": one.number,
            "state": "OPEN" if not one.known else "CLOSED" if one.is_wrong else "MERGED",
            "updatedAt": at(one.known or one.started + timedelta(minutes=5)),
        }
        for one in things
    ]
    return json.dumps([{name: cell for name, cell in row.items() if name not in without} for row in rows])


def thumbs(things, up="up", down="down", column="thumb"):
    return as_csv(
        [
            {"message_id": one.number, column: vote, "created_at": at(one.started + timedelta(minutes=2))}
            for one in things
            if (vote := rating(one, up, down)) is not None
        ]
    )
