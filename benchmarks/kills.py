"""`kill -9` at random moments, beside a twin project that is never killed.

python benchmarks/kills.py [KILLS]

New runs and outcomes land before every attempt. One attempt in ten is `recon erase`. After every twenty kills both
projects run to the end, and must then verify and hold the same. Last, the daemon and the command line run at once.
"""

import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import dagster as dg
from synthetic_invoices import CONTRACT, add_traffic, start_project

from recon_pipeline.config.settings import Project
from recon_pipeline.defs.instance import open_instance
from recon_pipeline.ledger import Ledger
from recon_pipeline.upkeep.verify import verify

RECON = str(Path(sys.executable).with_name("recon"))
RUNS_EACH_TIME, KILLS_IN_A_ROUND = 50, 20
EVIDENCE = [
    "SELECT content_hash FROM spans",
    "SELECT run_id, verdict, content_hash FROM judgements",
    'SELECT run_id, "check", score FROM scores',
    "SELECT line, fingerprint, content_hash FROM outcome_rows",
    "SELECT run_id, fingerprint, passed FROM comparisons",
    "SELECT run_id, state, reason FROM current_states",
    "SELECT run_id, content_hash FROM current_examples WHERE live",
    "SELECT run_id, kind FROM investigations",
    "SELECT run_id FROM erasures",
    "SELECT DISTINCT hash FROM content",
]


class Twins:
    def __init__(self, folder: Path) -> None:
        contract = CONTRACT | {"dataset": {"name": "invoices-verified", "max": 100_000}}
        self.victim, self.twin = (start_project(folder / name, contract) for name in ("victim", "twin"))
        self.runs = 0

    def land(self) -> None:
        add_traffic(self.victim, self.runs, RUNS_EACH_TIME, days=5)
        for path in self.victim.glob(f"inbox/*/{self.runs}.*"):
            shutil.copy(path, self.twin / path.relative_to(self.victim))
        self.runs += RUNS_EACH_TIME

    def finish(self, *arguments: str) -> float:
        """Returns the seconds that the victim took."""
        recon(self.twin, *arguments).check_returncode()
        started = time.monotonic()
        recon(self.victim, *arguments).check_returncode()
        return time.monotonic() - started

    def compare(self) -> None:
        ledgers = [Ledger.of(Project.self_contained(root)) for root in (self.victim, self.twin)]
        assert verify(ledgers[0]).faults == []
        held = []
        for ledger in ledgers:
            with ledger.read() as reader:
                held.append([reader.rows(f"{query} ORDER BY ALL") for query in EVIDENCE])
        for query, ours, theirs in zip(EVIDENCE, *held, strict=True):
            assert ours == theirs, query
        assert len(held[0][0]) == self.runs
        dataset = ".recon/datasets/invoices-verified.jsonl"
        assert (self.victim / dataset).read_bytes() == (self.twin / dataset).read_bytes()


def recon(root: Path, *arguments: str, timeout: float | None = None) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([RECON, *arguments], cwd=root, capture_output=True, timeout=timeout, check=False)


def steps_killed(root: Path) -> Counter[str]:
    with open_instance(Project.self_contained(root)) as instance:
        runs = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
        steps = ([s.step_key for s in instance.get_run_step_stats(run.run_id) if not s.end_time] for run in runs)
        return Counter(unfinished[0] if unfinished else "between steps" for unfinished in steps)


def all_at_once(twins: Twins) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    quiet = {"cwd": twins.victim, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([RECON, "ui", "--port", port], **quiet) as daemon:
        try:
            for _ in range(4):
                twins.land()
                time.sleep(6)  # until the sensors take the files to be whole
                jobs = [subprocess.Popen([RECON, *command], **quiet) for command in (["run"], ["run"], ["backup"])]
                assert [job.wait() for job in jobs] == [0, 0, 0]
        finally:
            daemon.terminate()
    twins.finish("run")
    twins.compare()
    with open_instance(Project.self_contained(twins.victim)) as instance:
        by_sensor = [run for run in instance.get_runs() if "dagster/sensor_name" in run.tags and run.is_success]
    assert by_sensor
    print(f"At once: 8 `recon run`, 4 backups and {len(by_sensor)} jobs of the sensors; the twins hold the same")


def main(wanted: int) -> None:
    chance, kills = random.Random(0), 0
    with tempfile.TemporaryDirectory() as temporary:
        twins = Twins(Path(temporary))
        twins.land()
        lasts = {"run": twins.finish("run"), "erase": twins.finish("erase", "INV-0", "--yes")}
        while kills < wanted:
            goal, settled, erased = min(wanted, kills + KILLS_IN_A_ROUND), twins.runs, []
            while kills < goal:
                twins.land()
                command = ["run"] if kills % 10 else ["erase", f"INV-{chance.randrange(settled)}", "--yes"]
                erased += [command] if command[0] == "erase" else []
                try:
                    recon(twins.victim, *command, timeout=chance.uniform(0.2, 1) * lasts[command[0]]).check_returncode()
                except subprocess.TimeoutExpired:
                    kills += 1
            twins.finish("run")
            for command in erased:
                twins.finish(*command)
            twins.compare()
            print(f"{kills} kills, {twins.runs:,} runs: the twins hold the same", flush=True)
        print("Steps in hand when killed:", dict(steps_killed(twins.victim).most_common()))
        all_at_once(twins)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
