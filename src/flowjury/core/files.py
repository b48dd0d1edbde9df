"""Writing a file so that it is either whole or untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from flowjury.core.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` when the block ends without error.

    Enter it before long work: an unwritable place is then refused at once.
    """
    target = Path(path)
    if target.exists() and not target.is_file():
        # A device or pipe, such as /dev/stdout, must not be replaced.
        with _open(target, "wb", path) as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f".flowjury-{secrets.token_hex(6)}.part")
    try:
        with _open(draft, "xb", path) as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


def _open(file: Path, mode: str, shown: str | os.PathLike[str]) -> BinaryIO:
    try:
        return file.open(mode)  # type: ignore[return-value]
    except OSError as error:
        raise InputError(shown, f"cannot write here: {error.strerror}") from error
