"""Spans that do not name their trace: a patch with only its id, or a run with only its parent.

Each is kept under the id of its furthest known ancestor, and is recorded again when a further one comes.
"""

import pyarrow as pa

from recon_pipeline.core.records import furthest
from recon_pipeline.ledger.batch import Batch
from recon_pipeline.ledger.reader import in_batches, texts


def placed(batch: Batch, arrived: pa.Table) -> pa.Table:
    """With each guessed trace id followed up as far as the ledger and the other arrivals tell."""
    wanted = set(arrived["trace_id"].filter(arrived["trace_guessed"]).to_pylist())
    if not wanted:
        return arrived
    run_ids, trace_ids = arrived["run_id"].to_pylist(), arrived["trace_id"].to_pylist()
    above = {run_id: trace_id for run_id, trace_id in zip(run_ids, trace_ids, strict=True) if run_id != trace_id}
    above |= batch.pairs(
        """SELECT run_id, arg_max(trace_id, batch) FROM spans SEMI JOIN $wanted USING (run_id)
        WHERE run_id <> trace_id GROUP BY 1""",
        wanted=texts("run_id", wanted),
    )
    guessed = arrived["trace_guessed"].to_pylist()
    found = [furthest(one, above) if is_guess else one for one, is_guess in zip(trace_ids, guessed, strict=True)]
    return arrived.set_column(arrived.schema.get_field_index("trace_id"), "trace_id", pa.array(found, pa.string()))


def adopt(batch: Batch, arrived: pa.Table) -> None:
    """Move what was kept under the id of a run that now turns out to be a child."""
    if not batch.value("SELECT bool_or(trace_guessed) FROM spans"):
        return
    batch.execute(
        """CREATE OR REPLACE TEMP TABLE adopted AS
        SELECT DISTINCT ON (content_hash) s.* REPLACE (a.trace_id AS trace_id)
        FROM (FROM spans WHERE trace_guessed) s JOIN $arrived a ON a.run_id = s.trace_id AND a.run_id <> a.trace_id
        ANTI JOIN (FROM spans WHERE trace_guessed) later ON later.content_hash = s.content_hash
            AND later.batch > s.batch
        ANTI JOIN erased_content e ON e.hash = s.content_hash""",
        arrived=arrived.select(["run_id", "trace_id"]),
    )
    if not (batches := batch.column("SELECT DISTINCT batch FROM adopted")):
        return
    batch.append_query("spans", "SELECT * EXCLUDE (batch) FROM adopted")
    for table, kind in (("content", "kind = 'span'"), ("content_pieces", "true")):
        batch.append_query(
            table,
            f"""SELECT * EXCLUDE (batch) FROM (FROM {table} WHERE {kind} AND {in_batches(batches)})
            SEMI JOIN (SELECT content_hash AS hash, batch FROM adopted) USING (hash, batch)""",
        )
    if erased := batch.withhold("SELECT content_hash FROM adopted SEMI JOIN erasures USING (trace_id)"):
        batch.delete_content("FROM $erased", erased=texts("hash", erased))
