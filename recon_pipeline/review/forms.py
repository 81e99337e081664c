"""Reviewing one run at a time: what a form asks, and recording what one reviewer answers. There is no web code here."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from recon_pipeline.contracts.pinned import require_contract
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import digest
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.formats.tables.cells import tidy
from recon_pipeline.ledger import Batch, Ledger, Reader, Row
from recon_pipeline.ledger.lookup import subjects_of
from recon_pipeline.review.fields import Field, read_edit, texts_for
from recon_pipeline.review.placing import Review
from recon_pipeline.review.recording import record_reviews
from recon_pipeline.review.shown import Shown, as_shown, open_picks, with_edit

PROVIDER, ORIGIN = "explorer", "the explorer"
MAX_NAME = 100


@dataclass(frozen=True)
class Entry:
    """What a form's inputs hold."""

    judgement: int
    """The one that was shown. A form sends it back as it got it."""
    reviewer: str = ""
    is_right: bool | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    """Each field's text, by its name."""
    text: str = ""
    """The whole corrected answer. It is not prefilled."""
    turn: int | None = None


@dataclass(frozen=True)
class Form:
    run_id: str
    contract: str
    fields: list[Field]
    """Each has a `name`, a `kind` and the run's own `text`, which may have several lines."""
    takes_text: bool
    turns: int | None
    """How many, if it is a conversation."""
    entry: Entry
    is_answered: bool = False
    """The entry is a review that stands, and that its reviewer may change or withdraw."""
    problems: list[str] = field(default_factory=list)
    field_problems: dict[str, str] = field(default_factory=dict)


class _Refused(Exception):
    """Leaves the batch, so that nothing of it is recorded."""

    def __init__(self, form: Form) -> None:
        self.form = form


def next_pick(reader: Reader, contract: str | None = None, after: str = "") -> tuple[Row | None, int]:
    """The first of `open_picks` after a `place` that can be shown, and how many are open in all."""
    picks = open_picks(reader, contract and require_contract(reader, contract))
    waiting = len(picks)
    for pick in (one for one in picks if one["place"] > after):
        if as_shown(reader, [(pick["run_id"], pick["contract"], pick["batch"])]):
            return pick, waiting
        waiting -= 1
    return None, waiting


def form_for(reader: Reader, contract: str, run_id: str, reviewer: str = "") -> Form:
    """For any judged run, or any turn's id. It holds the reviewer's own standing review, if there is one."""
    form, shown = _current(reader, contract, run_id)
    reviews = reader.rows(
        """SELECT is_right, turn_id, judgement, content_hash, batch FROM current_reviews
        WHERE run_id = $run AND contract = $contract AND reviewer = $reviewer""",
        run=form.run_id,
        contract=contract,
        reviewer=digest(tidy(reviewer).casefold()),
    )
    entry = replace(form.entry, reviewer=tidy(reviewer))
    for review in reviews:
        said = reader.content_of("review", reviews).get(review["content_hash"], {})
        query = "SELECT position + 1 FROM current_turns WHERE turn_id = $turn AND contract = $contract"
        is_of_turn = form.turns and not review["is_right"] and not review["judgement"]
        turn = reader.value(query, turn=review["turn_id"], contract=contract) if is_of_turn else None
        entry = replace(entry, is_right=review["is_right"], turn=turn)
        if form.fields and said.get("value") and not (form.takes_text and isinstance(said["correction"], str)):
            entry = replace(entry, fields=texts_for(shown.fields, said["value"]))
        elif isinstance(said.get("correction"), str) and form.takes_text:
            entry = replace(entry, text=said["correction"])
    return replace(form, entry=entry, is_answered=bool(reviews))


def _current(reader: Reader, contract: str, run_id: str) -> tuple[Form, Shown]:
    run_id = _subject(reader, contract, run_id)
    query = "SELECT batch FROM current_judgements WHERE run_id = $run AND contract = $contract"
    judgement = run_id, contract, reader.value(query, run=run_id, contract=contract)
    if not (shown := as_shown(reader, [judgement]).get(judgement)):
        raise ReconError("the run cannot be reviewed: it is erased, or its answer can no longer be read")
    turns, fields = len(shown.run.parts) if isinstance(shown.run, Conversation) else None, shown.fields
    entry = Entry(judgement[2], fields={one.name: one.text for one in fields.shown})
    return Form(run_id, contract, fields.shown, not fields.is_whole, turns, entry), shown


