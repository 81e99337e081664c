"""Making the demo project: its files land as they would have, and the real loop runs at each stage."""

import csv
import logging
import shlex
import shutil
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

from filelock import FileLock

from recon_pipeline.config.settings import RUNS_FOLDER, Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import Report, canonical
from recon_pipeline.core.times import utc_now
from recon_pipeline.defs.launching import run_loop
from recon_pipeline.demo import traffic
from recon_pipeline.ledger import Reader

log = logging.getLogger(__name__)

DEFAULT_FOLDER = "recon-demo"
TEMPLATE = Path(__file__).parent / "project"
HELD_BACK = "latest-bookings.csv"
EDIT_AGE = timedelta(days=8)
BOOKINGS_HEADER = ["Vendor", "Invoice No", "Type", "Booked on", "Amount", "Currency"]


def is_built(project: Project) -> bool:
    return (project.root / ".demo" / "built").exists()


def build_demo(project: Project) -> Report:
    """Make the demo, or run the loop once more on one that is there."""
    marker = project.root / ".demo"
    if not marker.exists() and project.root.exists() and any(project.root.iterdir()):
        raise ReconError(f"{project.root} holds other files. Name a new folder for the demo with --project.")
    with FileLock(marker / "lock"):
        if not is_built(project):
            _replay_history(project, utc_now())
            (marker / "built").touch()
        return run_loop(project)


def _replay_history(project: Project, now: datetime) -> None:
    for left_by_an_interrupted_build in (project.home, project.root / "inbox"):
        shutil.rmtree(left_by_an_interrupted_build, ignore_errors=True)
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(TEMPLATE, project.root, ignore=ignored, copy_function=shutil.copyfile, dirs_exist_ok=True)
    invoices, tickets = list(traffic.invoices(now)), list(traffic.tickets(now))
    start, edit = now - timedelta(days=traffic.DAYS, hours=1), now - EDIT_AGE
    last_booking = now - timedelta(days=1)

    log.info("Three weeks ago: the contracts are pinned. All traffic is synthetic.")
    _run_at(project, start)
    log.info("Eight days ago: the invoices contract is edited, from a tolerance of five cents to one.")
    _land(project, invoices, tickets, start, edit, edit)
    contract = project.root / "contracts" / "invoices.yaml"
    contract.write_text(contract.read_text().replace("total: 0.05", "total: 0.01"))
    _run_at(project, edit)
    log.info("Since then: release 1.5 of the extractor has shipped.")
    _land(project, invoices, tickets, edit, now, last_booking)
    _write_csv(project.root / HELD_BACK, BOOKINGS_HEADER, _rows(invoices, last_booking, now), ";")


def _run_at(project: Project, time: datetime) -> None:
    for problem in run_loop(project, replay_time=time).problems:
        raise ReconError(str(problem))


def _land(
    project: Project,
    invoices: Sequence[traffic.Case],
    tickets: Sequence[traffic.Case],
    since: datetime,
    until: datetime,
    booked_until: datetime,
) -> None:
    runs = [run for case in (*invoices, *tickets) for run in case.runs if since <= run["start_time"] < until]
    export = project.root / "inbox" / RUNS_FOLDER / f"runs-{until:%Y-%m-%d}.jsonl"
    export.parent.mkdir(parents=True, exist_ok=True)
    export.write_bytes(b"".join(canonical(run) + b"\n" for run in runs))

    bookings = project.root / "inbox" / "accounting" / f"bookings-{booked_until:%Y-%m-%d}.csv"
    _write_csv(bookings, BOOKINGS_HEADER, _rows(invoices, since, booked_until), ";")

    # The help desk exports whole days, up to yesterday.
    first, end = (time.replace(hour=0, minute=0, second=0, microsecond=0) for time in (since, until))
    reopened = project.root / "inbox" / "reopened" / f"{first:%Y-%m-%d}_{end - timedelta(days=1):%Y-%m-%d}.csv"
    _write_csv(reopened, ["Ticket", "Reopened at"], _rows(tickets, first, end), ",")


def _rows(cases: Iterable[traffic.Case], since: datetime, until: datetime) -> list[list[str]]:
    return [case.row for case in cases if case.truth_at and since <= case.truth_at < until]


def _write_csv(path: Path, header: list[str], rows: list[list[str]], separator: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, delimiter=separator).writerows([header, *rows])


def what_to_try(reader: Reader, folder: Path, *, has_ui: bool) -> str:
    missed = reader.value(
        """SELECT min(run_id) FROM current_states
        WHERE contract = 'invoices' AND release = '1.5' AND verdict = 'pass' AND state = 'DISAGREED'"""
    )
    settle = "# the sensor starts a job; wait for it in the UI" if has_ui else "&& recon run"
    # The bookings come last, or nothing would be left to settle the gate's pending cases.
    return "\n".join(
        [
            "\nRelease 1.5 passes the online checks as often as 1.4, and only accounting shows it wrong.",
            "It is caught while all its 14-day windows are still open.",
            "Try, in another terminal:" if has_ui else "Try:",
            f"  cd {shlex.quote(str(folder))}",
            "  recon report                              # writes report.html",
            "  recon compare invoices 1.4 1.5            # the release, or the contract's edit?",
            "  recon breakdown invoices --release 1.5    # where is it wrong?",
            f"  recon explain {missed}",
            "  recon explain --riskiest invoices         # which pending ones are likely wrong?",
            "  recon triage invoices                     # and which can skip review?",
            "Gate a change. v1_5 is caught, and v1_6 passes for now:",
            "  recon gate invoices --target extractor:v1_5 --baseline extractor:v1_4",
            "  recon gate invoices --target extractor:v1_6 --baseline extractor:v1_4 --pending 200 --commit demo",
            "  cp .recon/gate/receipt-*.json inbox/runs/",
            "Let more truth arrive. It settles PENDING invoices, and shows whether that pass held:",
            f"  cp {HELD_BACK} inbox/accounting/ {settle}",
            "  recon status",
            "  recon status --commit demo",
        ]
    )
