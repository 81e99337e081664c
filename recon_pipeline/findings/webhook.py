"""Messages in Slack's format to an optional webhook. Its address is a secret, and no error repeats it."""

import html
import os
from collections.abc import Mapping
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.explorer_links import ExplorerAddress, run_path, runs_path
from recon_pipeline.core.records import Problem, Report, canonical
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.views.findings import Finding, list_findings

VARIABLE = "RECON_WEBHOOK_URL"
TIMEOUT_SECONDS = 10
MAX_MESSAGES = 10
"""In one job. The rest follow with the next ones, the largest first."""

# A finding is announced again when it comes back after someone closed it.
_ANNOUNCED = """SELECT finding FROM finding_alerts a
WHERE NOT EXISTS (FROM finding_notes n WHERE n.finding = a.finding AND n.batch > a.batch)"""


class _NoRedirects(HTTPRedirectHandler):
    """Following one would drop the message and report success."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def webhook_url() -> str:
    return os.environ.get(VARIABLE, "").strip()


def post(text: str, links: Mapping[str, str | None] | None = None) -> None:
    """`links` are into the explorer, by their labels."""
    if not webhook_url().lower().startswith(("https://", "http://")):
        raise ReconError(f"{VARIABLE} must begin with https:// or http://")
    # Escaped, a release's name can neither mention a channel nor pose as a link.
    lines = [html.escape(text, quote=False), *(f"{label}: {url}" for label, url in (links or {}).items() if url)]
    body = canonical({"text": "\n".join(lines), "mrkdwn": False, "unfurl_links": False})
    try:
        request = Request(webhook_url(), body, {"Content-Type": "application/json"})
        build_opener(_NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
    except HTTPError as error:
        raise ReconError(f"{VARIABLE} answered {error.code}") from None
    except (OSError, HTTPException, ValueError):
        raise ReconError(f"{VARIABLE} could not be reached") from None


def announce_findings(ledger: Ledger) -> Report:
    report = Report()
    if not webhook_url():
        return report
    with ledger.exclusively("alerts"):
        with ledger.read() as reader:
            announced = set(reader.column(_ANNOUNCED))
            due = [finding for finding in list_findings(reader) if finding.open and finding.id not in announced]
        for finding in due[:MAX_MESSAGES]:
            try:
                post(_message(finding), _links(ExplorerAddress.of(ledger.path.parent), finding))
            except ReconError as error:
                report.problems.append(Problem("webhook", f"{error}; the next job tries again"))
                break
            with ledger.write("finding_alerts") as batch:
                report.counts["alerts"] += batch.append("finding_alerts", [{"finding": finding.id}])
    if waiting := len(due) - report.counts["alerts"]:
        report.notes.append(f"{waiting:,} findings are yet to be sent to the webhook.")
    return report


def _links(explorer: ExplorerAddress, finding: Finding) -> dict[str, str | None]:
    return {
        "Its runs": explorer.link(runs_path(contract=finding.contract, finding=finding.id)),
        "One of them": explorer.link(run_path(finding.contract, finding.example)),
    }


def _message(finding: Finding) -> str:
    return (
        f"recon: finding {finding.id} in {finding.contract} {'is back' if finding.notes else 'is new'}. "
        f"{finding.open:,} {'run' if finding.open == 1 else 'runs'}: {finding.what_happened} ({finding.where}). "
        f"See: recon explain {finding.example}"
    )
