"""Lists, exports and `explain` on one project, against the figures that lead to them."""

import csv
import io
import json
from copy import copy

import pandas as pd
import pytest

from recon_pipeline import ReconError, read_table
from recon_pipeline.config.settings import Project
from recon_pipeline.contracts.todays_masks import todays_masks
from recon_pipeline.ledger.views.findings import list_findings
from recon_pipeline.ledger.views.population import runs_by_contract
from recon_pipeline.reporting.breakdown.fields import field_figures
from recon_pipeline.reporting.breakdown.keeping import Keeper, causes_file
from recon_pipeline.reporting.listing.filters import RunFilter
from recon_pipeline.reporting.listing.pages import page_of
from recon_pipeline.reporting.listing.selecting import select_runs
from recon_pipeline.reporting.status import state_counts
from recon_pipeline.reporting.tables import run_pieces

from ..conversations.tickets import support, turn
from ..workbench import LABELS, VALUES, ago, day, expecting, run_id, trace

BOOKS = {"key": ["vendor", "id"], "observed_at": "at", "value": VALUES["value"] | {"unit": "unit"}}
KEYS = {"a": "INV-1", "b": "INV-10", "c": '=5%_"Ä\\', "d": "INV-2", "e": "INV-3"}
NAMES = {run_id(name): name for name in (*KEYS, "t0", "u0", "v0")}


def invoice(name, **more):
    metadata = {"vendor": "Acme", "release": "2" if name == "a" else None}
    outputs = {"total": 5, "unit": "unknown" if name == "e" else "kg", "vendor": "Acme"}
    inputs = {"text": f"Acme, {name}@example.com\n" + "x" * 300}
    return trace(name, outputs, key=KEYS[name], metadata=metadata, inputs=inputs, **more)


def fill(bench):
    bench.settings(sources={"books": BOOKS, "desk": LABELS})
    outcomes = [{"source": "books", "key": ["metadata.vendor", "metadata.key"], "within": "7d"}]
    checks, mask = {"known": {"use": "pattern", "must_not": "unknown"}}, {"kinds": ["email"], "fields": ["vendor"]}
    bench.contract(expecting(outcomes=outcomes, checks=checks, mask=mask, map={"release": "metadata.release"}))
    bench.contract(support("desk", runs={"name": "chat"}), "chat")
    turns = [turn("t", 0), turn("t", 1, key="LATER-77"), turn("u", 0, age=6, key="same"), turn("v", 0, key="same")]
    bench.runs(*map(invoice, KEYS), *([root | {"name": "chat"}, tool] for root, tool in turns))
    booked = [("INV-1", 6, "kg"), ("INV-10", 6, "g"), ("INV-2", 5, "kg")]
    bench.rows("books/1.csv", "vendor,id,amount,unit,at", *(("Acme", *row, ago(1)) for row in booked))
    bench.run()
    return bench


def total(reader, masks=None, file=None, **params):
    selection = select_runs(reader, RunFilter.parse(params), masks or {}, file)
    return reader.value(f"SELECT count(*) FROM {selection.sql}", **selection.inputs)


def names(reader, **params):
    selection = select_runs(reader, RunFilter.parse(params), {}, None)
    return "".join(sorted(map(NAMES.get, reader.column(f"SELECT run_id FROM {selection.sql}", **selection.inputs))))


def test_a_filter_reads_back_from_its_parameters():
    given = {"state": "pass, Replaced", "day": "2026-11-05..2026-11-07", "check": "a b:passed", "q": " x ", "spot": ""}
    wanted = RunFilter.parse(given)
    assert wanted.params() == {"state": "PASS,replaced", "day": given["day"], "check": "a b:passed", "q": "x"}
    assert RunFilter.parse(wanted.params()) == wanted


def test_lists_pages_and_exports(bench, monkeypatch):
    """One test, so that the project is made once however the tests are spread over workers."""
    project = fill(bench)
    masks = todays_masks(project.ledger, project.root)
    with project.ledger.read() as reader:
        lists_agree_with_figures(reader, masks)
        filters_narrow(reader)
        bad_values_are_named(reader)
        pages_follow_each_other(reader)
    monkeypatch.setattr(run_pieces, "PIECE_ROWS", 3)
    content_is_masked(project)


