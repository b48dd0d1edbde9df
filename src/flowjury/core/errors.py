"""Faults that are the user's to fix. The command line prints them as one line and exits 2."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class FlowjuryError(Exception):
    """Bad usage or bad input, with a message that names the cause."""


class InputError(FlowjuryError):
    """A fault in one file, at one line where that is known."""

    def __init__(self, path: str | PathLike[str], cause: str, line: int | None = None) -> None:
        super().__init__(path, cause, line)
        self.path, self.cause, self.line = path, cause, line

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}, line {self.line}"
        return f"{place}: {self.cause}"


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Turn a failed import of an optional library into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise FlowjuryError(
            f"this needs the {extra} extra ({error.name or error} is missing); "
            f"in flowjury's source folder, run: pip install '.[{extra}]'"
        ) from error
