"""The production run or conversation that a live case was taken from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from recon_pipeline.core.records import JsonObject
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.formats.receipts import Case
from recon_pipeline.formats.traces.trace import Trace


@dataclass(frozen=True)
class Source:
    traces: list[Trace]
    asked_in: str
    """The id of the run that the case puts to the application again."""

    @classmethod
    def of(cls, case: Case, traces: Mapping[str, Trace]) -> Self | None:
        """`traces` are by run id. None if one that it needs is not among them."""
        run_ids = source_ids(case)
        asked_in = case.root.get("asked_in", case.example.id)
        is_whole = asked_in in run_ids and all(run_id in traces for run_id in run_ids)
        return cls([traces[run_id] for run_id in run_ids], asked_in) if is_whole else None

    @property
    def roots(self) -> list[JsonObject]:
        return [trace.root for trace in self.traces]

    @property
    def pointer(self) -> JsonObject:
        """For a masked case's root. The conversation may have gone on when the receipt is read."""
        turns = [root["id"] for root in self.roots]
        return {"turns": turns, "asked_in": self.asked_in} if len(turns) > 1 else {}

    @property
    def given(self) -> JsonObject:
        """The `inputs` and `metadata` of the case's root."""
        if len(self.traces) == 1:
            return {name: self.roots[0].get(name) for name in ("inputs", "metadata")}
        conversation = Conversation(self.traces)
        position = conversation.position_of(self.asked_in) or 0
        return {"inputs": conversation.inputs_up_to(position), "metadata": conversation.metadata}


def source_ids(case: Case) -> list[str]:
    turns = case.root.get("turns")
    return list(map(str, turns)) if isinstance(turns, list) else [case.example.id]
