"""`recon ui`: Dagster's code server, web server and daemon, as three processes that start and end together."""

import json
import os
import signal
import subprocess
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from recon_pipeline.config.settings import Project
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.processes import guard_group
from recon_pipeline.defs.explorer import SERVED_EXPLORER
from recon_pipeline.defs.instance import dagster_home, open_instance
from recon_pipeline.defs.killed_runs import fail_killed_runs
from recon_pipeline.defs.origin import LOCATION

FIRST_PAGE = "/assets/quality_report"
POLL_SECONDS = 0.2
POLLS_BETWEEN_SWEEPS = 50
Process = subprocess.Popen[bytes]


@contextmanager
def only_service(project: Project) -> Iterator[None]:
    """A second daemon would start every job twice, and take the first one's runs for killed."""
    with open_instance(project):
        lock = FileLock(project.home / "locks" / "service.lock")
    try:
        lock.acquire(timeout=5)
    except Timeout:
        raise ReconError("another `recon ui` or `recon demo` is serving this project. Stop it first.") from None
    try:
        yield
    finally:
        lock.release()


def serve_dagster(project: Project, host: str, port: int, explorer_url: str | None) -> None:
    """Inside `only_service`, until a signal comes. A job under way is cut off, and the next start retries it."""
    stop = threading.Event()
    # Under `nohup`, closing the terminal is meant to do nothing.
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    for number in (signal.SIGINT, signal.SIGTERM, *hang_up):
        signal.signal(number, lambda *_: stop.set())
    environment = os.environ | {
        "DAGSTER_HOME": str(dagster_home(project)),
        "RECON_PROJECT": str(project.root),
        "RECON_HOME": str(project.home),
        "RECON_INBOX": str(project.inbox),
        SERVED_EXPLORER: explorer_url or "",
    }
    with open_instance(project) as instance, TemporaryDirectory(prefix="recon-ui-") as folder, ExitStack() as ending:
        fail_killed_runs(project, instance, service_was_down=True)
        # A socket in a private folder, since whoever reaches the code server can run code.
        socket, workspace = Path(folder, "code"), Path(folder, "workspace.yaml")
        location = {"grpc_server": {"socket": str(socket), "location_name": LOCATION}}
        workspace.write_text(json.dumps({"load_from": [location]}), encoding="utf-8")
        parts: dict[str, Process] = {}

        def start(name: str, program: str, *arguments: object) -> None:
            parts[name] = part = subprocess.Popen(
                [Path(sysconfig.get_path("scripts"), program), *map(str, arguments), "--log-level", "warning"],
                cwd=dagster_home(project),
                env=environment,
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # one group, with the runs that it starts
            )
            ending.callback(part.wait)
            ending.callback(guard_group(part).communicate)  # which closes its input

        def goes_on() -> bool:
            for name in (name for name, part in parts.items() if part.poll() is not None):
                raise ReconError(f"Dagster's {name} has ended, so the other parts were stopped too")
            return not stop.wait(POLL_SECONDS)

        start("code server", "dagster", "api", "grpc", "--socket", socket, "-m", LOCATION, "--location-name", LOCATION)
        while not socket.exists():
            if not goes_on():
                return
        start("web server", "dagster-webserver", "-w", workspace, "-h", host, "-p", port)
        start("daemon", "dagster-daemon", "run", "-w", workspace)
        while all(goes_on() for _ in range(POLLS_BETWEEN_SWEEPS)):
            fail_killed_runs(project, instance)
