"""Recognising a file that was read under another name, so that tidying an inbox delivers nothing anew."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from recon_pipeline.ledger.connection import Ledger
from recon_pipeline.ledger.reader import Row


def follow_moves(
    ledger: Ledger,
    readings: Sequence[Row],
    folder: Path,
    hashes: Mapping[str, str],
    name_says: Callable[[str], object] = lambda _: None,
) -> dict[str, Row]:
    """Record the moves, and return the last reading of each name.

    `readings` are of the folder's files, from `file_readings` or `sheet_readings`, and `hashes` of those in it now.
    Where a name is part of the delivery, as the days of an event file are, `name_says` must be the same too.
    """
    last = {reading["name"]: reading for reading in sorted(readings, key=lambda reading: reading["named_in"])}
    departed: dict[tuple[str, object], dict[str, Row]] = defaultdict(dict)
    for reading in sorted(readings, key=lambda reading: reading["batch"]):
        name, content_hash = reading["name"], reading["content_hash"]
        if hashes[name] != content_hash if name in hashes else not (folder / name).exists():
            departed[content_hash, name_says(name)][name] = reading
    moves = {}
    for name, content_hash in hashes.items():
        is_known = name in last and last[name]["content_hash"] == content_hash
        if not is_known and (candidates := departed.get((content_hash, name_says(name)))):
            moves[name] = candidates.popitem()[1]
    if moves:
        with ledger.write("sightings") as batch:
            batch.append("sightings", [{"reading": one["batch"], "name": name} for name, one in moves.items()])
    moved = {reading["batch"] for reading in moves.values()}
    return {name: reading for name, reading in last.items() if reading["batch"] not in moved} | moves
