"""The report's body with links, kept by the job so that the explorer need not gather it."""

from importlib.metadata import version
from pathlib import Path

import msgspec

from recon_pipeline.contracts.todays_masks import Masks, todays_masks
from recon_pipeline.core.files import written_whole
from recon_pipeline.core.records import digest
from recon_pipeline.ledger import Ledger, Reader


class Overview(msgspec.Struct):
    premises: str
    body: str
    """HTML that is already escaped, to be styled by styles.html."""


def overview_file(ledger: Ledger) -> Path:
    return ledger.path.with_name("overview.json")


def overview_premises(reader: Reader, masks: Masks) -> str:
    """Once this changes, an overview may quote what must not be shown, or not fit the explorer's pages."""
    erasure = reader.value("SELECT arg_max(hash, batch) FROM batches WHERE step = 'erasures'")
    return digest([version("recon-pipeline"), erasure, masks])


def keep_overview(ledger: Ledger, overview: Overview) -> None:
    with written_whole(overview_file(ledger)) as draft:
        draft.write_bytes(msgspec.json.encode(overview))


def kept_overview(ledger: Ledger, project_root: Path) -> Overview | None:
    """It may be behind the ledger. None if there is none that may be shown; `refresh_report` then makes one."""
    try:
        kept = msgspec.json.decode(overview_file(ledger).read_bytes(), type=Overview)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    masks = todays_masks(ledger, project_root)
    with ledger.read() as reader:
        return kept if kept.premises == overview_premises(reader, masks) else None
