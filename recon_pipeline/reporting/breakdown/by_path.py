"""`recon breakdown`: accuracy for each value at a path, with the fields and weak spots of the same runs."""

from collections import defaultdict
from datetime import datetime

import msgspec
import numpy as np
import pyarrow as pa

from recon_pipeline.contracts.paths import checked_path
from recon_pipeline.contracts.pinned import require_contract
from recon_pipeline.contracts.todays_masks import Masks
from recon_pipeline.core.errors import ReconError, suggest
from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import is_blank
from recon_pipeline.engine.judged_runs import evidence_in, judged_chunks
from recon_pipeline.formats.traces.documents import as_text
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.traces import Chunk
from recon_pipeline.ledger.views.population import POPULATION, runs_by_contract
from recon_pipeline.reporting.breakdown.causes import causes_of, runs_in_view
from recon_pipeline.reporting.breakdown.fields import field_figures
from recon_pipeline.reporting.breakdown.records import FieldFigures, Group, WeakSpot
from recon_pipeline.stats.accuracy import Sample, Weighed
from recon_pipeline.stats.runs import UNKNOWN, WRONG

MAX_GROUPS = 1_000
MAX_VALUE = 200


class Breakdown(msgspec.Struct):
    contract: str
    release: str | None
    runs: int
    by: str | None
    groups: list[Group]
    """The largest first."""
    other_values: int
    """Beyond MAX_GROUPS."""
    erased: int
    fields: list[FieldFigures]
    weak_spots: list[WeakSpot]
    looked_at: int
    """The runs that weak spots were looked for in."""
    no_spot_because: str | None


def breakdown(
    ledger: Ledger, masks: Masks, contract: str, by: str | None, release: str | None, as_of: datetime | None
) -> Breakdown:
    try:
        path = by and checked_path(by)
    except ValueError as error:
        raise ReconError(f"--by: {error}") from None
    mask = masks.get(contract)
    with ledger.read(as_of) as reader:
        require_contract(reader, contract)
        everything = Weighed.of(runs_by_contract(reader)[contract])
        if release and release not in (known := everything.runs.releases):
            hint = suggest(release, known) if known else "Its runs have none; see `map.release`."
            raise ReconError(f"`{contract}` has no release `{release}`. {hint}")
        weighed = runs_in_view(everything, release)
        causes = causes_of(reader, contract, everything, mask, release)
        fields = causes.fields if causes.looked_at == causes.runs else field_figures(reader, weighed.runs, mask)
        if mask and mask.fields:
            # Only of the runs that were read is it known whether a field's name is a masked value.
            checked = {one.field for one in causes.fields}
            fields = [one for one in fields if one.field in checked]
        runs = reader.arrow(
            f"""SELECT run_id, place, run_id IN (SELECT run_id FROM erasures) AS is_erased
            FROM {POPULATION} p JOIN $runs r ON r.position = p.rowid""",
            runs=pa.table({"position": weighed.runs.position, "place": np.arange(len(weighed.runs))}),
        )
        chunks = judged_chunks(reader, contract, runs) if path else []
    places = _places_by_value(ledger, as_of, chunks, runs, path) if path else {}
    if path and set(places) == {None}:
        raise ReconError(
            f"--by: no run of `{contract}` has a value at `{path}`. `recon check` tries paths on a sample."
        )
    largest = sorted(places, key=lambda value: (-len(places[value]), value or ""))[:MAX_GROUPS]
    return Breakdown(
        *(contract, release, causes.runs, path),
        [_group(value, weighed[np.sort(places[value])]) for value in largest],
        len(places) - len(largest),
        int(runs["is_erased"].to_numpy().sum()),
        *(fields, causes.weak_spots, causes.looked_at, causes.no_spot_because),
    )


def _places_by_value(
    ledger: Ledger, as_of: datetime | None, chunks: list[Chunk], runs: pa.Table, path: str
) -> dict[str | None, list[int]]:
    """A run with a list there, such as its tags, counts under each item."""
    place_of, places = dict(zip(runs["run_id"].to_pylist(), runs["place"].to_pylist(), strict=True)), defaultdict(list)
    for chunk in chunks:
        with ledger.read(as_of) as reader:
            found = evidence_in(reader, chunk)
        for run_id, run in found:
            items = value if isinstance(value := run.find(path), list) else [value]
            texts = {(key_text(item) or as_text(item))[:MAX_VALUE] for item in items if not is_blank(item)}
            for text in texts or [None]:
                places[text].append(place_of[run_id])
    return places


def _group(value: str | None, weighed: Weighed) -> Group:
    sample, truth = Sample(weighed), weighed.runs.truth
    return Group(
        value, len(truth), int((truth != UNKNOWN).sum()), int((truth == WRONG).sum()), sample.accuracy, sample.obstacle
    )
