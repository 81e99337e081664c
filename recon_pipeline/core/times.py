"""Times as people type and read them, and as numbers."""

from datetime import UTC, date, datetime, time, timedelta

from recon_pipeline.core.errors import ReconError

EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def parse_time(text: str, *, day_means: time = time.min) -> datetime:
    """An ISO day or time, as UTC. One that names no zone is in UTC already."""
    try:
        return datetime.combine(date.fromisoformat(text.strip()), day_means, UTC)
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ReconError(f"`{text}` is not a time. Write it as 2026-11-05 or 2026-11-05T14:30:00Z.") from None


def parse_as_of(moment: str | datetime | None) -> datetime | None:
    """A bare day means its end, and today's means now. In the future, windows would seem closed that are open."""
    if moment is None:
        return None
    text, now = str(moment), utc_now()
    if text.strip().lower() == "today":
        return now
    if parse_time(text) > now:
        raise ReconError(f"`{text}` is in the future, and one can only look back. It is now {spelt_out(now)}.")
    return min(now, parse_time(text, day_means=time.max))


def spelt_out(moment: datetime) -> str:
    utc = moment.astimezone(UTC)
    return f"{utc.day} {utc:%b %Y %H:%M} UTC"


def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND


def utc_now() -> datetime:
    return datetime.now(UTC)
