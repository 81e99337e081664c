"""Trading the token for a cookie, and leading a visitor on to the page that they wanted."""

import hmac
from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from recon_pipeline.web.rendering import page
from recon_pipeline.web.site import site_of

SIGNED_IN_SECONDS = 30 * 24 * 3600
WANTED_SECONDS = 600


class Door:
    def __init__(self, token: str) -> None:
        def derived(purpose: bytes) -> str:
            return hmac.new(token.encode(), purpose, "sha256").hexdigest()

        self._token, self._pass = token, derived(b"pass")
        # Cookies know no ports, so each project's have names of their own.
        self._pass_cookie = f"recon_{derived(b'name')[:12]}"
        self._wanted_cookie = f"{self._pass_cookie}_wanted"

    def knows(self, request: Request) -> bool:
        return _is_same(request.cookies.get(self._pass_cookie, ""), self._pass)

    def instead(self, request: Request) -> Response | None:
        """None for a visitor who may see the page."""
        is_signed_in = self.knows(request)
        offered = (request.state.form if request.method == "POST" else request.query_params).get("token")
        wanted = _without_token(request)
        if offered is None and is_signed_in:
            return None
        # The whole printed address may be pasted.
        if is_signed_in or _is_same((offered or "").strip().rpartition("token=")[2], self._token):
            if wanted == "/":
                wanted = _on_this_site(unquote(request.cookies.get(self._wanted_cookie, "")))
            response: Response = RedirectResponse(wanted, 303)
            set_cookie(request, response, self._pass_cookie, self._pass, SIGNED_IN_SECONDS)
            response.delete_cookie(self._wanted_cookie)
            return response
        response = page(request, "sign_in.html", 401, wanted=wanted, is_wrong=offered is not None)
        if offered is None and request.headers.get("sec-fetch-dest", "document") == "document":
            set_cookie(request, response, self._wanted_cookie, quote(wanted, safe=""), WANTED_SECONDS)
        return response


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _without_token(request: Request) -> str:
    query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"], quote_via=quote)
    return _on_this_site(quote(request.scope["raw_path"], safe="/%") + (f"?{query}" if query else ""))


def _on_this_site(path: str) -> str:
    """A browser reads `//name` as another host."""
    return "/" + path.lstrip("/\\")


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    # Lax, or a link from a chat message would come without it. Behind a proxy, only the setting tells of TLS.
    is_secure = site_of(request).url == f"https://{request.headers['host'].lower()}"
    response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=is_secure)
