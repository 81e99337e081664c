"""The names that libraries give to a span's attributes. Each file has `read`, and the prefixes that it `OWNS`."""

from functools import reduce
from operator import or_

from recon_pipeline.core.records import JsonObject
from recon_pipeline.formats.traces.tracers.conventions import adk, genai, langfuse, openinference, openllmetry
from recon_pipeline.formats.traces.tracers.steps import Step

# Where two say the same thing, the first is taken.
_CONVENTIONS = (langfuse, openinference, openllmetry, adk, genai)
_OWNED = tuple(prefix for convention in _CONVENTIONS for prefix in convention.OWNS)


def read_attributes(attributes: JsonObject) -> Step:
    """Those that no convention owns are the user's, and become metadata."""
    own = {name: value for name, value in attributes.items() if not f"{name}.".startswith(_OWNED)}
    steps = [convention.read(attributes) for convention in _CONVENTIONS] if len(own) < len(attributes) else []
    return reduce(or_, [*steps, Step(thread=attributes.get("session.id"), metadata=own)])
