"""PostgreSQL, Redis and workers of the tests' own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from .workbench import RECON


def postgres_programs():
    """Debian keeps them off the PATH."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    return Path(found[0]).parent if found else None


def why_no_cluster():
    if not find_spec("dagster_celery"):
        return "needs the `celery` extra"
    if not postgres_programs() or not shutil.which("redis-server"):
        return "needs the PostgreSQL and Redis servers: apt-get install postgresql redis-server"
    return None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(is_so, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := is_so()):
        assert time.monotonic() < deadline
        time.sleep(pause)
    return found


@contextmanager
def postgres_server():
    """Yields its address. It takes any password."""
    programs, port = postgres_programs(), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run(
                [programs / program, "-D", "data", *arguments],
                cwd=folder,
                user=user,
                check=True,
                stdout=subprocess.DEVNULL,
            )

        run("initdb", "--no-sync", "-A", "trust", "-U", "recon", "-E", "UTF8")
        run("pg_ctl", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start")
        try:
            yield f"postgresql://recon:database-secret@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


@contextmanager
def cluster_servers():
    """Yields the environment that names them."""
    with postgres_server() as postgres_url, tempfile.TemporaryDirectory() as folder:
        redis_port = free_port()
        options = ["--bind", "127.0.0.1", "--port", str(redis_port), "--save", "", "--requirepass", "broker-secret"]
        redis = subprocess.Popen(["redis-server", *options], cwd=folder, stdout=subprocess.DEVNULL)
        try:
            yield {
                "RECON_POSTGRES_URL": postgres_url,
                "RECON_BROKER_URL": f"redis://:broker-secret@127.0.0.1:{redis_port}/0",
            }
        finally:
            redis.kill()
            redis.wait()


@contextmanager
def workers(count, environment):
    """They start in an empty folder, as on a machine that has never seen the project."""
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, f"{number}.log") for number in range(count)]
        started = []
        try:
            for log in logs:
                with log.open("wb") as file:
                    command = [RECON, "worker"]
                    started.append(
                        subprocess.Popen(command, cwd=folder, env=os.environ | environment, stdout=file, stderr=file)
                    )
            wait_until(lambda: all("ready." in log.read_text() for log in logs) or any(p.poll() for p in started))
            assert not any(process.poll() for process in started), logs[0].read_text()
            yield started
        finally:
            for process in started:
                process.kill()
                process.wait()
