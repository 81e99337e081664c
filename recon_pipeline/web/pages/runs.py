"""A list of runs, as a page and as CSV."""

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from recon_pipeline.contracts.todays_masks import todays_masks
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import State
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.database import Busy
from recon_pipeline.ledger.views.risk import standings
from recon_pipeline.reporting.breakdown.keeping import causes_file
from recon_pipeline.reporting.listing.choices import choices_for
from recon_pipeline.reporting.listing.filters import STATES, TRUTHS, RunFilter, one_of
from recon_pipeline.reporting.listing.pages import page_of
from recon_pipeline.reporting.listing.selecting import select_runs
from recon_pipeline.reporting.tables.run_content import PARTS, included_parts
from recon_pipeline.reporting.tables.run_pieces import RunsWanted, run_pieces
from recon_pipeline.reporting.tables.writing import csv_bytes
from recon_pipeline.web.rendering import page
from recon_pipeline.web.site import site_of

DOWNLOAD_PATIENCE = 600
ORDERS = ("time", "risk")


def show_runs(request: Request) -> Response:
    site, given = site_of(request), {name: text for name, text in request.query_params.items() if text}
    after, order = given.pop("after", None), given.pop("order", None)

    def look_up(ledger: Ledger) -> dict[str, object]:
        masks = todays_masks(ledger, site.project.root) if given.keys() & {"field", "spot"} else {}
        with ledger.read() as reader:
            found: dict[str, object] = {"choices": choices_for(reader, given.get("contract"))}
            try:
                selection = select_runs(reader, wanted := RunFilter.parse(given), masks, causes_file(ledger))
                has_risk = any(
                    not one.code for name, one in standings(reader).items() if wanted.contract in (None, name)
                )
                is_waiting = wanted.state == (State.PENDING,)
                by_risk = has_risk and (one_of("order", order, ORDERS) == "risk" if order else is_waiting)
                listed = page_of(reader, selection, after, by_risk=by_risk)
                shown = {"listed": listed, "spot": selection.spot, "has_risk": has_risk, "by_risk": by_risk}
                return found | shown | {"problem": None}
            except Busy:
                raise
            except ReconError as error:
                # Beside the filters, so that a typing error costs no more than itself.
                return found | {"problem": str(error)}

    found = site.with_ledger(look_up)
    constants = {"states": STATES, "truths": TRUTHS, "all_parts": ",".join(PARTS)}
    return page(request, "runs.html", 400 if found["problem"] else 200, given=given, order=order, **constants, **found)


def download_runs(request: Request) -> Response:
    site, given = site_of(request), dict(request.query_params)
    include = included_parts(given.pop("include", ""))
    wanted = RunsWanted(RunFilter.parse(given), include)
    pieces = site.with_ledger(
        lambda ledger: run_pieces(ledger, wanted, todays_masks(ledger, site.project.root)), DOWNLOAD_PATIENCE
    )
    return StreamingResponse(
        csv_bytes(site.with_ledger(piece, DOWNLOAD_PATIENCE) for piece in pieces),
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="runs.csv"'},
    )


routes = [Route("/runs", show_runs), Route("/runs.csv", download_runs)]
