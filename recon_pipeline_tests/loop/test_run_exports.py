import gzip
import io
import json
from datetime import datetime

import pyarrow as pa
import pytest
from langsmith import schemas
from pyarrow import parquet

from recon_pipeline.core.errors import ReconError
from recon_pipeline.engine.mapping import Evidence
from recon_pipeline.formats.traces import exports
from recon_pipeline.onboarding.samples import Sample

from ..workbench import ago, run_id, trace

START = "2026-11-01T10:00:00.250000+00:00"
ROOT, CHILD = trace("ä", {"answer": "Bäume"}, start=START, context=["Zwei Bäume"], tags=["prod"])
ORDER = {run["id"]: f"20261101T100000250000Z{ROOT['id']}" for run in (ROOT, CHILD)}
ORDER[CHILD["id"]] += f".20261101T100000250000Z{CHILD['id']}"


def lines(runs, **options):
    return "".join(json.dumps(run, default=str, **options) + "\n" for run in runs).encode()


def without(run, *fields):
    return {name: value for name, value in run.items() if name not in fields}


def as_parquet(runs):
    file = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(runs), file, compression="zstd")
    return file.getvalue()


def bulk(run, time):
    texts = {name: json.dumps(run[name]) for name in ("inputs", "outputs", "extra", "tags")}
    return run | texts | {"start_time": time, "end_time": time, "status": "success", "is_root": run is ROOT}


def v2(run):
    fields = {
        "parent_run_ids": [ROOT["id"]] * (run is CHILD),
        "metadata": run["extra"]["metadata"],
        "status": "SUCCESS",
    }
    return without(run, "parent_run_id", "extra") | fields | {"run_type": run["run_type"].upper()}


def post(run):
    return without(run, "end_time", "outputs") | {"dotted_order": ORDER[run["id"]]}


def patch(run):
    return {"dotted_order": ORDER[run["id"]], "end_time": 1793527200250, "outputs": run["outputs"]}


