"""What a review of a conversation is about: all the turns that the reviewer saw, or the one that they name."""

import re
from dataclasses import dataclass
from datetime import datetime

from recon_pipeline.core.records import Json, is_blank
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.ledger import Reader


@dataclass(frozen=True)
class Review:
    run_id: str
    contract: str
    reviewer: str
    is_right: bool | None
    correction: Json
    observed_at: datetime
    place: str
    """Where a person would look for it."""
    judgement: int | None = None
    """The batch of the conversation's judgement that the reviewer was shown, if that is known."""
    wrong_turn: int | None = None
    """Counted from 1."""
    is_of_turn: bool = False
    """It is about the run `run_id` alone, and not about its conversation."""
    unusable: str | None = None
    """Why the correction, which is then kept as it was typed, can be no reference."""

    @property
    def points_at_a_fault(self) -> bool:
        """A correction or a wrong turn says wrong by itself."""
        return not is_blank(self.correction) or self.wrong_turn is not None


@dataclass(frozen=True)
class Placed:
    run_id: str
    """The turn's, where it is about one."""
    judgement: int | None = None
    """Set where it is about a whole conversation."""


def place(reader: Reader, review: Review, conversation: Conversation | None) -> Placed:
    """`conversation` is the one that the run is a turn of now. Raises ValueError for a turn that it cannot mean."""
    seen = None if review.is_of_turn else _turns_seen(reader, review)
    if seen is None:
        if review.wrong_turn not in (None, 1):
            raise ValueError("it names a turn, and the run is no conversation")
        return Placed(review.run_id)
    run_id, judgement, turn_ids = seen
    if review.wrong_turn is not None:
        if not 1 <= review.wrong_turn <= len(turn_ids):
            raise ValueError(f"the conversation has turns 1 to {len(turn_ids)}, and no turn {review.wrong_turn}")
        return Placed(turn_ids[review.wrong_turn - 1])
    if conversation and not is_blank(review.correction):
        answered = [one for one in conversation.parts if not (one.is_closing or one.is_paused or one.is_interim)]
        # A result such as a booking is the conversation's. A text could be meant for any turn.
        is_plain = len(answered) <= 1 or isinstance(conversation.answer, dict | list)
        if is_plain and conversation.answering_turn.run_id in turn_ids:
            return Placed(conversation.answering_turn.run_id)
    return Placed(run_id, judgement)


def _turns_seen(reader: Reader, review: Review) -> tuple[str, int, list[str]] | None:
    """The conversation as it was when the reviewer saw it. None if the run was shown by itself."""
    found = reader.rows(
        """SELECT run_id, batch, list(turn_id ORDER BY position) AS turn_ids
        FROM turns JOIN batch_times USING (batch) WHERE contract = $contract AND position >= 0
        AND (run_id, batch) IN (SELECT (run_id, batch) FROM turns WHERE turn_id = $run AND contract = $contract)
        AND (batch = $judgement OR NOT EXISTS (
            FROM judgements WHERE run_id = $run AND contract = $contract AND turn_count IS NULL
        ))
        GROUP BY run_id, batch, recorded_at
        ORDER BY batch = $judgement DESC, if(recorded_at <= $observed_at, batch, -batch) DESC LIMIT 1""",
        run=review.run_id,
        contract=review.contract,
        judgement=review.judgement or 0,
        observed_at=review.observed_at,
    )
    return (found[0]["run_id"], found[0]["batch"], found[0]["turn_ids"]) if found else None


def typed_number(text: str) -> int | None:
    """As people and spreadsheets write it: 2, 2.0, 2nd, #2, Turn 2 or [Turn 2]."""
    found = re.fullmatch(r"\[?(?:turn)?\s*#?(\d{1,9})(?:[.,]0*|st|nd|rd|th)?\]?", text, re.IGNORECASE)
    return int(found[1]) if found else None
