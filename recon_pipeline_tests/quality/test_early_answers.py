"""Alerts, forecasts and the headline, while windows are still open."""

from dataclasses import replace

import numpy as np
import pytest

from recon_pipeline.reporting.alerts import summary_and_alerts
from recon_pipeline.stats.contrast import contrast
from recon_pipeline.stats.rises import rise_in_disagreement, rise_in_missing_evidence
from recon_pipeline.stats.runs import NOT_EXPECTED, RIGHT, UNKNOWN, WRONG
from recon_pipeline.stats.summary import summarise

from .counted import TODAY, Alike, counted, traffic

BAD_NEWS_FIRST, GOOD_NEWS_FIRST = (3, 0.5), (1, 4)


def worse_since(days, until=-1):
    return lambda age: np.where((age < days) & (age > until), 0.35, 0.15)


def released(**ages):
    """Each release from its age on, oldest first."""
    return lambda age: np.array(list(ages))[np.searchsorted(-np.array(list(ages.values())), -age) - 1]


@pytest.mark.parametrize("kind", [{}, {"medians": BAD_NEWS_FIRST}, {"medians": GOOD_NEWS_FIRST}, {"events": True}])
def test_a_rise_is_found_and_forecast_days_after_it_began_whichever_news_comes_first(kind):
    for wrong, trend in ((worse_since(0), "steady"), (worse_since(5), "worse")):
        runs = traffic(wrong, **kind)
        summary = summarise(known := runs.as_of(TODAY))
        assert (summary.now.trend, bool(summary.rise)) == (trend, trend == "worse")
        assert summary.forecast.estimate == pytest.approx(runs.truth[known.is_waiting].mean(), abs=0.02)


def test_truth_that_only_separates_by_its_delay_still_shows_a_rise():
    runs = traffic(worse_since(8))
    [source] = runs.arrivals
    fixed = replace(runs, arrivals=(replace(source, delay=np.where(runs.truth, 3, 0.1)),))
    assert rise_in_disagreement(fixed.as_of(TODAY))


@pytest.mark.parametrize(("medians", "pace"), [(GOOD_NEWS_FIRST, 5), (BAD_NEWS_FIRST, 0.3), (GOOD_NEWS_FIRST, 1e4)])
def test_truth_that_comes_faster_or_slower_is_no_alarm(medians, pace):
    runs = traffic(medians=medians, pace=lambda age: np.where(age < 4, pace, 1))
    assert rise_in_disagreement(runs.as_of(TODAY)) is None


def test_more_labels_on_flagged_runs_are_no_alarm_and_more_flagged_runs_are():
    def days(ages, flagged, labelled):
        kinds = [("pass", True, 45), ("pass", False, 5), ("pass", None, 950 - flagged)]
        kinds += [("fail", False, labelled), ("fail", None, flagged - labelled)]
        return [Alike(*kind, age=age) for age in ages for kind in kinds]

    before = days(range(5, 15), 100, 5)
    assert rise_in_disagreement(counted(*before, *days(range(1, 5), 100, 90))) is None
    assert rise_in_disagreement(counted(*before, *days(range(1, 5), 600, 30)))


def test_one_bad_group_is_no_alarm():
    steady = [Alike("pass", right, runs, age=age) for age in range(1, 15) for right, runs in ((True, 90), (False, 10))]
    assert rise_in_disagreement(counted(*steady, Alike("pass", False, 80, age=0.5, group=0))) is None
    assert rise_in_disagreement(counted(*steady, Alike("pass", False, 80, age=0.5)))


def test_complaints_and_crashes_raise_the_alert_without_any_good_news():
    quiet = [Alike("pass", right, runs, age=age) for age in range(1, 15) for right, runs in ((None, 190), (False, 10))]
    assert rise_in_disagreement(counted(*quiet)) is None
    for more, said in (
        (Alike("pass", False, 60, age=1), "from qa"),
        (Alike("incomplete", None, 40, age=1), "no answer"),
    ):
        assert said in rise_in_disagreement(counted(*quiet, more)).message


