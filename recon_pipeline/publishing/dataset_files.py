"""Each dataset as a JSONL file beside the ledger."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import starmap, zip_longest
from operator import eq
from pathlib import Path

import msgspec

from recon_pipeline.core.files import remove_drafts, written_whole
from recon_pipeline.core.folders import Entry, write_file
from recon_pipeline.core.records import canonical
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.ledger.views.examples import example_groups, live_examples

_VERSIONS = """SELECT dataset, arg_max(hash, batch)
FROM (SELECT DISTINCT dataset, batch FROM examples UNION ALL SELECT dataset, batch FROM promotions)
JOIN batches USING (batch) WHERE dataset IN (SELECT dataset FROM examples) GROUP BY 1"""


def write_dataset_files(ledger: Ledger, folder: Path) -> None:
    """A file is left alone while neither it nor the facts behind it have changed."""
    remove_drafts(folder / "*.jsonl")
    memo, before, now = ledger.path.with_name("datasets.json"), dict[str, str](), {}
    with suppress(FileNotFoundError, msgspec.DecodeError):
        before = msgspec.json.decode(memo.read_bytes(), type=dict[str, str])
    with ledger.read() as reader:
        groups = cache(lambda: example_groups(reader))
        for name, version in reader.pairs(_VERSIONS).items():
            path = folder / f"{name}.jsonl"
            if not path.exists() or before.get(name) != f"{version} {Entry.of(path).stamp}":
                _write(path, live_examples(reader, name, groups()))
            now[name] = f"{version} {Entry.of(path).stamp}"
    if now != before:
        write_file(memo, canonical(now))


def _write(path: Path, examples: list[Row]) -> None:
    def lines() -> Iterator[bytes]:
        return (canonical(example) + b"\n" for example in examples)

    with suppress(FileNotFoundError), path.open("rb") as written:
        if all(starmap(eq, zip_longest(written, lines()))):
            return
    with written_whole(path) as draft, draft.open("wb") as file:
        file.writelines(lines())
