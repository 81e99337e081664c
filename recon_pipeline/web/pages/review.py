"""Reviewing the next picked run, or any run."""

from collections.abc import Callable
from urllib.parse import quote, unquote

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from recon_pipeline.core.explorer_links import review_path, run_path, with_query
from recon_pipeline.ledger import Reader
from recon_pipeline.reporting.run_details import run_details
from recon_pipeline.review.forms import Entry, Form, form_for, next_pick, record_entry, withdraw_review
from recon_pipeline.review.placing import typed_number
from recon_pipeline.review.shown import open_picks
from recon_pipeline.settling.matching import outcome_rows
from recon_pipeline.web.rendering import limits_of, page
from recon_pipeline.web.signing_in import SIGNED_IN_SECONDS, set_cookie
from recon_pipeline.web.site import site_of

FIELD = "field."
NAME_COOKIE = "recon_reviewer"


def show_next(request: Request) -> Response:
    given = request.query_params
    contract, after = given.get("contract") or None, given.get("after", "")
    pick, waiting = site_of(request).read(lambda reader: next_pick(reader, contract, after))
    if not pick:
        return page(request, "no_pick.html", given=given, waiting=waiting)
    # To the run's own address, so that going back or reloading never puts another run in its place.
    path = review_path(pick["contract"], pick["run_id"])
    return RedirectResponse(with_query(path, **dict(given) | {"after": pick["place"]}), 303)


def show_one(request: Request) -> Response:
    return _form_page(request, lambda reader: form_for(reader, **request.path_params, reviewer=_reviewer(request)))


def record(request: Request) -> Response:
    site, sent, entry = site_of(request), request.state.form, _entry(request.state.form)
    contract, run_id = request.path_params["contract"], request.path_params["run_id"]
    onward, target = _onward(request), f"{run_path(contract, run_id)}#reviews"
    if "withdraw" in sent:
        # The button names whose review was shown, whatever the input for a name holds by now.
        site.with_ledger(lambda ledger: withdraw_review(ledger, contract, run_id, sent["withdraw"]))
        return RedirectResponse(with_query(review_path(contract, run_id), **onward) if onward else target, 303)
    if refused := site.with_ledger(lambda ledger: record_entry(ledger, contract, run_id, entry)):
        return _form_page(request, lambda _: refused, 422)
    if onward:
        target = with_query("/review", **onward, last_contract=contract, last_run=run_id, last_after=onward["after"])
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


def _form_page(request: Request, form_in: Callable[[Reader], Form], status: int = 200) -> Response:
    onward = _onward(request)

    def look_up(reader: Reader) -> dict[str, object]:
        form, picks = form_in(reader), open_picks(reader, onward["contract"] or None) if onward else []
        why = {(pick["contract"], pick["run_id"]): pick["why"] for pick in picks}.get((form.contract, form.run_id))
        run = run_details(reader, form.contract, form.run_id, outcome_rows)
        return {"form": form, "run": run, "why": why, "waiting": len(picks)}

    shown = site_of(request).read(look_up) | {"onward": onward, "given": request.query_params}
    return page(request, "review.html", status, **shown, limits=limits_of(request))


routes = [
    Route("/review", show_next),
    Route("/review/{contract}/{run_id:path}", show_one),
    Route("/review/{contract}/{run_id:path}", record, methods=["POST"]),
]
