import stat

import pytest
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from recon_pipeline.core.errors import ReconError
from recon_pipeline.web.addresses import as_origin
from recon_pipeline.web.guard import MAX_FORM_BYTES
from recon_pipeline.web.signing_in import Door
from recon_pipeline.web.tokens import kept_token

from ..workbench import Bench
from .serving import explorer

PROXY = "https://recon.test"
QUOTED = "what a user wrote"


def echo(request):
    return PlainTextResponse(f"content {request.state.form['said'] if request.method == 'POST' else ''}")


def broken(_):
    raise KeyError(QUOTED)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    routes = Route("/echo", echo, methods=["GET", "POST"]), Route("/broken", broken)
    with explorer(Bench(tmp_path_factory.mktemp("guard")), *routes, url=PROXY) as client:
        yield client


@pytest.fixture
def client(served):
    served.cookies.clear()
    served.get("/", params={"token": served.token})
    return served


@pytest.fixture
def stranger(served):
    served.cookies.clear()
    return served


def test_the_token_becomes_a_cookie_and_leaves_the_address(stranger):
    for query in ("", "?token=", "?token=wrong", "?token=ä"):
        assert stranger.get(f"/echo{query}").status_code == 401
    response = stranger.get(f"/echo?q=a%26b&token={stranger.token}")
    assert (response.status_code, response.headers["location"]) == (303, "/echo?q=a%26b")
    cookie = response.headers.get_list("set-cookie")[0]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert stranger.token not in cookie
    assert stranger.get("/echo").text == "content "
    behind_tls = stranger.get(f"/?token={stranger.token}", headers={"host": "recon.test"})
    assert "Secure" in behind_tls.headers.get_list("set-cookie")[0]


def test_a_visitor_with_no_token_is_told_how_and_lands_on_the_wanted_page(stranger):
    wanted, printed = "/run/app/a%2Fb?whole=1", f"{stranger.url}/?token={stranger.token}"
    assert "recon ui" in stranger.get(wanted).text
    assert stranger.get(printed).headers["location"] == wanted
    assert stranger.get(printed).headers["location"] == "/"
    stranger.cookies.clear()
    pasted = stranger.post(wanted, data={"token": f" {printed}\n"}, headers={"origin": stranger.url})
    assert pasted.headers["location"] == wanted
    assert stranger.get(f"{stranger.url}//echo?token={stranger.token}").headers["location"] == "/echo"


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:9", 200), ("[::1]:9", 200), ("Recon.test", 200), ("other.test", 421), ("localhost.other.test", 421)],
)
def test_only_its_own_names_are_served(client, host, status):
    cookie = "; ".join(f"{name}={value}" for name, value in client.cookies.items())
    assert client.get("/echo", headers={"host": host, "cookie": cookie}).status_code == status


def test_a_post_needs_its_own_origin_a_cookie_and_a_bounded_size(client):
    def post(origin, said="é & ü"):
        return client.post("/echo", data={"said": said}, headers={"origin": origin} if origin else {})

    assert post(client.url).text == post(PROXY).text == "content é & ü"
    assert [post(origin).status_code for origin in (None, "null", "http://127.0.0.1:3000")] == [403] * 3
    assert post(client.url, "x" * MAX_FORM_BYTES).status_code == 413
    client.cookies.clear()
    assert post(client.url).status_code == 401


def test_every_response_has_the_headers_and_a_fault_logs_no_content(client, caplog):
    for path, status in (("/broken", 500), ("/echo", 200), ("/nothing", 404), ("/static/style.css", 200)):
        response = client.get(path)
        assert (response.status_code, response.headers["cache-control"]) == (status, "no-store")
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
        assert response.headers["referrer-policy"] == "same-origin" and QUOTED not in response.text
    logged = "".join(record.getMessage() for record in caplog.records)
    assert "KeyError" in logged and QUOTED not in logged


def test_each_project_keeps_a_private_token_and_has_its_own_cookie(tmp_path):
    one, other = kept_token(tmp_path / "one"), kept_token(tmp_path / "other")
    assert kept_token(tmp_path / "one") == one and Door(one)._pass_cookie != Door(other)._pass_cookie
    file = tmp_path / "one/explorer/token"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.write_text("")
    assert len(kept_token(tmp_path / "one")) > 40


def test_the_address_behind_a_proxy_is_an_origin():
    assert as_origin("HTTPS://Recon.test:443/") == PROXY and as_origin("http://[::1]:80") == "http://[::1]"
    for unfit in ("recon.test", f"{PROXY}/recon", "https://me:secret@recon.test"):
        with pytest.raises(ReconError, match="no path"):
            as_origin(unfit)
