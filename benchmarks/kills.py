"""`kill -9` at random moments, beside a twin project that is never killed.

python benchmarks/kills.py [KILLS]

New runs, turns of conversations, outcome files and rows of a database land before every attempt. One attempt in ten is
`recon erase`, and one `recon retract`. After every twenty kills both projects run to the end, and must then verify and
hold the same. Then the migration of a format 1 ledger is killed. Last, the daemon and the command line run at once.
"""

import gzip
import json
import os
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import duckdb
import yaml
from synthetic_invoices import ACCOUNTING, CONTRACT, add_traffic, start_project
from timing import RECON

from recon_pipeline.config.settings import Project
from recon_pipeline.core.records import canonical, hash_bytes
from recon_pipeline.defs.instance import open_instance
from recon_pipeline.ledger import Ledger
from recon_pipeline.upkeep.verify import verify

RUNS_EACH_TIME, TURNS_EACH_TIME, KILLS_IN_A_ROUND = 50, 6, 20
FORMAT_1 = Path(__file__).parent.parent / "recon_pipeline_tests/trust/saved/format_1.duckdb.gz"
STARTED = datetime.now(UTC) - timedelta(days=6)
CHATS = {
    "runs": {"name": "chat"},
    "conversation": True,
    "outcomes": [{"source": "desk", "key": ["thread_id"], "within": "14d"}],
}
DESK = {
    "sql": {"url_env": "DESK_URL", "query": "SELECT * FROM tickets"},
    "key": ["id"],
    "observed_at": "at",
    "label": "ok",
}
# A conversation is judged again whenever it has grown, so the twins agree only on how it stands in the end.
EVIDENCE = [
    "SELECT content_hash FROM spans",
    "SELECT run_id, verdict, content_hash FROM judgements WHERE contract = 'invoices'",
    "SELECT run_id, verdict, content_hash FROM current_judgements",
    "SELECT run_id, \"check\", score FROM scores WHERE contract = 'invoices'",
    "SELECT run_id, position, turn_id FROM current_turns",
    "SELECT fingerprint, r.content_hash, is_retracted FROM delivered_rows r JOIN file_readings USING (batch)",
    "SELECT run_id, fingerprint, passed FROM comparisons",
    "SELECT run_id, state, reason FROM current_states",
    "SELECT run_id, content_hash FROM current_examples WHERE live",
    "SELECT run_id, kind FROM investigations WHERE contract = 'invoices'",
    "SELECT run_id, kind FROM current_investigations WHERE status = 'open'",
    "SELECT run_id FROM erasures",
    "SELECT DISTINCT hash FROM content WHERE kind <> 'judgement' OR contains(body, 'INV-')",
    "SELECT hash, position, piece FROM content_pieces",
]


class Twins:
    def __init__(self, folder: Path) -> None:
        contract = CONTRACT | {"dataset": {"name": "invoices-verified", "max": 100_000}}
        sources = {"accounting": ACCOUNTING, "desk": DESK}
        self.victim, self.twin = (start_project(folder / one, contract, sources=sources) for one in ("victim", "twin"))
        for root in (self.victim, self.twin):
            (root / "contracts/chats.yaml").write_text(yaml.safe_dump(CHATS))
        self.desk = sqlite3.connect(folder / "desk.db", isolation_level=None)
        self.desk.execute("CREATE TABLE tickets (id, at, ok)")
        os.environ["DESK_URL"] = f"sqlite:///{folder / 'desk.db'}"
        self.runs = self.turns = 0

    def land(self) -> None:
        add_traffic(self.victim, self.runs, RUNS_EACH_TIME, days=5)
        turns = [self._turn(number) for number in range(self.turns, self.turns + TURNS_EACH_TIME)]
        (self.victim / f"inbox/runs/{self.runs}.chats.jsonl").write_text("\n".join(map(json.dumps, turns)))
        for path in self.victim.glob(f"inbox/*/{self.runs}.*"):
            shutil.copy(path, self.twin / path.relative_to(self.victim))
        self.runs, self.turns = self.runs + RUNS_EACH_TIME, self.turns + TURNS_EACH_TIME

    def _turn(self, number: int) -> dict:
        """A conversation has four, so some grow from one landing to the next. Its last is large."""
        thread, start = f"T-{number // 4}", STARTED + timedelta(minutes=number)
        if is_last := number % 4 == 3:
            ticket = (thread, (start + timedelta(hours=1)).isoformat(), "no" if number % 5 == 0 else "yes")
            self.desk.execute("INSERT INTO tickets VALUES (?, ?, ?)", ticket)
        return {
            "id": f"turn-{number}",
            "name": "chat",
            "start_time": start.isoformat(),
            "inputs": {"question": f"Where is order {number}? " * (2_000 if is_last else 1)},
            "outputs": {"answer": f"Order {number} is on its way."},
            "metadata": {"thread_id": thread},
        }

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
        assert len(held[0][0]) == self.runs + self.turns
        dataset = ".recon/datasets/invoices-verified.jsonl"
        assert (self.victim / dataset).read_bytes() == (self.twin / dataset).read_bytes()


