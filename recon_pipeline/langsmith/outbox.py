"""The outbox: what is to be written to LangSmith, and what became of each item."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from recon_pipeline.ledger.batch import Batch
from recon_pipeline.ledger.connection import Ledger
from recon_pipeline.ledger.reader import Reader, Row

COLUMNS = ("channel", "place", "item_id", "version", "run_id", "contract")


class Delivery(NamedTuple):
    status: Literal["waiting", "written", "expired", "refused", "edited"]
    reason: str | None = None


WRITTEN = Delivery("written")
EXPIRED = Delivery("expired", "LangSmith no longer has the trace")
NOT_SHOWN = Delivery("waiting", "LangSmith does not show the run, or its project")


def enqueue(batch: Batch, wanted: str, /, **inputs: object) -> None:
    """`wanted` is a query for COLUMNS. An item waits again whenever its version changes."""
    batch.append_query(
        "deliveries",
        f"""SELECT {", ".join(COLUMNS)}, 'waiting' AS status FROM ({wanted})
        ANTI JOIN current_deliveries USING (channel, item_id, version)""",
        **inputs,
    )


def record_deliveries(ledger: Ledger, items: list[Row], results: Mapping[str, Delivery]) -> int:
    """`items` are rows of `deliveries`, and `results` are by item id. Returns how many were written."""
    rows = [
        {name: str(item[name]) for name in COLUMNS} | result._asdict()
        for item in items
        if (result := results.get(str(item["item_id"]))) and result != (item["status"], item["reason"])
    ]
    with ledger.write("deliveries") as batch:
        batch.append("deliveries", rows)
    return sum(row["status"] == "written" for row in rows)


def outbox_counts(reader: Reader) -> dict[str, dict[str, int]]:
    counts: dict[str, dict[str, int]] = {}
    for row in reader.rows(
        "SELECT channel, status, count(*) AS items FROM current_deliveries GROUP BY ALL ORDER BY ALL"
    ):
        counts.setdefault(row["channel"], {})[row["status"]] = row["items"]
    return counts
