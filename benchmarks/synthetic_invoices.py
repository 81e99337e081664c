"""A project of synthetic invoice extractions, for the benchmarks of speed and of crashes."""

import random
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import yaml

SCHEMA = {"type": "object", "required": ["total", "currency"], "properties": {"total": {"type": "number"}}}
BANNED = "(?i)unknown"
LONGEST = 200
CONTRACT = {
    "runs": {"name": "extract_invoice"},
    "map": {"answer": "outputs.fields", "release": "metadata.release"},
    "checks": {
        "shape": {"use": "json_schema", "schema": SCHEMA},
        "no_placeholder": {"use": "pattern", "must_not": BANNED},
        "size": {"use": "length", "at_most": LONGEST},
    },
    "outcomes": [{"source": "accounting", "key": ["metadata.invoice"], "within": "14d"}],
    "compare": {"use": "fields", "tolerance": {"total": 0.01}},
    "dataset": "invoices-verified",
}
ACCOUNTING = {"key": ["Invoice"], "observed_at": "Booked", "value": {"total": {"column": "Amount", "type": "decimal"}}}


def start_project(root: Path, contract: dict = CONTRACT, **settings: object) -> Path:
    for folder in ("contracts", "inbox/runs", "inbox/accounting"):
        (root / folder).mkdir(parents=True)
    (root / "recon.yaml").write_text(yaml.safe_dump({"sources": {"accounting": ACCOUNTING}, **settings}))
    (root / "contracts/invoices.yaml").write_text(yaml.safe_dump(contract))
    return root


def add_traffic(root: Path, first: int, count: int, booked_in_ten: int = 7, days: int = 30) -> None:
    """Runs of 1.5 kB over the last `days`. One in ten of the booked amounts differs, most of them on scans."""
    chance, now = random.Random(first), datetime.now(UTC)
    words = ["".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(3, 9))) for _ in range(5_000)]
    with (
        (root / f"inbox/runs/{first}.jsonl").open("wb") as runs,
        (root / f"inbox/accounting/{first}.csv").open("w") as bookings,
    ):
        bookings.write("Invoice,Booked,Amount\n")
        for number in range(first, first + count):
            start = now - timedelta(days=1 + days * (1 - (number - first) / count))
            run_id, total = str(uuid.UUID(int=chance.getrandbits(128), version=4)), chance.randrange(100, 10**6) / 100
            vendor = "unknown" if chance.random() < 0.02 else chance.choice(words)
            channel = "scan" if chance.random() < 0.25 else "pdf"
            metadata = {"invoice": f"INV-{number}", "release": f"1.{(number - first) * 3 // count}", "channel": channel}
            run = {
                "id": run_id,
                "trace_id": run_id,
                "name": "extract_invoice",
                "run_type": "chain",
                "start_time": start,
                "end_time": start + timedelta(seconds=2),
                "inputs": {"text": " ".join(chance.choices(words, k=160))},
                "outputs": {"fields": {"vendor": vendor, "total": total, "currency": "EUR"}},
                "extra": {"metadata": metadata},
            }
            runs.write(msgspec.json.encode(run) + b"\n")
            if number % 10 < booked_in_ten:
                booked = start + timedelta(hours=20)
                is_wrong = chance.random() < (0.28 if channel == "scan" else 0.04)
                bookings.write(f"INV-{number},{booked:%Y-%m-%d %H:%M:%S},{total + is_wrong:.2f}\n")
