"""What a format must say about itself. Each file in `formats/` holds one `Format`."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import polars as pl

from flowjury.core.schema import BATCH
from flowjury.flows.ledger import Ledger

Kind = pl.DataType | type[pl.DataType]
ESSENTIAL = ("ts", "src_ip", "dst_ip")


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`id.orig_h`, `id_orig_h` and ` ID Orig H` are one name."""
    return re.sub(r"[\W_]+", "", name).lower()


@dataclass(frozen=True, eq=False)
class Format:
    name: str
    # Our name for each column that is read -> its type, and the source's names for it.
    fields: dict[str, tuple[Kind, list[str]]]
    # Typed fields (null where the source has none) -> the flow columns that they give.
    translate: Callable[[pl.DataFrame, Ledger], pl.DataFrame]
    # Whether a header or JSON record is this format's, from the fields that it has and lacks.
    # The second argument is the number of its columns that are no field. The default asks for
    # the time and both addresses.
    recognises: Callable[[Collection[str], int], bool] = lambda found, _: all(
        name in found for name in ESSENTIAL
    )
    # The flow columns that `translate` reads. The others are parsed only if a caller wants them.
    needs: Collection[str] = tuple(BATCH)
    # Fields that are parsed only if a caller wants one of the flow columns that they give.
    serves: dict[str, Collection[str]] = field(default_factory=dict)
    own_rows: pl.Expr | None = None  # in JSON, where kinds of record mix: true for its own
    # Fields that are read only where another is absent.
    spares: dict[str, str] = field(default_factory=dict)
    joined: bool = False  # a row holds part of a flow: see `joining`
    day_first: bool = False  # its tool writes 31/12/2024
    from_1970: bool = False  # real logs of it have small epoch times, from a clock never set
    trailer: bytes | None = None  # starts the line after the last row
    headerless: tuple[bytes, str] | None = None  # a row's pattern, and the header that it implies

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {plain_name(n): ours for ours, (_, names) in self.fields.items() for n in names}

    def locate(self, names: Sequence[str]) -> dict[str, int]:
        """Where each field is among a source's columns. Of two with one name, the first counts."""
        found: dict[str, int] = {}
        for index, name in enumerate(names):
            if ours := self._by_name.get(plain_name(name)):
                found.setdefault(ours, index)
        return {ours: at for ours, at in found.items() if self.spares.get(ours) not in found}

    def kinds(self, columns: Collection[str]) -> dict[str, Kind]:
        """The fields to parse, in order to give these flow columns."""
        wanted = {*ESSENTIAL, "proto", *columns, *self.needs}
        serves = {name: (name,) for name in BATCH} | self.serves
        return {
            name: kind
            for name, (kind, _) in self.fields.items()
            if name not in serves or not wanted.isdisjoint(serves[name])
        }
