"""Keeping the cells of erased rows and keys from coming back with a later file."""

from itertools import permutations

import pyarrow as pa

from recon_pipeline.core.keys import key_digests
from recon_pipeline.core.records import parse_json
from recon_pipeline.ledger import Batch

_ERASED_KEYS = """SELECT folded_key FROM erased_keys k
LEFT JOIN source_names n ON n.source = k.source AND is_among(k.batch, since, through)
WHERE coalesce(renamed_to, k.source, $source) = $source"""


def withhold_erased_rows(batch: Batch, arrived: pa.Table, source: str, earlier_reading: int | None) -> None:
    """For the rows that the batch has appended out of `arrived`."""
    if not batch.value("SELECT EXISTS (FROM erased_content) OR EXISTS (FROM erased_keys)"):
        return
    # Other settings read the same line as other content.
    batch.withhold(
        """SELECT content_hash FROM $arrived WHERE line IN (
            SELECT line FROM delivered_rows WHERE batch = $earlier AND content_hash IN (SELECT hash FROM erased_content)
        ) AND content_hash NOT IN (SELECT hash FROM content WHERE kind = 'outcome')""",
        arrived=arrived,
        earlier=earlier_reading,
    )
    erased = set(batch.column(f"SELECT folded_key::VARCHAR FROM ({_ERASED_KEYS})", source=source))
    if not erased:
        return
    # A run that was spared still needs its truth.
    batch.withhold(
        f"""SELECT content_hash FROM rows_by_owner WHERE batch >= {batch.number} AND folded_key IN ({_ERASED_KEYS})
        AND key NOT IN (
            SELECT key FROM run_keys SEMI JOIN erased_keys USING (folded_key) ANTI JOIN erasures USING (run_id)
        )""",
        source=source,
    )
    # The key of a row of the wrong width may be in any of its cells.
    parts = batch.value(
        "SELECT json_array_length(settings, 'key') FROM current_sources WHERE source = $source", source=source
    )
    keyless = batch.pairs(
        "SELECT content_hash, body FROM $arrived WHERE key IS NULL AND kind = 'rejected'", arrived=arrived
    )
    holding_one = [
        content_hash
        for content_hash, body in keyless.items()
        if any(
            key_digests(key)[1] in erased
            for key in permutations(filter(None, parse_json(body)["cells"].values()), parts)
        )
    ]
    batch.withhold("SELECT unnest($found::VARCHAR[])", found=holding_one)
