"""Appending readings. Each is a batch of its own, and many small ones share a transaction."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa

from recon_pipeline.core.times import EPOCH
from recon_pipeline.ledger import Batch, Reader, Row, Table, sql_file
from recon_pipeline.outcomes.reading import Reading
from recon_pipeline.outcomes.withholding import withhold_erased_rows

Delivery = tuple[Reading, Row]
"""With its row for `outcome_files`."""
CLOCKS_DIFFER = timedelta(minutes=5)
# A row that was dated ahead when it came shows nothing, even once its time has passed.
_LATEST = """SELECT batch, max(coalesce(day_start, observed_at)) FROM $rows new
WHERE coalesce(day_start, observed_at) <= $read_at + $allowed AND NOT EXISTS (
    FROM delivered_rows old JOIN file_readings f USING (batch)
    WHERE f.source = $source AND (old.kind = 'rejected' OR old.observed_at > old.first_read_at)
        AND old.content_hash = new.content_hash
        AND coalesce(new.day_start, new.observed_at) > old.first_read_at + $allowed
) GROUP BY 1"""
_FACTS = Table(
    """(content_hash, kind, reason, key::UUID, folded_key::UUID, loose_key::UUID, observed_at, day_start, is_right,
    filled, fingerprint::UUID, part)"""
)
# A rejected row is always stored, so that what looks for those need not look among the repeats.
_STORED_BEFORE = """CREATE OR REPLACE TEMP TABLE stored_before AS
SELECT $facts AS facts, unnest(min({stored_in: batch, stored_line: line}))
FROM outcome_rows SEMI JOIN $arrived USING (content_hash) WHERE kind <> 'rejected' AND dated_at IS NULL
GROUP BY facts"""
_REPEATS = """SELECT line, first_read_at, stored_in, stored_line, batch,
    if(as_before.first_read_at = first_read_at, as_before.said_in, NULL) AS carried_from
FROM arriving_rows WHERE stored_in IS NOT NULL ORDER BY batch, line"""
_NEW_CONTENT = """SELECT DISTINCT content_hash AS hash, body, 'outcome' AS kind FROM $arrived
WHERE content_hash NOT IN (SELECT hash FROM content WHERE kind = 'outcome' UNION ALL SELECT hash FROM erased_content)"""


def record_readings(batch: Batch, deliveries: Sequence[Delivery], replaces: Row | None = None) -> None:
    """All are of one source, and the transaction has a batch for each. Only one that is alone `replaces` another."""
    first, earlier = deliveries[0][1], replaces["batch"] if replaces else None
    same_bytes = bool(replaces and replaces["content_hash"] == first["content_hash"])
    files = [
        file
        | {"batch": number, "rejected": reading.rejected, "replaces": earlier}
        | {"first_read_at": replaces["first_read_at"] if replaces and same_bytes else batch.time_of(number)}
        for number, (reading, file) in enumerate(deliveries, batch.number)
    ]
    arrived = _together([reading.table for reading, _ in deliveries], files)
    is_of_files = first["provider"] == "file"
    if is_of_files and first["so_far"] is not None:
        _add_export_times(batch, files, arrived)
    batch.append_numbered("outcome_files", "FROM $files", files=pa.Table.from_pylist(files))
    if is_of_files and (batch.value(_STORED_BEFORE, facts=_FACTS, arrived=arrived) or replaces):
        batch.execute(
            sql_file(__package__, "arriving_rows"),
            arrived=arrived,
            stored_before=Table("stored_before"),
            facts=_FACTS,
            earlier=earlier,
            earlier_read_at=replaces["first_read_at"] if replaces else EPOCH,
            same_bytes=same_bytes,
            same_settings=bool(replaces and replaces["settings_hash"] == first["settings_hash"]),
        )
        new = "SELECT * EXCLUDE (stored_in, stored_line, as_before) FROM arriving_rows WHERE stored_in IS NULL"
        batch.append_numbered("outcome_rows", f"{new} ORDER BY batch, line")
        batch.append_numbered("repeated_rows", _REPEATS)
    else:
        batch.append_numbered("outcome_rows", "SELECT * EXCLUDE (body) FROM $arrived", arrived=arrived)
    withhold_erased_rows(batch, arrived, first["source"], earlier)
    batch.append_query("content", _NEW_CONTENT, arrived=arrived)


def _together(tables: list[pa.Table], files: list[Row]) -> pa.Table:
    rows = pa.concat_tables(tables)
    rows = rows.combine_chunks() if len(tables) > 1 else rows
    own = pa.table({name: [file[name] for file in files] for name in ("batch", "first_read_at")})
    own = own.take(np.repeat(np.arange(len(files)), [len(table) for table in tables]))
    return rows.append_column("batch", own["batch"]).append_column("first_read_at", own["first_read_at"])


def _add_export_times(reader: Reader, files: list[Row], arrived: pa.Table) -> None:
    """An export is at least as recent as its latest row, however late it was delivered."""
    read_at: datetime = files[0]["first_read_at"]
    latest = reader.pairs(_LATEST, rows=arrived, source=files[0]["source"], read_at=read_at, allowed=CLOCKS_DIFFER)
    for file in files:
        file["taken_at"] = min(latest.get(file["batch"], EPOCH), read_at)
