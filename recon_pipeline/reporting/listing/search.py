"""Finding runs by any part of a key or id, in any case. The text is never a pattern."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.core.records import canonical
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.judged_runs import evidence_in, judged_chunks
from recon_pipeline.ledger import Reader, Row, sql_file
from recon_pipeline.ledger.lookup import folded_keys
from recon_pipeline.ledger.reader import texts

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def search(reader: Reader, text: str) -> pa.Table:
    """`run_id` and `contract`, perhaps repeated. Commas may part the pieces of a composite key."""
    parts = [part.strip() for part in text.split(",") if part.strip()] or [text]
    word = canonical(max(" ".join(parts).split(), key=len)).decode()[1:-1]
    # OpenTelemetry's ids have no dashes, and LangSmith shows them with some.
    is_undashed = _UUID.fullmatch(text) and reader.value(
        "SELECT true FROM spans WHERE tracer = 'otlp' AND run_id = $id LIMIT 1", id=text.replace("-", "").lower()
    )
    given = {"id": text.replace("-", "") if is_undashed else text, "folded": folded_keys([text])}
    found = reader.arrow(sql_file(__package__, "search"), text=text, parts=parts, word=word, **given)
    later = pa.Table.from_pylist(list(_by_later_keys(reader, found, text, parts, word)), found.schema)
    return pa.concat_tables([found, later])


def _by_later_keys(reader: Reader, found: pa.Table, text: str, parts: Sequence[str], word: str) -> Iterator[Row]:
    """The text of a key that only a later turn has is in that turn's trace, and nowhere else."""
    unsearched = reader.arrow(
        """SELECT run_id, contract, contract_hash, t.trace_id FROM current_turns t
        SEMI JOIN (FROM run_keys WHERE is_aside) USING (run_id, contract, batch)
        ANTI JOIN $found USING (run_id, contract) JOIN judgements USING (run_id, contract, batch)""",
        found=found,
    )
    if not len(unsearched):
        return
    candidates = reader.pairs(
        """SELECT contract_hash, list(DISTINCT t.run_id) FROM $turns t JOIN spans s USING (trace_id)
        WHERE s.content_hash IN (
            SELECT hash FROM content WHERE kind = 'span' AND (whole_size > 0 OR contains(lower(body), lower($word)))
        )
        GROUP BY 1""",
        turns=unsearched,
        word=word,
    )
    snapshots = load_snapshots(reader)
    for contract_hash, run_ids in candidates.items():
        terms = snapshots[contract_hash].terms
        for chunk in judged_chunks(reader, terms.name, texts("run_id", run_ids)):
            for run_id, evidence in evidence_in(reader, chunk):
                if isinstance(evidence, Conversation) and any(
                    _has(key, text, parts) for outcome in terms.outcomes for key in evidence.keys(outcome.key)
                ):
                    yield {"run_id": run_id, "contract": terms.name}


def _has(key: Sequence[str], text: str, parts: Sequence[str]) -> bool:
    whole = " ".join(key).lower()
    return text.lower() in whole or (len(key) > 1 and all(part.lower() in whole for part in parts))
