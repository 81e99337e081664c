"""The report as the last job wrote it, with each figure a link to its runs."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from recon_pipeline.reporting.html.overview import kept_overview
from recon_pipeline.web.rendering import page
from recon_pipeline.web.site import site_of


def show_overview(request: Request) -> Response:
    site = site_of(request)
    return page(request, "home.html", overview=site.with_ledger(lambda one: kept_overview(one, site.project.root)))


routes = [Route("/", show_overview)]
