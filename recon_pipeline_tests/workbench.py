"""A user's project in a temporary folder, with a clock that tests can move."""

import json
import os
import subprocess
import sys
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml

from recon_pipeline.judging.judge import judge_runs
from recon_pipeline.judging.pinning import pin_contracts
from recon_pipeline.ledger import Ledger
from recon_pipeline.outcomes.feedback import ingest_feedback
from recon_pipeline.outcomes.inbox import ingest_outcomes
from recon_pipeline.publishing.datasets import write_datasets
from recon_pipeline.publishing.feedback import write_feedback
from recon_pipeline.publishing.promotion import promote
from recon_pipeline.reconciling.settling import reconcile
from recon_pipeline.reporting.tables import plain_rows, read_table
from recon_pipeline.review.annotation_queue import ingest_answers, send_to_queues
from recon_pipeline.review.picking import pick_for_review
from recon_pipeline.review.sheets import ingest_sheets
from recon_pipeline.settings import Project
from recon_pipeline.traces.inbox import ingest_exports
from recon_pipeline.traces.pulling import pull_projects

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
        return Ledger.of(self.project, create=True, clock=self.now)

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

    def run(self, rejudge=(), problems=False, **backfill):
        """The steps of the loop without Dagster, which is several times as quick. `recon("run")` is the job."""
        ledger, settings, inbox = self.ledger, self.project.load_settings(), self.project.inbox
        report = pin_contracts(ledger, self.root, settings) + ingest_exports(ledger, inbox)
        if settings.projects:
            report += pull_projects(ledger, settings.langsmith, **backfill)
        report += judge_runs(ledger, settings.judges, rejudge)
        report += ingest_outcomes(ledger, inbox, settings.sources) + ingest_sheets(ledger, inbox)
        if settings.projects:
            report += ingest_feedback(ledger, settings.projects, settings.sources)
            report += ingest_answers(ledger, settings.projects)
        report += reconcile(ledger, settings.judges) + promote(ledger, self.project.datasets_folder)
        report += pick_for_review(ledger, settings.review.daily_budget)
        if settings.may_write("queue"):
            report += send_to_queues(ledger, settings.projects)
        if settings.may_write("feedback"):
            report += write_feedback(ledger, settings.langsmith)
        if settings.may_write("datasets"):
            report += write_datasets(ledger)
        assert problems is None or bool(report.problems) == problems, report.problems
        return report

    def recon(self, *arguments, code=0, env=None):
        """The installed command, in a process of its own and on the real clock."""
        command, environment = [RECON, *map(str, arguments)], os.environ | (env or {})
        done = subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True, timeout=300)
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stderr
        return done

    def table(self, name, as_of=None):
        return list(plain_rows(read_table(self.ledger, name, as_of)))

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
