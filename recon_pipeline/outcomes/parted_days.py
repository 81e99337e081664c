"""Recording that a day which comes in parts is covered, and that it no longer is.

A part covers nothing. Its day is covered by a reading with no rows, which `day_parts` ties to those of the parts.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from recon_pipeline.config.sources import Source
from recon_pipeline.core.folders import Listing
from recon_pipeline.core.moves import last_by_name
from recon_pipeline.core.records import Problem, hash_json
from recon_pipeline.formats.tables.file_names import Days, Named, part_number, period_of
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.ledger.clock import slow_start
from recon_pipeline.outcomes.parts import PartedDay, part_named, parted_days

PROVIDER = "parts"
_RETRACTED = "a part is retracted. Deliver it again, put right"
_READINGS = f"""SELECT f.*, p.parts, first_read_at <= $slow AS was_clock_slow FROM file_readings f
LEFT JOIN (SELECT batch, list(reading) AS parts FROM day_parts GROUP BY 1) p USING (batch)
WHERE source = $source AND provider_of(provider, name) IN ('file', '{PROVIDER}') ORDER BY batch"""


def uncovered_warnings(source_name: str, causes: Iterable[tuple[PartedDay, str | None]]) -> list[Problem]:
    """One for each cause, since a year of days may share it."""
    by_cause = defaultdict(list)
    for day, cause in causes:
        if cause:
            by_cause[cause].append(day.name)
    warnings = []
    for cause, (first, *later) in by_cause.items():
        days = f"{first} and {len(later):,} more are" if later else f"{first} is"
        warnings.append(Problem(f"inbox/{source_name}", f"{days} not covered: {cause}"))
    return warnings


@dataclass
class PartedDays:
    ledger: Ledger
    source_name: str
    source: Source
    listing: Listing
    hashes: Mapping[str, str]
    refused: Collection[str]
    """A file that is neither this nor hashed is still growing, or was out of reach."""

    def record(self) -> list[Problem]:
        if not (days := parted_days(self.listing.files, self.listing.markers, self.source)):
            return []
        with self.ledger.read() as reader:
            readings = reader.rows(_READINGS, source=self.source_name, slow=slow_start(reader))
        earlier: dict[str, list[Row]] = defaultdict(list)
        for reading in (one for one in readings if one["provider"] == PROVIDER):
            earlier[reading["name"]].append(reading)
        read: dict[Days, dict[str, Row]] = defaultdict(dict)
        for name, reading in last_by_name([one for one in readings if one["provider"] != PROVIDER]).items():
            if not reading["is_superseded"] and (named := part_named(name, self.source)):
                read[named.days][name] = reading
        causes = [(day, self._record(day, read[day.days], earlier[day.name])) for day in days]
        return uncovered_warnings(self.source_name, causes)

    def _record(self, day: PartedDay, read: dict[str, Row], earlier: list[Row]) -> str | None:
        """Says why the day is not covered, if there is something to do about it."""
        covering = set(earlier[-1]["parts"] or ()) if earlier else set()
        unread = [
            name
            for name in day.parts
            if name not in read or self.hashes.get(name, read[name]["content_hash"]) != read[name]["content_hash"]
        ]
        is_refused = any(name in self.refused for name in day.parts)
        gone = self._gone(day, read)
        parts = [read[name] for name in (*day.parts, *gone) if name in read]
        retracted = _RETRACTED if any(part["is_retracted"] for part in parts) else None
        if covering and not unread and not is_refused and all(read[name]["batch"] in covering for name in day.parts):
            return retracted  # What is removed later was read, and the ledger applies retractions itself.
        cause = "a part could not be read" if is_refused else retracted or self._lack(day, parts, gone)
        is_whole = not cause and not unread and all(name in self.hashes for name in day.parts)
        if is_whole or covering:
            self._append(day, parts if is_whole else [], earlier)
        return cause

    def _lack(self, day: PartedDay, parts: list[Row], gone: dict[str, Named]) -> str | None:
        if any(part["rejected"] for part in parts):
            return "a part has a rejected row"
        if not day.lack(gone) and day.is_being_copied(self.listing):
            return "parts came after the marker, so more may follow. Write it again, or wait for ten minutes"
        return day.lack(gone)

    def _gone(self, day: PartedDay, read: dict[str, Row]) -> dict[str, Named]:
        """The parts that were read and removed, unless a later export has taken their place."""
        series = {number.series for name in day.parts if (number := part_number(name))}
        first = min((read[name]["batch"] for name in day.parts if name in read), default=0)
        return {
            name: named
            for name, reading in read.items()
            if name not in day.parts and (named := part_named(name, self.source))
            if reading["batch"] > first or ((number := part_number(name)) and number.series in series)
        }

    def _append(self, day: PartedDay, parts: list[Row], earlier: list[Row]) -> None:
        """With no parts, the day is no longer covered."""
        content_hash = hash_json(sorted(part["content_hash"] for part in parts))
        covers_from, covers_until = period_of(day.days, self.source) if parts else (None, None)
        # The same rows know no more of the day for being read again.
        same = [one for one in earlier if one["content_hash"] == content_hash and not one["was_clock_slow"]]
        latest = max(parts or earlier, key=lambda one: one["batch"])
        with self.ledger.write("outcome_files") as batch:
            reading = {term: latest[term] for term in ("source", "kind", "settings_hash", "so_far")} | {
                "name": day.name,
                "provider": PROVIDER,
                "content_hash": content_hash,
                "size": 0,
                "rejected": 0,
                "first_read_at": same[0]["first_read_at"] if same else batch.now,
                "covers_from": covers_from,
                "covers_until": covers_until,
                "replaces": earlier[-1]["batch"] if earlier else None,
            }
            batch.append("outcome_files", [reading])
            batch.append("day_parts", [{"reading": part["batch"]} for part in parts])
