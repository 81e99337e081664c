"""Ids and times, as LangSmith spells them."""

from datetime import UTC, datetime
from uuid import UUID


def as_uuid(text: str) -> str | None:
    """The usual spelling of an id, or None for text that LangSmith cannot hold as one."""
    try:
        return str(UUID(text))
    except ValueError:
        return None


def as_utc(value: datetime | str) -> datetime:
    """The older routes write UTC with no offset."""
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
