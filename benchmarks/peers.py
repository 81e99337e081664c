"""Rows a second on three model-free checks, beside other evaluation libraries. Needs `uv`, to install them.

python benchmarks/peers.py

Our time runs from the export file to scores in the ledger: parsing, storing, hashing and starting workers included.
"""

import json
import os
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

from synthetic_invoices import BANNED, LONGEST, SCHEMA, add_traffic, start_project

from recon_pipeline.config.settings import Project
from recon_pipeline.core.overlap import tune_for_bulk_work
from recon_pipeline.defs.steps import Job, contract_snapshots, judge_scores, production_runs
from recon_pipeline.ledger import Ledger

RUNS, REPEATS = 200_000, 3
PEERS = {
    "langsmith": (["langsmith==0.18.4"], 10_000),
    "arize-phoenix-evals": (["arize-phoenix-evals==3.9.4"], 10_000),
    "evidently": (["evidently==0.7.23", "pandas<3"], RUNS),
}
OFFLINE = {"DO_NOT_TRACK": "1", "LANGSMITH_TRACING": "false", "LANGSMITH_ENDPOINT": "http://127.0.0.1:9"}


def placeholders(export: Path, rows: int) -> int:
    with export.open() as lines:
        return sum('"vendor":"unknown"' in line for line in islice(lines, rows))


def ours(root: Path, export: Path) -> float:
    project = Project.self_contained(root)
    project.ledger_file.unlink(missing_ok=True)
    job = Job(project, project.load_settings(), Ledger.of(project, create=True))
    contract_snapshots(job)
    started = time.perf_counter()
    production_runs(job)
    judge_scores(job)
    took = time.perf_counter() - started
    with job.ledger.read() as reader:
        assert reader.value("SELECT count(*) FROM scores WHERE NOT passed") == placeholders(export, RUNS)
    return RUNS / took


def theirs(environment: Path, peer: str, export: Path, rows: int) -> float:
    rules = json.dumps({"schema": SCHEMA, "banned": BANNED, "longest": LONGEST})
    command = [environment / "bin/python", Path(__file__).with_name("peer_timings.py"), peer, export, str(rows), rules]
    printed = subprocess.check_output(command, env=os.environ | OFFLINE, stderr=subprocess.DEVNULL)
    rate, failed = json.loads(printed.splitlines()[-1])
    assert failed == placeholders(export, rows)
    return rate


if __name__ == "__main__":
    tune_for_bulk_work()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        add_traffic(start_project(folder / "project"), 0, RUNS)
        runs_file = folder / "project/inbox/runs/0.jsonl"
        for name, (requirements, _) in PEERS.items():
            subprocess.run(["uv", "venv", "-q", folder / name], check=True)
            install = ["uv", "pip", "install", "-q", "--python", folder / name / "bin/python", "jsonschema-rs"]
            subprocess.run([*install, *requirements], check=True)
        rounds = [
            {"recon": ours(folder / "project", runs_file)}
            | {name: theirs(folder / name, name, runs_file, rows) for name, (_, rows) in PEERS.items()}
            for _ in range(REPEATS)
        ]
    rates = {name: median(one[name] for one in rounds) for name in rounds[0]}
    for name, rate in rates.items():
        print(f"{name:20} {rate:9,.0f} rows a second; recon is {rates['recon'] / rate:.2f} times that")
