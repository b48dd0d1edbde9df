"""Inputs named by a URL, such as s3://bucket/logs, read through fsspec."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

import fsspec
from aiohttp import ClientError as HttpError
from botocore.exceptions import BotoCoreError, ClientError

from flowjury.core.errors import InputError
from flowjury.flows.sources import Source, name_order

# Beside these, fsspec raises ValueError for an unknown scheme and ImportError for a missing driver.
_FAULTS = (OSError, ValueError, ImportError, BotoCoreError, ClientError, HttpError)
_SECRETS = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]*=[^\s'\"]*")  # password, signed query


@dataclass(frozen=True, eq=False)
class RemoteSource(Source):
    """Holds no connection and no key: each machine that opens it uses its own credentials."""

    url: str = ""  # as given: this file, or a folder above it
    key: str = ""  # the file's path within that URL's file system

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _faults(self.name):
            stream = fsspec.url_to_fs(self.url)[0].open(self.key, cache_type="none")
        with stream:
            yield _Stream(stream, self.name)  # type: ignore[misc]


def remote_sources(url: str) -> list[Source]:
    """The file at a URL, or all files below it in the order that a local folder would give."""
    name = without_secrets(url).rstrip("/")
    with _faults(name):
        system, path = fsspec.url_to_fs(url)
        system.invalidate_cache()
        status = system.info(path)
        if status["type"] != "directory":
            if status["size"] is None:
                raise InputError(name, "the server does not say how large it is; download it")
            return [RemoteSource(name, size=status["size"], url=url, key=path)]
        files = system.find(path, detail=True)
    below = {key: key.removeprefix(path.rstrip("/")).lstrip("/").split("/") for key in files}
    # Some tools mark a folder by an empty object whose name ends in a slash.
    shown = [key for key in files if all(part[:1] not in ("", ".") for part in below[key])]
    if not shown:
        raise InputError(name, "the folder is empty")
    return [
        RemoteSource(
            "/".join([name, *below[key]]), size=files[key]["size"], named=False, url=url, key=key
        )
        for key in sorted(shown, key=lambda key: list(map(name_order, below[key])))
    ]


def without_secrets(text: str) -> str:
    """A URL, or a message with URLs in it, as it may be shown or stored."""
    return _SECRETS.sub("", text)


class _Stream(io.RawIOBase):
    """A failed request must not pass for damaged data, which readers go on from."""

    def __init__(self, stream: Any, name: str) -> None:
        self._stream, self._name = stream, name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        return self._stream.seek(offset, whence)

    def read(self, size: int = -1, /) -> bytes:
        with _faults(self._name):
            return self._stream.read(size)


@contextmanager
def _faults(name: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        missing = isinstance(error, FileNotFoundError)
        why = error.__cause__ if isinstance(error.__cause__, HttpError) else None
        cause = "no such file or folder" if missing and not why else str(why or error)
        raise InputError(name, f"cannot read it: {without_secrets(cause)}") from error
