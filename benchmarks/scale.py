"""From files to settled states at a million runs, and what a ledger of that size costs afterwards.

python benchmarks/scale.py [RUNS]      needs about 4 GB of temporary space for a million
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from html import unescape
from pathlib import Path
from statistics import median

import httpx
from synthetic_invoices import ACCOUNTING, CONTRACT, add_traffic, start_project
from timing import RECON, measure, seconds, steps

from recon_pipeline.config.settings import Project
from recon_pipeline.web.addresses import LOOPBACK
from recon_pipeline.web.starting import Wanted, start_explorer

REPEATS = 3
DUCKDB_ALONE = """
import duckdb
db = duckdb.connect("alone.duckdb")
db.execute('''
    CREATE TABLE runs AS SELECT json ->> 'id' AS id, json ->> 'name' AS name,
        (json ->> 'start_time')::TIMESTAMPTZ AS started_at, json ->> '$.extra.metadata.invoice' AS key,
        sha256(json) AS hash, json::VARCHAR AS payload
    FROM read_ndjson_objects('inbox/runs/*.jsonl');
    CREATE TABLE outcomes AS SELECT *, sha256(concat_ws(',', *COLUMNS(*))) AS hash
    FROM read_csv('inbox/accounting/*.csv', all_varchar = true);
''')
db.close()
"""


def with_everything(root: Path) -> Path:
    """With an accuracy there are also weak spots, a risk model and picks that lean on it."""
    return start_project(
        root, CONTRACT | {"mask": ["email", "iban"]}, sources={"accounting": ACCOUNTING | {"representative": True}}
    )


def duckdb_alone(root: Path) -> float:
    took = measure(root, sys.executable, "-c", DUCKDB_ALONE)[0]
    (root / "alone.duckdb").unlink()
    return took


def first_run(root: Path, runs: int) -> float:
    add_traffic(with_everything(root), 0, runs)
    before = duckdb_alone(root)
    took, peak = measure(root, RECON, "run")
    alone = (before + (after := duckdb_alone(root))) / 2
    status = json.loads(subprocess.check_output([RECON, "status", "--json"], cwd=root))
    states = status["contracts"]["invoices"]["states"]
    assert sum(states.values()) == runs and states["CONFIRMED"] + states["DISAGREED"] == runs * 7 // 10
    size = (root / ".recon/ledger.duckdb").stat().st_size / 1e9
    print(f"{runs:,} runs: {took:.1f} s, {took / alone:.1f} times DuckDB alone ({before:.1f} s, then {after:.1f} s)")
    print(f"  {peak:.2f} GB of memory, {size:.2f} GB of ledger\n  {steps(root)}", flush=True)
    return took


def afterwards(folder: Path, large: Path, runs: int) -> None:
    on_large, on_empty = [], []
    for repeat in range(REPEATS):
        empty = with_everything(folder / f"empty {repeat}")
        seconds(empty, "run")  # so that neither side pays for making the ledger and Dagster's tables
        for root, times in ((large, on_large), (empty, on_empty)):
            add_traffic(root, runs + repeat * 1_000, 1_000, booked_in_ten=10, days=1)
            times.append(seconds(root, "run"))
    _compare("1,000 more runs and outcomes", on_large, on_empty, "an empty ledger")
    print(f"  {steps(large)}")
    seconds(folder, "demo", "--no-ui", "--project", "demo")
    demo_run = json.loads(subprocess.check_output([RECON, "export", "runs"], cwd=folder / "demo").splitlines()[0])
    for ours, demos in ((["status"], ["status"]), (["explain", "INV-5001"], ["explain", demo_run["run_id"]])):
        pairs = [(seconds(large, *ours), seconds(folder / "demo", *demos)) for _ in range(REPEATS)]
        _compare(ours[0], *zip(*pairs, strict=True), "the demo")
    explorer_pages(large)
    for command in (["verify"], ["backup", str(folder / "backup.duckdb")], ["erase", "INV-5001", "--yes"]):
        took, peak = measure(large, RECON, *command)
        print(f"{command[0]}: {took:.1f} s, {peak:.2f} GB", flush=True)


def explorer_pages(root: Path) -> None:
    started = start_explorer(Project.self_contained(root), Wanted(), LOOPBACK, 3000)
    with httpx.Client(base_url=started.url, trust_env=False, timeout=600, follow_redirects=True) as client:

        def took(path: str) -> float:
            page = client.get(path).raise_for_status()
            return sum(one.elapsed.total_seconds() for one in (*page.history, page))

        client.get("/", params={"token": started.token})
        listed = unescape(client.get("/runs").text)
        older, run = re.findall(r'rel="next" href="(.*?)"', listed)[0], re.findall(r'href="(/run/.*?)"', listed)[0]
        filters = ("state=DISAGREED", "check=completed:passed", "field=total", "q=NV-50012")
        for path in ("/", "/runs", older, *(f"/runs?{one}" for one in filters), run, "/review"):
            print(f"explorer {path[:30]}: {median(took(path) for _ in range(REPEATS)):.2f} s", flush=True)
        print(f"explorer /runs.csv: {took('/runs.csv'):.1f} s")


def _compare(what: str, ours: list[float], theirs: list[float], other: str) -> None:
    print(f"{what}: {median(ours):.2f} s, {median(ours) / median(theirs):.2f} times {other} ({median(theirs):.2f} s)")


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as temporary:
        tenth = first_run(Path(temporary, "tenth"), count // 10)
        shutil.rmtree(Path(temporary, "tenth"))
        whole = first_run(Path(temporary, "whole"), count)
        print(f"Ten times the runs: {whole / tenth:.1f} times the time")
        afterwards(Path(temporary), Path(temporary, "whole"), count)