def _subject(reader: Reader, contract: str, run_id: str) -> str:
    for subject, its_contract in subjects_of(reader, [run_id]):
        if its_contract == contract:
            return subject
    raise ReconError(f"`{require_contract(reader, contract)}` has judged no run with that id")


def record_entry(ledger: Ledger, contract: str, run_id: str, entry: Entry) -> Form | None:
    """None once it is recorded, in the place of the reviewer's earlier review of the run. The next job settles by it.

    Otherwise nothing is recorded, and the form comes back with the entry and its problems.
    """
    try:
        with ledger.write("reviews") as batch:
            _record(batch, contract, run_id, entry)
    except _Refused as refusal:
        return refusal.form
    return None


def _record(batch: Batch, contract: str, run_id: str, entry: Entry) -> None:
    form, current = _current(batch, contract, run_id)
    seen = current if entry.judgement == form.entry.judgement else _earlier(batch, contract, run_id, entry.judgement)
    edit = read_edit(seen.fields, entry.fields, "form") if seen else None
    if not seen or not edit or _substance(seen) != _substance(current):
        # Only what was typed is carried over. The old answer's other fields would look like corrections.
        texts = {**form.entry.fields, **(edit.changed if edit else {})}
        problem = "The run has changed since it was shown. Look at it again."
        raise _Refused(
            replace(form, entry=replace(entry, judgement=form.entry.judgement, fields=texts), problems=[problem])
        )

    form, reviewer = replace(form, entry=entry), tidy(entry.reviewer)
    text = tidy(entry.text)
    if (problems := _problems(entry, reviewer, bool(edit.changed or text or entry.turn is not None))) or edit.unclear:
        in_fields = {name: f"This {cause}." for name, cause in edit.unclear.items()}
        raise _Refused(replace(form, problems=problems, field_problems=in_fields))
    shown = entry.judgement if form.turns else None
    review = Review(form.run_id, contract, reviewer, entry.is_right, text, batch.now, ORIGIN, shown, entry.turn)
    reviews = [with_edit(review, seen.fields, edit, {})]
    _, warnings = record_reviews(batch, PROVIDER, ORIGIN, reviews, _turns(batch, contract, form.run_id), reviewer)
    if warnings:
        raise _Refused(replace(form, problems=[f"{one.cause[0].upper()}{one.cause[1:]}." for one in warnings]))


def _earlier(batch: Batch, contract: str, run_id: str, number: int) -> Shown | None:
    judgement = run_id, contract, number
    return as_shown(batch, [judgement]).get(judgement) if 0 < number < batch.number else None


def _substance(shown: Shown) -> tuple[str, list[str]]:
    return shown.outputs_hash, [root["id"] for root in shown.run.roots]


def _problems(entry: Entry, reviewer: str, says_wrong: bool) -> list[str]:
    found = {
        "Give your name, so that you can change this review later.": not reviewer,
        f"A name has at most {MAX_NAME} characters.": len(reviewer) > MAX_NAME,
        "Say whether the run is right or wrong.": entry.is_right is None and not says_wrong,
        "A right run has no correction and no wrong turn. Undo them, or say wrong.": entry.is_right and says_wrong,
    }
    return [problem for problem, is_so in found.items() if is_so]


def withdraw_review(ledger: Ledger, contract: str, run_id: str, reviewer: str) -> bool:
    """Whether the reviewer had one."""
    with ledger.write("reviews") as batch:
        covered = _turns(batch, contract, _subject(batch, contract, run_id))
        return record_reviews(batch, PROVIDER, ORIGIN, [], covered, tidy(reviewer))[0] > 0


def _turns(reader: Reader, contract: str, run_id: str) -> set[tuple[str, str]]:
    """A review that names a turn is kept under that turn's id."""
    query = "SELECT turn_id FROM current_turns WHERE run_id = $run AND contract = $contract"
    return {(one, contract) for one in (run_id, *reader.column(query, run=run_id, contract=contract))}
