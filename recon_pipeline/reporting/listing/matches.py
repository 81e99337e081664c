"""What `recon explain` makes of a part of an id or key."""

from collections.abc import Sequence
from dataclasses import asdict

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import JsonObject
from recon_pipeline.ledger import Reader
from recon_pipeline.reporting.listing.filters import RunFilter
from recon_pipeline.reporting.listing.pages import page_of
from recon_pipeline.reporting.listing.search import search
from recon_pipeline.reporting.listing.selecting import Selection

MAX_LISTED = 10


def partial_matches(reader: Reader, words: Sequence[str]) -> tuple[list[str], JsonObject]:
    """The run's id if only one has it, and the latest that have it with their number. Gate cases count."""
    # Several words are the parts of a composite key, or one part that was typed without quotes.
    for text in dict.fromkeys(RunFilter.parse({"q": joint.join(words)}).q for joint in " ,"):
        if text and len(found := search(reader, text)):
            selection, run_ids = Selection(), found["run_id"].unique()
            selection.among("$found", found=found)
            page = page_of(reader, selection, size=MAX_LISTED)
            listed = {"total": page.total, "runs": list(map(asdict, page.runs))}
            return run_ids.to_pylist() if len(run_ids) == 1 else [], listed
    raise ReconError(f"no run has the id or key `{' '.join(words)}`, whole or as a part.")
