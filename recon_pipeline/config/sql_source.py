"""An outcome source that is a query."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Self

from pydantic import field_validator, model_validator

from recon_pipeline.config.sources import Source
from recon_pipeline.config.strict_yaml import Duration, Strict


class Sql(Strict):
    url_env: str
    """The environment variable with the address, which holds a password."""
    query: str
    timeout: Duration = "5m"
    overlap: Duration = "1d"
    """How far `:since` reaches back, for rows that commit late."""
    lag: Duration = "6h"
    """How long a row may take to reach the table."""
    heartbeat: str | None = None
    """A query for the last time at which the table is known to have been filled."""
    complete_since: date | None = None
    """The owner's word that the query returns every event from this day on."""

    @field_validator("url_env")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("write the name of an environment variable, such as DESK_URL, and put the address in that")
        return name


class SqlSource(Source):
    sql: Sql

    @property
    def covers_time(self) -> bool:
        """Whether it matters up to when the result is complete."""
        return bool(self.event or self.so_far)

    @property
    def is_grouped(self) -> bool:
        return isinstance(self.value, dict) and any(field.combine or field.rows for field in self.value.values())

    @model_validator(mode="after")
    def _says_what_time_it_covers(self) -> Self:
        """In place of the rule for files."""
        for setting in ("covers", "folder", "sheet", "encoding"):
            if getattr(self, setting):
                raise ValueError(f"`{setting}` is for files; a source with `sql` has none")
        if self.covers_time and not self.observed_at:
            raise ValueError(f"{'an event source' if self.event else '`so_far`'} needs `observed_at`")
        if self.sql.heartbeat and not self.covers_time:
            raise ValueError("`heartbeat` is for event sources, and for labels with `so_far`")
        if self.sql.complete_since and not self.event:
            raise ValueError("`complete_since` is for event sources")
        return self


def without_queries(sources: Mapping[str, Source]) -> dict[str, Source]:
    """The sources that have a folder."""
    return {name: source for name, source in sources.items() if not isinstance(source, SqlSource)}
