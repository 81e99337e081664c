"""The examples that a gate runs, and reading them from a file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.keys import key_text
from recon_pipeline.core.records import Json, JsonObject, as_reference, hash_json, is_blank
from recon_pipeline.core.text import decode_text
from recon_pipeline.formats.receipts import DatasetVersion, Example
from recon_pipeline.formats.traces.spans import parse_run_json
from recon_pipeline.gate.sources import Source

MAX_BYTES = 256 * 2**20
RETIRED = "retired"
_MEANT_AS_OUTPUTS = ("output", "reference", "expected", "answer", "ground", "label", "target", "gold")


@dataclass
class Examples:
    """One for each distinct input: counting an input twice would narrow the interval with no more evidence."""

    dataset: DatasetVersion
    items: list[Example]
    notes: list[str] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    """Of the live ones, by id."""

    def add(self, more: Iterable[Example]) -> int:
        known = {example.case_id for example in self.items}
        new = {case_id: example for example in more if (case_id := example.case_id) not in known}
        self.items += new.values()
        return len(new)


def distinct(dataset: DatasetVersion, examples: Iterable[Example]) -> Examples:
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.case_id, []).append(example)
    found = Examples(dataset, [])
    for group in groups.values():
        first, *others = [example for example in group if example.reference] or group
        if rival := next((other for other in others if other.reference != first.reference), None):
            conflict = f"{dataset.name}: {first.id} and {rival.id} have the same inputs and different outputs"
            if dataset.origin == "file":
                raise ReconError(conflict)
            found.notes.append(f"{conflict}, so neither is run.")
        else:
            found.items.append(first)
    if repeats := sum(len(group) - 1 for group in groups.values()):
        found.notes.append(f"Examples that repeat another's inputs, and are not counted again: {repeats:,}.")
    return found


def without_provenance(metadata: JsonObject) -> JsonObject:
    return {name: value for name, value in metadata.items() if not name.startswith(("recon_", "dataset_split"))}


def read_examples_file(path: Path) -> Examples:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ReconError(f"larger than {MAX_BYTES // 2**20} MiB")
        examples = list(_examples_in(decode_text(path.read_bytes())))
    except ReconError as error:
        raise ReconError(f"{path}: {error}") from None
    version = hash_json(sorted(hash_json([one.inputs, one.reference, one.metadata]) for one in examples))
    return distinct(DatasetVersion("file", path.name, version), examples)


def _examples_in(text: str) -> Iterator[Example]:
    for place, row in _rows(text):
        try:
            if not _is_retired(row):
                yield _example(place, row)
        except ValueError as error:
            raise ReconError(f"{place}: {error}") from None


def _rows(text: str) -> Iterator[tuple[str, Json]]:
    place = "the list"
    try:
        if text.lstrip().startswith("["):
            yield from ((f"item {number}", row) for number, row in enumerate(parse_run_json(text), start=1))
            return
        # Not `splitlines`, which also splits at separators that JSON allows inside a string.
        for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
            place = f"line {number}"
            if line.strip():
                yield place, parse_run_json(line)
    except ValueError as error:
        raise ReconError(f"{place}: {error}. Write one JSON object to a line, and nothing else") from None


def _is_retired(row: Json) -> bool:
    if not isinstance(row, dict):
        return False
    metadata = row["metadata"] if isinstance(row.get("metadata"), dict) else {}
    splits = row.get("split") or metadata.get("dataset_split")
    return RETIRED in (splits if isinstance(splits, list) else [splits])


def _example(place: str, row: Json) -> Example:
    if not isinstance(row, dict):
        raise ValueError("not a JSON object")
    if not isinstance(row.get("inputs"), dict) or not row["inputs"]:
        raise ValueError("`inputs` is missing, empty or not an object")
    # A reference under another name would silently turn a case that can be verified into a pending one.
    if "outputs" not in row and (names := [name for name in row if name.lower().strip().startswith(_MEANT_AS_OUTPUTS)]):
        raise ValueError(f"the reference goes under `outputs`, not `{names[0]}`")
    if not isinstance(metadata := row.get("metadata") or {}, dict):
        raise ValueError("`metadata` is not an object")
    reference = None if is_blank(row.get("outputs")) else as_reference(row["outputs"])
    source_run_id = key_text(row.get("run_id") or row.get("source_run_id") or metadata.get("recon_run_id"))
    origin, group = (key_text(row.get(name)) or key_text(metadata.get(f"recon_{name}")) for name in ("origin", "group"))
    return Example(
        place, row["inputs"], reference, without_provenance(metadata), source_run_id, origin=origin, group=group
    )
