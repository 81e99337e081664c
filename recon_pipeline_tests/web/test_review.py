import re

import pytest

from recon_pipeline.core.explorer_links import ExplorerAddress, review_path

from ..conversations.tickets import support, ticket
from ..workbench import LABELS, VALUES, ago, expecting, run_id, trace
from .serving import explorer, other_job

pytestmark = pytest.mark.slow

NOTE = '\n"</textarea><img src=x>\r\nsecond line '


def said(bench):
    return {row["run_id"]: row["is_right"] for row in bench.query("FROM current_reviews")}


def opened(browser, client, url, width=1280):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.set_default_timeout(20_000)
    page.goto(url)
    page.get_by_label("token").fill(client.token)
    page.keyboard.press("Enter")
    page.wait_for_selector(".bar")
    return page


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


@pytest.mark.parametrize("width", [1280, 390])
def test_from_an_alert_to_a_reviewed_run(bench, webhook, browser, width):
    bench.set_up(expecting("qa", dataset="d"), qa=LABELS)
    bench.runs(trace("a", {"total": 7, "no": "007", "note": NOTE}), trace("b"))
    bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "no"))
    assert bench.ledger
    with explorer(bench) as client:
        ExplorerAddress.of(bench.project.home).record(client.url)
        bench.run()
        page = opened(browser, client, re.search(r"Its runs: (\S+)", webhook.texts[0])[1], width)
        for step in (page.locator(".runs a"), page.get_by_role("link", name="Review this run")):
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            step.click()
        page.get_by_label("Your name").press_sequentially("Zoë Wrs\n")
        page.get_by_label("total").fill("1,234")
        page.keyboard.press("Enter")
        press(page, "w")
        assert "thousands or decimals" in page.inner_text("form#review") and not said(bench)
        assert page.evaluate("document.documentElement.scrollWidth") <= width and not page.locator("img").count()
        page.get_by_label("total").fill("12,50")
        page.keyboard.press("Escape")
        press(page, "r")
        assert "A right run has no correction" in page.inner_text("[role=alert]") and not said(bench)
        press(page, "w")
        assert "Wrong by Zoë Wrs" in page.inner_text("#reviews") and "after the next job" in page.content()
    bench.run()
    assert [one["outputs"] for one in bench.table("examples")] == [{"total": 12.5, "no": "007", "note": NOTE}]
    assert bench.row("a")["basis"] == "review"


def test_picks_are_answered_skipped_and_changed_by_key_also_during_a_job(bench, browser):
    bench.set_up(expecting("books"), books=VALUES)
    bench.runs(*(trace(name, {"total": 1}) for name in "abc"))
    bench.run()
    with explorer(bench, patience=0) as client, other_job(bench) as job:
        page = opened(browser, client, f"{client.url}/review?contract=app")

        def shown():
            return re.search(r"/app/([\w-]+)", page.get_attribute("form#review", "action"))[1]

        skipped = shown()
        press(page, "s")
        first = shown()
        page.get_by_label("Your name").press_sequentially("Kim\n")
        press(page, "r")
        second = shown()
        page.go_back()
        assert shown() == first and "You said right" in page.inner_text("form#review")
        page.go_forward()
        # The second half of a double click, after the first has brought this run.
        page.get_by_role("button", name="Right").hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        page.wait_for_timeout(1000)
        assert shown() == second and said(bench) == {first: True}
        with job.holding():
            press(page, "w")
            assert "not saved yet" in page.content()
        page.get_by_role("heading", name="That was the last one").wait_for()
        assert said(bench) == {first: True, second: False}
        page.get_by_role("link", name="Change it").click()
        page.get_by_label("Your name").fill("Lee")
        with page.expect_navigation():
            page.get_by_role("button", name="Withdraw").click()
        assert shown() == second and "is saved" not in page.content()
        press(page, "s")
        page.get_by_role("link", name="Go through the 2 still open").click()
        assert shown() == skipped and said(bench) == {first: True}


def test_a_reviewer_sees_the_context_and_the_earlier_requests(bench, browser):
    from playwright.sync_api import expect

    talk = [("user", "Cancel my flight"), ("assistant", "It is cancelled."), ("user", "Thanks")]
    messages = [{"role": role, "content": text} for role, text in talk]
    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(trace("a", inputs={"messages": messages}, context=["Fares are final.\n" * 80]))
    bench.run()
    with explorer(bench) as client:
        page = opened(browser, client, f"{client.url}/review", 390)
        assert "Cancel my flight" in page.inner_text("main") and "Fares are final." in page.inner_text("main")
        assert page.evaluate("scrollY") == 0
        page.get_by_label("Corrected answer").fill("No.")
        page.get_by_label("Your name").press_sequentially("Kim\n")
        press(page, "r")
        expect(page.get_by_role("alert")).to_be_in_viewport()


def test_a_turn_is_corrected_and_a_stale_form_is_not_recorded(bench):
    bench.set_up(support("desk", dataset="d"), desk=LABELS)
    bench.runs(*ticket("a"))
    bench.run()
    with explorer(bench) as client:
        path, headers = review_path("app", run_id("a1")), {"Origin": client.url}
        judgement = re.search(r'name="judgement" value="(\d+)"', client.get(path).text)[1]
        form = {"judgement": judgement, "reviewer": "Kim", "say": "wrong", "turn": "1", "text": "On\r\nMonday."}
        for flaw in ({"judgement": "x"}, {"turn": "9"}, {"reviewer": " "}):
            refused = client.post(path, data=form | flaw, headers=headers)
            assert refused.status_code == 422 and "Monday" in refused.text and not said(bench)
        assert client.post(path, data=form, headers=headers).status_code == 303
        assert client.get(review_path("app", "unknown")).status_code == 400
    bench.run()
    assert [one["outputs"] for one in bench.table("examples")] == [{"answer": "On\nMonday."}]