def lists_agree_with_figures(reader, masks):
    counts = state_counts(reader)
    assert counts["chat"]["replaced"] == 1
    for contract, state in ((contract, state) for contract in counts for state in ("PASS", "replaced", "PENDING")):
        assert total(reader, contract=contract, state=state) == counts[contract][state]
    assert [total(reader, finding=one.id[:8]) for one in list_findings(reader)] == [1, 1]
    figures = field_figures(reader, runs_by_contract(reader)["app"], masks["app"])
    listed = {one.field: total(reader, masks, field=one.field) for one in figures}
    assert listed == {one.field: one.wrong for one in figures} == {"total": 2, "unit": 1}


def filters_narrow(reader):
    for params, expected in [
        ({"state": "FAIL,CONFIRMED"}, "de"),
        ({"release": "(none)", "truth": "wrong"}, "b"),
        ({"day": f"{day(4)}..{day(3)}", "verdict": "pass", "truth": "none"}, "c"),
        ({"check": "known"}, "e"),
        ({"check": "known:passed", "field": "total", "release": "2"}, "a"),
        ({"q": "inv-1"}, "ab"),
        ({"q": "cme, V-2"}, "d"),
        ({"q": '%_"ä\\'}, "c"),
        ({"q": "I_V"}, ""),
        ({"q": "unknown"}, ""),
        ({"q": run_id("t1")[9:20].upper()}, "t0"),
        ({"q": "ter-7"}, "t0"),
    ]:
        assert names(reader, **params) == expected, params


def bad_values_are_named(reader):
    for name, value, hint in [
        ("stat", "x", "`state`"),
        ("state", "wrong,", "no state `wrong`"),
        ("contract", "ap", "`app`"),
        ("day", "5.11.", "2026-11-05"),
        ("day", "2026-11-07..2026-11-05", "`2026-11-05..2026-11-07`"),
        ("check", "knwon", "`known`"),
        ("check", "known:pass", "`passed`"),
        ("field", "totl", "`total`"),
        ("release", "2.0", "`2`"),
        ("finding", "zz", "recon findings"),
        ("spot", "zz", "found none"),
        ("q", "x" * 2_000, "longer than"),
    ]:
        with pytest.raises(ReconError, match=hint):
            total(reader, **{name: value})


def pages_follow_each_other(reader):
    selection = select_runs(reader, RunFilter(), {}, None)
    first = page_of(reader, selection, size=4)
    second = page_of(reader, selection, first.next, size=4)
    assert (second.total, second.newer, second.next) == (8, 4, None)
    runs = {NAMES[run.run_id]: run for run in first.runs + second.runs}
    assert list(runs)[:5] == sorted(KEYS, key=run_id, reverse=True) and list(runs)[-1] == "u0"
    assert (runs["b"].keys, runs["b"].differs, runs["e"].failed_checks) == (
        ["Acme, INV-10"],
        ["total", "unit"],
        ["known"],
    )
    assert (runs["t0"].turns, runs["t0"].input, runs["u0"].state) == (2, "Where is order 7?", "replaced")
    assert runs["a"].input.startswith("Acme, a@example.com xx") and len(runs["a"].input) == 160
    with pytest.raises(ReconError, match="no place"):
        page_of(reader, selection, "9" * 30 + "/a/b")


def content_is_masked(project):
    text = project.recon("export", "runs", "--contract=app", "--include=truth,inputs,metadata", "--format=csv").stdout
    rows = {NAMES[row["run_id"]]: row for row in csv.DictReader(io.StringIO(text))}
    assert rows.keys() == KEYS.keys() and "Acme" not in text and "@example" not in text
    assert json.loads(rows["b"]["truth"]) == {"total": 6, "unit": "g"} and rows["c"]["truth"] == ""
    assert json.loads(rows["b"]["keys"]) == {"books": ["[vendor-1]", "INV-10"]}


