"""`recon run` with one Celery worker and with two, on a judge that waits for a loopback endpoint.

python benchmarks/two_workers.py [RUNS]      needs the PostgreSQL and Redis servers; the runs are synthetic
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from recon_pipeline.defs.instance import open_instance
from recon_pipeline_tests.model_standin import ModelStandIn
from recon_pipeline_tests.servers import cluster_servers, workers
from recon_pipeline_tests.workbench import RECON, Bench, trace

LATENCY, CONCURRENCY = 1.0, 8
CONTRACT = {"runs": {"name": "app"}, "checks": {"polite": {"use": "llm_rubric", "model": "m", "rubric": "Be polite."}}}


def measure(count: int, runs: int) -> tuple[float, float]:
    """Runs a second, of the judging step and of the whole command."""
    endpoint = ModelStandIn()
    endpoint.latency = LATENCY
    with tempfile.TemporaryDirectory() as folder, cluster_servers() as servers, workers(count, servers | endpoint.env):
        os.environ.update(servers)
        bench = Bench(Path(folder))
        limits = {"concurrency": CONCURRENCY, "daily_calls": 2 * runs}
        bench.settings(workers={"shared_folder": "shared", "shards": 2}, judges=limits)
        bench.contract(CONTRACT)
        bench.runs(*(trace(str(number)) for number in range(runs)))
        started = time.perf_counter()
        subprocess.run([RECON, "run"], cwd=folder, check=True, capture_output=True)
        whole = time.perf_counter() - started
        assert len(bench.query("FROM scores WHERE \"check\" = 'polite' AND passed")) == runs
        with open_instance(bench.project) as instance:
            [job] = [run for run in instance.get_runs() if run.job_name == "recon_loop"]
            [step] = instance.get_run_step_stats(job.run_id, ["judge_scores"])
    endpoint.stop()
    return runs / (step.end_time - step.start_time), runs / whole


if __name__ == "__main__":
    one, two = (measure(count, int(sys.argv[1]) if sys.argv[1:] else 2_400) for count in (1, 2))
    for position, what in enumerate(("judging step", "whole command")):
        ratio = two[position] / one[position]
        print(f"{what}: {one[position]:.2f} runs a second with one, {two[position]:.2f} with two: {ratio:.2f} times")
