"""What the reads of SQL sources add to their rows, as inputs of settle.sql."""

import pyarrow as pa

from recon_pipeline.ledger import Reader, Table
from recon_pipeline.ledger.views.query_coverage import TIME, has_queries, query_coverage

# Each read repeats a row until the row leaves the result, or a rejected one with its key stands beside it.
_REPEATED = """SELECT r.source, fingerprint::VARCHAR AS fingerprint, until AS taken_at
FROM (
    SELECT source, fingerprint, least(left_in, rejected_in, $through + 1) AS left_in
    FROM query_rows SEMI JOIN $readings USING (batch) SEMI JOIN $claims USING (source, fingerprint)
    LEFT JOIN (
        SELECT source, folded_key, min(batch) AS rejected_in FROM query_rows
        WHERE kind = 'rejected' AND coalesce(left_in > $through, true) GROUP BY ALL
    ) USING (source, folded_key)
    WHERE so_far = is_right
) r ASOF LEFT JOIN (
    SELECT source, batch, max(covered_until) OVER (PARTITION BY source ORDER BY batch) AS until
    FROM $covered WHERE kind = 'label'
) reads ON reads.source = r.source AND r.left_in > reads.batch"""
_REJECTED = """SELECT e.run_id, e.contract, e.source
FROM query_rows r SEMI JOIN $readings USING (batch) JOIN $expectations e USING (source, folded_key)
WHERE (r.source_kind, r.kind) = ('event', 'rejected') AND coalesce(left_in > $through, true)
    AND e.started_at < r.first_read_at"""
_OF_READS = {
    "repeated_by_reads": (_REPEATED, {"source": pa.string(), "fingerprint": pa.string(), "taken_at": TIME}),
    "rejected_in_reads": (_REJECTED, dict.fromkeys(("run_id", "contract", "source"), pa.string())),
}


def known_from_reads(reader: Reader, through: int, matched: dict[str, Table]) -> dict[str, pa.Table]:
    covered, is_needed = query_coverage(reader, through), has_queries(reader)
    return {"covered_by_reads": covered} | {
        name: reader.arrow(query, through=through, covered=covered, **matched)
        if is_needed
        else pa.schema(columns).empty_table()
        for name, (query, columns) in _OF_READS.items()
    }
