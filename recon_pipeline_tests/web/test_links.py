from datetime import UTC, datetime

import pytest

from recon_pipeline.core.explorer_links import ExplorerAddress
from recon_pipeline.defs.instance import open_instance
from recon_pipeline.findings.alerts import raise_alerts, runs_of
from recon_pipeline.langsmith.links import trace_url
from recon_pipeline.ledger.views.alerts import DISAGREEMENT, MISSING, NOISE, Alert
from recon_pipeline.web.tokens import kept_token

from ..workbench import LABELS, ago, expecting, run_id, trace

ADDRESS = "http://127.0.0.1:3100"
SINCE, NOW = datetime(2026, 5, 1, 9, tzinfo=UTC), datetime(2026, 5, 3, tzinfo=UTC)


@pytest.mark.parametrize(
    ("kind", "subject", "since", "is_over", "filters"),
    [
        (DISAGREEMENT, "", SINCE, False, "&truth=wrong&day=2026-05-01..2026-05-03"),
        (DISAGREEMENT, "<a> &b", None, False, "&truth=wrong&release=%3Ca%3E%20%26b"),
        (DISAGREEMENT, "", SINCE, True, ""),
        (MISSING, "", SINCE, False, "&state=MISSING_EVIDENCE&day=2026-05-01..2026-05-03"),
        (NOISE, "polite", None, False, "&check=polite"),
    ],
)
def test_an_alert_leads_to_its_runs(kind, subject, since, is_over, filters):
    assert runs_of(Alert("app", kind, subject, is_over, since, ""), NOW) == f"/runs?contract=app{filters}"


def test_a_message_has_a_link_once_an_explorer_was_served(bench, webhook):
    raise_alerts(bench.ledger, [Alert("app", NOISE, "a", False, None, "a is noise")])
    ExplorerAddress.of(bench.project.home).record(ADDRESS)
    raise_alerts(bench.ledger, [Alert("app", NOISE, "b", False, None, "b is noise")])
    linked = f"recon: in app, b is noise.\nThe runs: {ADDRESS}/runs?contract=app&check=b"
    assert webhook.texts == ["recon: in app, a is noise.", linked]


@pytest.mark.slow
def test_recon_run_links_assets_and_findings_without_the_token(bench, webhook):
    def metadata():
        with open_instance(bench.project) as instance:
            events = instance.get_latest_materialization_events(instance.all_asset_keys())
        return {key.path[0]: event.asset_materialization.metadata for key, event in events.items() if event}

    bench.set_up(expecting("qa"), qa=LABELS)
    bench.runs(trace("a"))
    bench.recon("run")
    assert "http://" not in str(metadata())
    ExplorerAddress.of(bench.project.home).record(ADDRESS)
    token = kept_token(bench.project.home)
    bench.rows("qa/1.csv", "id,at,ok", ("a", ago(1), "no"))
    bench.recon("run")
    found = metadata()
    assert all(one["explorer"].url.startswith(f"{ADDRESS}/") for one in found.values()) and len(found) == 11
    assert f"[1]({ADDRESS}/runs?contract=app&state=DISAGREED)" in found["reconciliations"]["states"].value
    [message] = webhook.texts
    assert f"{ADDRESS}/runs?contract=app&finding=" in message and message.endswith(f"{ADDRESS}/run/app/{run_id('a')}")
    assert token not in f"{found}{message}"


@pytest.mark.parametrize(
    ("endpoint", "site"),
    [
        ("", "https://smith.langchain.com"),
        ("https://eu.api.smith.langchain.com/api/v1/", "https://eu.smith.langchain.com"),
        ("https://api.corp.test:8443/smith/api", "https://api.corp.test:8443/smith"),
    ],
)
def test_a_trace_is_linked_where_langsmith_is(monkeypatch, endpoint, site):
    monkeypatch.setenv("LANGSMITH_ENDPOINT", endpoint)
    assert trace_url("w", "p", "r") == f"{site}/o/w/projects/p/p/r/r"