def test_an_alert_stands_until_the_runs_are_better_again_and_then_stays_over():
    runs, said, rise = traffic(worse_since(24, until=14), days=55, a_day=300), [], None
    for age in range(26, 0, -1):
        rise = rise_in_disagreement(runs.as_of(TODAY - age), rise)
        said.append(rise and rise.is_over)
    changes = [(26 - place, state) for place, state in enumerate(said) if place and state != said[place - 1]]
    [(began, _), (ended, is_over)] = changes
    assert 21 <= began < 24 and 9 <= ended < 14 and is_over and "is over" in rise.message


def test_a_source_that_is_late_does_not_flatter_the_forecast():
    runs = traffic(medians=BAD_NEWS_FIRST)
    late = runs.as_of(TODAY)
    [source] = late.arrivals
    age = np.maximum(source.age - 6, 0)
    says = np.where(source.delay <= age, source.says, UNKNOWN)
    late = replace(
        late, truth=np.where(late.is_waiting, says, late.truth), arrivals=(replace(source, says=says, age=age),)
    )
    forecast = summarise(late).forecast
    assert forecast.low < runs.truth[late.is_waiting].mean() < forecast.high < 0.9


def test_no_forecast_is_made_from_labels_that_speak_for_nobody_else():
    kinds = [
        Alike("pass", True, 60),
        Alike("pass", False, 40),
        Alike("pass", None, 900),
        Alike("pass", None, 99, 0, "open", 0),
    ]
    assert summarise(counted(*kinds)).forecast is None
    assert summarise(counted(*kinds, representative=True)).forecast.estimate == pytest.approx(0.6, abs=0.01)


def test_a_bad_release_is_the_headline_until_it_is_replaced():
    runs = traffic(worse_since(12, until=6), release=released(a=99, b=12, c=6))
    headlines = [summarise(runs.as_of(TODAY - age)) for age in (8, 5.9, 0)]
    assert [(one.now.trend, one.now.releases) for one in headlines] == [
        ("worse", ["b"]),
        ("too_early", ["c"]),
        ("better", ["c"]),
    ]
    assert (
        headlines[0].now.headline
        == "Worse: release b is wrong more often than release a, and the online checks missed it."
    )
    assert [one.fall and one.fall.release for one in headlines] == ["b", None, None]
    assert headlines[2].releases["b"].comparison.trend == "worse"
    assert headlines[0].releases["b"].forecast.high < 0.75 < headlines[0].releases["a"].forecast.low


def test_after_a_rollback_the_bad_release_is_history():
    runs = traffic(worse_since(6, until=3), release=lambda age: np.where((age < 6) & (age > 3), "b", "a"))
    summary = summarise(runs.as_of(TODAY))
    assert (summary.now.trend, summary.now.releases, summary.fall) == ("steady", ["a"], None)
    assert (summary.releases["b"].comparison.others, summary.releases["b"].comparison.side_by_side) == (["a"], False)


def test_releases_that_ran_side_by_side_are_all_compared_with_each_other():
    def model(age):
        return np.arange(len(age)) % 6

    summary = summarise(traffic(lambda age: np.where(model(age) == 0, 0.4, 0.15), days=20, release=model).as_of(TODAY))
    compared = [one.comparison for one in summary.releases.values() if one.is_live and one.comparison.side_by_side]
    assert [(one.release, len(one.others)) for one in compared if one.trend == "worse"] == [("0", 5)]
    assert (len(compared), summary.fall.release, summary.now.trend) == (6, "0", "steady")


def test_a_release_is_not_blamed_for_an_edit_of_the_contract():
    def runs(release, snapshot, right, age):
        return [
            Alike("pass", r, n, age=age, release=release, snapshot=snapshot)
            for r, n in ((True, right), (False, 500 - right))
        ]

    lax, new = runs("1", "lax", 480, 22), runs("2", "strict", 350, 20)
    assert summarise(counted(*lax, *runs("1", "strict", 350, 21), *new)).fall is None
    assert "contract changed too" in summarise(counted(*lax, *new)).fall.evidence


