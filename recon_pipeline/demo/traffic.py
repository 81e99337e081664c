"""Some weeks of synthetic runs, and the truth that follows them."""

import random
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal

from recon_pipeline.core.records import JsonObject
from recon_pipeline.demo.project import extractor

DAYS = 21
"""Of invoices. Their window is 14 days, so the first week's have closed."""
TICKET_DAYS = 14
BAD_RELEASE_AGE = timedelta(days=5.5)
INVOICES_A_DAY = 90
TICKETS_A_DAY = 20
SEED = 7

VENDORS = ("Example Paper", "Sample Freight", "Placeholder Tools", "Müster & Co", "Specimen Foods")
ARTICLES = {
    "How long do I have to return {thing}?": "Items can be returned within 30 days of delivery for a full refund.",
    "When will the refund for {thing} arrive?": "Refunds reach the original payment method within five working days.",
    "Can I change the delivery address for {thing}?": "The delivery address can be changed until the parcel is packed.",
    "Is there a warranty on {thing}?": "Every product has a two-year warranty that covers faults but not wear.",
    "How do I get an invoice for {thing}?": "Invoices are on the orders page once an order has shipped.",
    "What does shipping cost for {thing}?": "Shipping is free above 40 euros and costs 4 euros otherwise.",
    "How do I cancel my order of {thing}?": "An order can be cancelled until it leaves the warehouse.",
    "Can I pay for {thing} in instalments?": "Purchases above 100 euros can be paid in three monthly instalments.",
    "What if {thing} arrives damaged?": "Send a photo of the damage within a week and we ship a replacement.",
    "Can I collect {thing} in a shop?": "Orders can be collected from any of our shops two days after purchase.",
}
THINGS = ("a kettle", "a desk lamp", "a backpack", "a rain jacket", "a blender", "a tent", "a keyboard")
INVENTIONS = (
    "Our courier will phone you tomorrow at 8 with a voucher worth 75 dollars.",
    "Platinum members get 365 bonus nights, guaranteed by headquarters in Zurich.",
)
THANKS = ("Thanks!", "Thank you.", "Great, thanks.")
FATES = {"sound": 82, "wrong article": 5, "invented": 7, "tool failed": 6}


@dataclass(frozen=True)
class Case:
    runs: list[JsonObject]
    truth_at: datetime | None
    row: list[str]
    """The row that the source's export has from `truth_at` on."""


@dataclass(frozen=True)
class Turn:
    question: str
    answer: str
    call: JsonObject | None = None
    """The tool call behind the answer."""


def _new_id(chance: random.Random) -> str:
    return str(uuid.UUID(int=chance.getrandbits(128), version=4))


def _starts(chance: random.Random, now: datetime, days: int, a_day: int) -> list[datetime]:
    return sorted(now - timedelta(days=chance.uniform(0.01, days)) for _ in range(days * a_day))


def _run(chance: random.Random, name: str, started: datetime, **fields: object) -> JsonObject:
    run_id = _new_id(chance)
    ended = started + timedelta(seconds=chance.uniform(0.5, 4))
    basics = {"id": run_id, "trace_id": run_id, "parent_run_id": None, "name": name, "run_type": "chain"}
    return basics | {"start_time": started, "end_time": ended, "tags": ["synthetic"], **fields}


def invoices(now: datetime) -> Iterator[Case]:
    chance = random.Random(SEED)
    for number, started in enumerate(_starts(chance, now, DAYS, INVOICES_A_DAY), start=1001):
        vendor, invoice_no = chance.choice(VENDORS), f"INV-{number}"
        lines, total = _invoice_lines(chance, number)
        inputs = {"document": "\n".join([f"{vendor}, invoice {invoice_no}", *lines])}
        release, extract = ("1.5", extractor.v1_5) if now - started < BAD_RELEASE_AGE else ("1.4", extractor.v1_4)
        metadata = {"vendor": vendor, "invoice_no": invoice_no, "document_id": f"doc-{number}", "release": release}
        run = _run(
            chance, "extract_invoice", started, inputs=inputs, outputs=extract(inputs), extra={"metadata": metadata}
        )
        booked = started + timedelta(days=min(13, chance.lognormvariate(0, 0.7))) if chance.random() > 0.03 else None
        amount = f"{total:,}".translate(str.maketrans(",.", ".,"))
        yield Case([run], booked, [vendor, invoice_no, "Invoice", f"{booked or now:%d.%m.%Y %H:%M}", amount, "EUR"])


