"""Which examples a capped dataset holds."""

from collections.abc import Sequence

from recon_pipeline.ledger import Row

CORRECTED_SHARE = 0.75
DAILY_TURNOVER = 0.02


def choose_members(candidates: Sequence[Row], cap: int, retired_today: int) -> list[Row]:
    """`candidates` have `corrected` and `is_member`, and come with the latest truth first.

    Corrected runs teach most, but a dataset of failures alone cannot show that a change broke what worked.
    """
    corrected = [row for row in candidates if row["corrected"]]
    confirmed = [row for row in candidates if not row["corrected"]]
    corrected_places = min(len(corrected), max(cap - len(confirmed), int(cap * CORRECTED_SHARE)))
    turnover = max(0, max(1, int(cap * DAILY_TURNOVER)) - retired_today)
    chosen: list[Row] = []
    for group, places in ((corrected, corrected_places), (confirmed, cap - corrected_places)):
        # Members stay, except that each day a few of the oldest give way to newer truth.
        outdated = [row for row in group[places:] if row["is_member"]]
        leaving = min(turnover, len(outdated))
        turnover -= leaving
        staying = [row for row in group if row["is_member"]]
        staying = staying[: min(places, len(staying) - leaving)]
        chosen += staying + [row for row in group if not row["is_member"]][: places - len(staying)]
    return chosen
