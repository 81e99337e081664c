import colorsys
import re
from base64 import b64decode
from datetime import timedelta
from xml.etree.ElementTree import fromstring

import dagster as dg
import pytest

from recon_pipeline.defs.instance import open_instance
from recon_pipeline.reporting.html.charts import ACCURACY, accuracy_over_time
from recon_pipeline.reporting.html.writing import kept_report, refresh_report, rewrite_reports, write_report
from recon_pipeline.stats.runs import as_date
from recon_pipeline.stats.summary import summarise

from ..workbench import expecting, run_id
from .counted import TODAY, Alike, counted
from .projects import FAIR, labelled, with_judge

MARKUP = "<script>document.title='x'</script><img src=x>{{ 7*7 }}\x07"


def opened(browser, path, width=1200):
    """The page, once it has shown that it needs nothing but itself and fits its window."""
    page, trouble = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
    page.on("request", lambda request: request.url.startswith(("data:", path.as_uri())) or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.goto(path.as_uri())
    assert trouble == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


def is_green(css_colour):
    hue, saturation, _ = colorsys.rgb_to_hsv(*map(int, re.findall(r"\d+", css_colour)[:3]))
    return saturation > 0.2 and 0.2 < hue < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("width", [1200, 360])
def test_the_first_screen_shows_the_release_that_the_checks_missed(demo, browser, width):
    page = opened(browser, kept_report(demo.ledger), width)
    alarm = page.get_by_text(
        "Worse: release 1.5 is wrong more often than release 1.4, and the online checks missed it."
    )
    assert alarm.bounding_box()["y"] < 400
    right, passed = (float(text[:-1]) for text in page.locator(".figures b").all_inner_texts()[:2])
    assert right < 70 < 95 < passed
    assert page.locator("img").count() == 11
    colours = page.eval_on_selector_all(
        ".state", "all => Object.fromEntries(all.map(one => [one.classList[1], getComputedStyle(one).borderColor]))"
    )
    assert len(colours) == 6
    assert [state for state, colour in colours.items() if is_green(colour)] == ["CONFIRMED"]
    output, truth = (half.bounding_box() for half in page.locator(".pair").first.locator("> div").all())
    assert output["y"] == truth["y"]
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(one => one.scrollWidth <= one.clientWidth)")
    cause = page.locator(".callout").get_by_text('the input has "discount"').bounding_box()
    assert cause["y"] + cause["height"] < 600
    spots = page.locator(".spot h4").all_inner_texts()
    assert [sum(word in spot for spot in spots) for word in ("discount", "rounding")] == [1, 1]
    assert "Discount" in page.locator(".spot pre").first.inner_text()
    [row] = page.get_by_role("row").filter(has=page.locator("th", has_text="vat")).all_inner_texts()
    assert "do not rely on it" in row and "the same runs as shape" in row
    assert page.locator("tbody :is(th, td):not([data-label])").count() == 0
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.getAttribute('href')))")
    page.locator(".terms summary", has_text="AUROC").first.click()
    assert page.get_by_text("0.5 is a coin toss").first.is_visible()


def test_the_chart_marks_each_change_at_its_own_day():
    days = [as_date(TODAY - age) for age in (25, 24, 22, 21)]
    summary = summarise(counted(*(Alike("pass", True, 50, age=age) for age in (25, 24, 22, 21))))
    url = accuracy_over_time(summary, [(days[2], "edit"), (days[2], "<b>\x07"), (as_date(TODAY), "later")])
    chart = fromstring(b64decode(url.partition(",")[2]))
    [line] = [path for path in chart.findall(".//{*}path") if "stroke-dasharray: 0.8" in path.get("style", "")]
    dots = [dot for dot in chart.findall(".//{*}use") if ACCURACY in dot.get("style")]
    assert line.get("d").split()[1] == dots[2].get("x")
    assert "edit, <b> " in chart.itertext()


@pytest.mark.slow
def test_text_from_runs_stays_text(bench, browser):
    with_judge(bench)
    for name, right in (("a", True), ("b", False)):
        labelled(bench, name, 25, right=right, release=name + MARKUP, outputs={"answer": MARKUP + "w" * 5_000})
    bench.run()
    bench.recon("report", "-o", "out/page.html")
    page = opened(browser, bench.root / "out/page.html", 360)
    assert page.locator("script, img[src=x]").count() == 0
    assert page.locator(".pair pre").first.inner_text().startswith(MARKUP)
    assert page.locator("img[alt*=releases]").count() == 1


@pytest.mark.slow
def test_dagster_gets_the_charts_and_the_alarm_but_no_content(demo):
    with open_instance(demo.project) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey("quality_report"))
    summary = event.asset_materialization.metadata["summary"].value
    assert summary.count("](data:image/svg+xml;base64,") == 3
    assert "Worse: release 1.5" in summary
    assert "Subtotal" in kept_report(demo.ledger).read_text()
    assert "Subtotal" not in str(event)
    [warning] = demo.report.warnings
    assert str(warning).startswith("invoices: wrong answers have risen")
    [bad] = demo.query("SELECT count(*) AS runs, min(closes_at) AS closes_at FROM current_states WHERE release = '1.5'")
    assert bad["runs"] > 400 and bad["closes_at"] > demo.now() + timedelta(days=8)


@pytest.mark.slow
def test_a_judge_that_knows_nothing_is_called_noise_and_a_rule_is_not(bench):
    checks = {"judge": {"use": "evaluators/judge.py"}, "rule": {"use": "leaks"}}
    with_judge(bench, expecting("qa", checks=checks))
    for right in (True, False):
        for score in (0, 1):
            labelled(bench, f"{right}{score}", 40, right=right, score=score)
    bench.run()
    [alert] = refresh_report(bench.ledger, bench.root)[0].alerts
    assert "`judge` is noise" in alert.message


@pytest.mark.slow
def test_the_kept_report_is_rewritten_only_when_it_would_change(bench):
    with_judge(bench, qa=FAIR)
    labelled(bench, "a", 25, right=True, age=2)
    labelled(bench, "b", 25, right=None, age=2)
    bench.run()
    path = kept_report(bench.ledger)
    assert refresh_report(bench.ledger, bench.root)[0].accuracy is None
    path.write_text("as it was")
    bench.run()
    refresh_report(bench.ledger, bench.root)
    assert path.read_text() == "as it was"
    rewrite_reports(bench.ledger, bench.root)
    assert "No estimate" in path.read_text()
    bench.wait(days=3)
    refresh_report(bench.ledger, bench.root)
    assert "No run in the 5 days before this report" in path.read_text()
    bench.wait(days=3)
    bench.run()
    assert refresh_report(bench.ledger, bench.root)[0].accuracy == 1


def test_a_masking_contract_shows_no_text(bench):
    with_judge(bench, expecting("qa", mask=["email"]))
    labelled(bench, "a", 1, right=False, outputs={"answer": "someone@example.com"})
    bench.run()
    write_report(bench.ledger, bench.root, path := bench.root / "report.html")
    assert f"recon explain {run_id('a-0')}" in path.read_text()
    assert "someone@" not in path.read_text()
