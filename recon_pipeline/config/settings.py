"""A user's project: where its folders are, and what its recon.yaml says."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from recon_pipeline.config.sources import Source
from recon_pipeline.config.sql_source import SqlSource
from recon_pipeline.config.strict_yaml import Duration, Strict, Words, empty_if_null, listed, read_yaml
from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.folders import Folders, Place, as_place
from recon_pipeline.core.records import hash_json, short_hash

RUNS_FOLDER = "runs"
REVIEW_FOLDER = "review"
BROKER_URL, POSTGRES_URL = "RECON_BROKER_URL", "RECON_POSTGRES_URL"
"""Environment variables, since such addresses hold passwords."""


def _is_a_source_name(name: str) -> str:
    if name.lower() in (RUNS_FOLDER, REVIEW_FOLDER):
        raise ValueError(f"inbox/{name} has another use; choose another name")
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise ValueError("a source names a folder of the inbox: use letters, digits, `-` and `_`")
    return name


Writable = Literal["feedback", "datasets", "queue"]


class LangSmithSettings(Strict):
    projects: Words = []
    write: Annotated[list[Writable], BeforeValidator(listed)] = []
    look_back: Duration = "14d"
    extend_retention: bool = False


class FeedbackSource(Source):
    """Feedback on runs in LangSmith, read like a file with the columns score, value and comment."""

    feedback: str

    @model_validator(mode="before")
    @classmethod
    def _with_its_columns(cls, given: dict[str, Any]) -> dict[str, Any]:
        if fixed := sorted(given.keys() - {"feedback", "label", "where", "representative"}):
            raise ValueError(f"a feedback source takes only `label`, `where` and `representative`, not `{fixed[0]}`")
        return {"key": ["run_id"], "observed_at": "observed_at", "label": "score", **given}

    @model_validator(mode="after")
    def _reads_what_people_gave(self) -> Self:
        if self.feedback.startswith("recon."):
            raise ValueError("keys that start with `recon.` are recon's own, and are never read as truth")
        if self.so_far:
            raise ValueError("`so_far` is for exports; feedback holds when it is given")
        if self.label and {self.label.column, *self.where} - {"score", "value", "comment"}:
            raise ValueError("the columns of feedback are score, value and comment")
        return self


def _provider(given: Any) -> str:
    names = dict(given) if isinstance(given, dict | Source) else {}
    return next((f"<{name}>" for name in ("feedback", "sql") if name in names), "<files>")


AnySource = Annotated[
    Annotated[FeedbackSource, Tag("<feedback>")]
    | Annotated[SqlSource, Tag("<sql>")]
    | Annotated[Source, Tag("<files>")],
    Discriminator(_provider),
]


class JudgeSettings(Strict):
    """Limits on calls to a judge model. They change when work is done, never its result."""

    daily_calls: int = Field(default=2_000, ge=0)
    daily_tokens: int = Field(default=5_000_000, ge=0)
    concurrency: int = Field(default=8, ge=1, le=256)


class ReviewSettings(Strict):
    daily_budget: int = Field(default=20, ge=0)
    """Runs sent to reviewers each day, for each contract."""


class WorkerSettings(Strict):
    """Judging on other machines."""

    shared_folder: str = Field(min_length=1)
    """Mounted at the same path here and on every worker."""
    shards: int = Field(default=8, ge=1, le=256)


class Settings(Strict):
    langsmith: LangSmithSettings | None = None
    sources: Annotated[
        dict[Annotated[str, AfterValidator(_is_a_source_name)], AnySource], BeforeValidator(empty_if_null)
    ] = {}
    judges: Annotated[JudgeSettings, BeforeValidator(empty_if_null)] = JudgeSettings()
    review: Annotated[ReviewSettings, BeforeValidator(empty_if_null)] = ReviewSettings()
    workers: WorkerSettings | None = None
    retention: Duration | None = None
    """The content of runs is erased at this age."""
    keep_jobs: int = Field(default=300, ge=10)
    """Dagster's history keeps so many of the latest runs of each job."""

    @model_validator(mode="after")
    def _feedback_has_projects(self) -> Self:
        for name, source in self.sources.items():
            if isinstance(source, FeedbackSource) and not self.projects:
                raise ValueError(f"the source `{name}` reads feedback, so `langsmith.projects` must name a project")
        return self

    @model_validator(mode="after")
    def _retention_is_days(self) -> Self:
        # `6m` is six minutes, and whoever means months would lose everything.
        if self.retention and not self.retention.endswith("d"):
            raise ValueError("`retention` is a number of days, such as 180d")
        return self

    @property
    def projects(self) -> list[str]:
        return self.langsmith.projects if self.langsmith else []

    def may_write(self, what: Writable) -> bool:
        return self.langsmith is not None and what in self.langsmith.write


@dataclass(frozen=True)
class Project:
    root: Path
    home: Path
    inbox: Place

    @classmethod
    def self_contained(cls, root: Path) -> Self:
        root = root.resolve()
        return cls(root, root / ".recon", root / "inbox")

    @classmethod
    def locate(cls, root: Path | str | None = None) -> Self:
        """The project in `root`, else in RECON_PROJECT, else here; RECON_HOME and RECON_INBOX apply."""
        plain = cls.self_contained(Path(root or os.environ.get("RECON_PROJECT") or ".").expanduser())

        home = plain.root / Path(os.environ.get("RECON_HOME") or plain.home).expanduser()
        try:
            return cls(plain.root, home, as_place(os.environ.get("RECON_INBOX") or "inbox", plain.root))
        except ReconError as error:
            raise ReconError(f"RECON_INBOX: {error}") from None

    def folder_of(self, name: str, source: Source | None) -> Place:
        return as_place(source.folder, self.root) if source and source.folder else self.inbox / name

    def whereabouts(self, file: str, sources: Mapping[str, Source]) -> str:
        """Where the file lies that the ledger calls inbox/FOLDER/NAME."""
        folder, _, name = file.removeprefix("inbox/").partition("/")
        place = self.folder_of(folder, sources.get(folder))
        return file if place == self.root / "inbox" / folder else str(place / name)

    def folders(self, lock: str) -> Folders:
        """For a step that holds the ledger's lock of this name."""
        return Folders(self.home / "file-hashes", self.home / "downloads" / lock)

    @property
    def settings_file(self) -> Path:
        return self.root / "recon.yaml"

    @property
    def ledger_file(self) -> Path:
        return self.home / "ledger.duckdb"

    @property
    def datasets_folder(self) -> Path:
        return self.home / "datasets"

    @property
    def gate_folder(self) -> Path:
        return self.home / "gate"

    @property
    def backups_folder(self) -> Path:
        return self.home / "backups"

    def shards_folder(self, workers: WorkerSettings) -> Path:
        """Several projects may share a folder, and each clears its own part."""
        own = short_hash(hash_json(str(self.home)))
        return self.root / Path(workers.shared_folder).expanduser() / own

    @property
    def home_is_moved(self) -> bool:
        return self.home != self.root / ".recon"

    def load_settings(self) -> Settings:
        if not self.settings_file.is_file():
            raise ReconError(f"{self.root} has no recon.yaml. Run `recon init` there, or pass --project DIR.")
        return read_yaml(self.settings_file, "recon.yaml", typed=False).validate(Settings)
