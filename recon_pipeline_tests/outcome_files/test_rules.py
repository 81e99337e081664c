import pytest
from pydantic import ValidationError

from recon_pipeline.config.sources import Source
from recon_pipeline.formats.tables import read_outcomes
from recon_pipeline.outcomes.reading import settings_text


def read(cells, **settings):
    data = "id;x;ok\n" + "".join(f"r{n};{cell};yes\n" for n, cell in enumerate(cells))
    rows = read_outcomes("a.csv", data.encode(), Source.model_validate({"key": "id", "label": "ok"} | settings))
    return [row.is_right if row.kind == "stated" else row.kind for row in rows]


@pytest.mark.parametrize(
    ("rule", "cells", "kept"),
    [
        ({"not": ["Spam", "test"]}, ["spam", "solved", "", '"[""vip"",""test""]"'], ["ignored", True, True, "ignored"]),
        ({"not": ""}, ["a", ""], [True, "ignored"]),
        ({"above": 0}, ["0", "0.0", "2", "", "many"], ["ignored", "ignored", True, "ignored", "rejected"]),
        ({"at_least": "2.5", "below": 1000}, ["2,50", "2,49", "1.000,00"], [True, "ignored", "ignored"]),
        ({"not": "none", "at_most": 3}, ["none", "3", "4"], ["ignored", True, "ignored"]),
        ({"at_least": "2026-11-25"}, ["25.11.2026 00:10", "24.11.2026 23:59"], [True, "ignored"]),
    ],
)
def test_where_excludes_and_compares(rule, cells, kept):
    assert read(cells, where={"x": rule}) == kept


@pytest.mark.parametrize(
    ("label", "cells", "said"),
    [
        ({"wrong": {"above": 0}}, ["0", "3", "", "n/a", "x"], [True, False, "ignored", "rejected", "rejected"]),
        ({"right": {"at_least": 4}, "wrong": {"at_most": 2}}, ["5", "3", "1"], [True, "ignored", False]),
        ({"right": {"at_least": 3}, "wrong": {"at_most": 3}}, ["3"], ["rejected"]),
        ({"right": {"at_least": 4}, "wrong": "awful"}, ["awful", "4", "2"], [False, True, "ignored"]),
        ({"right": {"not": "escalated"}}, ["Escalated", "solved", "-"], [False, True, "rejected"]),
    ],
)
def test_a_label_may_be_a_count_or_a_rating(label, cells, said):
    assert read(cells, label={"column": "x"} | label) == said


@pytest.mark.parametrize(
    ("label", "said"),
    [
        ({"right": {"at_least": "2000-01-01"}, "so_far": "wrong"}, [True, False]),
        ({"wrong": {"at_least": "2000-01-01"}, "so_far": "right"}, [False, True]),
        ({"wrong": {"at_least": "2000-01-01"}}, [False, "ignored"]),
        ({"wrong": {"above": 0}, "so_far": "right"}, ["rejected", "ignored"]),
    ],
)
def test_only_an_empty_time_says_not_yet(label, said):
    data = b"id,at,x\na,2026-11-26,2026-11-25\nb,2026-11-26,\n"
    rows = read_outcomes("a.csv", data, Source(key=["id"], observed_at="at", label={"column": "x"} | label))
    assert [row.is_right if row.kind == "stated" else row.kind for row in rows] == said


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"where": {"x": {}}}, "`not`"),
        ({"where": {"x": {"above": "1,5"}}}, "2.5"),
        ({"where": {"x": {"above": 1, "below": "2026-01-01"}}}, "both"),
        ({"label": {"column": "x", "so_far": "right"}}, "observed_at"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused(settings, hint):
    with pytest.raises(ValidationError, match=hint):
        read([], **settings)


def test_settings_are_recorded_as_they_are_written():
    given = {"key": ["id"], "label": {"column": "x", "right": ["0"]}, "where": {"x": {"above": "0", "not": ["7"]}}}
    assert Source.model_validate_json(text := settings_text(Source.model_validate(given))) == Source.model_validate(
        given
    )
    assert '"label":{"column":"x","right":["0"]}' in text
