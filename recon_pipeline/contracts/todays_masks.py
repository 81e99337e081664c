"""Which mask holds now. Unlike a contract's other terms, it reaches back to every earlier run and date."""

import re
from pathlib import Path

from recon_pipeline.config.strict_yaml import read_yaml
from recon_pipeline.contracts import model
from recon_pipeline.contracts.loading import contract_files, pinned_mask
from recon_pipeline.contracts.personal_data import FINDERS
from recon_pipeline.contracts.pinned import latest_snapshots
from recon_pipeline.contracts.snapshot import Mask
from recon_pipeline.core.errors import ReconError
from recon_pipeline.ledger import Ledger

Masks = dict[str, Mask]
"""By contract, for those that have one."""
_MENTION = re.compile(rb"""(?im)^[^#\n]*\bmask\w*["']?\s*:""")


def todays_masks(ledger: Ledger, project_root: Path) -> Masks:
    """That of a contract's file, even if it is not pinned yet or is refused; otherwise that of its latest pin."""
    with ledger.read() as reader:
        pinned = {name: snapshot.terms for name, snapshot in latest_snapshots(reader).items()}
    masks = {name: terms.mask for name, terms in pinned.items()}
    written: dict[str, Mask | None] = {}
    for path in contract_files(project_root):
        written[path.stem] = written.get(path.stem) or _in_file(path, masks.get(path.stem))
    masks |= written
    # A renamed contract leaves its earlier runs under the old name.
    for name in pinned.keys() - written.keys():
        heirs = (heir for heir in written if heir in pinned and pinned[heir].runs == pinned[name].runs)
        masks[name] = next(filter(None, map(masks.get, heirs)), masks[name])
    return {name: mask for name, mask in masks.items() if mask}


def _in_file(path: Path, pinned: Mask | None) -> Mask | None:
    try:
        file = read_yaml(path, path.name, typed=True)
        written = file.data.get("mask") if isinstance(file.data, dict) else None
        mask = file.validate(model.Contract).mask if written is None else model.Mask.model_validate(written)
        return pinned_mask(mask)
    except OSError:
        return pinned
    except (ReconError, ValueError):
        # A slip in the file neither lifts a mask nor keeps a new one from holding.
        if not _MENTION.search(path.read_bytes().replace(b"\0", b"")):
            return pinned
        return pinned or Mask(sorted(FINDERS), [], [])
