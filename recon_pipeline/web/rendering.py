"""Templates into responses. The report's macros and stylesheet are found by their names, as ours are."""

import re
import sys
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

import msgspec
from jinja2 import ChoiceLoader, Environment, PackageLoader
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from recon_pipeline.core.explorer_links import review_path, run_path, runs_path, with_query
from recon_pipeline.core.records import Json, is_blank
from recon_pipeline.reporting.html import page as report
from recon_pipeline.reporting.html.links import as_link
from recon_pipeline.web.addresses import EVERY_ADDRESS, http_url
from recon_pipeline.web.site import site_of

_JSON = msgspec.json.Encoder(decimal_format="number")
# A browser drops these, or lets them reorder the text around them.
_UNSEEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Limits:
    """Of each text and each list, so that a huge run opens quickly."""

    characters: int = 10_000
    items: int = 100


def limits_of(request: Request) -> Limits:
    return Limits(sys.maxsize, sys.maxsize) if request.query_params.get("whole") else Limits()


@cache
def _templates() -> Environment:
    templates = report.new_environment(as_link)
    templates.loader = ChoiceLoader([PackageLoader(str(__package__)), PackageLoader(str(report.__package__))])
    templates.filters |= {"text": as_text}
    templates.tests |= {"blank": is_blank}
    templates.globals |= {one.__name__: one for one in (run_path, runs_path, review_path, with_query)}
    return templates


def as_text(value: Json) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    text = value if isinstance(value, str) else msgspec.json.format(_JSON.encode(value)).decode()
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    site = site_of(request)
    host = request.url.hostname or "" if site.dagster_host in EVERY_ADDRESS else site.dagster_host
    frame = {
        "is_signed_in": request.state.is_signed_in,
        "project": site.project.root.name,
        "path": request.scope["path"],
        "query": request.query_params.get("q", ""),
        "whole": with_query("", **dict(request.query_params) | {"whole": "1"}),
        "dagster": http_url(host, site.dagster_port),
    }
    return HTMLResponse(_templates().get_template(template).render(values, frame=frame), status)


def error_page(request: Request, status: int, title: str, message: str) -> Response:
    return page(request, "error.html", status, title=title, message=message)


def stylesheet(_: Request) -> Response:
    return Response(_templates().get_template("explorer.css").render(), media_type="text/css")
