"""A run's page."""

from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from recon_pipeline.core.explorer_links import run_path
from recon_pipeline.langsmith.links import trace_url
from recon_pipeline.ledger import Reader
from recon_pipeline.ledger.lookup import subjects_of
from recon_pipeline.reporting.run_details import RunDetails, run_details
from recon_pipeline.reporting.side_by_side import ABSENT
from recon_pipeline.settling.matching import outcome_rows
from recon_pipeline.web.rendering import limits_of, page
from recon_pipeline.web.site import site_of


def show_run(request: Request) -> Response:
    contract, run_id = request.path_params["contract"], request.path_params["run_id"]

    def look_up(reader: Reader) -> tuple[dict[str, str], RunDetails | None]:
        subjects = {name: subject for subject, name in subjects_of(reader, [run_id]) if name}
        is_judged = subjects.get(contract) == run_id
        return subjects, run_details(reader, contract, run_id, outcome_rows) if is_judged else None

    subjects, run = site_of(request).read(look_up)
    if not run and contract in subjects:
        return RedirectResponse(f"{run_path(contract, subjects[contract])}#turn-{quote(run_id)}", 303)
    elsewhere = {name: subject for name, subject in subjects.items() if name != contract}
    if not run:
        return page(request, "no_run.html", 404, contract=contract, run_id=run_id, elsewhere=elsewhere)
    return page(
        request,
        "run.html",
        run=run,
        elsewhere=elsewhere,
        trace_url=run.pulled_from and trace_url(**run.pulled_from, run_id=run_id),
        limits=limits_of(request),
        absent=ABSENT,
    )


routes = [Route("/run/{contract}/{run_id:path}", show_run)]
