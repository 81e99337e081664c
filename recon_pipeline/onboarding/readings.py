"""The ways in which an outcome table could be read as a source, the likeliest first."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from recon_pipeline.config.sources import Source
from recon_pipeline.config.sql_source import SqlSource
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import JsonObject
from recon_pipeline.formats.tables import coverage
from recon_pipeline.formats.tables.outcomes import named_columns, outcomes_in
from recon_pipeline.onboarding.joining import Join
from recon_pipeline.onboarding.meanings import ANY_DAY, Kind, Meaning, find_meanings
from recon_pipeline.onboarding.timing import DAY, Times, Timing, choose_window, find_timing
from recon_pipeline.onboarding.values import find_value

TIMES_TRIED = 2


def _as_source(settings: JsonObject) -> Source:
    return (SqlSource if "sql" in settings else Source).model_validate(settings)


@dataclass(frozen=True)
class Reading:
    meaning: Meaning
    settings: JsonObject
    """Of the source."""
    within: str
    why_within: str
    caveat: str | None = None
    doubt: str | None = None
    """Why only its owner can choose it."""

    @property
    def source(self) -> Source:
        return _as_source(self.settings)

    @property
    def has_one_side(self) -> bool:
        """Whether all the rows that it keeps say the same."""
        source = self.source
        is_filtered = (
            source.label and source.label.wrong and source.where.get(source.label.column) == source.label.wrong
        )
        return "event" in self.meaning.settings or bool(is_filtered)

    def bad_news_only(self) -> "Reading":
        """Beside another source, its good news must not hide that one's bad news."""
        if not (label := self.source.label) or self.meaning.kind not in (Kind.REOPENING, Kind.MISHAP, Kind.RATING):
            return self
        wrong = self.settings["label"]["wrong"] if label.wrong else ["no"]
        where = self.settings.get("where", {}) | {label.column: wrong}
        return replace(
            self, settings=self.settings | {"where": where, "label": {"column": label.column, "wrong": wrong}}
        )


def find_readings(join: Join, file_name: str, given: JsonObject, now: datetime) -> list[Reading]:
    """`given` are the settings that the source has anyway."""
    meanings = find_meanings(join, file_name)
    # A pull request holds what its run wrote, be that right or wrong.
    if all(one.kind != Kind.MERGE for one in meanings) and (value := find_value(join)):
        meanings.append(value)
    # A count or a state says both right and wrong, and a column of times only one of them.
    meanings.sort(key=lambda one: (one.kind, "event" in one.settings))
    drafter = _Drafter(join, find_timing(join, given, now), file_name, given.get("sql"))
    return [reading for meaning in meanings for reading in drafter.readings(meaning)]


