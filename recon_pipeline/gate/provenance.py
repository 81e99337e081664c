"""What was gated: the commit, and the hashes of the files that the target is made of."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import files_below, hash_file


def checked_out(folder: Path) -> tuple[str | None, bool]:
    """The commit, and whether tracked files differ from it."""
    commit = _git(folder, "rev-parse", "--verify", "HEAD") or os.environ.get("GITHUB_SHA")
    return commit or None, bool(_git(folder, "status", "--porcelain", "--untracked-files=no"))


def _git(folder: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        return ""
    return "" if done.returncode else done.stdout.strip()


def named_artifacts(paths: Iterable[Path]) -> dict[str, str]:
    hashes: dict[str, str] = {}
    for path in paths:
        if not path.exists():
            raise ReconError(f"--artifact {path}: no such file or folder")
        files = files_below(path).values() if path.is_dir() else [path]
        hashes |= {file.as_posix(): hash_file(file) for file in files}
    return hashes


def own_modules(files: Iterable[str], folders: Sequence[Path]) -> dict[str, str]:
    """Of the modules that the target imported, those of the project itself."""
    hashes = {}
    for path in map(Path, sorted(files)):
        folder = next((folder for folder in folders if path.is_relative_to(folder)), None)
        if folder and "site-packages" not in path.parts and path.is_file():
            hashes[path.relative_to(folder).as_posix()] = hash_file(path)
    return hashes
