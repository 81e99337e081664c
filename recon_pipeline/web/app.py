"""The explorer as a web application: its pages, and what it says when one cannot be shown."""

from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from recon_pipeline.core.errors import ReconError
from recon_pipeline.ledger.database import Busy
from recon_pipeline.web import pages
from recon_pipeline.web.guard import Guard
from recon_pipeline.web.rendering import error_page, page, stylesheet
from recon_pipeline.web.site import Site
from recon_pipeline.web.tokens import kept_token

RELOAD_SECONDS = 2


def server_of(site: Site, more_routes: Sequence[BaseRoute] = ()) -> uvicorn.Server:
    modules = [import_module(f"{pages.__name__}.{module.name}") for module in iter_modules(pages.__path__)]
    routes = [
        *more_routes,
        *(route for module in modules for route in module.routes),
        Route("/static/style.css", stylesheet),
        Mount("/static", StaticFiles(packages=[(str(__package__), "static")])),
    ]
    handlers: dict[Any, Any] = {Busy: _busy, ReconError: _refused, HTTPException: _not_served, Exception: _failed}
    app = Starlette(routes=routes, exception_handlers=handlers)
    app.router.redirect_slashes = False  # its redirect would lead past a proxy
    return uvicorn.Server(
        uvicorn.Config(
            Guard(app, site, kept_token(site.project.home)),
            access_log=False,  # a URL may hold the token, or a customer's key
            log_level="error",
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
        )
    )


def _busy(request: Request, _: Busy) -> Response:
    is_post = request.method == "POST"
    response = page(request, "busy.html", 503, form=request.state.form if is_post else None)
    response.headers["Retry-After"] = str(RELOAD_SECONDS)
    if not is_post:
        response.headers["Refresh"] = str(RELOAD_SECONDS)
    return response


def _refused(request: Request, error: ReconError) -> Response:
    return error_page(request, 400, "This cannot be shown", str(error))


def _not_served(request: Request, error: HTTPException) -> Response:
    response = error_page(request, error.status_code, error.detail, "The explorer has no such page.")
    response.headers.update(error.headers or {})
    return response


def _failed(request: Request, _: Exception) -> Response:
    return error_page(request, 500, "This page failed", "It is a fault in recon. `recon ui` has printed where.")