@dataclass(frozen=True)
class _Drafter:
    join: Join
    timing: Timing
    file_name: str
    sql: JsonObject | None

    def readings(self, meaning: Meaning) -> Iterator[Reading]:
        if not (said := self._said(meaning)):
            return
        if "event" in meaning.settings:
            found = self._of_events(meaning, said)
        else:
            found = self._that_may_turn(meaning, said) if meaning.may_turn else self._final(meaning, said)
        for reading in found:
            doubt = f"`{meaning.column}` need not say whether a run was right" if meaning.kind == Kind.STATUS else None
            yield replace(reading, doubt=doubt or reading.doubt)

    def _said(self, meaning: Meaning) -> dict[int, bool | None]:
        """By row that has a run and says something, whether it says right."""
        settings = {"key": list(self.join.key), **self.timing.settings, **meaning.settings}
        if settings.pop("event", None):
            settings["value"] = meaning.column
            settings["where"] = (
                {meaning.column: ANY_DAY} if self._is_time(meaning.column) else settings.get("where", {})
            )
        elif meaning.may_turn and self._is_time(meaning.column):
            cells = self.join.columns[meaning.column].cells
            return {row: bool(cells[row]) == (meaning.may_turn == "wrong") for row in self.join.starts}
        source = Source.model_validate(settings)
        try:
            rows = outcomes_in(self.join.columns.table(named_columns(source)), source)
        except ReconError:
            return {}
        return {row.line - 1: row.is_right for row in rows if row.kind == "stated" and row.line - 1 in self.join.starts}

    def _is_time(self, name: str) -> bool:
        return self.join.columns[name].kind == "date"

    def _final(self, meaning: Meaning, said: dict[int, bool | None]) -> Iterator[Reading]:
        ranked = self.timing.ranked(said, meaning.column, wants_latest=False)
        if meaning.kind == Kind.VALUE:
            # A date that the run also gives, such as the invoice's, is part of the truth and not when it came.
            valued = named_columns(Source.model_validate({"key": "-", "value": meaning.settings["value"]}))
            ranked = [one for one in ranked if one.column.name not in valued and not one.column.says("invoice|bill")]
        for times in [one for one in ranked if len(one.reached(said)) >= len(said) / 2][:TIMES_TRIED]:
            yield self._dated(meaning, meaning.settings, times, said)
        early = [one for one in self.timing.columns if not one.is_of_start and one not in ranked]
        doubt = None
        if early and not ranked and meaning.kind != Kind.VALUE:
            doubt = f"`{early[0].column.name}` lies before the runs, so the rows may be about earlier ones"
        yield replace(self._dated(meaning, meaning.settings, None, {}), doubt=doubt)

    def _that_may_turn(self, meaning: Meaning, said: dict[int, bool | None]) -> Iterator[Reading]:
        label = meaning.settings["label"]
        label = {"column": label} if isinstance(label, str) else label
        final = [row for row, is_right in said.items() if is_right == (meaning.may_turn == "wrong")]
        column = self.join.columns[meaning.column]
        decided = {row: side for row, side in said.items() if column.cells[row].casefold() not in meaning.undecided}
        for times in self.timing.ranked(said, meaning.column, wants_latest=True)[:TIMES_TRIED]:
            has_time = times.delays.keys()
            if meaning.undecided and (times.is_of_start or not has_time >= said.keys()):
                continue
            if {said[row] for row in said.keys() & has_time} == set(said.values()):
                settings = meaning.settings | {"label": label | {"so_far": meaning.may_turn}}
                yield self._dated(meaning, settings, times, said, final)
        if self._is_time(meaning.column):
            return  # its reading as events is left
        if meaning.undecided:
            wrong = [word for word in label["wrong"] if word not in meaning.undecided]
            settings = {"where": {column.name: {"not": list(meaning.undecided)}}, "label": label | {"wrong": wrong}}
            yield from self._final(replace(meaning, settings=settings), decided)
        elif meaning.may_turn == "right" and meaning.kind != Kind.STATUS:
            caveat = (
                "no column shows how recent the export is, so it can show a run to be wrong but never right. "
                "Export the time of each row's last update too"
            )
            undated = self._dated(meaning, meaning.settings, None, {}).bad_news_only()
            yield replace(undated, caveat=caveat)
        else:
            doubt = "no column dates both sides, and without `so_far` what has yet to happen would count"
            yield replace(self._dated(meaning, meaning.settings, None, {}), doubt=doubt)

    def _of_events(self, meaning: Meaning, said: dict[int, bool | None]) -> Iterator[Reading]:
        side = meaning.settings["event"]
        ranked = self.timing.ranked(said, meaning.column, wants_latest=False)
        own = [one for one in ranked if one.column.name == meaning.column or not self._is_time(meaning.column)]
        for times in own[:1]:
            covers = {} if self.sql else {"covers": self._covers(times)}
            if all(covers.values()):
                yield self._dated(meaning, meaning.settings | covers, times, said, is_of_events=True)
                continue
            settings = {name: value for name, value in meaning.settings.items() if name != "event"}
            settings["label"] = {"column": times.column.name, side: ANY_DAY}
            lack = (
                f"it lists events, and its name does not say which days it covers, so it can only show a run to be "
                f"{side}. For silence to count, name it like events_2026-03-01_2026-03-07.csv and draft again"
            )
            reading = self._dated(meaning, settings, times, said, is_of_events=True)
            yield replace(reading, caveat=lack) if side == "wrong" else replace(reading, doubt=lack)

    def _covers(self, times: Times) -> str | None:
        """One day in a name is more often that of the export, so the events must bear it out."""
        covers = "until_name" if re.search(r"(?i)(until|before)[\W_]\d{4}", self.file_name) else "days_in_name"
        with suppress(ReconError):
            source = Source(key=["-"], observed_at="-", event="wrong", covers=covers, **self.timing.settings)
            since, until = coverage(self.file_name, source)
            slack = DAY / 2
            if not since or all(since - slack <= one <= until + slack for one in filter(None, times.moments)):
                return covers
        return None

    def _dated(
        self,
        meaning: Meaning,
        truth: JsonObject,
        times: Times | None,
        said: dict[int, bool | None],
        final: list[int] | None = None,
        *,
        is_of_events: bool = False,
    ) -> Reading:
        """`final` are the rows whose delays the window is for, if those are not all."""
        settings: JsonObject = ({"sql": self.sql} if self.sql else {}) | {"key": list(self.join.key)}
        where, caveat = dict(truth.get("where", {})), None
        delays: list[tuple[timedelta, timedelta]] = []
        ages: list[timedelta] = []
        if times:
            name = settings["observed_at"] = times.column.name
            if not all(times.column.cells):
                undated = sum(not times.column.cells[row] for row in said)
                # Other empty cells are in rows that `where` or an empty label sets aside already.
                where |= {name: ANY_DAY} if undated or (is_of_events and name == meaning.column) else {}
                caveat = f"{undated:,} rows have no `{name}`, and count once they have one" if undated else None
            rows = times.reached(said if final is None else final)
            delays = [(times.delays[row], times.latest - self.join.starts[row]) for row in rows]
            first_starts = {self.join.key_of(root): root["start_time"] for root in reversed(self.join.roots)}
            ages = [times.latest - datetime.fromisoformat(start) for start in first_starts.values()]
        settings |= ({"where": where} if where else {}) | {key: one for key, one in truth.items() if key != "where"}
        if any(map(self._is_time, named_columns(_as_source(settings)))):
            settings |= self.timing.settings
        days, why = choose_window(delays, ages, is_open_ended=is_of_events or final is not None)
        return Reading(meaning, settings, f"{days}d", why, caveat)