SHAPES = {
    "plain.jsonl": lines([ROOT, CHILD]),
    "child first.ndjson": lines([CHILD, ROOT]),
    "zipped.jsonl.gz": gzip.compress(lines([ROOT, CHILD])),
    "windows.JSONL": lines([ROOT, CHILD], ensure_ascii=False).decode().replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "powershell.jsonl": lines([ROOT, CHILD], ensure_ascii=False).decode().encode("utf-16"),
    "lines.json": lines([ROOT, CHILD]),
    "array.json": json.dumps([ROOT, CHILD], indent=2).encode(),
    "v1 dump.json": schemas.Run(**ROOT, child_runs=[schemas.Run(**CHILD)]).model_dump_json(indent=1).encode(),
    "v1 str.jsonl": lines(schemas.Run(**run).model_dump() for run in (ROOT, CHILD)),
    "v2 page.json": json.dumps({"items": [v2(ROOT), v2(CHILD)], "next_cursor": None}).encode(),
    "cli.jsonl": lines(
        without(run, "id", "extra") | {"run_id": run["id"], "custom_metadata": run["extra"]["metadata"]}
        for run in (ROOT, CHILD)
    ),
    "ingest.json": json.dumps({"patch": [patch(ROOT), patch(CHILD)], "post": [post(ROOT), post(CHILD)]}).encode(),
    "operations.jsonl": lines(
        {"operation": step.__name__, **step(run)} for step in (patch, post) for run in (ROOT, CHILD)
    ),
    "aware.parquet": as_parquet([bulk(run, datetime.fromisoformat(START)) for run in (ROOT, CHILD)]),
    "naive.parquet": as_parquet([bulk(run, datetime.fromisoformat(START[:-6])) for run in (ROOT, CHILD)]),
    "nested.parquet": as_parquet([ROOT, CHILD | {"outputs": {"documents": [{"page_content": "Zwei Bäume"}]}}]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_every_shape_gives_the_same_trace(bench, name):
    sample = Sample()
    sample.add_export(bench.write(name, SHAPES[name]))
    [found] = map(Evidence, sample.traces())
    root = found.trace.root
    assert (root["id"], root["name"], root["start_time"], root["tags"], root["finished"]) == (
        ROOT["id"],
        "app",
        START,
        ["prod"],
        True,
    )
    assert (found.question, found.answer, found.context, found.metadata["key"]) == (
        "question ä",
        "Bäume",
        ["Zwei Bäume"],
        "ä",
    )


def test_all_shapes_together_are_one_run_and_a_second_read_adds_nothing(bench):
    bench.contract({"runs": {"name": "app"}, "checks": {"grounded": "lexical_grounding"}})
    for name, data in SHAPES.items():
        bench.write(f"inbox/runs/export_id=1/day={name}", data)
    assert bench.run().counts["files"] == len(SHAPES)
    batches = bench.batches()
    bench.run()
    assert (len(bench.table("runs")), bench.batches()) == (1, batches)
    assert bench.scores("grounded", "ä")[0]["score"] == 1


def test_a_bad_line_is_named_and_costs_no_other(bench):
    bench.contract({"runs": {"name": "app"}})
    odd = trace("odd", {"answer": "half \ud83d", "score": float("nan"), "big": 10**30})
    bad = [
        b"{broken\n",
        b"7\n",
        lines([without(ROOT, "id")]),
        lines([ROOT | {"start_time": "soon"}]),
        b'{"a":' * 300 + b"1" + b"}" * 300 + b"\n",
    ]
    bench.write("inbox/runs/a.jsonl", b"".join([lines(trace("first")), *bad, lines(odd)]))
    [warning] = bench.run().warnings
    assert str(warning).startswith("inbox/runs/a.jsonl: 5 rejected, the first at line 2: not valid JSON")
    assert bench.states("first", "odd") == ["PASS", "PASS"]


@pytest.mark.slow
def test_a_file_that_is_cut_short_keeps_what_it_had_and_is_put_right_by_the_whole_one(bench):
    bench.contract({"runs": {"name": "app"}})
    whole = gzip.compress(lines(run for number in range(2000) for run in trace(str(number))))
    bench.write("inbox/runs/a.jsonl.gz", whole[:-3000])
    for name, data in {"b.parquet": b"PAR1", "c.csv": b"id\n1", "d.json": b"[\n{", "e.jsonl": b"\xff\xfa\n"}.items():
        bench.write(f"inbox/runs/{name}", data)
    problems = list(map(str, bench.run(problems=True).problems))
    assert len(problems) == 5 and problems[0] == "inbox/runs/a.jsonl.gz: the file is cut short"
    assert 1000 < len(bench.table("runs")) < 2000
    bench.write("inbox/runs/a.jsonl.gz", whole)
    assert len(bench.run(problems=True).problems) == 4 and len(bench.table("runs")) == 2000


def test_a_finished_run_is_frozen_and_later_copies_only_fill_it_in(bench):
    bench.contract({"runs": {"name": "app"}, "map": {"release": "metadata.model"}})
    bench.runs([without(trace("a")[0], "outputs")])
    bench.run()
    bench.runs(trace("a", {"answer": "first"}))
    bench.run()
    first = bench.row("a")
    bench.runs(trace("a", {"answer": "rewritten"}, metadata={"model": "m"}, end_time=ago(1)))
    bench.run()
    assert (first["state"], bench.row("a")["outputs_hash"], bench.row("a")["release"]) == (
        "PASS",
        first["outputs_hash"],
        "m",
    )
    assert len(bench.query(f"FROM spans WHERE run_id = '{run_id('a')}'")) == 3


@pytest.mark.parametrize("size", [3000, 9000])
@pytest.mark.parametrize("at", [0, 1, 2])
def test_an_oversized_line_is_rejected_alone(tmp_path, monkeypatch, size, at):
    monkeypatch.setattr(exports, "MAX_LINE", 2000)
    monkeypatch.setattr(exports, "MAX_DOCUMENT", 4000)
    runs = [ROOT, CHILD]
    runs.insert(at, ROOT | {"name": "x" * size})
    (path := tmp_path / "a.jsonl").write_bytes(lines(runs))
    export = exports.Export(path)
    assert [span.run_id for span in export] == [ROOT["id"], CHILD["id"]]
    assert export.warning.startswith(f"1 rejected, the first at line {at + 1}: longer than")


@pytest.mark.parametrize("data", [b"[" + b" " * 5000 + b"]", b"[" + b"\n" * 5000 + b"]"], ids=["one line", "many"])
def test_input_past_a_limit_is_refused(bench, monkeypatch, data):
    monkeypatch.setattr(exports, "MAX_LINE", 2000)
    monkeypatch.setattr(exports, "MAX_DOCUMENT", 4000)
    with pytest.raises(ReconError, match="MiB"):
        list(exports.read_export(bench.write("a.json", data)))
