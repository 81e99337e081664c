"""Times as people type them."""

from datetime import UTC, date, datetime, time

from recon_pipeline.core.errors import ReconError


def parse_time(text: str, *, day_means: time = time.min) -> datetime:
    """An ISO day or time, in UTC unless it names a zone."""
    try:
        return datetime.combine(date.fromisoformat(text.strip()), day_means, UTC)
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ReconError(f"`{text}` is not a time. Write it as 2026-11-05 or 2026-11-05T14:30:00Z.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def parse_as_of(moment: str | datetime | None) -> datetime | None:
    """A bare day means its end."""
    return None if moment is None else parse_time(str(moment), day_means=time.max)


def utc_now() -> datetime:
    return datetime.now(UTC)
