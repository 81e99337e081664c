"""What every request passes, and every response carries."""

import logging
import re
import traceback
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders, QueryParams
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recon_pipeline.web.rendering import error_page
from recon_pipeline.web.signing_in import Door
from recon_pipeline.web.site import Site

log = logging.getLogger(__name__)

MAX_FORM_BYTES = 4 * 2**20
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    # With no-referrer, a browser would also blank the origin of our own posts.
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
# Another site can point a name of its own at this machine, but not one of these.
_LOCAL_OR_NUMERIC = re.compile(r"localhost|\d{1,3}(\.\d{1,3}){3}|\[[\da-f:]+\]")


class Guard:
    def __init__(self, app: ASGIApp, site: Site, token: str) -> None:
        self._app, self._site, self._door = app, site, Door(token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = Request(scope, receive)
        request.state.site, request.state.is_signed_in = self._site, self._door.knows(request)
        try:
            await (await self._instead(request) or self._app)(scope, receive, send_with_headers)
        except Exception as error:
            # Its message may quote a run.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("A page of the explorer failed with %s:\n%s", type(error).__name__, frames)

    async def _instead(self, request: Request) -> Response | None:
        host = request.headers.get("host", "").lower()
        name, own = (re.sub(r":\d+$", "", one) for one in (host, urlsplit(self._site.url).netloc))
        if name != own and not _LOCAL_OR_NUMERIC.fullmatch(name):
            return PlainTextResponse("The explorer is not served under this name. See --explorer-url.", 421)
        if request.method not in ("GET", "HEAD"):
            if request.headers.get("origin") not in (f"http://{host}", self._site.url):
                return error_page(request, 403, "Not accepted", "This was not sent from a page of the explorer.")
            body = bytearray()
            async for piece in request.stream():
                body += piece
                if len(body) > MAX_FORM_BYTES:
                    return error_page(request, 413, "Too large", f"A form may hold {MAX_FORM_BYTES // 2**20} MB.")
            request.state.form = QueryParams(bytes(body))
        return None if request.scope["path"].startswith("/static/") else self._door.instead(request)
