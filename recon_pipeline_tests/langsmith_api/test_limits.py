import pytest

from recon_pipeline.langsmith import pacing
from recon_pipeline.langsmith.datasets import find_dataset
from recon_pipeline.langsmith.failures import Unavailable
from recon_pipeline.langsmith.runs import existing_runs

from ..langsmith_standin.limits import LIMITS, lane_of
from ..langsmith_standin.wire import Request
from .traffic import START, uid


@pytest.mark.parametrize(
    "route", ["POST /api/v1/feedback", "PATCH /api/v1/feedback/1", "GET /api/v1/examples", "POST /api/v2/runs/query"]
)
def test_pacing_stays_under_each_limit_and_near_it(langsmith, route):
    request, pacer = Request(*route.split()), pacing.Pacer()
    a_minute = min(most * 60 // seconds for seconds, most in LIMITS[lane_of(request)].items())
    langsmith.clock.wait_until(55)
    for _ in range(2 * a_minute):
        pacer.wait_for_turn(request.method, request.path)
        assert langsmith.limits.refusal(request) is None
    assert langsmith.clock.skipped < 55 + 2.5 * 60


def test_both_clients_are_paced(langsmith, connection, monkeypatch):
    monkeypatch.setattr(pacing, "OTHER", (pacing.Limit(2, 1000),))
    monkeypatch.setattr(pacing, "RUN_QUERIES", (pacing.Limit(2, 100),))
    find_dataset(connection, "golden")
    for _ in range(2):
        existing_runs(connection, langsmith.add_runs("bot", []), {uid(0): START})
    assert langsmith.clock.now() == pytest.approx(1100, abs=40)


@pytest.mark.parametrize("names_the_wait", [False, True])
def test_a_minute_that_others_have_spent_is_waited_out(langsmith, connection, names_the_wait):
    langsmith.limits.names_the_wait = names_the_wait
    langsmith.limits.spend("other", 2000)
    assert find_dataset(connection, "golden") is None
    assert langsmith.requests[0].status == 429 and 60 <= langsmith.clock.now() < 90


def test_a_spent_quota_is_given_up_after_two_windows(langsmith, connection):
    langsmith.interrupt("/datasets", *[429] * 100)
    with pytest.raises(Unavailable, match="quota is spent"):
        find_dataset(connection, "golden")
    assert 120 < langsmith.clock.skipped < 135
