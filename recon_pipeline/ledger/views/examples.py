"""Examples, read back."""

from collections.abc import Mapping

from recon_pipeline.core.keys import THREAD_NAMES, thread_text
from recon_pipeline.core.records import digest
from recon_pipeline.ledger.reader import Reader, Row, texts


def live_examples(reader: Reader, dataset: str, groups: Mapping[str, str]) -> list[Row]:
    """Each with its `inputs`, `outputs` and `metadata`. An erased example is left out."""
    rows = reader.rows(
        """SELECT example_id::VARCHAR AS id, dataset, run_id, contract, contract_hash, origin, corrected,
            split, content_hash
        FROM current_examples WHERE live AND dataset = $dataset ORDER BY id""",
        dataset=dataset,
    )
    contents = reader.content("example", (row["content_hash"] for row in rows))
    return [
        row | {"group": groups[row["id"]]} | content
        for row in rows
        if (content := contents.get(row.pop("content_hash")))
    ]


def example_groups(reader: Reader) -> dict[str, str]:
    """By example, the id of the first in its group. What a group shares may be personal data, and that id is not."""
    rows = reader.rows(
        """WITH judged AS MATERIALIZED (
            SELECT example_id, j.* FROM current_examples LEFT JOIN current_judgements j USING (run_id, contract)
        ),
        value_keys AS (
            SELECT example_id, arg_min(source || folded_key, authority) AS key
            FROM judged JOIN keys_by_source USING (run_id, contract, batch)
            WHERE source IN (SELECT source FROM current_sources WHERE kind = 'value') GROUP BY 1
        )
        SELECT example_id::VARCHAR AS id, run_id, contract, group_key::VARCHAR AS "case", thread::VARCHAR AS thread,
            key, self_contained IS NULL AND batch IS NOT NULL AS is_format_1, content_hash, batch
        FROM judged LEFT JOIN value_keys USING (example_id)
        JOIN (SELECT example_id, min(batch) AS first_batch FROM examples GROUP BY 1) USING (example_id)
        ORDER BY first_batch, id"""
    )
    _complete_format_1(reader, [row for row in rows if row["is_format_1"]])
    firsts: dict[tuple[str, ...], str] = {}
    groups = {}
    for row in rows:
        kind = next(kind for kind in ("case", "thread", "key", "id") if row[kind])
        groups[row["id"]] = firsts.setdefault((row["contract"], kind, row[kind]), row["id"])
    return groups


def _complete_format_1(reader: Reader, rows: list[Row]) -> None:
    """Its judgements have the case only in their content, and the thread only in the run's."""
    if not rows:
        return
    roots = reader.rows(
        "SELECT run_id, content_hash, batch FROM spans SEMI JOIN $runs USING (run_id) ORDER BY batch",
        runs=texts("run_id", (row["run_id"] for row in rows)),
    )
    details, spans, threads = reader.content_of("judgement", rows), reader.content_of("span", roots), {}
    for root in roots:
        metadata = spans.get(root["content_hash"], {}).get("metadata") or {}
        if thread := next((thread_text(metadata[name]) for name in THREAD_NAMES if name in metadata), None):
            threads[root["run_id"]] = digest(thread)
    for row in rows:
        label = details.get(row["content_hash"], {}).get("case")
        row |= {"case": label and digest(label), "thread": threads.get(row["run_id"])}
