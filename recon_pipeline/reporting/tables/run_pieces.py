"""The table of some runs, a piece at a time. The ledger is closed between pieces, so no job waits for a download."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.ledger import Ledger, Reader, Table, sql_file
from recon_pipeline.ledger.reader import in_batches
from recon_pipeline.reporting.breakdown.keeping import causes_file
from recon_pipeline.reporting.listing.filters import RunFilter
from recon_pipeline.reporting.listing.selecting import Selection, select_runs
from recon_pipeline.reporting.tables.run_content import RunContent

PIECE_ROWS = 16_384
PIECE_BYTES = 16 * 2**20
"""Of traces."""

_WITH_SIZES = """SELECT c.*, coalesce(size, 0)::BIGINT AS size FROM chosen c LEFT JOIN (
    SELECT run_id, contract, sum(size) AS size FROM (
        SELECT run_id, contract, coalesce(t.trace_id, c.trace_id) AS trace_id
        FROM chosen c LEFT JOIN (SELECT *, batch AS judgement FROM turns) t USING (run_id, contract, judgement)
    ) JOIN (SELECT trace_id, size FROM spans) USING (trace_id) GROUP BY ALL
) USING (run_id, contract)"""


@dataclass(frozen=True)
class RunsWanted:
    only: RunFilter | None = None
    """None is every row. Any filter, even an empty one, leaves out gate cases as a list does."""
    include: Sequence[str] = ()
    unmasked: bool = False


Piece = Callable[[Ledger], pa.Table]


def run_pieces(ledger: Ledger, wanted: RunsWanted, masks: Masks, as_of: datetime | None = None) -> list[Piece]:
    """A function that reads each piece, the oldest first. There is at least one.

    The rows are as they stood at the call, whatever a job records meanwhile. Only an erasure shows.
    """
    with ledger.read(as_of) as reader:
        selection = select_runs(reader, wanted.only, masks, causes_file(ledger)) if wanted.only else Selection()
        places = _places(reader, selection, with_sizes=bool(wanted.include))
    weights = np.maximum(places["size"].to_numpy(), PIECE_BYTES // PIECE_ROWS)
    starts = np.flatnonzero(np.diff((np.cumsum(weights) - weights) // PIECE_BYTES)) + 1
    masks = {} if wanted.unmasked else masks
    return [
        partial(_piece, as_of, places.slice(start, end - start), wanted.include, masks)
        for start, end in pairwise([0, *starts.tolist(), len(places)])
    ]


def _places(reader: Reader, selection: Selection, with_sizes: bool) -> pa.Table:
    """Where each run's state and judgement are. Those rows never change."""
    return reader.arrow(
        f"""WITH chosen AS (
            SELECT run_id, contract, s.batch AS state, j.batch AS judgement, j.started_at, trace_id
            FROM {selection.sql} s JOIN current_judgements j USING (run_id, contract)
        )
        SELECT run_id, contract, state, judgement, size
        FROM ({_WITH_SIZES if with_sizes else "SELECT *, 0 AS size FROM chosen"})
        ORDER BY started_at, run_id, contract""",
        **selection.inputs,
    )


def _piece(as_of: datetime | None, places: pa.Table, include: Sequence[str], masks: Masks, ledger: Ledger) -> pa.Table:
    held_in = {name: in_batches(places[name].unique().to_pylist() or [0]) for name in ("state", "judgement")}
    with ledger.read(as_of) as reader:
        states, judgements = (
            reader.arrow(
                f"""FROM {name}s SEMI JOIN (SELECT run_id, contract, {name} AS batch FROM $places)
                USING (run_id, contract, batch) WHERE {batches}""",
                places=places,
            )
            for name, batches in held_in.items()
        )
        content = Table(f"(FROM content WHERE {held_in['judgement']})")
        rows = reader.arrow(sql_file(__package__, "runs"), states=states, judgements=judgements, content=content)
        if not include:
            return rows
        stored = RunContent.read(reader, states, judgements)
    return stored.added_to(rows, include, masks)
