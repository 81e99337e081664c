"""Finding files in the inbox, and writing files so that no reader sees half of one."""

import hashlib
import os
import re
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MARKER = re.compile(r"([^.~].*\d[._-]?)?_success$", re.IGNORECASE)
_TEMPORARY = re.compile(
    r"^[.~]|^#.*#$|~$|^(_success|thumbs\.db|desktop\.ini|__macosx|lost\+found)$"
    r"|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|lock|crc|_copying_)$"
    r"|^_(temporary|(spark_|common_)?metadata|(started|committed)_\w+)$|_\$folder\$$",  # Spark and Hadoop
    re.IGNORECASE,
)


def is_marker(name: str) -> bool:
    """`_SUCCESS` or `events_2026-03-01_SUCCESS`: a file that says that an export has ended."""
    return name[-8:].lower() == "_success" and bool(_MARKER.match(name))


def is_temporary(name: str) -> bool:
    """Whether a file or folder of this name holds nothing to read."""
    return bool(_TEMPORARY.search(name))


def natural_order(name: str) -> str:
    """9.csv is read before 10.csv, since the file read later wins a tie."""
    return re.sub(r"\d+", lambda number: number[0].zfill(30), name)


def files_below(folder: Path) -> dict[str, Path]:
    """The files below a folder by relative name, in natural order, less temporary and lock files."""
    found = {
        path.relative_to(folder).as_posix(): path
        for path in folder.rglob("*")
        if not any(map(is_temporary, path.relative_to(folder).parts)) and path.is_file()
    }
    return {name: found[name] for name in sorted(found, key=natural_order)}


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write to, which takes the place of `path` once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(pattern: Path) -> None:
    """What killed writers of the files with such a name have left. No writer of them may be at work."""
    for draft in pattern.parent.glob(f".{'[0-9a-f]' * 32}.{pattern.name}*".replace("**", "*")):
        draft.unlink(missing_ok=True)


def keep_private(*paths: Path) -> None:
    """Close what is open to every user. A group that may write, or that alone has access, was chosen, and keeps it."""
    for path in paths:
        mode = path.stat().st_mode
        if mode & stat.S_IRWXO and not mode & stat.S_ISVTX:  # a folder such as /tmp is not ours to close
            with suppress(OSError):  # nor is another user's, or one on a read-only volume
                path.chmod(stat.S_IMODE(mode) & ~(stat.S_IRWXO | (0 if mode & stat.S_IWGRP else stat.S_IRWXG)))


def private_folder(path: Path) -> Path:
    path.mkdir(0o700, parents=True, exist_ok=True)
    keep_private(path)
    return path
