"""A receipt as a file. A case has its inputs in up to four places, and the file has a large one only in the first."""

import json
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import written_whole
from recon_pipeline.core.records import Json, JsonObject, canonical
from recon_pipeline.formats.receipts import RECEIPT_FORMAT, Receipt, as_document, as_receipt

MAX_BYTES = 640 * 2**20
LARGE_BYTES = 16_000
WITH_POINTERS = 2
"""The format of a file that has any. A release that cannot follow them refuses it."""
# The underscore sorts before every other field, so a tool that sorts keys leaves it first.
_OPENING = re.compile(rb'[^{"]*\{\s*"_recon_receipt"')


def is_receipt(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_OPENING.match(file.read(200).replace(b"\0", b"")))  # PowerShell writes UTF-16


def write_receipt(path: Path, receipt: Receipt) -> None:
    document = as_document(receipt)
    cases = document.pop("cases")
    if any([_point_to_inputs(case) for case in cases]):  # noqa: C419 - every case is changed
        document["_recon_receipt"] = WITH_POINTERS
    with written_whole(path) as draft, draft.open("wb") as file:
        file.write(msgspec.json.encode(document)[:-1] + b',"cases":[')
        for position, case in enumerate(cases):
            file.write(b"," * bool(position) + msgspec.json.encode(case))
        file.write(b"]}\n")


def read_receipt(path: Path) -> Receipt:
    if not is_receipt(path):
        raise ReconError("not a receipt of `recon gate`")
    if path.stat().st_size > MAX_BYTES:
        raise ReconError(f"a receipt of more than {MAX_BYTES // 2**20} MiB")
    try:
        document = msgspec.json.decode(_as_utf8(path.read_bytes()), type=dict)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise ReconError("the receipt is cut short, or not valid JSON") from None
    if document["_recon_receipt"] == WITH_POINTERS:
        try:
            for case in document["cases"]:
                _follow_pointers(case)
        except (KeyError, TypeError, AttributeError):
            raise ReconError("the receipt was changed: a case lacks its inputs") from None
        document["_recon_receipt"] = RECEIPT_FORMAT
    return as_receipt(document)


def _as_utf8(data: bytes) -> bytes:
    """Not as text, which one emoji would make four times as large."""
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding).encode()


def _pointer_key(case: JsonObject) -> str:
    """No data has it, since the case's id was made up after the data."""
    return f"input of {case['run_id']}"


def _point_to_inputs(case: JsonObject) -> bool:
    large = {name: value for name, value in case["example"]["inputs"].items() if len(canonical(value)) > LARGE_BYTES}

    def pointer_or_itself(value: Json) -> Json:
        # To Python, 1 equals 1.0 and true.
        equal = (name for name, one in large.items() if one == value and canonical(one) == canonical(value))
        return next(({_pointer_key(case): name} for name in equal), value)

    if large:
        _replace_copies(case, pointer_or_itself)
    return bool(large)


def _follow_pointers(case: JsonObject) -> None:
    inputs, key = case["example"]["inputs"], _pointer_key(case)
    _replace_copies(case, lambda value: inputs[value[key]] if isinstance(value, dict) and key in value else value)


def _replace_copies(case: JsonObject, replacement: Callable[[Json], Json]) -> None:
    def replaced(value: Json) -> Json:
        if (other := replacement(value)) is not value or not isinstance(value, dict):
            return other
        return {name: replaced(item) for name, item in value.items()}

    case["root"] = replaced(case["root"])
    if other := case.get("baseline_case"):
        other["root"], other["example"]["inputs"] = replaced(other["root"]), replaced(other["example"]["inputs"])
