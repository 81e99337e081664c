"""The `sources` of recon.yaml: how the files of each outcome source read."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Discriminator, Tag, field_validator, model_validator

from recon_pipeline.config.strict_yaml import Strict, Words

SourceKind = Literal["value", "label", "event"]


class ValueField(Strict):
    """One field of a reference: a column, or `rows`, a list with one object for each row of the key."""

    column: str | None = None
    type: Literal["text", "decimal", "date", "boolean", "json"] = "text"
    combine: Literal["sum"] | None = None
    optional: bool = False
    rows: "dict[str, ValueField] | None" = None

    @model_validator(mode="before")
    @classmethod
    def _from_column_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if (self.column is None) == (not self.rows):
            raise ValueError("give either `column` or `rows`")
        if self.combine and self.type != "decimal":
            raise ValueError("`combine: sum` needs `type: decimal`")
        if any(field.rows or field.combine for field in (self.rows or {}).values()):
            raise ValueError("the fields of `rows` are plain columns")
        return self


class Label(Strict):
    column: str
    right: Words | None = None
    wrong: Words | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_column_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value


Value = Annotated[
    Annotated[str, Tag("<column>")] | Annotated[dict[str, ValueField], Tag("<fields>")],
    Discriminator(lambda value: "<column>" if isinstance(value, str) else "<fields>"),
]


class Source(Strict):
    key: Words
    observed_at: str | None = None
    where: dict[str, Words] = {}
    value: Value | None = None
    label: Label | None = None
    event: Literal["wrong", "right"] | None = None
    covers: Literal["days_in_name", "until_name"] | None = None
    dates: str | None = None
    """`dmy`, `mdy` or a `strptime` pattern."""
    decimal: Literal[".", ","] | None = None
    timezone: str = "UTC"
    sheet: str | None = None
    encoding: str | None = None
    shared_key: bool = False
    representative: bool = False

    @property
    def kind(self) -> SourceKind:
        return "event" if self.event else "label" if self.label else "value"

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("not a time zone; write one such as Europe/Berlin") from None
        return name

    @field_validator("dates")
    @classmethod
    def _is_an_order_or_a_pattern(cls, dates: str | None) -> str | None:
        if dates is None or dates in ("dmy", "mdy"):
            return dates
        if "%Z" in dates:
            raise ValueError("`%Z` would drop the zone; write its name as plain text, and set `timezone`")
        sample = datetime(2026, 11, 25, 15, tzinfo=UTC)
        try:
            read = datetime.strptime(sample.strftime(dates), dates).replace(tzinfo=UTC)
        except (ValueError, re.error):
            read = None
        if read not in (sample, sample.replace(hour=0)):
            raise ValueError(
                'write `dmy`, `mdy` or a strptime pattern with year, month and day, such as "%d.%m.%Y %H.%M" '
                "(`%I` needs `%p`)"
            )
        return dates

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("not an encoding; write one such as cp1252, cp932 or utf-8") from None
        return name

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(map(bool, (self.value, self.label, self.event))) != 1:
            raise ValueError("give exactly one of `value`, `label` and `event`")
        if self.event and not (self.observed_at and self.covers):
            raise ValueError("an event source needs `observed_at` and `covers`")
        if self.covers and not self.event:
            raise ValueError("`covers` is for event sources only")
        return self