def recon(root: Path, *arguments: str, timeout: float | None = None) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([RECON, *arguments], cwd=root, capture_output=True, timeout=timeout, check=False)


def steps_killed(root: Path) -> Counter[str]:
    with open_instance(Project.self_contained(root)) as instance:
        runs = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
        steps = ([s.step_key for s in instance.get_run_step_stats(run.run_id) if not s.end_time] for run in runs)
        return Counter(unfinished[0] if unfinished else "between steps" for unfinished in steps)


def killed_migrations(folder: Path, count: int, chance: random.Random) -> None:
    """The saved ledger gets large bodies, which make its migration last long enough to be hit."""
    before = start_project(folder / "format 1") / ".recon/ledger.duckdb"
    before.parent.mkdir()
    before.write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
    with duckdb.connect(before) as db:
        for body in (canonical(chance.randbytes(300_000).hex()) for _ in range(50)):
            db.execute("INSERT INTO content VALUES (?, 'span', ?, 1)", [hash_bytes(body), body.decode()])
    held, lasts, under_way = [], None, 0
    while len(held) <= count:
        root = shutil.copytree(before.parent.parent, folder / "migrated")
        started, is_killed = time.monotonic(), False
        try:
            recon(root, "export", "reviews", timeout=lasts and chance.uniform(0.4, 1) * lasts).check_returncode()
        except subprocess.TimeoutExpired:
            is_killed = True
            with duckdb.connect(root / ".recon/ledger.duckdb", read_only=True) as db:
                is_old = db.sql("SELECT max(format) FROM ledger_format").fetchall() == [(1,)]
            under_way += is_old and (root / ".recon/backups").exists()
        if is_killed or not lasts:
            lasts = lasts or time.monotonic() - started
            ledger = Ledger.of(Project.self_contained(root))
            assert verify(ledger).faults == []
            with ledger.read() as reader:
                held.append([reader.rows(f"{query} ORDER BY ALL") for query in EVIDENCE])
            assert held[-1] == held[0]
        shutil.rmtree(root)
    print(f"{count} kills of a command on a format 1 ledger, {under_way} amid its migration: it holds the same")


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
        firsts = (["run"], ["erase", "INV-0", "--yes"], ["retract", "inbox/accounting/0.csv", "--yes"])
        lasts, killed = {command[0]: twins.finish(*command) for command in firsts}, Counter()
        while kills < wanted:
            goal, settled, others = min(wanted, kills + KILLS_IN_A_ROUND), twins.runs, []
            while kills < goal:
                twins.land()
                command = {
                    0: ["erase", f"INV-{chance.randrange(settled)}", "--yes"],
                    5: ["retract", f"inbox/accounting/{chance.randrange(0, settled, RUNS_EACH_TIME)}.csv", "--yes"],
                }.get(kills % 10, ["run"])
                others += [command] if command[0] != "run" else []
                try:
                    started = time.monotonic()
                    recon(twins.victim, *command, timeout=chance.uniform(0.2, 1) * lasts[command[0]]).check_returncode()
                    lasts[command[0]] = time.monotonic() - started
                except subprocess.TimeoutExpired:
                    kills, killed[command[0]] = kills + 1, killed[command[0]] + 1
            twins.finish("run")
            for command in others:
                twins.finish(*command)
            twins.finish("run")
            twins.compare()
            print(f"{kills} kills, {twins.runs + twins.turns:,} runs: the twins hold the same", flush=True)
        print("Steps in hand when killed:", dict(steps_killed(twins.victim).most_common()))
        print("Commands killed:", dict(killed))
        killed_migrations(Path(temporary), wanted // 5, chance)
        all_at_once(twins)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
