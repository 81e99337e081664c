"""A real project that is given the same runs, files and contracts as the model of the rules."""

from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from hypothesis import strategies as st

from recon_pipeline.contracts.pinning import pin_contracts
from recon_pipeline.ledger import Ledger
from recon_pipeline.upkeep.retraction import plan_retraction, record_retraction

from ..workbench import EVENTS, LABELS, VALUES, Bench, expecting, run_id, trace
from .rules import File, Run, Terms, World

EPOCH = datetime(2026, 3, 1, tzinfo=UTC)
FIRST_HOUR = 96
HEADERS = {"values": "id,at,amount", "labels": "id,at,ok", "events": "id,at"}
JUDGE = "def evaluate(metadata):\n    return {'score': {'pass': 1, 'fail': 0}.get(metadata['behaviour'])}\n"

KEYS = st.sampled_from(["a", "b", "c", "d", ""])
AGES = st.integers(0, 8).map(lambda steps: steps * 12)
SOURCES = st.sampled_from(
    [
        ("events",),
        ("values",),
        ("labels",),
        ("labels", "events"),
        ("events", "labels", "values"),
        ("values", "labels"),
        (),
    ]
)
TERMS = st.builds(Terms, SOURCES, st.sampled_from([12, 48]), st.integers(0, 1))
RUNS = st.tuples(KEYS, AGES, st.integers(1, 3), st.sampled_from(["pass", "pass", "pass", "fail", "unscored", "error"]))
ROWS = st.tuples(KEYS.filter(bool), AGES, st.integers(1, 3))


def moment(hours):
    return EPOCH + timedelta(hours=hours)


class Killed(BaseException):
    pass


@dataclass(frozen=True)
class MortalLedger(Ledger):
    """Dies on the verge of a commit. The benchmark of kills does so for real."""

    commits_left: list = None

    @contextmanager
    def write(self, step, batches=1):
        with super().write(step, batches) as batch:
            yield batch
            self.commits_left[0] -= 1
            if self.commits_left[0] < 0:
                raise Killed


class Stage(Bench):
    def __init__(self, root):
        super().__init__(root)
        self.hour, self.world, self.commits_left = FIRST_HOUR, World(), [float("inf")]
        self.sources = {"values": VALUES, "labels": LABELS, "events": EVENTS}
        self.called = {source: source for source in self.sources}
        self.write_settings()
        self.write("evaluators/judge.py", JUDGE)
        self.names, self.terms = [], None

    def write_settings(self):
        self.settings(sources={self.called[source]: settings for source, settings in self.sources.items()})

    def path(self, position):
        return self.project.inbox / self.called[self.world.files[position].source] / self.names[position]

    def now(self):
        """On the half hour, and so never at the very moment that a window closes."""
        return moment(self.hour + 0.5)

    @property
    def ledger(self):
        return MortalLedger(super().ledger.path, self.now, commits_left=self.commits_left)

    def pin(self, terms):
        checks, compare = {"judge": {"use": "evaluators/judge.py"}}, {"use": "fields"}
        compare["tolerance"] = {"total": terms.tolerance}
        self.contract(
            expecting(*map(self.called.get, terms.sources), within=f"{terms.window}h", checks=checks, compare=compare)
        )
        assert not pin_contracts(self.ledger, self.root, self.project.load_settings()).problems
        self.terms = terms
        self.world.pins.append((self.hour + 0.5, terms))

    def add_run(self, name, key, age, total, behaviour):
        run = Run(run_id(name), key, self.hour - age, total, behaviour)
        self.world.runs.append(run)
        fields = {"start": moment(run.start).isoformat(), "error": "boom" if behaviour == "error" else None}
        self.runs(trace(name, {"total": total}, key=key, metadata={"behaviour": behaviour}, **fields))

    def add_file(self, source, rows, days=range(0)):
        rows = [(key, self.hour - age, said < 3 if source == "labels" else said) for key, age, said in rows]
        covered = "_".join(f"{moment(day * 24):%Y-%m-%d}" for day in (days[0], days[-1])) if days else ""
        self.names.append(f"n{len(self.names)} {covered}.csv")
        width = HEADERS[source].count(",") + 1
        lines = [(key, moment(at).isoformat(), said)[:width] for key, at, said in rows]
        # A column that nobody reads makes each file's content its own.
        self.rows(
            f"{self.called[source]}/{self.names[-1]}",
            f"{HEADERS[source]},n{len(self.names)}",
            *((*line, "") for line in lines),
        )
        self.world.files.append(File(source, rows, days))

    def move_file(self, position):
        if (path := self.path(position)).exists():
            self.names[position] = f"archive/{self.names[position]}"
            self.path(position).parent.mkdir(exist_ok=True)
            path.rename(self.path(position))

    def retract(self, position):
        file = self.world.files[position]
        with self.ledger.read() as reader:
            plan = plan_retraction(reader, self.project, self.path(position), None, undo=file.is_retracted)
        record_retraction(self.ledger, plan)
        file.is_retracted = not file.is_retracted

    def edit_source(self, source):
        """To another name for the same zone, so that its files are read again and say the same."""
        zone = "UTC" if self.sources[source].get("timezone") == "Etc/UTC" else "Etc/UTC"
        self.sources[source] = self.sources[source] | {"timezone": zone}
        self.write_settings()

    def rename_source(self, source):
        folder = self.project.inbox / self.called[source]
        self.called[source] += "2"
        if folder.exists():
            folder.rename(folder.with_name(self.called[source]))
        self.write_settings()
        self.pin(self.terms)

    def note_what_was_read(self):
        read = {row["name"] for row in self.query("SELECT name FROM file_readings")}
        for name, file in zip(self.names, self.world.files, strict=True):
            if name in read and file.read_at is None:
                file.read_at = self.hour + 0.5

    def settled(self):
        self.run()
        self.note_what_was_read()
        return {row["run_id"]: row["state"] for row in self.table("runs")}
