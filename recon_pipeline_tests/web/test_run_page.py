import re
from html import unescape

import pytest

from recon_pipeline.core.explorer_links import run_path
from recon_pipeline.defs.steps import erase_content
from recon_pipeline.upkeep.erasure.recording import erase

from ..conversations.tickets import support, ticket
from ..langsmith_loop.projects import connect, serve
from ..workbench import VALUES, ago, expecting, run_id, trace
from .serving import explorer, other_job, words

MARKUP = "<script>document.title='x'</script><img src=x>{{ 7*7 }} https://a.test \u202e"
ODD_ID = "a/b c?#ü"


def page_of(name, contract="app"):
    return run_path(contract, run_id(name))


@pytest.fixture
def invoices(bench):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(
        trace("wrong", {"total": 7, MARKUP: MARKUP}, inputs={"question": MARKUP}, metadata={MARKUP: MARKUP}),
        trace("huge", {"total": 1}, inputs={"question": "x" * 200_000 + "the end"}, context=["a document"]),
        trace("odd", {"total": 1}, id=ODD_ID, trace_id=ODD_ID, error="it broke"),
    )
    bench.rows("books/1.csv", "id,at,amount", ("huge", ago(1), 1), ("wrong", ago(1), 5))
    bench.run()


def test_a_run_is_shown_as_text_beside_its_truth(bench, invoices):
    with explorer(bench) as client:
        wrong = client.get(page_of("wrong"))
        assert "total ✗ differs 7 5" in words(wrong) and "1.csv, line 3" in words(wrong) and "amount 5" in words(wrong)
        assert MARKUP.replace("\u202e", "\\u202e") in words(wrong)
        assert not re.search(r'<script|<img|href="https', wrong.text)
        huge = client.get(page_of("huge"))
        assert "CONFIRMED" in huge.text and "200,007 characters" in huge.text and len(huge.text) < 40_000
        assert "the end" in client.get(f"{page_of('huge')}?whole=1").text
        assert "✗ Error it broke" in words(client.get(run_path("app", ODD_ID)))
        unknown, misplaced = client.get(page_of("unknown")), client.get(page_of("wrong", "other"))
        assert (unknown.status_code, misplaced.status_code) == (404, 404) and page_of("wrong") in misplaced.text


@pytest.mark.slow
def test_a_correction_outranks_the_value_and_an_erased_run_keeps_only_its_facts(bench, invoices):
    row = (run_id("huge"), "app", "wrong", '"{""total"": 31}"', "Ada")
    bench.rows("review/1.csv", "Run,Contract,Right or wrong,Corrected answer,Reviewer", row)
    bench.run()
    erase(bench.ledger, [run_id("wrong")], False, None)
    erase_content(bench.job())
    with explorer(bench) as client:
        corrected, erased = (words(client.get(page_of(name))) for name in ("huge", "wrong"))
    assert "Reviewer's correction total ✗ differs 1 31" in corrected and "Wrong by Ada" in corrected
    assert "DISAGREED" in erased and "content was erased" in erased
    assert "document.title" not in erased and "amount" not in erased


@pytest.mark.slow
def test_a_later_turn_leads_to_its_place_in_the_conversation(bench):
    bench.contract(support())
    bench.runs(*ticket("a", tool_error="no such order"))
    bench.run()
    with explorer(bench) as client:
        assert client.get(page_of("a1")).headers["location"] == f"{page_of('a0')}#turn-{run_id('a1')}"
        page = client.get(page_of("a0"))
    assert f'id="turn-{run_id("a1")}"' in page.text
    assert re.search("Turn 1 .*order 7.*look_up ✗ failed.*no such order.*Friday.*Turn 2 .*Turn 3 ", words(page))


@pytest.mark.slow
def test_a_pulled_run_shows_its_judges_prompt_and_links_to_its_trace(bench, langsmith, model):
    connect(bench, {"runs": {"name": "app"}, "checks": {"grounded": {"use": "llm_grounding", "model": "m"}}})
    serve(langsmith, trace("a", context=["We open at nine."]))
    model.answer = lambda _: {"claims": [{"claim": "We never close.", "reason": "not said", "supported": False}]}
    bench.run()
    [pull, *_], requests = bench.query("FROM pulls"), len(langsmith.requests)
    with explorer(bench) as client:
        page = client.get(page_of("a"))
    assert f"{langsmith.url}/o/{langsmith.workspace_id}/projects/p/{pull['project_id']}/r/{run_id('a')}" in page.text
    assert "grounded ✗ failed" in words(page) and 'Reply {"claims"' in words(page)
    assert all(one["content"] in unescape(page.text) for one in model.requests[0]["messages"])
    assert len(langsmith.requests) == requests


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 390])
def test_from_a_link_on_another_site_to_the_run_by_keyboard(bench, invoices, browser, width):
    with explorer(bench, patience=0) as client, other_job(bench) as job:
        page, trouble, link = browser.new_page(viewport={"width": width, "height": 800}), [], page_of("wrong")
        page.on("request", lambda request: request.url.startswith(client.url) or trouble.append(request.url))
        page.on("console", lambda message: "Content Security" in message.text and trouble.append(message.text))

        def follow_the_link():
            page.goto("about:blank")
            page.set_content(f'<a href="{client.url}{link}">alert</a>')
            page.click("a")

        follow_the_link()
        page.get_by_label("token").fill(client.token)
        page.keyboard.press("Enter")
        page.wait_for_selector("tr.differs")
        with job.holding():
            follow_the_link()
            page.get_by_role("heading", name="A job has the ledger").wait_for()
        page.wait_for_selector("tr.differs")
        assert (page.url, page.evaluate("document.cookie"), trouble) == (client.url + link, "", [])
        assert page.title().startswith("Run ") and page.evaluate("document.documentElement.scrollWidth") <= width
        page.keyboard.press("Tab")
        assert page.locator(":focus").bounding_box()["y"] >= 0
        page.keyboard.press("Enter")
        assert page.evaluate("document.activeElement.tagName") == "MAIN"
