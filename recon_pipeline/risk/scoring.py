"""Giving runs their risk."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from recon_pipeline.contracts.snapshot import Mask
from recon_pipeline.engine.judged_runs import judged_chunks
from recon_pipeline.engine.risk_subjects import Subject, subjects_in
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.ledger.reader import texts
from recon_pipeline.ledger.views.risk import Standing, load_model
from recon_pipeline.stats.risk_model import Model

MOST_SCORED = 50_000
"""Of a contract's runs in one job, the latest first."""
# A fit knows only runs with a state, and one may have been judged before it and settled after.
_NEW = f"""SELECT run_id FROM (
    FROM current_judgements WHERE contract = $contract AND receipt_id IS NULL AND finished AND (
        batch > $through
        OR run_id IN (SELECT run_id FROM states WHERE contract = $contract AND batch > $through AND replaces IS NULL)
    )
) j ANTI JOIN erasures USING (run_id)
ANTI JOIN (FROM risks WHERE contract = $contract AND batch >= $model) r ON (r.run_id, r.judgement) = (j.run_id, j.batch)
ORDER BY started_at DESC LIMIT {MOST_SCORED}"""


def read_subjects(
    ledger: Ledger, contract: str, run_ids: Iterable[str], *, with_words: bool, mask: Mask | None = None
) -> Iterator[Subject]:
    """The ledger is free between chunks."""
    with ledger.read() as reader:
        chunks = judged_chunks(reader, contract, texts("run_id", run_ids))
    for chunk in chunks:
        with ledger.read() as reader:
            subjects = subjects_in(reader, contract, chunk, with_words=with_words, mask=mask)
        yield from subjects


def scored(ledger: Ledger, contract: str, model: Model, run_ids: Iterable[str]) -> list[Row]:
    return [
        {"run_id": one.run_id, "contract": contract, "judgement": one.judgement, "risk": one.risk(model)}
        for one in read_subjects(ledger, contract, run_ids, with_words=model.reads_words)
    ]


def score_new_runs(ledger: Ledger, contract: str, standing: Standing) -> int:
    """Those judged since the model was fitted, for the first time or again."""
    with ledger.read() as reader:
        if not (new := reader.column(_NEW, contract=contract, through=standing.through, model=standing.number)):
            return 0
        model = load_model(reader, standing.number)
    if not (rows := scored(ledger, contract, model, new)):
        return 0
    with ledger.write("risks") as batch:
        query = """SELECT *, $model AS model, run_id NOT IN (
            SELECT run_id FROM states WHERE contract = $contract AND batch <= $through
            GROUP BY 1 HAVING arg_max(is_right IS NOT NULL, batch)
        ) AS is_ahead FROM $rows"""
        about = {"contract": contract, "model": standing.number, "through": standing.through}
        return batch.append_query("risks", query, rows=pa.Table.from_pylist(rows), **about)
