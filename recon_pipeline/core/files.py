"""Finding files in the inbox, and writing files so that no reader sees half of one."""

import hashlib
import os
import re
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

MIN_CACHED_BYTES = 2**20
_TEMPORARY = re.compile(
    r"^[.~]|^#.*#$|~$|^(_success|thumbs\.db|desktop\.ini|__macosx)$"
    r"|\.(tmp|temp|part|partial|filepart|crdownload|download|swp|lock|crc)$",
    re.IGNORECASE,
)


def changed_at(path: Path) -> float:
    """When a file last grew or was moved. It tells when to look at a file, never whether it is known."""
    return path.stat().st_ctime


def inbox_files(folder: Path, quiet_for: float = 0) -> dict[str, Path]:
    """The files below a folder by relative name, in natural order, less temporary and lock files.

    One that changed within the last `quiet_for` seconds may still be growing, and is left out too.
    """
    found = {
        path.relative_to(folder).as_posix(): path
        for path in folder.rglob("*")
        if not any(map(_TEMPORARY.search, path.relative_to(folder).parts))
        and path.is_file()
        and (not quiet_for or abs(time.time() - changed_at(path)) >= quiet_for)
    }
    # 9.csv is read before 10.csv, since the file read later wins a tie.
    return dict(sorted(found.items(), key=lambda item: re.sub(r"\d+", lambda n: n[0].zfill(30), item[0])))


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def hash_inbox_file(path: Path, memos: Path) -> str:
    """`hash_file`, cached for a large file until its change time moves, which no program can set back."""
    status = path.stat()
    if status.st_size < MIN_CACHED_BYTES or time.time() - status.st_ctime < 2:
        return hash_file(path)
    memo = memos / hashlib.sha256(os.fsencode(path)).hexdigest()
    stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} "
    if memo.exists() and (remembered := memo.read_text()).startswith(stamp):
        return remembered.removeprefix(stamp)
    content_hash = hash_file(path)
    with written_whole(memo) as draft:
        draft.write_text(stamp + content_hash)
    return content_hash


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
