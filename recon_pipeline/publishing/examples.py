"""The example that a settled run or conversation makes."""

from recon_pipeline.contracts.snapshot import Terms
from recon_pipeline.core.records import JsonObject, as_reference
from recon_pipeline.engine.conversation import Conversation
from recon_pipeline.engine.mapping import Evidence


def example_of(found: Evidence, truth: JsonObject | None, terms: Terms) -> JsonObject | None:
    """`truth` is the stored outcome or review that has the right answer. Without one, the run's own is it.

    None if there is no such answer: it can no longer be read out of the run, or a conversation has only pleasantries.
    """
    if not truth and found.answer_changed:
        return None
    inputs, reference = found.example_inputs, truth["value"] if truth else as_reference(found.answer)
    if isinstance(found, Conversation) and not truth:
        if not found.own_reference:
            return None
        position, answer = found.own_reference
        inputs, reference = found.inputs_up_to(position), as_reference(answer)
    elif isinstance(found, Conversation) and truth and "reviewer" in truth:
        if (corrected := found.position_of(truth["run_id"])) is None:
            return None
        inputs = found.inputs_up_to(corrected)
    elif isinstance(found, Conversation) and inputs:
        inputs = found.inputs_up_to(found.turn_with(reference))
    return {"inputs": inputs, "outputs": reference, "metadata": _key_fields(found, terms)}


def _key_fields(evidence: Evidence, terms: Terms) -> JsonObject:
    """Keys and case, placed so that a path into a run's `metadata` finds the same in an example's."""
    fields: JsonObject = {}
    for path in (*(path for outcome in terms.outcomes for path in outcome.key), *terms.map.get("case", ())):
        if (value := evidence.find(path)) is not None:
            *parents, name = (step.strip('"') for step in path.split("."))
            holder = fields
            for parent in parents[1:] if parents[:1] == ["metadata"] else ():
                holder = holder.setdefault(parent, {})
            holder.setdefault(name, value)
    return fields
