import json

import pytest
import yaml

from recon_pipeline.core.errors import ReconError
from recon_pipeline.onboarding.drafting import initialise
from recon_pipeline.onboarding.dry_run import dry_run

from ..shared_data import SHARED, needs_shared
from ..workbench import LABELS, VALUES, ago, expecting, trace


@pytest.fixture
def empty(bench):
    bench.project.settings_file.unlink()
    return bench


def draft(bench, traces, rows):
    runs = bench.write("samples/runs.jsonl", "".join(f"{json.dumps(run)}\n" for one in traces for run in one))
    report, _ = initialise(bench.project, runs, bench.write("samples/Books 2026-11.csv", "\n".join(rows)), None)
    source = yaml.safe_load(bench.project.settings_file.read_text())["sources"]["books"]
    return report, source, yaml.safe_load((bench.root / "contracts/app.yaml").read_text())


def counts(bench):
    return {row["state"]: row["n"] for row in bench.query("SELECT state, count(*) AS n FROM current_states GROUP BY 1")}


@pytest.mark.slow
@needs_shared
def test_two_real_files_to_settled_runs_in_three_commands(empty):
    folder = SHARED / "data/tau_airline"
    empty.recon("init", "--runs", folder / "runs.jsonl.gz", "--outcomes", folder / "outcomes.csv")
    assert "match rate 100%" in empty.recon("check").stdout
    empty.recon("run")
    assert counts(empty) == {"CONFIRMED": 48, "DISAGREED": 72}


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(("name", "right", "wrong"), [("rct_extraction", 242, 532), ("ragtruth", 736, 292)])
def test_the_draft_for_other_real_sets_settles_them_as_published(empty, name, right, wrong):
    initialise(empty.project, SHARED / "data" / name / "runs.jsonl.gz", SHARED / "data" / name / "outcomes.csv", None)
    empty.run()
    assert counts(empty) == {"CONFIRMED": right, "DISAGREED": wrong}


@pytest.mark.slow
def test_an_accounting_export_gives_a_composite_key_and_typed_values(empty):
    def invoice(n):
        fields = {"no": f"R{n // 2}", "total": 1000.5 + n, "currency": "EUR"}
        return trace(str(n), {"fields": fields}, key="-", metadata={"vendor id": "AB"[n % 2], "invoice": f"R{n // 2}"})

    rows = [f"{'AB'[n % 2]};R{n // 2};{ago(1)};1.{n + (n == 3):03},50;EUR;x" for n in range(20)]
    _, source, contract = draft(
        empty, map(invoice, range(20)), ["Ledger export;;", "Vendor;No;Booked on;Amount;Cur;Note", *rows]
    )
    assert dict(zip(source["key"], contract["outcomes"][0]["key"], strict=True)) == {
        "No": "metadata.invoice",
        "Vendor": 'metadata."vendor id"',
    }
    assert (source["observed_at"], contract["map"]["answer"]) == ("Booked on", "outputs.fields")
    assert source["value"] == {"total": {"column": "Amount", "type": "decimal"}, "currency": "Cur"}
    empty.run()
    assert counts(empty) == {"CONFIRMED": 19, "DISAGREED": 1}


@pytest.mark.slow
def test_bad_news_without_a_time_is_read_the_right_way_round_and_confirms_nothing(empty):
    draft(empty, map(trace, "abc"), ["Ticket,Reopened", "a,yes", "b,no", "c,no"])
    empty.run()
    assert empty.states(*"abc") == ["DISAGREED", "PENDING", "PENDING"]


@pytest.mark.slow
def test_what_cannot_be_told_is_asked_and_not_guessed(empty):
    report, source, _ = draft(empty, map(trace, "abc"), ["Ticket,Flag", "a,yes", "b,no"])
    assert source == {"key": ["Ticket"]} and "which column holds the truth" in str(report.problems[0])
    with pytest.raises(ReconError, match="is not overwritten"):
        draft(empty, map(trace, "abc"), ["Ticket,ok", "a,yes"])


@pytest.mark.slow
def test_a_draft_from_a_langsmith_project_writes_nothing_there(empty, langsmith):
    langsmith.add_runs("live", trace("a"))
    initialise(empty.project, None, None, "live")
    empty.run()
    assert (empty.states("a"), langsmith.writes) == (["PASS"], 0)


def test_a_blank_project_loads_and_its_example_is_valid(empty):
    initialise(empty.project, None, None, None)
    assert "no NAME.yaml" in str(dry_run(empty.project).report.warnings[0])
    empty.settings(sources={"accounting": VALUES})
    (empty.root / "contracts/example.yaml.txt").rename(empty.root / "contracts/example.yaml")
    assert not dry_run(empty.project).report.problems


def test_check_shows_paths_misses_and_cost_and_changes_nothing(bench, model):
    outcomes = [{"source": "qa", "key": ["outputs.invoice"], "within": "7d"}]
    checks = {"grounded": {"use": "llm_grounding", "model": "m", "sample": 0.5}}
    bench.set_up(expecting(map={"answer": "outputs.text"}, checks=checks) | {"outcomes": outcomes}, qa=LABELS)
    bench.runs(*(trace(str(n), {"text": "Hello", "invoice": f"INV-00{n}"}, context=["x"] * (n < 4)) for n in range(6)))
    bench.rows("qa/a.csv", "id,at,ok", ("inv-001", ago(1), "yes"), ("INV 004", ago(1), "yes"))
    before = sorted(bench.root.rglob("*"))
    done = bench.recon("check")
    for line in (
        "2 unscored (no context)",
        "match rate 50%",
        "unmatched: INV 004    nearest run key: INV-004",
        "about 2 model calls",
    ):
        assert line in done.stdout
    assert "the model's own output" in done.stderr
    assert (sorted(bench.root.rglob("*")), model.requests) == (before, [])


def test_check_and_init_name_the_lines_of_an_export_that_cannot_be_read(bench):
    bench.contract({"runs": {"name": "app"}})
    bench.write("inbox/runs/a.jsonl", f"{json.dumps(trace('a')[0])}\n{{broken\n")
    junk = bench.write("inbox/runs/b.jsonl", '{"question": "not a run"}\n')
    report = dry_run(bench.project).report
    assert str(report.warnings[0]).startswith("inbox/runs/a.jsonl: 1 rejected, the first at line 2")
    assert list(map(str, report.problems)) == ["inbox/runs/b.jsonl: it holds no run; line 1: the run has no `id`"]
    bench.project.settings_file.unlink()
    with pytest.raises(ReconError, match="the run has no `id`"):
        initialise(bench.project, junk, None, None)


@pytest.mark.slow
def test_a_draft_selects_runs_whose_name_has_unseen_characters(empty):
    run = trace("a")[0] | {"name": "Mu\u0308ller\u00a0bot"}
    initialise(empty.project, empty.write("runs.jsonl", json.dumps(run)), None, None)
    assert dry_run(empty.project).contracts[0].selected == 1
