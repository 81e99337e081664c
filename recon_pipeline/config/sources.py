"""The `sources` of recon.yaml: how the files of each outcome source read."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    PlainSerializer,
    PlainValidator,
    Tag,
    field_validator,
    model_validator,
)

from recon_pipeline.config.strict_yaml import Strict, Words
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import as_place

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


def _as_bound(text: Any) -> Decimal | date:
    with suppress(ValueError):
        if re.fullmatch(r"-?\d{1,30}(\.\d{1,30})?", str(text)):
            return Decimal(str(text))
        return date.fromisoformat(str(text))
    raise ValueError("write a number such as 0 or 2.5, or a day such as 2026-11-25")


Bound = Annotated[Decimal | date, PlainValidator(_as_bound), PlainSerializer(str)]
_COMPARISONS = {"above": operator.gt, "below": operator.lt, "at_least": operator.ge, "at_most": operator.le}


class Rule(Strict):
    """In place of a list of words: all but some words, or a range of numbers or days."""

    model_config = ConfigDict(serialize_by_alias=True)

    excluded: Words | None = Field(None, alias="not")
    above: Bound | None = None
    below: Bound | None = None
    at_least: Bound | None = None
    at_most: Bound | None = None

    @property
    def bounds(self) -> list[tuple[Callable[[Any, Any], bool], Decimal | date]]:
        return [(holds, bound) for name, holds in _COMPARISONS.items() if (bound := getattr(self, name)) is not None]

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if not self.excluded and not self.bounds:
            raise ValueError("give `not`, `above`, `below`, `at_least` or `at_most`")
        if len({type(bound) for _, bound in self.bounds}) > 1:
            raise ValueError("compare with numbers or with days, not with both")
        return self


Wanted = Annotated[
    Annotated[Words, Tag("<words>")] | Annotated[Rule, Tag("<rule>")],
    Discriminator(lambda given: "<rule>" if isinstance(given, dict | Rule) else "<words>"),
]


class Label(Strict):
    column: str
    right: Wanted | None = None
    wrong: Wanted | None = None
    so_far: Literal["right", "wrong"] | None = None
    """The side that may still turn, as a count of 0 may. It holds only in an export made after the run's window."""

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
    where: dict[str, Wanted] = {}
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
    folder: str | None = Field(default=None, min_length=1, exclude=True)
    """In place of inbox/NAME. It is in no dump, since where a file lies does not change what it says."""

    @property
    def kind(self) -> SourceKind:
        return "event" if self.event else "label" if self.label else "value"

    @property
    def so_far(self) -> Literal["right", "wrong"] | None:
        return self.label.so_far if self.label else None

    @field_validator("folder")
    @classmethod
    def _is_a_place(cls, folder: str | None) -> str | None:
        try:
            as_place(folder or "", Path())
        except (ReconError, RuntimeError) as error:
            raise ValueError(str(error)) from None
        return folder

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
        return self

    @model_validator(mode="after")
    def _says_what_time_it_covers(self) -> Self:
        if self.event and not (self.observed_at and self.covers):
            raise ValueError("an event source needs `observed_at` and `covers`")
        if self.so_far and not self.observed_at:
            raise ValueError("`so_far` needs `observed_at`, whose latest value shows how recent an export is")
        if self.covers and not (self.event or self.so_far):
            raise ValueError("`covers` is for event sources, and for labels with `so_far`")
        return self
