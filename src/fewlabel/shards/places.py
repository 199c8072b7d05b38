"""Files and folders that may lie on a disk or on S3."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from fewlabel.errors import FewLabelError
from fewlabel.files.addresses import address_of
from fewlabel.files.atomic import open_regular, replacing

_SCHEME = "s3://"
_RETRIES, _SECONDS_TO_CONNECT, _SECONDS_OF_SILENCE = 5, 10, 30


class _Status(NamedTuple):
    st_size: int
    st_mtime_ns: int


class _Object(NamedTuple):
    """An entry of a listing on S3, with what is used of `os.DirEntry`."""

    info: Any

    @property
    def name(self) -> str:
        return str(self.info.base_name)

    @property
    def path(self) -> str:
        return _SCHEME + self.info.path

    def is_dir(self) -> bool:
        return not self.info.is_file

    def is_symlink(self) -> bool:
        return False

    def stat(self) -> _Status:
        return _Status(self.info.size, self.info.mtime_ns)


def stamp_of_entry(entry: Any) -> str:
    """It stays as it is when the file moves, or is copied with its times."""
    status = entry.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


@dataclass(frozen=True, order=True)
class Place:
    """It holds no connection and no credentials, so each machine uses its own."""

    where: str

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> "Place":
        return cls(address_of(path) or str(Path(path).absolute()))

    def __str__(self) -> str:
        return self.where

    def __truediv__(self, name: str) -> "Place":
        return Place(f"{self.where}/{name}")

    @property
    def is_remote(self) -> bool:
        return self.where.startswith(_SCHEME)

    def as_file(self) -> Any:
        """Its entry, or None where it is a folder or absent."""
        if not self.is_remote:
            return Path(self.where) if Path(self.where).is_file() else None
        with self._on_s3() as (s3, key):
            return _Object(info) if (info := s3.get_file_info(key)).is_file else None

    def entries(self) -> list[Any]:
        """Of this folder alone, as `os.scandir` gives them."""
        if not self.is_remote:
            return list(os.scandir(self.where))
        from pyarrow.fs import FileSelector

        with self._on_s3() as (s3, key):
            return list(map(_Object, s3.get_file_info(FileSelector(key, allow_not_found=True))))

    @contextmanager
    def opened(self) -> Iterator[Any]:
        if not self.is_remote:
            with open_regular(Path(self.where)) as file:
                yield file
            return
        with self._on_s3() as (s3, key), s3.open_input_file(key) as file:
            yield file

    def read(self) -> bytes:
        with self.opened() as file:
            return bytes(file.read())

    def write(self, content: pa.Buffer) -> None:
        """A reader sees the old whole or the new whole."""
        if not self.is_remote:
            with replacing(Path(self.where)) as partial:
                partial.write_bytes(content)
            return
        with self._on_s3() as (s3, key), s3.open_output_stream(key, compression=None) as file:
            file.write(content)

    def remove(self) -> None:
        if not self.is_remote:
            return Path(self.where).unlink()
        with self._on_s3() as (s3, key):
            return s3.delete_file(key)

    @contextmanager
    def _on_s3(self) -> Iterator[tuple[Any, str]]:
        """A failure is no `OSError`, so that no caller takes it for one unreadable file."""
        settings = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
        try:
            yield _s3(settings), self.where.removeprefix(_SCHEME)
        except OSError as error:
            cause = " ".join(str(error).rpartition("AWS Error ")[2].split())
            cure = "Check the address, AWS_ENDPOINT_URL and AWS_REGION, and run again."
            if any(word in cause for word in ("ACCESS_", "SIGNATURE", "HTTP status 40")):
                cure = (
                    "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. To use a "
                    "cloud machine's own role, set AWS_EC2_METADATA_DISABLED=false."
                )
            raise FewLabelError(f"Cannot use {self} ({cause}). {cure}") from None


@cache
def _s3(settings: object) -> Any:
    """A client for each state of the `settings`, which it reads from the environment itself."""
    # Or it would ask the clouds' metadata address for a region and for credentials.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        # Other servers than Amazon's may refuse an upload whose checksum trails its body.
        os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
    from pyarrow import fs

    return fs.S3FileSystem(
        endpoint_override=endpoint,
        connect_timeout=_SECONDS_TO_CONNECT,
        request_timeout=_SECONDS_OF_SILENCE,
        retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=_RETRIES),
    )
