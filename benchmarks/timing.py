"""The time and memory that commands take."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from recon_pipeline.config.settings import Project
from recon_pipeline.defs.instance import open_instance

RECON = str(Path(sys.executable).with_name("recon"))


def measure(root: Path, *command: str) -> tuple[float, float]:
    """Seconds, and the peak in GB of the resident memory of the process and its workers together."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as said, psutil.Popen(command, cwd=root, stdout=said, stderr=said) as process:
        while process.poll() is None:
            try:
                peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
                process.wait(0.1)
            except (psutil.TimeoutExpired, psutil.NoSuchProcess):
                continue
        if process.returncode:
            said.seek(0)
            sys.exit(said.read().decode())
    return time.perf_counter() - started, peak / 1e9


def seconds(root: Path, *arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([RECON, *arguments], cwd=root, check=True, capture_output=True)
    return time.perf_counter() - started


def steps(root: Path) -> str:
    with open_instance(Project.self_contained(root)) as instance:
        stats = instance.get_run_step_stats(instance.get_runs(limit=1)[0].run_id)
    took = {step.step_key: step.end_time - step.start_time for step in stats if step.end_time and step.start_time}
    return ", ".join(f"{name} {took:.1f}" for name, took in took.items() if took >= 0.3)
