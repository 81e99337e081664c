"""A user's project in a temporary folder, with a clock that tests can move."""

import atexit
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import chdir, nullcontext, redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml

from recon_pipeline import cli
from recon_pipeline.api import arrow_table
from recon_pipeline.config.settings import Project
from recon_pipeline.core.records import Report
from recon_pipeline.defs import steps
from recon_pipeline.defs.instance import dagster_home, open_instance
from recon_pipeline.ledger import Ledger
from recon_pipeline.ledger.database import holding
from recon_pipeline.reporting.tables.reading import plain_rows

NOW = datetime.now(UTC).replace(microsecond=0)
RECON = str(Path(sys.executable).with_name("recon"))

VALUES = {"key": ["id"], "observed_at": "at", "value": {"total": {"column": "amount", "type": "decimal"}}}
LABELS = {"key": ["id"], "observed_at": "at", "label": "ok"}
EVENTS = {"key": ["id"], "observed_at": "at", "event": "wrong", "covers": "days_in_name"}


def ago(days):
    return (NOW - timedelta(days=days)).isoformat()


def day(days):
    return ago(days)[:10]


def run_id(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def expecting(*sources, within="7d", **more):
    outcomes = [{"source": source, "key": ["metadata.key"], "within": within} for source in sources]
    return {"runs": {"name": "app"}, "outcomes": outcomes, **more}


def trace(name, outputs=None, *, age=3, start=None, key=None, context=None, metadata=None, **fields):
    """The runs of one trace. Its key is its name unless another is given."""
    start = start or ago(age)
    root = {
        "id": run_id(name),
        "trace_id": run_id(name),
        "parent_run_id": None,
        "name": "app",
        "run_type": "chain",
        "start_time": start,
        "end_time": start,
        "inputs": {"question": f"question {name}"},
        "outputs": {"answer": f"answer {name}"} if outputs is None else outputs,
        "extra": {"metadata": {"key": name if key is None else key, **(metadata or {})}},
    } | fields
    if context is None:
        return [root]
    documents = [{"page_content": text, "metadata": {}} for text in context]
    child = {"id": run_id(f"{name} search"), "parent_run_id": root["id"], "name": "search", "run_type": "retriever"}
    return [root, root | child | {"outputs": {"documents": documents}}]


@cache
def _template():
    """A project to copy from, since making a ledger or a Dagster instance takes longer than most tests."""
    project = Project.self_contained(Path(tempfile.mkdtemp()))
    atexit.register(shutil.rmtree, project.root)
    project.settings_file.touch()
    Ledger.of(project, create=True)
    return project


@cache
def _template_instance():
    with open_instance(_template()):
        return dagster_home(_template())


def _call(command):
    out, error = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        redirect_stdout(out),
        redirect_stderr(error),
        patch.multiple(sys, argv=command, stdin=io.StringIO()),
        pytest.raises(SystemExit) as ended,
    ):
        cli.main()
    return subprocess.CompletedProcess(
        command, ended.value.code, *(one.buffer.getvalue().decode() for one in (out, error))
    )


class Bench:
    def __init__(self, root):
        self.root, self.project = root, Project.self_contained(root)
        self.elapsed = timedelta()
        self._exports = 0
        self.settings()

    def now(self):
        return datetime.now(UTC) + self.elapsed

    def wait(self, **duration):
        self.elapsed += timedelta(**duration)

    @property
    def ledger(self):
        if not self.project.ledger_file.exists():
            self.write(".recon/ledger.duckdb", _template().ledger_file.read_bytes())
        return Ledger.of(self.project, clock=self.now)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def settings(self, **settings):
        self.write("recon.yaml", yaml.safe_dump(settings))

    def contract(self, contract, name="app"):
        self.write(f"contracts/{name}.yaml", yaml.safe_dump(contract))

    def set_up(self, contract, **sources):
        self.settings(sources=sources)
        self.contract(contract)

    def runs(self, *traces):
        self._exports += 1
        self.write(f"inbox/runs/{self._exports}.jsonl", "".join(f"{json.dumps(run)}\n" for t in traces for run in t))

    def rows(self, name, header, *rows):
        """An outcome file, such as `rows("qa/1.csv", "id,at,ok", ("a", ago(1), "yes"))`."""
        self.write(f"inbox/{name}", "".join(f"{line}\n" for line in [header, *(",".join(map(str, r)) for r in rows)]))

    def job(self, **options):
        return steps.Job(self.project, self.project.load_settings(), self.ledger, **options)

    def run(self, problems=False, alone=True, **options):
        """The job's own steps, without Dagster and without drawing the report. `recon("run")` is the whole job.

        Opening the file for each query takes a third of the time, so a job that runs `alone` keeps it open.
        """
        job, report = self.job(**options), Report()
        with holding(job.ledger.path, False, 60) if alone else nullcontext():
            for step in steps.LOOP:
                report += Report() if step is steps.quality_report else step(job)
        assert problems is None or bool(report.problems) == problems, report.problems
        return report

    def recon(self, *arguments, code=0, env=None, apart=False):
        """The command line, on the real clock. `apart` runs the installed command in a process of its own."""
        command, environment = [RECON, *map(str, arguments)], os.environ | (env or {})
        if apart:
            done = subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True, timeout=300)
        else:
            if arguments[0] in ("run", "erase", "retract") and not env and not (self.project.home / "dagster").exists():
                shutil.copytree(_template_instance(), self.project.home / "dagster")
            with chdir(self.root), patch.dict(os.environ, environment):
                done = _call(command)
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stderr
        return done

    def table(self, name, as_of=None):
        return list(plain_rows(arrow_table(self.ledger, self.root, name, as_of)))

    def query(self, sql):
        with self.ledger.read() as reader:
            return reader.rows(sql)

    def row(self, name):
        [row] = [row for row in self.table("runs") if row["run_id"] == run_id(name)]
        return row

    def states(self, *names, as_of=None):
        found = {row["run_id"]: row["state"] for row in self.table("runs", as_of)}
        return [found.get(run_id(name)) for name in names]

    def scores(self, check, *names):
        found = {row["run_id"]: row for row in self.table("scores") if row["check"] == check}
        return [found[run_id(name)] for name in names]

    def statuses(self):
        return [row["status"] for row in self.table("outcomes")]

    def batches(self):
        return self.query("SELECT count(*) AS n FROM batches")[0]["n"]
