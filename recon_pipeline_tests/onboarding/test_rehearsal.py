import io
import re
import sqlite3
import tempfile
from contextlib import closing

import pandas as pd
import pytest
import yaml

from recon_pipeline.onboarding import samples
from recon_pipeline.onboarding.drafting import initialise
from recon_pipeline.reporting.status import state_counts

from ..workbench import day
from . import exports as x
from .test_readings import CASES, THINGS


def started(bench, runs, name, text):
    bench.project.settings_file.unlink()
    return initialise(bench.project, bench.write("runs.jsonl", x.as_jsonl(runs)), bench.write(name, text), None)


def settled(bench):
    bench.run()
    with bench.ledger.read() as reader:
        return state_counts(reader)


def uncomment(path, pattern):
    path.write_text(re.sub(rf"# (?={pattern})", "", path.read_text()))


def test_an_hours_old_ticket_is_not_confirmed_and_the_trial_leaves_nothing(bench, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path_factory.mktemp("scratch")))
    things = list(x.items(10, days=0.5, longest_delay=0.03))
    _, states = started(bench, x.runs(things, "support bot"), "tickets.csv", x.zendesk(things))
    assert {state: runs for state, runs in states["support_bot"].items() if runs} == {"DISAGREED": 2, "PENDING": 8}
    assert (list(scratch.iterdir()), bench.batches()) == ([], 0)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, (_, expected) in CASES.items() if expected])
def test_the_states_that_init_shows_are_those_of_the_first_run_and_none_is_false(bench, name):
    runs = x.invoice_runs(THINGS) if "bills" in name else x.runs(THINGS)
    report, states = started(bench, runs, name, CASES[name][0])
    assert not report.problems and states == settled(bench) and states["app"]["DISAGREED"]
    for one, state in zip(THINGS, bench.states(*(str(one.number) for one in THINGS)), strict=True):
        assert state != ("CONFIRMED" if one.is_wrong else "DISAGREED")


@pytest.mark.slow
def test_a_status_alone_is_a_question_under_which_nothing_runs_until_it_is_answered(bench):
    bench.project.settings_file.unlink()
    files = bench.write("runs.jsonl", x.as_jsonl(x.runs(THINGS))), bench.write("jira.csv", x.jira(THINGS))
    assert "`Status`" in bench.recon("init", "--runs", files[0], "--outcomes", files[1], code=2).stderr
    assert "exactly one of" in bench.recon("run", code=2).stderr and bench.batches() == 0
    uncomment(bench.project.settings_file, "observed_at|label: {column: Status")
    assert settled(bench)["app"]["DISAGREED"] == sum(one.went_wrong for one in THINGS)


@pytest.mark.slow
def test_a_value_that_would_confirm_open_tickets_gives_way_to_the_next_reading(bench):
    rows = [
        {
            "Id": one.number,
            "Status": "solved",
            "Updated": x.at(one.updated),
            "Team": f"t{one.number % 7}",
            "CSAT": 5 - 4 * one.is_wrong,
        }
        for one in THINGS
    ]
    runs = x.runs(THINGS, outputs=lambda one: {"team": f"t{one.number % 7}"})
    report, _ = started(bench, runs, "desk.csv", x.as_csv(rows))
    assert any("`Team`" in note and "could still change" in note for note in report.notes)
    assert bench.project.load_settings().sources["desk"].label.column == "CSAT"


@pytest.mark.slow
def test_checks_that_fail_right_runs_are_left_off(bench):
    runs = [run | {"inputs": {"text": "a scan"}} for run in x.invoice_runs(THINGS)]
    started(bench, runs, "bills.csv", x.datev(THINGS))
    text = (bench.root / "contracts/app.yaml").read_text()
    assert list(yaml.safe_load(text)["checks"]) == ["no_leaks"] and "# in_source" in text


@pytest.mark.slow
def test_of_a_long_export_the_runs_that_have_rows_are_sampled(bench, monkeypatch):
    monkeypatch.setattr(samples, "MAX_FROM_FILES", 25)
    things = list(x.items(100))
    report, states = started(bench, x.invoice_runs(things), "bills.csv", x.datev(things[55:70]))
    assert not report.problems and (states["app"]["CONFIRMED"], states["app"]["DISAGREED"]) == (12, 3)


@pytest.mark.slow
def test_offered_sources_work_once_uncommented_and_their_good_news_hides_nothing(bench):
    text = x.zendesk(THINGS)
    started(bench, x.runs(THINGS), f"tickets_{day(0)}.csv", text)
    uncomment(bench.project.settings_file, r"tickets_\w+: |representative: true")
    uncomment(bench.root / "contracts/app.yaml", "- {source")
    assert len(bench.project.load_settings().sources) == 3 and not bench.run().warnings
    states = bench.states(*(str(one.number) for one in THINGS))
    expected = [one.went_wrong or one.number % 20 == 1 or x.rating(one, False, True, False) for one in THINGS]
    assert [state == "DISAGREED" for state in states] == expected and "CONFIRMED" in states


@pytest.mark.slow
@pytest.mark.parametrize("export", [x.zendesk, x.reopenings, x.xero])
def test_a_query_is_drafted_checked_and_settled(bench, export):
    bench.project.settings_file.unlink()
    bench.write("runs.jsonl", x.as_jsonl((x.invoice_runs if export is x.xero else x.runs)(THINGS)))
    with closing(sqlite3.connect(bench.root / "desk.db")) as database:
        pd.read_csv(io.StringIO(export(THINGS))).to_sql(export.__name__, database, index=False)
    given = ["init", "--runs", "runs.jsonl", "--sql", f"SELECT * FROM main.{export.__name__}", "--url-env"]
    env = {"DESK_URL": "sqlite:///desk.db"}
    assert "secret" not in bench.recon(*given, "postgresql://me:secret@127.0.0.1/desk", code=2).stderr
    assert "DESK_URL is not set" in bench.recon(*given, "DESK_URL", code=2).stderr
    drafted = bench.recon(*given, "DESK_URL", env=env).stdout
    assert "match rate 100%" in bench.recon("check", env=env).stdout
    assert re.search(r"app +\d.*", drafted)[0] == re.search(r"app +\d.*", bench.recon("run", env=env).stdout)[0]
    states = bench.states(*(str(one.number) for one in THINGS))
    assert "CONFIRMED" in states and all(
        one.went_wrong == (state == "DISAGREED")
        for one, state in zip(THINGS, states, strict=True)
        if state in ("CONFIRMED", "DISAGREED")
    )
    assert list(bench.project.load_settings().sources) == [export.__name__]
