"""The explorer's URLs, and where it was last served. No link holds its token."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlencode

from recon_pipeline.core.files import written_whole


def run_path(contract: str, run_id: str) -> str:
    return f"/run/{quote(contract, safe='')}/{quote(run_id, safe='')}"


def review_path(contract: str, run_id: str) -> str:
    return "/review" + run_path(contract, run_id).removeprefix("/run")


def runs_path(**filters: str | None) -> str:
    return with_query("/runs", **filters)


def with_query(path: str, /, **parameters: str | None) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value}, quote_via=quote)
    return f"{path}?{query}" if query else path


@dataclass(frozen=True)
class ExplorerAddress:
    """Kept in the project's home, where a job finds it however it was started."""

    file: Path

    @classmethod
    def of(cls, home: Path) -> Self:
        return cls(home / "explorer" / "address")

    def link(self, path: str = "") -> str | None:
        """None where no explorer has been served."""
        try:
            return self.file.read_text(encoding="utf-8").strip() + path
        except FileNotFoundError:
            return None

    def record(self, url: str) -> None:
        with written_whole(self.file) as draft:
            draft.write_text(url, encoding="utf-8")

    def forget(self) -> None:
        self.file.unlink(missing_ok=True)
