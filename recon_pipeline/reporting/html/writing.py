"""Writing the report, and keeping the project's own copy up to date."""

from contextlib import suppress
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import msgspec

from recon_pipeline.contracts.todays_masks import todays_masks
from recon_pipeline.core.files import remove_drafts, written_whole
from recon_pipeline.core.records import digest
from recon_pipeline.ledger import Ledger, Reader
from recon_pipeline.ledger.views.alerts import Alert

FILE_NAME = "report.html"
GENERATOR = b'<meta name="generator" content="recon">'


class Headline(msgspec.Struct):
    """What Dagster shows of a contract. It holds no content of a run or an outcome."""

    contract: str
    answer: str
    accuracy: float | None
    charts: dict[str, str]
    alerts: list[Alert]


class _Kept(msgspec.Struct):
    stamp: str
    headlines: list[Headline]


def write_report(ledger: Ledger, project_root: Path, path: Path, as_of: datetime | None = None) -> list[Headline]:
    from recon_pipeline.reporting.breakdown.keeping import causes_file
    from recon_pipeline.reporting.html.gathering import gather
    from recon_pipeline.reporting.html.page import draw_charts, render

    masks = todays_masks(ledger, project_root)
    with ledger.read(as_of) as reader:
        quality = gather(reader, masks, None if as_of else causes_file(ledger))
    drawn = {contract.name: draw_charts(contract) for contract in quality.contracts}
    with written_whole(path) as draft:
        draft.write_text(render(quality, drawn), encoding="utf-8")
    return [
        Headline(
            contract.name,
            " ".join(contract.sentences()),
            accuracy.estimate if (accuracy := contract.summary.overall.accuracy) else None,
            {name: url for name in ("accuracy", "releases") if (url := drawn[contract.name][name])},
            contract.alerts,
        )
        for contract in quality.contracts
    ]


def kept_report(ledger: Ledger) -> Path:
    return ledger.path.with_name(FILE_NAME)


def refresh_report(ledger: Ledger, project_root: Path) -> list[Headline]:
    """Rewrite the report beside the ledger, unless it would say the same."""
    path = kept_report(ledger)
    memo = path.with_suffix(".json")
    with ledger.exclusively("report"):
        masks = todays_masks(ledger, project_root)
        with ledger.read() as reader:
            stamp = f"{_stamp(reader)} {digest(masks)}"
        with suppress(FileNotFoundError, msgspec.DecodeError):
            kept = msgspec.json.decode(memo.read_bytes(), type=_Kept)
            if kept.stamp == stamp and path.exists():
                return kept.headlines
        headlines = write_report(ledger, project_root, path)
        with written_whole(memo) as draft:
            draft.write_bytes(msgspec.json.encode(_Kept(stamp, headlines)))
    return headlines


def kept_headlines(ledger: Ledger, project_root: Path) -> list[Headline]:
    """Those of the report as it was last written."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(kept_report(ledger).with_suffix(".json").read_bytes(), type=_Kept).headlines
    return refresh_report(ledger, project_root)


def rewrite_reports(ledger: Ledger, project_root: Path) -> None:
    """After an erasure: the kept report, and the one that `recon report` leaves in the project."""
    from recon_pipeline.reporting.breakdown.keeping import causes_file

    asked_for = project_root / FILE_NAME
    with ledger.exclusively("report"):
        for path in (kept_report(ledger), causes_file(ledger), asked_for):
            remove_drafts(path)
        kept_report(ledger).unlink(missing_ok=True)
        causes_file(ledger).unlink(missing_ok=True)
        if asked_for.exists() and GENERATOR in asked_for.read_bytes():
            write_report(ledger, project_root, asked_for)
    refresh_report(ledger, project_root)


def _stamp(reader: Reader) -> str:
    """A window that closes on a settled run adds no fact, and still changes the estimate."""
    facts = reader.value(
        """SELECT arg_max(hash, batch) FROM batches
        WHERE step NOT IN ('deliveries', 'finding_alerts', 'examples', 'alerts', 'alerts_sent')"""
    )
    closed = reader.value("SELECT count(*) FROM run_keys WHERE closes_at < $now", now=reader.now)
    return f"{version('recon-pipeline')} {facts} {closed}"