def _invoice_lines(chance: random.Random, number: int) -> tuple[list[str], Decimal]:
    """The quirks that trip release 1.4 are spread evenly, so that no stretch of it looks like a bad release."""

    def cents(amount: Decimal) -> Decimal:
        return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)

    subtotal = cents(Decimal(chance.uniform(40, 4000)))
    discount = cents(subtotal / 10) if chance.random() < 0.35 else Decimal(0)
    rounding = Decimal(chance.choice((-4, -3, -2, 2, 3, 4))) / 100 if number % 8 == 0 else Decimal(0)
    deposit = Decimal("-25.00") if number % 33 == 0 else Decimal(0)
    net = subtotal - discount
    vat = cents(net * Decimal("0.19"))
    total = net + vat + rounding + deposit
    amounts = {
        "Subtotal": subtotal,
        "Discount": -discount,
        "Net": net,
        "VAT": vat,
        "Rounding": rounding,
        "Deposit": deposit,
    }
    separator = " ..... " if number % 31 == 0 else ": "  # a layout that no release can read
    lines = [f"{label}{separator}{amount}" for label, amount in amounts.items() if amount]
    return [*lines, f"Due{separator}{total} EUR"], total


def tickets(now: datetime) -> Iterator[Case]:
    """Of 1 to 5 turns. What goes wrong is in the first, and customers say thanks all the same."""
    chance = random.Random(SEED + 1)
    for number, started in enumerate(_starts(chance, now, TICKET_DAYS, TICKETS_A_DAY), start=5001):
        fate, thing = chance.choices(list(FATES), list(FATES.values()))[0], chance.choice(THINGS)
        first, *others = chance.sample(list(ARTICLES), chance.choices([1, 2, 3, 4], [55, 30, 10, 5])[0])
        is_about_order = fate == "tool failed" or (fate == "sound" and chance.random() < 0.3)
        turns = [_order_turn(number, fate) if is_about_order else _help_turn(chance, first, thing, fate)]
        turns += [_help_turn(chance, question, thing, "sound") for question in others]
        if chance.random() < 0.6:
            turns.append(Turn(chance.choice(THANKS), "You're welcome!"))
        extra = {"metadata": {"ticket": f"T-{number}", "thread_id": f"chat-{number}", "release": "2.0"}}
        runs, time = [], started
        for turn in turns:
            inputs = {"question": turn.question}
            root = _run(chance, "answer_ticket", time, inputs=inputs, outputs={"answer": turn.answer}, extra=extra)
            runs.append(root)
            if turn.call:
                runs.append(root | {"id": _new_id(chance), "parent_run_id": root["id"], "extra": {}} | turn.call)
            time += timedelta(minutes=chance.uniform(0.3, 2.5))
        reopens = chance.random() < (0.03 if fate == "sound" else 0.85)
        reopened = time + timedelta(days=chance.triangular(0.02, 2.8, 0.3)) if reopens else None
        yield Case(runs, reopened, [f"T-{number}", f"{reopened or now:%Y-%m-%dT%H:%M:%SZ}"])


def _help_turn(chance: random.Random, question: str, thing: str, fate: str) -> Turn:
    others = [article for article in ARTICLES.values() if article != ARTICLES[question]]
    found = chance.choice(others) if fate == "wrong article" else ARTICLES[question]
    search = {"name": "search_help", "run_type": "tool", "outputs": {"output": found}}
    answer = chance.choice(INVENTIONS) if fate == "invented" else found
    return Turn(question.format(thing=thing), answer, search)


def _order_turn(order: int, fate: str) -> Turn:
    """The bot says the same whether or not its tool answered."""
    status = f"Order {order} has shipped and arrives on Friday."
    result = {"outputs": None, "error": "TimeoutError"} if fate == "tool failed" else {"outputs": {"output": status}}
    call = {"name": "look_up_order", "run_type": "tool", "inputs": {"order": order}}
    return Turn(f"Where is my order {order}?", status, call | result)
