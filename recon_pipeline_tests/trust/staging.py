"""A real project that is given the same runs, files and contracts as the model of the rules."""

from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from hypothesis import strategies as st

from recon_pipeline.contracts.pinning import pin_contracts
from recon_pipeline.ledger import Ledger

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
    def write(self, step):
        with super().write(step) as batch:
            yield batch
            self.commits_left[0] -= 1
            if self.commits_left[0] < 0:
                raise Killed


class Stage(Bench):
    def __init__(self, root):
        super().__init__(root)
        self.hour, self.world, self.commits_left = FIRST_HOUR, World(), [float("inf")]
        self.settings(sources={"values": VALUES, "labels": LABELS, "events": EVENTS})
        self.write("evaluators/judge.py", JUDGE)
        self.names = []

    def now(self):
        """On the half hour, and so never at the very moment that a window closes."""
        return moment(self.hour + 0.5)

    @property
    def ledger(self):
        return MortalLedger(super().ledger.path, self.now, commits_left=self.commits_left)

    def pin(self, terms):
        checks, compare = {"judge": {"use": "evaluators/judge.py"}}, {"use": "fields"}
        compare["tolerance"] = {"total": terms.tolerance}
        self.contract(expecting(*terms.sources, within=f"{terms.window}h", checks=checks, compare=compare))
        assert not pin_contracts(self.ledger, self.root, self.project.load_settings()).problems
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
        self.rows(f"{source}/{self.names[-1]}", HEADERS[source], *lines)
        self.world.files.append(File(source, rows, days))

    def note_what_was_read(self):
        read = {row["name"] for row in self.query("SELECT name FROM outcome_files")}
        for name, file in zip(self.names, self.world.files, strict=True):
            if name in read and file.read_at is None:
                file.read_at = self.hour + 0.5

    def settled(self):
        self.run()
        self.note_what_was_read()
        return {row["run_id"]: row["state"] for row in self.table("runs")}
