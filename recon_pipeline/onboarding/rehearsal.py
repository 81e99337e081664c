"""Settling a sample with the loop's own steps, on a ledger that is then thrown away."""

import json
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from recon_pipeline.config.settings import Project, Settings
from recon_pipeline.config.sources import Source
from recon_pipeline.config.sql_source import Sql, SqlSource
from recon_pipeline.core.records import JsonObject, Problem, Report, Span
from recon_pipeline.defs import steps
from recon_pipeline.formats.tables import Table
from recon_pipeline.formats.tables.cells import Typed
from recon_pipeline.ledger import Ledger, Row
from recon_pipeline.ledger.database import holding
from recon_pipeline.ledger.spans import record_spans
from recon_pipeline.onboarding.draft_text import as_yaml
from recon_pipeline.reporting.status import state_counts
from recon_pipeline.runs.roots import record_roots
from recon_pipeline.settling.matching import outcome_rows

_STEPS = (steps.contract_snapshots, steps.judge_scores, steps.delayed_outcomes, steps.reconciliations)
_URL_ENV, _DATABASE = "RECON_REHEARSAL_URL", "rows.db"
_CHECKS = """SELECT "check", count(*) AS runs, count(*) FILTER (passed IS NULL) AS unscored,
    count(*) FILTER (is_right) AS right_runs, count(*) FILTER (is_right AND NOT passed) AS right_failed,
    count(*) FILTER (is_right IS NULL) AS open_runs, count(*) FILTER (is_right IS NULL AND NOT passed) AS open_failed
FROM current_scores JOIN current_states USING (run_id, contract) WHERE contract = $name AND completed GROUP BY 1"""


@dataclass(frozen=True)
class Rehearsed:
    states: dict[str, int]
    confirmed_in_window: int
    rows: Counter[str]
    """By status."""
    checks: dict[str, Row]
    problems: list[Problem]


@dataclass
class Rehearsal:
    project: Project
    ledger: Ledger
    tries: int = 0
    sources: dict[str, Source] = field(default_factory=dict)
    """Earlier ones stay, or the next would be taken for one of them under a new name."""

    def settle(self, contract: JsonObject, rows: tuple[Source, Table, str] | None) -> Rehearsed:
        """`rows` are those of the contract's one source, with the name of their file."""
        self.tries += 1
        name = f"try_{self.tries}"
        contract = contract | {"outcomes": [one | {"source": name} for one in contract["outcomes"] if rows]}
        self._write(f"contracts/{name}.yaml", as_yaml(contract))
        (self.project.root / f"contracts/try_{self.tries - 1}.yaml").unlink(missing_ok=True)
        if rows:
            self.sources[name] = self._deliver(name, *rows)
        # No LangSmith project is named, and no check of a draft calls a model.
        job = steps.Job(self.project, Settings(sources=self.sources), self.ledger)
        report = sum((step(job) for step in _STEPS), Report())
        with self.ledger.read() as reader:
            statuses = outcome_rows(reader).select(["source", "status"]).to_pylist()
            return Rehearsed(
                state_counts(reader).get(name, {}),
                reader.value(
                    """SELECT count(*) FROM current_states
                    WHERE contract = $name AND state = 'CONFIRMED' AND closes_at > $now""",
                    name=name,
                ),
                Counter(row["status"] for row in statuses if row["source"] == name),
                {row["check"]: row for row in reader.rows(_CHECKS, name=name)},
                [problem for problem in report.problems if name in problem.place],
            )

    def _deliver(self, name: str, source: Source, table: Table, file_name: str) -> Source:
        """A query's rows go into a database of the rehearsal's own, so that the user's is asked only once."""
        if not isinstance(source, SqlSource):
            self._write(f"inbox/{name}/{file_name}.json", _as_json(table))
            return source
        columns = ", ".join('"' + column.replace('"', '""') + '"' for column in table.header)
        rows = ([_as_stored(cell) for cell in row] for row in table.rows)
        with closing(sqlite3.connect(self.project.root / _DATABASE)) as database, database:
            database.execute(f"CREATE TABLE {name} ({columns})")
            database.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(table.header))})", rows)
        query = f"SELECT * FROM {name}" + " WHERE :since IS NOT NULL" * (":since" in source.sql.query)
        return source.model_copy(update={"sql": Sql(url_env=_URL_ENV, query=query)})

    def _write(self, name: str, text: str) -> None:
        (path := self.project.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


@contextmanager
def rehearsal(spans: Iterable[Span]) -> Iterator[Rehearsal]:
    os.environ[_URL_ENV] = f"sqlite:///{_DATABASE}"
    with TemporaryDirectory(prefix="recon-init-") as folder:
        project = Project.self_contained(Path(folder))
        ledger = Ledger(project.ledger_file).create()
        with holding(ledger.path, False, 0):
            sum(record_spans(ledger, spans))
            record_roots(ledger)
            yield Rehearsal(project, ledger)


def _as_json(table: Table) -> str:
    def fields(row: tuple[str, ...]) -> Iterator[str]:
        for name, cell in zip(table.header, row, strict=True):
            yield f"{json.dumps(name)}: {cell if isinstance(cell, Typed) else json.dumps(cell)}"

    return "[" + ",\n".join("{" + ", ".join(fields(row)) + "}" for row in table.rows if any(row)) + "]"


def _as_stored(cell: str) -> str | float:
    """As text, the number 1.234 could be taken for thousands."""
    return float(cell) if isinstance(cell, Typed) and "." in cell else str(cell)
