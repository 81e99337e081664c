"""What `recon init` has decided, before it is written down."""

import re
from dataclasses import dataclass, field

from recon_pipeline.config.settings import REVIEW_FOLDER, RUNS_FOLDER
from recon_pipeline.core.records import JsonObject
from recon_pipeline.onboarding.columns import Columns
from recon_pipeline.onboarding.conversations import Noticed
from recon_pipeline.onboarding.joining import Join
from recon_pipeline.onboarding.readings import Reading


@dataclass(frozen=True)
class Outcomes:
    """The rows to draft a source from, wherever they came from."""

    source: str
    columns: Columns
    settings: JsonObject = field(default_factory=dict)
    """Those that the source has anyway."""
    file_name: str | None = None


@dataclass
class Draft:
    name: str
    runs: int
    contract: JsonObject
    """Without `outcomes`."""
    noticed: Noticed | None
    outcomes: Outcomes | None
    join: Join
    reading: Reading | None = None
    """None where the choice is left open."""
    passed_over: list[tuple[Reading, str]] = field(default_factory=list)
    """Each with the reason."""
    offers: dict[str, Reading] = field(default_factory=dict)
    """Further sources, by name."""
    checks_off: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The evaluator and the reason, by the check's name."""
    states: dict[str, int] = field(default_factory=dict)

    def expectation(self, source: str, reading: Reading | None) -> JsonObject:
        key = list(self.join.key.values()) or ["CHANGE_ME"]
        return {"source": source, "key": key, "within": reading.within if reading else "14d"}


def as_name(text: str) -> str:
    name = re.sub(r"\W+", "_", text).strip("_").lower()[:60]
    return name if name not in ("", RUNS_FOLDER, REVIEW_FOLDER) else f"{name}_truth".lstrip("_")
