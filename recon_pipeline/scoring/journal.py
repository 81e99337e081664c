"""A file to which model replies are appended the moment they come, so that a kill loses none."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from recon_pipeline.scoring.model_client import Call


def append_call(journal: Path, call: Call) -> None:
    descriptor = os.open(journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o660)
    try:
        os.write(descriptor, b"\n" + msgspec.json.encode(call))
    finally:
        os.close(descriptor)


def read_calls(journal: Path) -> list[Call]:
    calls = []
    for line in journal.read_bytes().splitlines() if journal.exists() else ():
        with suppress(msgspec.DecodeError):  # the line that a kill cut short
            calls.append(msgspec.json.decode(line, type=Call))
    return calls
