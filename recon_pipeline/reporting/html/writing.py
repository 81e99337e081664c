"""Writing the report, and keeping the project's own copy up to date."""

import re
from contextlib import suppress
from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from recon_pipeline.contracts.todays_masks import Masks, todays_masks
from recon_pipeline.core.files import remove_drafts, written_whole
from recon_pipeline.core.times import parse_time
from recon_pipeline.ledger import Ledger, Reader
from recon_pipeline.ledger.views.alerts import Alert
from recon_pipeline.reporting.html.overview import Overview, keep_overview, overview_file, overview_premises

if TYPE_CHECKING:
    from recon_pipeline.reporting.html.gathering import Quality
    from recon_pipeline.reporting.html.page import Charts

FILE_NAME = "report.html"
PAST_NAME = "report-as-of-{}.html"
GENERATOR = b'<meta name="generator" content="recon">'
_AS_OF = re.compile(rb'<meta name="as-of" content="([^"]+)">')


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
    quality, drawn = _write(ledger, todays_masks(ledger, project_root), path, as_of)
    return _headlines(quality, drawn)


def _write(ledger: Ledger, masks: Masks, path: Path, as_of: datetime | None) -> tuple["Quality", dict[str, "Charts"]]:
    from recon_pipeline.reporting.breakdown.keeping import causes_file
    from recon_pipeline.reporting.html.gathering import gather
    from recon_pipeline.reporting.html.page import draw_charts, render

    with ledger.read(as_of) as reader:
        quality = gather(reader, masks, None if as_of else causes_file(ledger), looks_back=bool(as_of))
    drawn = {contract.name: draw_charts(contract) for contract in quality.contracts}
    with written_whole(path) as draft:
        draft.write_text(render(quality, drawn), encoding="utf-8")
    return quality, drawn


def _headlines(quality: "Quality", drawn: dict[str, "Charts"]) -> list[Headline]:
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


def past_report(ledger: Ledger, as_of: datetime) -> Path:
    """In the home, which version control ignores, since it quotes users' data."""
    is_end_of_day = as_of.time() == time.max
    return ledger.path.with_name(
        PAST_NAME.format(f"{as_of:%Y-%m-%d}" if is_end_of_day else f"{as_of:%Y-%m-%dT%H%M%SZ}")
    )


def refresh_report(ledger: Ledger, project_root: Path) -> list[Headline]:
    """Rewrite the report and the overview beside the ledger, unless they would say the same."""
    path = kept_report(ledger)
    memo = path.with_suffix(".json")
    with ledger.exclusively("report"):
        masks = todays_masks(ledger, project_root)
        with ledger.read() as reader:
            premises = overview_premises(reader, masks)
            stamp = f"{_stamp(reader)} {premises}"
        with suppress(FileNotFoundError, msgspec.DecodeError):
            kept = msgspec.json.decode(memo.read_bytes(), type=_Kept)
            if kept.stamp == stamp and path.exists() and overview_file(ledger).exists():
                return kept.headlines
        from recon_pipeline.reporting.html.page import render_overview

        quality, drawn = _write(ledger, masks, path, None)
        keep_overview(ledger, Overview(premises, render_overview(quality, drawn)))
        headlines = _headlines(quality, drawn)
        with written_whole(memo) as draft:
            draft.write_bytes(msgspec.json.encode(_Kept(stamp, headlines)))
    return headlines


def kept_headlines(ledger: Ledger, project_root: Path) -> list[Headline]:
    """Those of the report as it was last written."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(kept_report(ledger).with_suffix(".json").read_bytes(), type=_Kept).headlines
    return refresh_report(ledger, project_root)


def rewrite_reports(ledger: Ledger, project_root: Path) -> None:
    """After an erasure: what the job keeps, and the reports that `recon report` leaves under its default names."""
    from recon_pipeline.reporting.breakdown.keeping import causes_file

    kept = (kept_report(ledger), overview_file(ledger), causes_file(ledger))
    current, past = project_root / FILE_NAME, ledger.path.with_name(PAST_NAME.format("*"))
    with ledger.exclusively("report"):
        for path in (*kept, current, past):
            remove_drafts(path)
        for path in kept:
            path.unlink(missing_ok=True)
        for path in (current, *past.parent.glob(past.name)):
            if path.exists() and GENERATOR in (page := path.read_bytes()):
                then = _AS_OF.search(page)
                write_report(ledger, project_root, path, parse_time(then[1].decode()) if then else None)
    refresh_report(ledger, project_root)


def _stamp(reader: Reader) -> str:
    """Time changes the report too: a window closes on a settled run, and the data grows a day older."""
    facts, recorded_at = reader.value(
        """SELECT (arg_max(hash, batch), arg_max(recorded_at, batch)) FROM batches
        WHERE step NOT IN ('deliveries', 'finding_alerts', 'examples', 'alerts', 'alerts_sent')"""
    )
    closed = reader.value("SELECT count(*) FROM run_keys WHERE closes_at < $now", now=reader.now)
    return f"{facts} {closed} {recorded_at and (reader.now - recorded_at).days}"