@pytest.mark.slow
def test_exports_as_a_user_takes_them(bench, monkeypatch):
    fill(bench)
    monkeypatch.setattr(run_pieces, "PIECE_ROWS", 3)
    for format in ("jsonl", "csv"):
        export = ("export", "runs", "--format", format)
        assert bench.recon(*export, "--day", f"{day(9)}..{day(0)}").stdout == bench.recon(*export).stdout
    bench.recon("export", "runs", "--include", "answer", "--include", "inputs", "--unmasked", "-o", "all.parquet")
    frame = pd.read_parquet(bench.root / "all.parquet").set_index("run_id")
    assert len(frame) == 8 and "Acme" in frame.answer[run_id("a")] and "order 7" in frame.inputs[run_id("t0")]
    assert bench.recon("export", "runs", "--search=none", "--include=truth", "--format=csv").stdout.count("\n") == 1
    assert "`runs`" in bench.recon("export", "scores", "--state", "FAIL", code=2).stderr
    assert "empty" in bench.recon("export", "runs", "--search", "", code=2).stderr

    wanted = run_pieces.RunsWanted(RunFilter(), ["answer"])
    pieces = (piece(bench.ledger) for piece in run_pieces.run_pieces(bench.ledger, wanted, {}))
    states = next(pieces)["state"].to_pylist()
    before = [row["state"] for row in bench.table("runs")]
    bench.wait(days=30)
    bench.run()
    assert states + [state for piece in pieces for state in piece["state"].to_pylist()] == before
    assert before != [row["state"] for row in bench.table("runs")]


@pytest.mark.slow
def test_explain_takes_a_part_and_erase_does_not(bench):
    fill(bench)
    assert bench.recon("explain", "Acme", "INV-1").stdout.startswith(f"Run {run_id('a')}")
    assert f"as a part:\nRun {run_id('b')}" in bench.recon("explain", "v-10").stdout
    listed = bench.recon("explain", "acm", "inv-1").stdout
    assert listed.startswith("2 runs") and all(f"recon explain {run_id(name)}" in listed for name in "ab")
    bench.recon("erase", "V-10", "--yes", code=2)
    bench.recon("erase", "Acme", "INV-10", "--yes")
    frame = read_table("runs", project=bench.root, state=["DISAGREED"], include="answer,truth").set_index("run_id")
    assert frame.truth.to_dict() == {run_id("a"): {"total": 6, "unit": "kg"}, run_id("b"): None}
    assert frame.answer[run_id("a")]["vendor"] == "[vendor-1]" and frame.answer[run_id("b")] is None
    bench.recon("explain", "v-10", code=2)
    with bench.ledger.read() as reader:
        [erased] = page_of(reader, select_runs(reader, RunFilter(q=run_id("b")[:8]), {}, None)).runs
    assert (erased.is_erased, erased.keys, erased.input, erased.differs) == (True, [], "", [])


@pytest.mark.slow
def test_every_figure_of_the_demo_agrees_with_its_list(bench):
    bench.recon("demo", "--no-ui", "--project", "demo", apart=True)
    demo = copy(bench)
    demo.root, demo.project = bench.root / "demo", Project.self_contained(bench.root / "demo")
    gate = ("gate", "invoices", "--target", "extractor:v1_6", "--baseline", "extractor:v1_4", "--pending", "50")
    demo.recon(*gate, code=None, apart=True)
    for receipt in (demo.root / ".recon/gate").glob("receipt-*.json"):
        demo.write(f"inbox/runs/{receipt.name}", receipt.read_bytes())
    demo.recon("run", apart=True)
    masks, file = todays_masks(demo.ledger, demo.root), causes_file(demo.ledger)
    with demo.ledger.read() as reader:
        case = reader.value("SELECT min(run_id) FROM current_states WHERE is_gate_case")
        assert (total(reader, q=case), total(reader, q=case[:-1])) == (1, 0)
        for contract, states in state_counts(reader).items():
            assert {state: total(reader, contract=contract, state=state) for state in states} == states
        assert all(total(reader, finding=one.id) == one.open for one in list_findings(reader) if one.open)
        causes = Keeper(reader, masks, file).last_found("invoices")
        assert causes.all_spots and all(total(reader, masks, file, spot=one.id) == one.runs for one in causes.all_spots)
        for one in causes.overall.fields:
            assert total(reader, masks, contract="invoices", field=one.field) == one.wrong
