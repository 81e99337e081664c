"""Reviewing the next picked run, or any run."""

from dataclasses import replace
from urllib.parse import quote, unquote

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from recon_pipeline.core.explorer_links import run_path, with_query
from recon_pipeline.ledger import Reader
from recon_pipeline.reporting.run_details import RunDetails, run_details
from recon_pipeline.review.forms import Entry, Form, Pick, form_for, next_pick, record_entry, withdraw_review
from recon_pipeline.review.placing import typed_number
from recon_pipeline.settling.matching import outcome_rows
from recon_pipeline.web.rendering import limits_of, page
from recon_pipeline.web.signing_in import SIGNED_IN_SECONDS, set_cookie
from recon_pipeline.web.site import site_of

FIELD = "field."
NAME_COOKIE = "recon_reviewer"


def show_next(request: Request) -> Response:
    given = request.query_params

    def look_up(reader: Reader) -> tuple[Pick | None, int, RunDetails | None]:
        pick, waiting = next_pick(reader, given.get("contract") or None, given.get("after", ""))
        return pick, waiting, _details(reader, pick.form) if pick else None

    pick, waiting, run = site_of(request).read(look_up)
    if not pick or not run:
        return page(request, "no_pick.html", given=given, waiting=waiting)
    form = replace(pick.form, entry=replace(pick.form.entry, reviewer=_reviewer(request)))
    onward = {"contract": given.get("contract"), "after": pick.place}
    return _form_page(request, form, run, onward, why=pick.why, waiting=waiting)


def show_one(request: Request) -> Response:
    def look_up(reader: Reader) -> tuple[Form, RunDetails]:
        form = form_for(reader, **request.path_params, reviewer=_reviewer(request))
        return form, _details(reader, form)

    return _form_page(request, *site_of(request).read(look_up), _onward(request))


def record(request: Request) -> Response:
    site, sent, entry = site_of(request), request.state.form, _entry(request.state.form)
    contract, run_id = request.path_params["contract"], request.path_params["run_id"]
    if sent.get("say") == "withdraw":
        site.with_ledger(lambda ledger: withdraw_review(ledger, contract, run_id, entry.reviewer))
    elif form := site.with_ledger(lambda ledger: record_entry(ledger, contract, run_id, entry)):
        return _form_page(request, form, site.read(lambda reader: _details(reader, form)), _onward(request), 422)
    if onward := _onward(request):
        target = with_query("/review", **onward, last_contract=contract, last_run=run_id)
    else:
        target = f"{run_path(contract, run_id)}#reviews"
    response = RedirectResponse(target, 303)
    set_cookie(request, response, NAME_COOKIE, quote(entry.reviewer, safe=""), SIGNED_IN_SECONDS)
    return response


def _entry(sent: QueryParams) -> Entry:
    return Entry(
        judgement=typed_number(sent.get("judgement", "")) or 0,
        reviewer=sent.get("reviewer", ""),
        is_right={"right": True, "wrong": False}.get(sent.get("say", "")),
        fields={name.removeprefix(FIELD): text for name, text in sent.items() if name.startswith(FIELD)},
        text=sent.get("text", "").replace("\r\n", "\n"),
        turn=typed_number(sent.get("turn", "")),
    )


def _reviewer(request: Request) -> str:
    return unquote(request.cookies.get(NAME_COOKIE, ""))


def _onward(request: Request) -> dict[str, str | None]:
    """Where in the picks the reviewer goes on. Empty if they came from a run's page."""
    given = request.query_params
    return {"contract": given.get("contract"), "after": given["after"]} if "after" in given else {}


def _details(reader: Reader, form: Form) -> RunDetails:
    return run_details(reader, form.contract, form.run_id, outcome_rows)


def _form_page(
    request: Request,
    form: Form,
    run: RunDetails,
    onward: dict[str, str | None],
    status: int = 200,
    why: str | None = None,
    waiting: int | None = None,
) -> Response:
    shown = {"form": form, "run": run, "onward": onward, "why": why, "waiting": waiting}
    return page(request, "review.html", status, **shown, given=request.query_params, limits=limits_of(request))


routes = [
    Route("/review", show_next),
    Route("/review/{contract}/{run_id:path}", show_one),
    Route("/review/{contract}/{run_id:path}", record, methods=["POST"]),
]
