"""Recognising a file that was read under another name, so that tidying an inbox delivers nothing anew."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence

from recon_pipeline.core.records import JsonObject


def find_moves(
    readings: Sequence[JsonObject],
    present: Container[str],
    hashes: Mapping[str, str],
    name_says: Callable[[str], object] = lambda _: None,
) -> tuple[dict[str, JsonObject], list[JsonObject]]:
    """The last reading of each name once the moves are followed, and the moves as rows for `sightings`.

    `readings` are of the folder's files, from `file_readings` or `sheet_readings`, `present` the names in it now,
    and `hashes` of those that could be read.
    Where a name is part of the delivery, as the days of an event file are, `name_says` must be the same too.
    """
    last = last_by_name(readings)
    departed: dict[tuple[str, object], dict[str, JsonObject]] = defaultdict(dict)
    for reading in sorted(readings, key=lambda reading: reading["batch"]):
        name, content_hash = reading["name"], reading["content_hash"]
        has_left = hashes[name] != content_hash if name in hashes else name not in present
        # The good beginning of a file that grew and was retracted may be delivered anew.
        if has_left and not (reading.get("is_superseded") and last[name]["is_retracted"]):
            departed[content_hash, name_says(name)][name] = reading
    found = {}
    for name, content_hash in hashes.items():
        is_known = name in last and last[name]["content_hash"] == content_hash
        if not is_known and (candidates := departed.get((content_hash, name_says(name)))):
            found[name] = candidates.popitem()[1]
    if not found:
        return last, []
    # A file's earlier versions go with it.
    moves = {
        reading["batch"]: name
        for name, moved in sorted(found.items(), key=lambda move: -move[1]["batch"])
        for reading in readings
        if reading["name"] == moved["name"] and reading["batch"] <= moved["batch"]
    }
    stayed = [reading for reading in readings if reading["batch"] not in moves]
    return last_by_name(stayed) | found, [{"reading": reading, "name": name} for reading, name in moves.items()]


def last_by_name(readings: Sequence[JsonObject]) -> dict[str, JsonObject]:
    return {one["name"]: one for one in sorted(readings, key=lambda one: (one["named_in"], one["batch"]))}
