"""Outcome files in gzip or zip. One is known by what it unpacks to, since packing it again gives other bytes."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from recon_pipeline.core.errors import ReconError
from recon_pipeline.core.files import hash_file, is_temporary
from recon_pipeline.core.records import hash_bytes
from recon_pipeline.formats.tables.limits import check_bytes

PACKED = (".gz", ".zip")
_ARCHIVES = (*PACKED, ".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz", ".zst")
_GZIP = b"\x1f\x8b\x08"
_NOTES = re.compile(r"(read_?me|licen[cs]e)(\.(txt|md|pdf|html))?", re.IGNORECASE)
_OF_WORKBOOKS = {"[Content_Types].xml", "META-INF/manifest.xml"}
_PIECE = 2**22


def unpack(name: str, data: bytes) -> tuple[str, bytes]:
    """The name and content of the file within. A file that is not packed is given back."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in PACKED:
        if data.startswith(_GZIP):
            raise ReconError("the file is packed with gzip; end its name in .gz")
        return name, data
    check_bytes(len(data), "the file")
    try:
        if suffix == ".gz":
            name, data = _unless_an_archive(name[:-3]), _within_limit(gzip.GzipFile(fileobj=io.BytesIO(data)))
        else:
            name, data = _only_member(data)
    except (EOFError, OSError, ValueError, NotImplementedError, zlib.error, zipfile.BadZipFile):
        raise ReconError(f"the file is not a {suffix} file, or is damaged or cut short") from None
    if data.startswith(_GZIP):
        raise _nested()
    return name, data


def hash_unpacked(path: Path) -> str:
    is_packed = path.suffix.lower() in PACKED
    return hash_bytes(unpack(path.name, path.read_bytes())[1]) if is_packed else hash_file(path)


def _only_member(data: bytes) -> tuple[str, bytes]:
    """No message names a member, whose name is content."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if _OF_WORKBOOKS.intersection(archive.namelist()):
            return "workbook.xlsx", data
        members = [member for member in archive.infolist() if _holds_data(member.filename.replace("\\", "/"))]
        if not members:
            raise ReconError("the archive holds no data file")
        if len(members) > 1:
            raise ReconError(
                f"the archive holds {len(members):,} files, which may be different tables. "
                "Unpack it, and deliver those of this source"
            )
        [member] = members
        if member.flag_bits & 1:
            raise ReconError("the archive has a password; pack it without one")
        # Python unpacks the other methods with no bound on memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ReconError("the archive is packed by another method than Deflate; unpack it, or pack it again")
        check_bytes(member.file_size, "the unpacked file")
        with archive.open(member) as file:
            return _unless_an_archive(member.filename), _within_limit(file)


def _holds_data(name: str) -> bool:
    path = PurePosixPath(name)
    is_aside = any(is_temporary(part) for part in path.parts if part != "..") or _NOTES.fullmatch(path.name)
    return not name.endswith("/") and not is_aside


def _within_limit(file: gzip.GzipFile | IO[bytes]) -> bytes:
    unpacked = io.BytesIO()
    while piece := file.read(_PIECE):
        check_bytes(unpacked.tell() + len(piece), "the unpacked file")
        unpacked.write(piece)
    return unpacked.getvalue()


def _unless_an_archive(name: str) -> str:
    if name.lower().endswith(_ARCHIVES):
        raise _nested()
    return name


def _nested() -> ReconError:
    return ReconError("the file holds another archive; unpack it, and deliver what is in that")
