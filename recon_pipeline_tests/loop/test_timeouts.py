import subprocess
import sys

import psutil
import pytest

from recon_pipeline.engine.pool import _Worker
from recon_pipeline.engine.worker import PROGRESS

from ..servers import wait_until
from ..workbench import trace

OBEYING = """
import os, signal, subprocess, time
from concurrent.futures import ProcessPoolExecutor

def started(pid):
    with open({pids!r}, "a") as file:
        print(pid, file=file)

def evaluate(answer):
    exec(answer)
    return True
"""


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_no_evaluator_outlasts_its_timeout_and_what_it_started_ends_with_it(bench, tmp_path):
    pids = tmp_path / "pids"
    expected = {
        "time.sleep(2.5)": "timed out",  # the first call gets no share of the time for loading the file
        "signal.alarm(0); signal.signal(signal.SIGALRM, signal.SIG_IGN); time.sleep(60)": "timed out",
        f"os.system('echo $$ >> {pids}; sleep 60')": "timed out",
        "p = ProcessPoolExecutor(1); started(p.submit(os.getpid).result()); [*p.map(time.sleep, [60])]": "timed out",
        "started(pid) or os._exit(4) if (pid := os.fork()) else time.sleep(60)": (
            "crashed: its process ended with code 4"
        ),
        "os.fork() or None": None,
        "started(subprocess.Popen(['sleep', '60']).pid)": None,
    }
    bench.write("evaluators/obeying.py", OBEYING.format(pids=str(pids)))
    bench.contract({"runs": {"name": "app"}, "checks": {"mine": {"use": "evaluators/obeying.py", "timeout": "1s"}}})
    bench.runs(*(trace(code, {"answer": code}, age=9 - position) for position, code in enumerate(expected)))
    bench.run()
    assert [score["reason"] for score in bench.scores("mine", *expected)] == list(expected.values())
    started = pids.read_text().split()
    assert len(started) >= 4
    wait_until(lambda: all(is_gone(int(pid)) for pid in started), 20)


def test_a_child_and_what_it_started_end_when_the_parent_is_killed(tmp_path):
    (tmp_path / "busy.py").write_text(
        "import os, re, subprocess\n"
        "print(os.getpid(), subprocess.Popen(['sleep', '60']).pid)\n"
        "re.match('(a+)+$', 'a' * 99 + '!')"
    )
    code = "from recon_pipeline.core.processes import Child\nchild = Child('busy', env={'PYTHONPATH': '.'})\nprint()\n"
    code += "child.ask(b'', 60)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", code], cwd=tmp_path, **pipes) as parent:
        parent.stdout.readline()
        pids = parent.stderr.readline().split()
        parent.kill()
    assert len(pids) == 2
    wait_until(lambda: all(is_gone(int(pid)) for pid in pids), 20)


def test_a_step_that_is_caught_half_written_is_not_overdue():
    process = _Worker()
    try:
        process._step, process._seen_at = None, 0
        assert [process._is_overdue() for _ in range(2)] == [False, False]
        PROGRESS.pack_into(process._progress, 0, 0, 1e-9, b"check")
        assert [process._is_overdue() for _ in range(2)] == [False, True]
    finally:
        process.end()
