"""A contract frozen with its defaults and the source text of its evaluators, under one hash."""

from typing import Any, Self

import msgspec

from recon_pipeline.config.strict_yaml import to_timedelta
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.records import canonical, hash_bytes, parse_json, short_hash

SNAPSHOT_FORMAT = 1
COMPLETED = "completed"
COMPARE = "compare"
EVALUATE = "evaluate"


def split_use(use: str) -> tuple[str, str]:
    """The file or built-in evaluator, and the name of its function."""
    file, _, function = use.rpartition(":")
    return (file, function) if file.endswith(".py") and not use.endswith(".py") else (use, EVALUATE)


class Evaluator(msgspec.Struct, frozen=True, omit_defaults=True):
    use: str
    source: str
    settings: dict[str, Any]
    needs: list[str]
    optional: list[str]
    min: float
    sample: float
    timeout: float
    model: str | None
    max_chars: int | None
    semantic: bool
    each_turn: bool = False
    """In a conversation it is called for each turn, and the lowest score counts."""

    @property
    def is_built_in(self) -> bool:
        return not self.use.endswith(".py") and ".py:" not in self.use


class Expectation(msgspec.Struct, frozen=True):
    source: str
    key: list[str]
    within: str


class Dataset(msgspec.Struct, frozen=True):
    name: str
    max: int


class Mask(msgspec.Struct, frozen=True):
    kinds: list[str]
    fields: list[str]
    patterns: list[str]


class Conversation(msgspec.Struct, frozen=True):
    by: list[str]
    idle: str


class Terms(msgspec.Struct, frozen=True, omit_defaults=True):
    format: int
    name: str
    runs: dict[str, list[str]]
    map: dict[str, list[str]]
    checks: dict[str, Evaluator]
    outcomes: list[Expectation]
    compare: Evaluator
    dataset: Dataset | None
    mask: Mask | None
    conversation: Conversation | None = None

    @property
    def evaluators(self) -> list[Evaluator]:
        return [*self.checks.values(), self.compare]

    @property
    def grouping(self) -> object:
        """Equal where runs are cut into the same conversations, or into none."""
        return self.conversation and (self.conversation.by, to_timedelta(self.conversation.idle))

    def scores_like(self, check: str, other: "Terms", its_check: str) -> bool:
        """Whether the two checks are given the same of a run, and give it the same score. Their `min` may differ."""
        own, its = self.checks[check], other.checks[its_check]
        if check != its_check and not own.is_built_in:
            return False  # of several results, a check takes the one with its name
        maps = [
            {name: paths for name, paths in terms.map.items() if name not in ("case", "release")}
            for terms in (self, other)
        ]
        is_unedited = msgspec.structs.replace(its, min=own.min, sample=own.sample, timeout=own.timeout) == own
        return is_unedited and maps[0] == maps[1] and self.grouping == other.grouping


class Snapshot(msgspec.Struct, frozen=True):
    hash: str
    body: str
    """The text that was hashed. It is stored as it is and never serialised again."""
    terms: Terms

    @classmethod
    def freeze(cls, terms: Terms) -> Self:
        body = canonical(terms)
        return cls.restore(hash_bytes(body), body.decode())

    @classmethod
    def restore(cls, contract_hash: str, body: str) -> Self:
        if hash_bytes(body.encode()) != contract_hash:
            raise ReconError(f"snapshot {short_hash(contract_hash)} does not match its hash, so it is not run")
        if (format := parse_json(body)["format"]) > SNAPSHOT_FORMAT:
            raise ReconError(
                f"snapshot {short_hash(contract_hash)} is in format {format}, and this release reads up to format "
                f"{SNAPSHOT_FORMAT}. Upgrade recon-pipeline."
            )
        return cls(contract_hash, body, msgspec.json.decode(body, type=Terms))
