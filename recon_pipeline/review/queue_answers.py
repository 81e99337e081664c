"""Reviewers' feedback in LangSmith, as reviews of a run, a turn or a conversation."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import inf

from recon_pipeline.core.records import Problem, Report, is_blank
from recon_pipeline.langsmith.feedback import StoredFeedback
from recon_pipeline.langsmith.feedback_changes import FeedbackRead
from recon_pipeline.langsmith.feedback_keys import correction_key, review_key, turn_key
from recon_pipeline.ledger import Batch, Row, sql_file
from recon_pipeline.ledger.reader import texts
from recon_pipeline.review.placing import Review, typed_number
from recon_pipeline.review.recording import record_reviews

SCORES = {"right": 1.0, "wrong": 0.0}
THREAD_IN_DOUBT = "rejected: the thread is not just the conversation that was queued. Answer on the turn that is meant"


def record_answers(batch: Batch, contract: str, read: FeedbackRead) -> Report:
    """An answer about a conversation may be stored under another turn than the run that it was given on.

    So that run is its origin, and reading one run again withdraws nothing that was said on another.
    """
    report, roots = Report(), texts("run_id", read.by_run)
    answers = _Answers.of(batch, contract, read)
    for root, rows in read.by_run.items():
        answers.add(root, rows)
    earlier = batch.pairs(
        """SELECT origin, list(DISTINCT run_id) FROM reviews
        WHERE contract = $contract AND origin IN (SELECT 'LangSmith run ' || run_id FROM $roots) GROUP BY 1""",
        contract=contract,
        roots=roots,
    )
    earlier["LangSmith"] = read.by_run
    report.warnings += answers.warnings
    for origin in sorted({*earlier, *answers.by_origin}):
        reviews = answers.by_origin[origin]
        covered = {(run_id, contract) for run_id in (*earlier.get(origin, ()), *(one.run_id for one in reviews))}
        count, warnings = record_reviews(batch, "langsmith", origin, reviews, covered)
        report.counts["reviews"] += count
        report.warnings += warnings
    return report


@dataclass
class _Answers:
    contract: str
    turns: set[str]
    """The roots that are turns of a conversation."""
    items: dict[tuple[str, bool], list[Row]]
    """By root, and whether as a thread: how conversations were queued, the latest first."""
    read_in: dict[str, int]
    """By feedback id, the batch that has the row as it is now."""
    by_origin: dict[str, list[Review]] = field(default_factory=lambda: defaultdict(list))
    warnings: list[Problem] = field(default_factory=list)

    @classmethod
    def of(cls, batch: Batch, contract: str, read: FeedbackRead) -> "_Answers":
        given = {"contract": contract, "roots": texts("run_id", read.by_run)}
        items = defaultdict(list)
        for item in batch.rows(sql_file(__package__, "answered_items"), **given):
            items[item["root"], item["as_thread"]].append(item)
        turns = batch.column(
            "SELECT turn_id FROM current_turns WHERE contract = $contract AND turn_id IN (FROM $roots)", **given
        )
        read_in = batch.pairs(
            "SELECT feedback_id, max(batch) FROM feedback_rows SEMI JOIN $roots USING (run_id) WHERE topic = $topic "
            "GROUP BY 1",
            roots=given["roots"],
            topic=read.topic,
        )
        return cls(contract, set(turns), items, read_in)

    def add(self, root: str, rows: list[StoredFeedback]) -> None:
        of_run: list[StoredFeedback] = []
        of_items: dict[int, tuple[Row, list[StoredFeedback]]] = {}
        for row in rows:
            # What was said before the conversation was queued is about the run alone.
            items = self.items.get((root, not row.run_id), [])
            if item := next((one for one in items if one["batch"] < self.read_in.get(row.id, inf)), None):
                of_items.setdefault(id(item), (item, []))[1].append(row)
            elif row.run_id or root not in self.turns:
                of_run.append(row)
            else:
                self._warn(root, THREAD_IN_DOUBT)
        self.by_origin["LangSmith"] += [replace(one, is_of_turn=True) for one in self._reviews(root, of_run, 0)]
        for item, own in of_items.values():
            self._add_answers_to(item, own)

    def _add_answers_to(self, item: Row, rows: list[StoredFeedback]) -> None:
        root = item["root"]
        for review in self._reviews(root, rows, item["turn_count"]):
            if item["has_earlier_runs"] or (item["has_later_runs"] and not review.wrong_turn):
                self._warn(root, THREAD_IN_DOUBT)
                continue
            # Under another name, so that what the same person says on one turn does not take its place.
            reviewer = f"{review.reviewer} (conversation)"
            review = replace(review, run_id=item["run_id"], reviewer=reviewer, judgement=item["judgement"])
            self.by_origin[f"LangSmith run {root}"].append(review)

    def _reviews(self, root: str, rows: list[StoredFeedback], turn_count: int) -> Iterator[Review]:
        """One for each reviewer, unless they have settled their difference in LangSmith."""
        rows, contract = sorted(rows, key=lambda row: row.modified_at), self.contract
        settled = [
            _verdict(row) for row in rows if row.key == f"{review_key(contract)}.final" and _verdict(row) is not None
        ]
        answers = [row for row in rows if not row.key.endswith(".final")]
        for reviewer in dict.fromkeys(row.user_id for row in answers or rows):
            own = [row for row in answers if row.user_id == reviewer]
            verdicts = settled or [_verdict(row) for row in own if row.key == review_key(contract)] or [None]
            details = [] if settled and settled[-1] else own[::-1]
            written = (
                row.correction or (row.key == correction_key(contract) and (row.value or row.comment))
                for row in details
            )
            correction = next((text for text in written if text and not is_blank(text)), None)
            named = next((text for row in details if row.key == turn_key(contract) and (text := _text(row))), None)
            turn = typed_number(named) if named else None
            if named and not (turn and turn <= turn_count):
                self._warn(root, "the turn and its correction are not used: that is no turn of a queued conversation")
                turn = correction = None
                verdicts = [None] if verdicts[-1] else verdicts  # "right" beside a wrong turn verifies nothing
            name, said_at = f"LangSmith user {reviewer or 'unknown'}", (own or rows)[-1].modified_at
            yield Review(root, contract, name, verdicts[-1], correction, said_at, _place(root), wrong_turn=turn)

    def _warn(self, root: str, cause: str) -> None:
        if (problem := Problem(_place(root), cause)) not in self.warnings:
            self.warnings.append(problem)


def _place(root: str) -> str:
    return f"review of run {root}"


def _text(row: StoredFeedback) -> str:
    return next((str(one).strip() for one in (row.value, row.score, row.comment) if not is_blank(one)), "")


def _verdict(row: StoredFeedback) -> bool | None:
    """Whether a category arrives as its label or its number is not documented, so either will do."""
    score = SCORES.get(str(row.value).casefold(), row.score)
    return bool(score) if score in (0, 1) else None
