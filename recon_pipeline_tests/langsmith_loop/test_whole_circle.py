import gzip
import json
import random
import subprocess
import time

import pytest
from langsmith import Client, traceable, tracing_context

from ..langsmith_standin.standin import StandIn
from ..shared_data import SHARED, needs_shared
from ..workbench import RECON, VALUES, Bench, ago, expecting, trace
from .projects import EVERYTHING, connect, serve


@pytest.mark.slow
def test_an_app_is_traced_flagged_queued_corrected_settled_written_back_and_promoted(bench, langsmith):
    @traceable(run_type="retriever")
    def search(question):
        return [{"page_content": "The shop opens at nine.", "type": "Document", "metadata": {}}]

    @traceable
    def app(question):
        search(question)
        return "Bring 300 golden tickets to our palace in Lisbon."

    client = Client(auto_batch_tracing=False)
    with tracing_context(enabled=True, client=client, project_name="live"):
        app("When do you open?")
    client.close()
    connect(
        bench,
        {"runs": {"name": "app"}, "checks": {"grounded": "lexical_grounding"}, "dataset": "gold"},
        write=EVERYTHING,
    )
    assert "recon.app.check.grounded" in bench.recon("check").stdout and not langsmith.feedback

    bench.recon("run")
    [item], [pick] = langsmith.queue_items("recon: app"), bench.table("reviews")
    assert (pick["run_id"], pick["why"], pick["probability"]) == (item["run_id"], "failed", 1)
    langsmith.give_feedback(item["run_id"], "recon.app.review", score=0, value="wrong")
    langsmith.give_feedback(item["run_id"], "recon.app.correction", value="At nine.")

    bench.recon("run")
    values = {row["key"]: row.get("value") for row in langsmith.feedback_on(item["run_id"])}
    assert [values[f"recon.app.{key}"] for key in ("state", "outcome.review", "check.grounded")] == [
        "DISAGREED",
        "wrong",
        "fail",
    ]
    [example] = langsmith.examples("gold")
    assert (example["inputs"], example["outputs"]) == ({"question": "When do you open?"}, {"answer": "At nine."})
    assert example["metadata"]["recon_origin"] == "correction"
    stored = [path.read_bytes() for path in bench.project.home.rglob("*") if path.is_file()]
    assert not any(langsmith.api_key.encode() in data for data in stored)
    in_dagster = b"".join(path.read_bytes() for path in (bench.project.home / "dagster").rglob("*") if path.is_file())
    assert b"recon_loop" in in_dagster and not any(
        text in in_dagster for text in (b"golden", b"When do you", b"At nine")
    )


@pytest.mark.slow
@needs_shared
def test_real_extractions_are_pulled_settled_and_promoted_by_the_job(bench, langsmith):
    folder = SHARED / "data/rct_extraction"
    with gzip.open(folder / "runs.jsonl.gz") as file:
        langsmith.add_runs("live", map(json.loads, file))
    contract = {
        "runs": {"name": ["extract_binary", "extract_continuous"]},
        "map": {"answer": "outputs.fields", "case": "metadata.case_id", "release": "metadata.model"},
        "outcomes": [{"source": "gold", "key": ["metadata.extraction_id"], "within": "14d"}],
        "dataset": "trials",
    }
    connect(
        bench,
        contract,
        {"gold": {"key": ["extraction_id"], "observed_at": "observed_at", "value": "gold"}},
        write=["datasets"],
    )
    bench.write("inbox/gold/outcomes.csv", (folder / "outcomes.csv").read_bytes())
    backfill = ("run", "--since", "2026-11-01", "--until", "2026-11-15")
    bench.recon(*backfill)
    states = json.loads(bench.recon("status", "--json").stdout)["contracts"]["app"]["states"]
    assert {state: count for state, count in states.items() if count} == {"CONFIRMED": 242, "DISAGREED": 532}
    in_langsmith = sorted(
        json.dumps([row["inputs"], row["outputs"]], sort_keys=True) for row in langsmith.examples("trials")
    )
    assert in_langsmith == sorted(
        json.dumps([row["inputs"], row["outputs"]], sort_keys=True) for row in bench.table("examples")
    )
    assert len(in_langsmith) > 300
    before = (langsmith.writes, bench.batches())
    bench.recon(*backfill)
    assert (langsmith.writes, bench.batches()) == before


def fill(bench, langsmith, runs):
    connect(
        bench,
        expecting("books", dataset="gold"),
        {"books": VALUES},
        {"daily_budget": 150},
        write=EVERYTHING,
        look_back="4d",
    )
    serve(langsmith, *(trace(str(n), {"total": n} if n % 20 else {}) for n in range(runs)))
    bench.rows("books/1.csv", "id,at,amount", *((n, ago(1), n + (n % 3 == 0)) for n in range(runs) if n % 4))


def everything_in(langsmith):
    fields = ("id", "run_id", "key", "score", "value", "comment")
    return (
        sorted([str(row.get(name)) for name in fields] for row in langsmith.feedback.values()),
        sorted(item["run_id"] for item in langsmith.queue_items("recon: app")),
        sorted(
            json.dumps([row["inputs"], row["outputs"], row["metadata"]], sort_keys=True)
            for row in langsmith.examples("gold")
        ),
    )


@pytest.mark.slow
def test_faults_and_kills_end_exactly_as_an_undisturbed_run(bench, langsmith, tmp_path):
    calm, quiet_bench = StandIn(langsmith.clock), Bench(tmp_path / "calm")
    fill(quiet_bench, calm, 2000)
    quiet_bench.recon("run", env=calm.env)
    calm.stop()

    langsmith.switches.duplicate_queue_items = langsmith.switches.duplicate_queue_names = True
    fill(bench, langsmith, 2000)
    langsmith.chaos(0.2, seed=1)
    chance = random.Random(1)
    for most_writes in (4, 6, 2500, 2500):
        kill_at = langsmith.writes + chance.randint(1, most_writes)
        with subprocess.Popen([RECON, "run"], cwd=bench.root, stdout=subprocess.DEVNULL) as job:
            while job.poll() is None and langsmith.writes < kill_at:
                time.sleep(0.02)
            job.kill()
    for _ in range(5):
        bench.run(problems=None)
        if not any(row["status"] == "waiting" for row in bench.table("outbox")):
            break
    feedback, queued, examples = everything_in(langsmith)
    assert (len(feedback), len(queued), len(examples)) == (5500, 150, 1500)
    assert (feedback, queued, examples) == everything_in(calm)
