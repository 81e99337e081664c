"""Folders and objects in S3, Google Cloud Storage and Azure, through fsspec."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from recon_pipeline.core.errors import ReconError

EXTRAS = ("s3", "gs", "az")
"""Each is named after its scheme."""
LISTING_SECONDS = 300
SILENCE_SECONDS = 15
MIN_BYTES_PER_SECOND = 50_000
_URL = re.compile(rf"({'|'.join(EXTRAS)})://([\w.-]+)(/[^@?#]*)?")


class Unreachable(ReconError):
    """Nothing is known of what a folder holds, which is not to say that it is empty."""


@dataclass(frozen=True)
class BucketPath:
    scheme: str
    bucket: str
    key: str

    @classmethod
    def parse(cls, url: str) -> Self:
        """No message quotes the text, which may hold a password or a signature."""
        if not (found := _URL.fullmatch(url.strip())):
            raise ReconError(
                "write a bucket's address as s3://BUCKET/FOLDER, gs://BUCKET/FOLDER or az://CONTAINER/FOLDER, "
                "with no `@`, `?` or `#`. Credentials come from the environment"
            )
        return cls(found[1], found[2], (found[3] or "").strip("/"))

    def __truediv__(self, name: str) -> Self:
        return replace(self, key=self.prefix + name)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.path}"

    @property
    def path(self) -> str:
        return f"{self.bucket}/{self.key}" if self.key else self.bucket

    @property
    def prefix(self) -> str:
        return self.key and f"{self.key}/"


class Object(NamedTuple):
    size: int
    tag: str
    modified_at: float


class Buckets:
    """Clients for one piece of work. A bucket that has stopped answering is not waited for again."""

    def __init__(self, listing_seconds: float = LISTING_SECONDS) -> None:
        self._listing_seconds = listing_seconds
        self._clients: dict[str, Any] = {}
        self._down: dict[tuple[str, str], str] = {}

    def objects(self, folder: BucketPath) -> dict[str, Object]:
        """All below a folder, by relative name."""
        with self._client(folder, "listed") as client:
            if folder.scheme == "s3":
                # Given the folder, s3fs would ask for an object of that name, which a narrow policy denies.
                found = client.find(folder.bucket, prefix=folder.prefix, detail=True, timeout=self._listing_seconds)
            elif not (found := client.find(folder.path, detail=True, timeout=self._listing_seconds)):
                client.info(folder.bucket, timeout=self._listing_seconds)  # it may not exist
        start = f"{folder.path}/"
        # Consoles and Hadoop keep a folder as an empty object.
        folders = {path.rpartition("/")[0] for path in found}
        return {
            path.removeprefix(start): _as_object(about)
            for path, about in found.items()
            if path.startswith(start) and about["type"] == "file" and not path.endswith("/")
            if about["size"] or path not in folders
        }

    def names(self, folder: BucketPath) -> set[str]:
        """What lies directly in a folder."""
        with self._client(folder, "listed") as client:
            paths = client.ls(folder.path, detail=False, timeout=self._listing_seconds)
        return {path.removeprefix(folder.path).strip("/") for path in paths} - {""}

    def download(self, file: BucketPath, size: int, target: Path) -> None:
        with self._client(file, "read", of_one_object=True) as client:
            client.get_file(file.path, str(target), timeout=_seconds_for(size))
        if target.stat().st_size != size:
            raise Unreachable(f"{file} changed while it was read. The next job tries again")

    def upload(self, file: BucketPath, data: bytes) -> None:
        with self._client(file, "written") as client:
            client.pipe_file(file.path, data, timeout=_seconds_for(len(data)))

    @contextmanager
    def _client(self, place: BucketPath, done: str, *, of_one_object: bool = False) -> Iterator[Any]:
        """The libraries' own messages are left out, since they quote endpoints and signed addresses."""
        bucket = place.scheme, place.bucket
        if bucket in self._down:
            raise Unreachable(f"{place} cannot be {done}: {self._down[bucket]}")
        try:
            if place.scheme not in self._clients:
                self._clients[place.scheme] = _connect(place.scheme)
            yield self._clients[place.scheme]
        except ImportError:
            raise Unreachable(f"{place} needs an extra: pip install 'recon-pipeline[{place.scheme}]'") from None
        except (PermissionError, FileNotFoundError) as error:
            absent = "it is gone" if of_one_object else "there is no such bucket"
            cause = "access is denied. Check the credentials" if isinstance(error, PermissionError) else absent
            raise (ReconError if of_one_object else Unreachable)(f"{place} cannot be {done}: {cause}") from None
        except Exception as error:  # each library has its own kinds
            kind = type(error.__cause__ or error).__name__
            self._down[bucket] = f"no usable answer ({kind}). Check the network, the endpoint and the credentials"
            raise Unreachable(f"{place} cannot be {done}: {self._down[bucket]}") from None


def _connect(scheme: str) -> Any:
    import fsspec

    options: dict[str, dict[str, Any]] = {
        "s3": {"config_kwargs": {"read_timeout": SILENCE_SECONDS, "retries": {"total_max_attempts": 2}}},
        "gs": {"requests_timeout": LISTING_SECONDS},
        "az": {"anon": False},
    }
    client = fsspec.filesystem(scheme, skip_instance_cache=True, use_listings_cache=False, **options[scheme])
    client.retries = 2  # these multiply with the SDK's own
    return client


def _seconds_for(size: int) -> float:
    return 4 * SILENCE_SECONDS + size / MIN_BYTES_PER_SECOND


def _as_object(about: dict[str, Any]) -> Object:
    modified: datetime = about.get("LastModified") or about.get("last_modified") or about["mtime"]
    return Object(about["size"], about.get("ETag") or about["etag"], modified.timestamp())
