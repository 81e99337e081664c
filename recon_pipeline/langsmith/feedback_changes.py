"""Finding the root runs whose feedback changed.

A listing can skip a row, and feedback expires with its trace. So a row counts as deleted only if its trace is still
there, and LangSmith says that it has no row of that id.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from recon_pipeline.core.records import Problem, digest
from recon_pipeline.langsmith.connection import Connection
from recon_pipeline.langsmith.failures import LangSmithFailure, NotFound, may_be_one_item
from recon_pipeline.langsmith.feedback import StoredFeedback, find_feedback, list_created, list_feedback
from recon_pipeline.langsmith.feedback_plan import EVERYTHING, KNOWN_ROWS, Plan, plan_listing
from recon_pipeline.langsmith.feedback_roots import labelled_roots
from recon_pipeline.langsmith.runs import INGESTION_DELAY, existing_runs, find_project, traces_of
from recon_pipeline.ledger import Batch, Ledger, Row
from recon_pipeline.ledger.reader import texts


@dataclass
class FeedbackRead:
    topic: str
    by_run: dict[str, list[StoredFeedback]] = field(default_factory=dict)
    """All that each changed root now has. An empty list means that its feedback was deleted."""
    seen_before: set[str] = field(default_factory=set)
    warnings: list[Problem] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    listings: list[Row] = field(default_factory=list)

    def record(self, batch: Batch) -> None:
        reads = [{"run_id": run_id, "signature": signature(rows)} for run_id, rows in self.by_run.items()]
        tables = {"feedback_reads": reads, "feedback_rows": self.rows, "feedback_listings": self.listings}
        for table, rows in tables.items():
            batch.append(table, [row | {"topic": self.topic} for row in rows])


def read_feedback(
    ledger: Ledger, connection: Connection, projects: Collection[str], topic: str, keys: Collection[str]
) -> FeedbackRead:
    project_ids = _project_ids(ledger, connection, projects)
    with ledger.read() as reader:
        now = reader.now
        plans = {project_id: plan_listing(reader, topic, project_id) for project_id in project_ids}
    read = FeedbackRead(topic)
    for project_id, plan in plans.items():
        rows_before = len(read.rows)
        _Comparison(ledger, connection, project_id, keys, read).run(plan)
        # A job that listed everything and found no change leaves no trace.
        if plan.is_first or plan.periods != [EVERYTHING] or len(read.rows) > rows_before:
            read.listings.append({"project_id": project_id, "listed_at": now, "resume_before": plan.resume_before})
    return read


def _project_ids(ledger: Ledger, connection: Connection, names: Collection[str]) -> list[str]:
    with ledger.read() as reader:
        ids = reader.pairs("SELECT project, arg_max(project_id, batch) FROM pulls GROUP BY 1")
    # A first job may read feedback before it pulls. It is the pull that reports a project that is missing.
    for name in set(names) - ids.keys():
        with suppress(NotFound):
            ids[name] = find_project(connection, name).id
    return [ids[name] for name in names if name in ids]


def signature(rows: Collection[StoredFeedback]) -> str | None:
    return digest(sorted(map(_said, rows))) if rows else None


def _said(row: StoredFeedback) -> str:
    return digest([row.id, row.score, row.value, row.comment, row.correction])


class _Sighting(NamedTuple):
    created_at: datetime
    run_id: str | None
    signature: str | None


@dataclass
class _Comparison:
    """Of one project's feedback with what the ledger knows of it. What differs is added to `read`."""

    ledger: Ledger
    connection: Connection
    project_id: str
    keys: Collection[str]
    read: FeedbackRead
    rows: dict[str, StoredFeedback] = field(default_factory=dict)
    found: dict[str, _Sighting] = field(default_factory=dict)
    known: dict[str, _Sighting] = field(default_factory=dict)
    """All three are by feedback id."""

    def run(self, plan: Plan) -> None:
        is_whole = self._list(plan)
        differing = [key for key in self.found.keys() | self.known.keys() if self.found.get(key) != self.known.get(key)]
        roots = _roots(self.found, differing) | _roots(self.known, differing)
        undecided = self._compare(roots, plan.is_first, is_whole) if roots or plan.is_first else set()
        self._note_rows(roots - undecided)

    def _compare(self, roots: set[str], is_first: bool, is_whole: bool) -> set[str]:
        """Adds the roots that changed to `read`, and returns those of which nothing can be said yet."""
        self._recall("run_id IN (FROM $runs)", runs=texts("run_id", roots))
        before = self._signatures(None if is_first else roots)
        # Format 1 kept only these signatures. A root with no row to show for its signature has lost them.
        unaccounted = {root for root, said in before.items() if said} - _roots(self.known, self.known)
        roots = roots | unaccounted

        lacking = _roots(self.known, self.known.keys() - self.found.keys()) | unaccounted
        absent, expired = self._absent(lacking)
        unreadable = self._look_again((lacking if is_whole else roots) - absent)
        self.read.warnings += [Problem(f"feedback on run {root}", why) for root, why in unreadable.items()]

        by_root = defaultdict(list)
        for key, sighting in self.found.items():
            by_root[sighting.run_id].append(self.rows[key])
        # What an absent root said stands, unless there is new feedback and none that has just gone with it.
        absent -= unaccounted & by_root.keys()
        for root in sorted(roots - absent - unreadable.keys()):
            if signature(by_root[root]) != before.get(root):
                self.read.by_run[root] = by_root[root]
        self.read.seen_before |= before.keys()
        return (absent - expired) | unreadable.keys()

    def _list(self, plan: Plan) -> bool:
        """Whether every row could be read."""
        listed, faults = [], []
        for period in plan.periods:
            rows, skipped = list_created(self.connection, self.project_id, self.keys, period)
            listed += rows
            self._recall(
                "created_at >= coalesce($since::TIMESTAMPTZ, '-infinity') "
                "AND created_at < coalesce($until::TIMESTAMPTZ, 'infinity')",
                **period._asdict(),
            )
            faults += skipped
        if others := {row.id for row in listed} - self.known.keys():
            self._recall("feedback_id IN (FROM $ids)", ids=texts("feedback_id", others))
        self._add(listed)
        if faults:
            place = f"feedback `{min(self.keys)}`"
            self.read.warnings.append(Problem(place, f"{len(faults):,} of its rows cannot be read. {faults[0]}"))
        return not faults

    def _add(self, rows: Collection[StoredFeedback]) -> None:
        earlier = {key: sighting.run_id for key, sighting in self.known.items() if sighting.run_id}
        roots = labelled_roots(self.ledger, self.connection, self.project_id, rows, earlier)
        for row in rows:
            self.rows[row.id] = row
            self.found[row.id] = _Sighting(row.created_at, roots.get(row.id), _said(row))

    def _recall(self, condition: str, **inputs: object) -> None:
        with self.ledger.read() as reader:
            known = reader.pairs(
                f"SELECT feedback_id, (created_at, run_id, signature) FROM {KNOWN_ROWS} WHERE {condition}",
                topic=self.read.topic,
                project_id=self.project_id,
                **inputs,
            )
        self.known |= {key: _Sighting(*values) for key, values in known.items()}

    def _signatures(self, roots: set[str] | None) -> dict[str, str | None]:
        with self.ledger.read() as reader:
            return reader.pairs(
                """SELECT run_id, arg_max_null(signature, batch) FROM feedback_reads
                WHERE topic = $topic AND ($all OR run_id IN (FROM $runs)) GROUP BY 1""",
                topic=self.read.topic,
                all=roots is None,
                runs=texts("run_id", roots or ()),
            )

    def _absent(self, roots: set[str]) -> tuple[set[str], set[str]]:
        """The roots that LangSmith does not show, and those of them that are too old to be merely late."""
        if not roots:
            return set(), set()
        with self.ledger.read() as reader:
            started = reader.pairs(
                """SELECT run_id, min(started_at) FROM spans SEMI JOIN $runs USING (run_id)
                WHERE started_at IS NOT NULL GROUP BY 1""",
                runs=texts("run_id", roots),
            )
            young = {root for root, start in started.items() if reader.now - start <= INGESTION_DELAY}
        try:
            absent = roots - existing_runs(self.connection, self.project_id, started)
            absent -= traces_of(self.connection, self.project_id, roots - started.keys()).keys()
        except NotFound:
            return roots, set()  # the project was deleted, or the key is another workspace's
        return absent, absent - young

    def _look_again(self, roots: set[str]) -> dict[str, str]:
        """Asks for these roots' feedback by run, and then by id. Returns why some roots' cannot be read."""
        listing = list_feedback(self.connection, run_ids=roots, keys=self.keys, project_id=self.project_id)
        rows, unreadable = {row.id: row for row in listing.rows}, listing.unreadable
        for key in self.known.keys() - self.found.keys() - rows.keys():
            if (root := self.known[key].run_id) and root in roots and root not in unreadable:
                try:
                    if row := find_feedback(self.connection, key):
                        rows[key] = row
                except LangSmithFailure as failure:
                    if not may_be_one_item(failure):
                        raise
                    unreadable[root] = str(failure)
        self._add(rows.values())
        return unreadable

    def _note_rows(self, decided: set[str]) -> None:
        """A row that is not noted differs again when it is next listed."""
        for key in sorted(self.found.keys() | self.known.keys()):
            now, roots = self.found.get(key), _roots(self.found, [key]) | _roots(self.known, [key])
            if now != self.known.get(key) and roots <= decided:
                sighting = now or self.known[key]._replace(signature=None)
                self.read.rows.append({"project_id": self.project_id, "feedback_id": key, **sighting._asdict()})


def _roots(sightings: dict[str, _Sighting], feedback_ids: Iterable[str]) -> set[str]:
    return {root for key in feedback_ids if key in sightings and (root := sightings[key].run_id)}
