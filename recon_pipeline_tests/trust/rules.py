"""The rules of settling in plain Python, with no ledger and no memory. Times are hours."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Terms:
    sources: tuple
    window: int
    tolerance: int


@dataclass(frozen=True)
class Run:
    id: str
    key: str
    start: int
    total: int
    behaviour: str
    """pass, fail, unscored or error"""


@dataclass
class File:
    source: str
    rows: list
    """Key, time and what the row says."""
    days: range = range(0)
    read_at: float | None = None
    is_retracted: bool = False


@dataclass
class World:
    pins: list = field(default_factory=list)
    runs: list = field(default_factory=list)
    files: list = field(default_factory=list)
    reviews: dict = field(default_factory=dict)

    def terms(self, run):
        in_force = [terms for time, terms in self.pins if time <= run.start]
        return in_force[-1] if in_force else self.pins[0][1]

    def files_of(self, source):
        """Where a file is, and what its source is called or how it is set now, is no part of the rules."""
        return [file for file in self.files if file.source == source and not file.is_retracted]

    def rows(self, source, key):
        """Time, position of the file and what is said."""
        files = self.files_of(source)
        return [(at, order, said) for order, file in enumerate(files) for k, at, said in file.rows if key and k == key]

    def rivals(self, source, key):
        runs = [run for run in self.runs if key and run.key == key and source in self.terms(run).sources]
        return sorted(runs, key=lambda run: (run.start, run.id))

    def meant(self, source, key, at):
        return next((run for run in reversed(self.rivals(source, key)) if run.start <= at), None)

    def closes(self, run):
        return run.start + self.terms(run).window

    def says(self, source, run):
        """True, False, "conflict", or None for nothing."""
        rows = self.rows(source, run.key)
        if source != "values":
            rows = [row for row in rows if self.meant(source, run.key, row[0]) == run]
        if source == "events":
            return False if any(at <= self.closes(run) for at, _, _ in rows) else None
        latest = {said for at, order, said in rows if (at, order) == max(row[:2] for row in rows)}
        if len(latest) != 1:
            return "conflict" if latest else None
        if source == "labels":
            return latest.pop()
        return run.behaviour != "error" and abs(latest.pop() - run.total) <= self.terms(run).tolerance

    def is_replaced(self, source, run):
        rivals = self.rivals(source, run.key)
        later = rivals[rivals.index(run) + 1 :] if run in rivals else []
        is_followed = bool(later) and later[0].start <= self.closes(run)
        return source != "values" and is_followed and self.says(source, run) is None

    def silence_counts(self, run, now):
        files = self.files_of("events")
        is_covered = all(
            any(hour // 24 in file.days and min(hour + 1, self.closes(run) + 0.1) <= file.read_at for file in files)
            for hour in range(run.start, self.closes(run) + 1)
        )
        has_matched = any(self.meant("events", key, at) for file in files for key, at, _ in file.rows)
        is_expected = "events" in self.terms(run).sources and not self.is_replaced("events", run)
        return is_expected and run.key and now > self.closes(run) and is_covered and has_matched

    def state(self, run, now):
        sources = self.terms(run).sources
        reviewers = {said for (run_id, _), said in self.reviews.items() if run_id == run.id}
        review = "conflict" if len(reviewers) > 1 else next(iter(reviewers), None)
        said = [review, *(self.says(source, run) for source in sources)]
        if stated := [one for one in said if isinstance(one, bool)]:
            return "CONFIRMED" if stated[0] else "DISAGREED"
        if run.behaviour in ("fail", "error"):
            return "FAIL"
        if "conflict" not in said and self.silence_counts(run, now):
            return "CONFIRMED"
        if any(not self.is_replaced(source, run) for source in sources):
            return "PENDING" if now <= self.closes(run) else "MISSING_EVIDENCE"
        return "MISSING_EVIDENCE" if run.behaviour == "unscored" or "conflict" in said else "PASS"

    def states(self, now):
        return {run.id: self.state(run, now) for run in self.runs}
