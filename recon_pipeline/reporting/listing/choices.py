"""The values that a list's filters can be given."""

from dataclasses import dataclass

from recon_pipeline.contracts.pinned import load_snapshots
from recon_pipeline.ledger import Reader
from recon_pipeline.reporting.listing.filters import NO_RELEASE

MAX_RELEASES = 100


@dataclass(frozen=True)
class Choices:
    contracts: list[str]
    releases: list[str]
    """The latest first."""
    checks: list[str]


def choices_for(reader: Reader, contract: str | None) -> Choices:
    terms = [snapshot.terms for snapshot in load_snapshots(reader).values()]
    releases = reader.column(
        f"""SELECT release FROM judgements WHERE contract = coalesce($contract, contract) AND receipt_id IS NULL
        GROUP BY 1 ORDER BY max(started_at) DESC, 1 LIMIT {MAX_RELEASES}""",
        contract=contract,
    )
    checks = {check for one in terms if contract in (None, one.name) for check in one.checks}
    return Choices(sorted({one.name for one in terms}), [name or NO_RELEASE for name in releases], sorted(checks))
