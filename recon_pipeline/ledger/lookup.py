"""Finding runs by what a person has at hand: a run's id or a business key."""

from collections.abc import Sequence

from recon_pipeline.core.keys import key_digests
from recon_pipeline.ledger.reader import Reader, texts


def key_spellings(words: Sequence[str]) -> list[list[str]]:
    """The parts of a composite key may be given as several words, or as one with commas."""
    spellings = [words, *([words[0].split(",")] if len(words) == 1 else [])]
    return [[part.strip() for part in parts] for parts in spellings]


def folded_keys(words: Sequence[str]) -> list[str]:
    return [folded for parts in key_spellings(words) if (folded := key_digests(parts)[1])]


def find_runs(reader: Reader, words: Sequence[str]) -> list[str]:
    by_id = reader.column(
        """SELECT DISTINCT run_id FROM spans
        WHERE is_root AND (run_id = $id OR tracer = 'otlp' AND run_id = lower(replace($id, '-', '')))""",
        id=" ".join(words).strip(),
    )
    if by_id:
        return by_id
    exact = [key_digests(parts)[0] for parts in key_spellings(words)]
    return reader.column(
        """SELECT run_id FROM (
            SELECT run_id, closes_at FROM run_keys WHERE folded_key IN (SELECT unnest($folded::UUID[]))
            QUALIFY list_contains($exact::UUID[], key) OR NOT bool_or(list_contains($exact::UUID[], key)) OVER ()
        ) GROUP BY run_id ORDER BY min(closes_at), run_id""",
        folded=folded_keys(words),
        exact=exact,
    )


def subjects_of(reader: Reader, run_ids: Sequence[str]) -> list[tuple[str, str | None]]:
    """The run id and contract under which each run is judged: its own, or its conversation's. In the same order."""
    found = reader.pairs(
        """SELECT id, list(DISTINCT (run_id, contract)) FROM (
            SELECT run_id AS id, run_id, contract FROM current_judgements SEMI JOIN $runs USING (run_id)
            UNION ALL SELECT turn_id, run_id, contract FROM current_turns WHERE turn_id IN (FROM $runs)
        ) GROUP BY id""",
        runs=texts("run_id", run_ids),
    )
    return list(dict.fromkeys(one for run_id in run_ids for one in sorted(found.get(run_id, [(run_id, None)]))))
