"""A contract as it is written."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from recon_pipeline.config.strict_yaml import Duration, Strict, Words, empty_if_null, listed
from recon_pipeline.contracts.paths import checked_path
from recon_pipeline.core.keys import key_text


def _as_texts(values: Any) -> list[str | None]:
    return [key_text(value) for value in listed(values)]


def _is_a_check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w -]{0,59}", name):
        raise ValueError("a check's name is up to 60 letters, digits, spaces, `-` and `_`")
    return name


def _is_a_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


RunPath = Annotated[str, AfterValidator(checked_path)]
RunPaths = Annotated[list[RunPath], BeforeValidator(listed), Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
PersonalData = Literal["email", "phone", "iban", "card"]


class Map(Strict):
    question: RunPath | None = None
    answer: RunPath | None = None
    context: RunPath | None = None
    inputs: RunPath | None = None
    case: RunPaths | None = None
    release: RunPaths | None = None


class Use(Strict):
    """An evaluator and how it is applied. Any other key is one of the evaluator's own settings."""

    model_config = ConfigDict(extra="allow")

    use: str
    min: Share | None = None
    sample: Share = 1.0
    timeout: Duration = "30s"
    model: str | None = None
    max_chars: int = Field(default=100_000, ge=1_000)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"use": value} if isinstance(value, str) else value


class Compare(Use):
    use: str = "fields"


class Outcome(Strict):
    source: str
    key: RunPaths
    within: Duration


class Dataset(Strict):
    name: str = Field(pattern=r"^\w[\w .-]{0,99}$")
    max: int = Field(default=2_000, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"name": value}


class Mask(Strict):
    kinds: Annotated[list[PersonalData], BeforeValidator(listed)] = []
    fields: Words = []
    patterns: Annotated[list[Annotated[str, AfterValidator(_is_a_pattern)]], BeforeValidator(listed)] = []

    @model_validator(mode="before")
    @classmethod
    def _from_kinds(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"kinds": value}


class Conversation(Strict):
    by: RunPaths = ["thread_id"]
    idle: Duration = "12h"


def _from_switch(value: Any) -> Any:
    if value is None:
        raise ValueError("write `true`, or give `by` and `idle`")
    return {} if value is True else None if value is False else value


class Contract(Strict):
    description: str | None = None
    runs: dict[RunPath, Annotated[list[str], BeforeValidator(_as_texts), Field(min_length=1)]]
    conversation: Annotated[Conversation | None, BeforeValidator(_from_switch)] = None
    map: Annotated[Map, BeforeValidator(empty_if_null)] = Map()
    checks: Annotated[dict[Annotated[str, AfterValidator(_is_a_check_name)], Use], BeforeValidator(empty_if_null)] = {}
    outcomes: Annotated[list[Outcome], BeforeValidator(lambda value: listed(value or []))] = []
    compare: Annotated[Compare, BeforeValidator(empty_if_null)] = Compare()
    dataset: Dataset | None = None
    mask: Mask | None = None