def test_waiting_for_the_next_export_is_no_rise_but_a_hole_in_the_exports_is():
    known = [Alike("pass", True, 100, age=age) for age in range(18, 38)]
    waiting = [*known, *(Alike("pass", None, 100, phase="uncovered", age=age) for age in (17, 16))]
    assert rise_in_missing_evidence(counted(*waiting)) is None
    assert rise_in_missing_evidence(counted(*waiting, Alike("pass", True, 100, age=15)))


def dated(runs, time):
    """The runs as known now, if each row bears `time` of when it happened."""
    [source] = runs.arrivals
    has_come = runs.start + source.delay <= TODAY
    delay = np.full(len(runs), np.inf)
    delay[has_come] = time((runs.start + source.delay)[has_come]) - runs.start[has_come]
    truth = runs.truth if source.event is not None else np.where(has_come, runs.truth, UNKNOWN)
    return replace(runs, truth=truth, arrivals=(replace(source, delay=delay),)).as_of(TODAY)


@pytest.mark.parametrize("time", [np.ceil, lambda time: TODAY - (TODAY - time) // 7 * 7, lambda time: TODAY + 0 * time])
def test_events_that_are_dated_by_the_day_the_week_or_their_import_raise_only_a_real_rise(time):
    for days in (0, 4):
        runs = traffic(worse_since(days), medians=(1, 0.02), days=30, a_day=800, events=True)
        assert bool(rise_in_disagreement(dated(runs, time))) == bool(days)


def test_an_undated_history_does_not_take_bad_news_first_for_the_rate():
    runs = traffic(medians=BAD_NEWS_FIRST, days=30, a_day=200)
    summary = summarise(known := dated(runs, lambda time: TODAY + 0 * time))
    assert (summary.now.trend, summary.rise) == ("too_early", None)
    assert summary.forecast.low < runs.truth[known.is_waiting].mean() < summary.forecast.high


def test_a_weekly_cycle_is_no_rise():
    runs = traffic(lambda age: np.where(age % 7 < 2, 0.4, 0.1), medians=(0.1, 0.1), days=24, a_day=300)
    assert rise_in_disagreement(runs.as_of(TODAY)) is None
    assert rise_in_missing_evidence(replace(runs, missed_deadline=runs.truth == WRONG)) is None


def test_a_first_source_is_no_rise_in_missing_evidence():
    runs = counted(*(Alike("pass", None if age < 18 else True, 50, age=age) for age in range(15, 30)))
    assert rise_in_missing_evidence(runs)
    assert rise_in_missing_evidence(replace(runs, window=np.where(runs.missed_deadline, 14, 0))) is None


@pytest.mark.parametrize("other", ["late", "no longer expected"])
def test_each_source_is_waited_for_by_its_own_deliveries(other):
    runs = traffic(medians=(1, 0.3), days=35, a_day=300, events=True)
    [source], second = runs.arrivals, np.arange(len(runs)) % 3 == 0
    age = TODAY - runs.start
    if other == "late":
        its_age = np.maximum(age - 8, 0)
    else:
        second, its_age = second & (age > 14), np.where(age > 14, age, NOT_EXPECTED)
    both = tuple(
        replace(source, says=np.where(own, WRONG, UNKNOWN), delay=np.where(own, source.delay, np.inf), age=until)
        for own, until in ((~second & (source.delay <= age), age), (second & (source.delay <= its_age), its_age))
    )
    known = replace(runs, arrivals=both).as_of(TODAY)
    assert summarise(known).forecast.estimate == pytest.approx(runs.truth[known.is_waiting].mean(), abs=0.02)


def test_praise_alone_is_no_sign_of_steadiness_and_a_calm_source_hides_no_other():
    earlier, later = (
        counted(Alike("pass", True, 300 - wrong, age=age), Alike("pass", False, wrong, age=age))
        for age, wrong in ((20, 30), (15, 52))
    )
    assert 2 < contrast(later, earlier).z < 3

    def with_calm(runs):
        says = np.where(np.arange(len(runs)) % 3 == 0, WRONG, RIGHT)
        return replace(runs, arrivals=(*runs.arrivals, replace(runs.arrivals[0], source="calm", says=says)))

    assert "from qa" in contrast(with_calm(later), with_calm(earlier)).figures
    praised = counted(Alike("pass", True, 100), Alike("pass", None, 900))
    assert contrast(praised, praised) is None


def test_runs_that_wait_for_an_event_that_means_right_are_not_taken_for_right():
    runs = counted(Alike("pass", True, 88, phase="open", age=3), Alike("pass", None, 12, phase="open", age=3))
    accuracy = summarise(replace(runs, arrivals=(replace(runs.arrivals[0], event=RIGHT),))).overall.accuracy
    assert (accuracy.estimate, accuracy.high) == (0.88, 1)


def test_a_release_for_each_commit_leaves_the_headline_to_the_latest_days():
    now = summarise(traffic(days=20, release=lambda age: 900 - (age * 6).astype(int)).as_of(TODAY)).now
    assert now.trend == "steady" and "release" not in now.headline


def test_a_release_that_mends_only_part_of_a_rise_neither_ends_the_alert_nor_is_called_better():
    runs = traffic(lambda age: np.select([age > 12, age > 8], [0.1, 0.5], 0.3), release=released(a=99, b=12, c=8))
    rise = rise_in_disagreement(runs.as_of(TODAY - 11))
    assert not rise_in_disagreement(runs.as_of(TODAY - 7), rise).is_over
    assert summarise(runs.as_of(TODAY - 5), rise).now.headline == "Worse: wrong answers have risen."


def test_right_labels_after_a_time_of_nothing_but_wrong_ones_are_no_complaints():
    assert contrast(counted(Alike("pass", True, 50, age=1)), counted(Alike("pass", False, 50))).trend == "better"


def test_a_bad_canary_raises_an_alert_of_its_own_until_it_is_withdrawn():
    def is_canary(age):
        return (age < 9) & (age > 1) & (np.arange(len(age)) % 30 == 0)

    runs = traffic(
        lambda age: np.where(is_canary(age), 0.6, 0.15), release=lambda age: np.where(is_canary(age), "b", "a")
    )
    _, [raised] = summary_and_alerts("app", runs.as_of(TODAY - 1), [], is_active=True)
    _, [ended] = summary_and_alerts("app", runs.as_of(TODAY), [raised], is_active=True)
    assert (raised.kind, raised.subject, raised.is_over, ended.is_over) == ("disagreement", "b", False, True)


@pytest.mark.parametrize("days", [1, 2, 5, 10])
def test_events_that_come_sooner_are_no_rise_and_no_worse_release(days):
    sooner = {"pace": lambda age: np.where(age < days, 3, 1), "release": released(a=99, b=days)}
    summary = summarise(traffic(events=True, medians=(3, 3), **sooner).as_of(TODAY))
    assert not summary.rise and not summary.fall and summary.now.trend != "worse"


def test_more_events_that_may_only_be_sooner_are_not_called_steady():
    runs = traffic(worse_since(1.5), events=True, medians=(3, 3), a_day=2_000, days=20).as_of(TODAY)
    assert contrast(runs.between(TODAY - 1.5), runs.between(TODAY - 30, TODAY - 1.5)).trend == "too_early"


def test_events_that_come_sooner_are_not_forecast_as_more():
    runs = traffic(events=True, medians=(3, 3), pace=lambda age: np.where(age < 5, 3, 1))
    forecast = summarise(known := runs.as_of(TODAY)).forecast
    assert forecast.low < runs.truth[known.is_waiting].mean() < forecast.high
