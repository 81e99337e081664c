import random
import resource
import subprocess

import dagster as dg
import pytest

from recon_pipeline.defs.instance import open_instance
from recon_pipeline.upkeep.verify import verify

from ..servers import wait_until
from ..workbench import RECON, VALUES, ago, expecting, trace

RUNS = 600
pytestmark = pytest.mark.slow


def fill(bench, **more):
    chance = random.Random(0)
    bench.set_up(expecting("books", dataset="d", **more), books=VALUES)
    bench.runs(*(trace(f"r{n}", {"total": n}, inputs={"text": chance.randbytes(3_000).hex()}) for n in range(RUNS)))
    bench.rows("books/1.csv", "id,at,amount", *((f"r{n}", ago(1), n + (n % 4 == 0)) for n in range(RUNS)))


def assert_whole(bench):
    assert bench.query("SELECT state, count(*) AS n FROM states GROUP BY 1 ORDER BY 1") == [
        {"state": "CONFIRMED", "n": RUNS * 3 // 4},
        {"state": "DISAGREED", "n": RUNS // 4},
    ]
    counts = [len(bench.query(f"FROM {table}")) for table in ("spans", "judgements", "outcome_rows", "examples")]
    assert (counts, verify(bench.ledger).faults) == ([RUNS] * 4, [])


def test_a_disk_that_takes_no_more_stops_a_run_with_a_message_and_loses_nothing(bench):
    """A limit on the size of files fails a write as a full disk does, and needs no privileges."""
    fill(bench)
    bench.batches()
    for limit in (50_000, 2_000_000, 5_000_000):
        done = subprocess.run(
            [RECON, "run"],
            cwd=bench.root,
            capture_output=True,
            text=True,
            preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
        assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr[-2_000:]
        assert verify(bench.ledger).faults == []
    bench.recon("run")
    assert_whole(bench)


def test_jobs_at_once_after_a_kill_do_each_thing_once_and_mark_the_killed_one(bench, tmp_path):
    gate, reached = tmp_path / "gate", tmp_path / "reached"
    bench.write(
        "evaluators/slow.py",
        f"""import os, time
def evaluate(answer):
    while not os.path.exists({str(gate)!r}):
        open({str(reached)!r}, "w").close()
        time.sleep(0.05)
    return True
""",
    )
    fill(bench, checks={"slow": {"use": "evaluators/slow.py"}})
    quiet = {"cwd": bench.root, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([RECON, "run"], **quiet) as victim:
        wait_until(reached.exists)
        victim.kill()
    gate.touch()
    jobs = [subprocess.Popen([RECON, "run"], **quiet) for _ in range(2)]
    bench.run(alone=False)
    assert [job.wait() for job in jobs] == [0, 0]
    assert_whole(bench)
    with open_instance(bench.project) as instance:
        statuses = sorted(run.status.value for run in instance.get_runs(dg.RunsFilter(job_name="recon_loop")))
    assert statuses == ["FAILURE", "SUCCESS", "SUCCESS"]
