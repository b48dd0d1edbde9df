"""What the watcher asks of its input."""

from dataclasses import dataclass, field
from typing import Protocol

import polars as pl

from flowjury.store.database import Store


@dataclass
class Arrival:
    """What one turn of reading brought."""

    flows: list[pl.DataFrame] = field(default_factory=list)
    names: list[pl.DataFrame] = field(default_factory=list)  # in flows.names.PAIRS
    more: bool = False  # is waiting to be read
    ended: bool = False
    fault: BaseException | None = None  # what ended it, to be raised once the rest is saved


class Input(Protocol):
    def read(self) -> Arrival:
        """Take what has come, without waiting."""

    def stop(self) -> Arrival:
        """Give up whatever would otherwise be lost."""

    def backlog(self) -> int:
        """Bytes that wait to be read."""

    def save(self, store: Store) -> None:
        """Record that everything which was handed on has been dealt with."""

    def close(self) -> None: ...
