"""A contract frozen with its defaults and the source text of its evaluators, under one hash."""

from typing import Any, Self

import msgspec

from recon_pipeline.errors import ReconError
from recon_pipeline.records import canonical, hash_bytes, short_hash

SNAPSHOT_FORMAT = 1
COMPLETED = "completed"
COMPARE = "compare"


class Evaluator(msgspec.Struct, frozen=True):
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

    @property
    def is_built_in(self) -> bool:
        return not self.use.endswith(".py")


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


class Terms(msgspec.Struct, frozen=True):
    format: int
    name: str
    runs: dict[str, list[str]]
    map: dict[str, list[str]]
    checks: dict[str, Evaluator]
    outcomes: list[Expectation]
    compare: Evaluator
    dataset: Dataset | None
    mask: Mask | None


class Snapshot(msgspec.Struct, frozen=True):
    hash: str
    body: str
    """The text that was hashed. It is stored as it is and never written anew."""
    terms: Terms

    @classmethod
    def freeze(cls, terms: Terms) -> Self:
        body = canonical(terms)
        return cls.restore(hash_bytes(body), body.decode())

    @classmethod
    def restore(cls, contract_hash: str, body: str) -> Self:
        if hash_bytes(body.encode()) != contract_hash:
            raise ReconError(f"snapshot {short_hash(contract_hash)} does not match its hash, so it is not run")
        return cls(contract_hash, body, msgspec.json.decode(body, type=Terms))
